// Cache entries are read by the same Deserialize, and their kernels are a plan's.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "runtime/guards.h"
#include "runtime/saved_program.h"
#include "runtime/serialize.h"
#include "tests/fuzz/files.h"

namespace cinter {
namespace {

// The file with its size and checksum made right, so that a change reaches the plan's reader.
std::string Signed(std::string file) {
  constexpr size_t kLengthAt = 9;
  constexpr size_t kHeaderBytes = 64;
  auto header = runtime::Deserialize<std::array<uint64_t, 3>>(
      std::string_view(file).substr(kLengthAt + 1, file[kLengthAt]));
  header[0] = file.size();
  header[2] = XXH3_64bits(&file[kHeaderBytes], file.size() - kHeaderBytes);
  std::string message = runtime::Serialize(header).message;
  message.insert(message.begin(), static_cast<char>(message.size()));
  message.resize(kHeaderBytes - kLengthAt);
  return file.replace(kLengthAt, message.size(), message);
}

}  // namespace

// An input whose header does not end in 0 is left as it is, which tries the checks on the header.
void fuzz::Try(std::string_view input) {
  const bool signs = input.size() > 64 && input[63] == 0;
  const std::string path = WriteFile("program", signs ? Signed(std::string(input)) : input);
  runtime::DescribeGuards(runtime::LoadProgram(path).plan.signature);
}

}  // namespace cinter
