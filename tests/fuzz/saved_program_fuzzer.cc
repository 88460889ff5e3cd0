// Cache entries are read by the same Deserialize, and their kernels are a plan's.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "api/saved_model.h"
#include "base/error.h"
#include "runtime/guards.h"
#include "runtime/serialize.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/mutate.h"

namespace cinter {
namespace {

// Changes the message that ends the file, and makes the header's size and checksum right again, so
// that the change reaches the plan's reader. Now and then it changes any bytes instead.
std::string MutatedProgram(std::string file, std::minstd_rand& random) try {
  constexpr size_t kLengthAt = 9;
  constexpr size_t kHeaderBytes = 64;
  if (file.size() < kHeaderBytes || random() % 16 == 0) return fuzz::Mutated(file, random);
  auto header = runtime::Deserialize<std::array<uint64_t, 3>>(
      std::string_view(file).substr(kLengthAt + 1, file[kLengthAt]));
  auto& [file_bytes, contents_at, checksum] = header;
  const size_t cut = std::clamp(contents_at, kHeaderBytes, file.size());
  file = file.substr(0, cut) + fuzz::Mutated(file.substr(cut), random);
  file_bytes = file.size();
  checksum = XXH3_64bits(&file[kHeaderBytes], file.size() - kHeaderBytes);
  std::string message = runtime::Serialize(header).message;
  message.insert(message.begin(), static_cast<char>(message.size()));
  message.resize(kHeaderBytes - kLengthAt);
  return file.replace(kLengthAt, message.size(), message);
} catch (const Error&) {
  return fuzz::Mutated(file, random);
}

}  // namespace

void fuzz::Try(std::string_view input) {
  for (const runtime::Plan& plan : SavedModel::Load(WriteFile("program", input)).plans) {
    runtime::DescribeGuards(plan.signature);
  }
}

}  // namespace cinter

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  return cinter::MutatedProgram({data, size}, random).copy(data, max_size);
}
