#include "tools/cinter/command_line.h"

#include <gflags/gflags.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/error.h"

DEFINE_string(device, "",
              "cpu, cuda or hip; if empty, cpu, or that of --arch or of a saved program");
DEFINE_int32(threads, 0, "the most threads to use, or 0 for all that the process may use");
DEFINE_string(arch, "host",
              "host, x86-64, x86-64-v3, x86-64-v4, armv8-a, sm_90, gfx942 and the like");
DEFINE_string(shape, "", "the shape of a generated input, as NAME:1x128; may be repeated");

namespace cinter::cli {
namespace {

std::vector<std::string> FlagsOf(const Command& command) {
  std::vector<std::string> flags = command.flags;
  flags.insert(flags.end(), {"device", "threads", "arch"});
  return flags;
}

// Parses "ids:1x128,mask:1x128". A name may hold colons, as TensorFlow's do.
void AddShapes(const std::string& list, GivenInputs& given) {
  for (const std::string& entry : std::vector<std::string>(absl::StrSplit(list, ','))) {
    const auto malformed = [&] {
      return UsageError(Str("--shape takes NAME:SIZES, as in ids:1x128, not '", entry, "'"));
    };
    const size_t colon = entry.rfind(':');
    if (colon == std::string::npos) throw malformed();
    std::vector<int64_t>& shape = given.shapes[entry.substr(0, colon)] = {};
    const std::string sizes = entry.substr(colon + 1);
    if (sizes.empty()) continue;
    for (const auto size : absl::StrSplit(sizes, 'x')) {
      if (!absl::SimpleAtoi(size, &shape.emplace_back()) || shape.back() < 0) throw malformed();
    }
  }
}

// Takes a flag and its value off `words`. gflags' own parser would accept the flags of glog and of
// the other commands, and exit with the status that stands for bad input.
void TakeFlag(const Command& command, std::span<const std::string>& words, Invocation& invocation) {
  const std::string& word = words.front();
  words = words.subspan(1);
  const size_t equals = word.find('=');
  const std::string spelling = word.substr(0, equals);
  const std::string name =
      absl::StrReplaceAll(spelling.substr(spelling.starts_with("--") ? 2 : 1), {{"_", "-"}});
  if (std::ranges::count(FlagsOf(command), name) == 0) {
    throw UsageError(Str("'cinter ", command.name, "' has no flag ", spelling));
  }

  std::string value = "true";
  if (equals != std::string::npos) {
    value = word.substr(equals + 1);
  } else if (gflags::GetCommandLineFlagInfoOrDie(name.c_str()).type != "bool") {
    if (words.empty()) throw UsageError(Str(spelling, " needs a value"));
    value = words.front();
    words = words.subspan(1);
  }
  if (gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty()) {
    throw UsageError(Str("'", value, "' is no valid value for ", spelling, " (",
                         gflags::GetCommandLineFlagInfoOrDie(name.c_str()).description, ")"));
  }
  if (name == "shape") AddShapes(value, invocation.calls.back());
}

void AddOperand(const std::string& word, Invocation& invocation) {
  if (invocation.model.empty()) {
    invocation.model = word;
    return;
  }
  const size_t equals = word.find('=');
  if (equals == std::string::npos) {
    throw UsageError(Str("an input is given as NAME=FILE, not as '", word, "'"));
  }
  invocation.calls.back().files.emplace_back(word.substr(0, equals), word.substr(equals + 1));
}

}  // namespace

DEFINE_validator(threads, [](const char*, int32_t threads) { return threads >= 0; });

Invocation Parse(const Command& command, std::span<const std::string> words) {
  Invocation invocation;
  while (!words.empty()) {
    if (words.front().starts_with('-')) {
      TakeFlag(command, words, invocation);
      continue;
    }
    if (words.front() == "+" && command.takes_many_calls) {
      invocation.calls.emplace_back();
    } else {
      AddOperand(words.front(), invocation);
    }
    words = words.subspan(1);
  }
  if (invocation.model.empty()) throw UsageError(Str("'cinter ", command.name, "' needs a model"));
  invocation.options = {.device = FLAGS_device, .threads = FLAGS_threads, .arch = FLAGS_arch};
  return invocation;
}

std::string Help(std::span<const Command> commands) {
  std::string text =
      "cinter compiles an ONNX or Paddle model into fused kernels and runs it.\n\n"
      "Usage: cinter COMMAND MODEL [NAME=FILE...] [FLAGS]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += absl::StrFormat("  %-9s%s\n", Str(command.name), Str(command.summary));
  }
  text += "\nExamples:\n";
  for (const Command& command : commands) text += Str("  ", command.example, "\n");
  return text +
         "\n'cinter COMMAND --help' lists a command's flags, and 'cinter --version' the version.\n"
         "Exit status: 1 for bad input, 2 for bad usage.\n";
}

std::string Help(const Command& command) {
  std::string text = Str(command.summary, "\n\nUsage: cinter ", command.name, " ", command.operands,
                         " [FLAGS]\n\nFlags:\n");
  for (const std::string& name : FlagsOf(command)) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
    const std::string usual = flag.type == "bool" ? "" : "=" + flag.default_value;
    text += absl::StrFormat("  --%-20s%s\n", name + usual, flag.description);
  }
  return Str(text, "\nExample:\n  ", command.example, "\n");
}

}  // namespace cinter::cli
