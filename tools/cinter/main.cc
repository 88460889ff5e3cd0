#include <glog/logging.h>

#include <algorithm>
#include <iostream>
#include <new>
#include <string>
#include <vector>

#include "base/error.h"
#include "tools/cinter/command_line.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/report.h"

namespace cinter::cli {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

std::vector<Command> Commands() {
  return {
      {.name = "run",
       .operands = "MODEL NAME=FILE...",
       .summary = "Runs the model on inputs from .npy or .pb files.",
       .example = "cinter run model.onnx x=x.npy --output-dir=results",
       .activity = "running",
       .flags = {"output-dir", "output-format"},
       .run = RunCommand},
      {.name = "bench",
       .operands = "MODEL [NAME=FILE...]",
       .summary = "Times the model. Inputs that are not given are generated.",
       .example = "cinter bench model.onnx --shape=input_ids:8x128 --threads=4 --json",
       .activity = "timing",
       .flags = {"seconds", "json", "shape"},
       .run = BenchCommand},
      {.name = "check",
       .operands = "MODEL",
       .summary = "Lists the inputs, the outputs and all that is unsupported.",
       .example = "cinter check model.onnx",
       .run = CheckCommand},
      {.name = "explain",
       .operands = "MODEL [NAME=FILE...]",
       .summary = "Shows the fusion groups, and why they end where they do.",
       .example = "cinter explain model.onnx --html=model.html",
       .activity = "writing",
       .flags = {"dump-dir", "html", "shape"},
       .run = ExplainCommand},
      {.name = "profile",
       .operands = "MODEL [NAME=FILE...]",
       .summary = "Shows the time of each step and of each kernel.",
       .example = "cinter profile model.onnx x=x.npy",
       .activity = "timing",
       .flags = {"runs", "trace", "shape"},
       .run = ProfileCommand},
      {.name = "verify",
       .operands = "MODEL [NAME=FILE...]",
       .summary = "Compares the results with unfused ones, and names the first node that differs.",
       .example = "cinter verify model.onnx x=x.npy --tolerance=1e-5",
       .activity = "comparing",
       .flags = {"tolerance", "shape"},
       .run = VerifyCommand},
      {.name = "compile",
       .operands = "MODEL [NAME=FILE...] [+ NAME=FILE...]... --output=FILE",
       .summary = "Saves a compiled program, which run, bench and profile take for a model.",
       .example = "cinter compile model.onnx --arch=sm_90 --output=model.cinter",
       .activity = "saving",
       .flags = {"output", "shape"},
       .takes_many_calls = true,
       .run = CompileCommand},
  };
}

bool AsksForHelp(const std::string& word) { return word == "--help" || word == "-h"; }

void Perform(const Command& command, Invocation invocation) {
  invocation.options.on_progress = [&command](int done, int total) {
    ShowProgress(done < total ? Str("compiled ", done, " of ", total, " kernels")
                              : std::string(command.activity));
  };
  ShowProgress("loading the model");
  command.run(invocation);
  HideProgress();
}

void Dispatch(std::span<const std::string> words) {
  if (words.empty()) throw UsageError("no command is given");
  const std::vector<Command> commands = Commands();
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (words[0] == "--version") {
    std::cout << "cinter " CINTER_VERSION "\n";
  } else if (words[0] == "help" || AsksForHelp(words[0])) {
    std::cout << Help(commands);
  } else if (command == commands.end()) {
    throw UsageError(Str("there is no command '", words[0], "'"));
  } else if (std::ranges::any_of(words, AsksForHelp)) {
    std::cout << Help(*command);
  } else {
    Perform(*command, Parse(*command, words.subspan(1)));
  }
}

int Report(const std::string& message, int status) {
  Say(message);
  return status;
}

int Main(const std::vector<std::string>& words) {
  try {
    Dispatch(words);
    return 0;
  } catch (const UsageError& error) {
    return Report(Str(error.what(), "\nTry 'cinter --help'."), kBadUsage);
  } catch (const Error& error) {
    return Report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return Report("out of memory", kBadInput);
  }
}

}  // namespace
}  // namespace cinter::cli

int main(int argc, char** argv) {
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  return cinter::cli::Main({argv + 1, argv + argc});
}
