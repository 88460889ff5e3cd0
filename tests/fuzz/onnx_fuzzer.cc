#include "base/error.h"
#include "graph/onnx/tensor_file.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/import.h"
#include "tests/fuzz/mutate.h"

namespace cinter {

// The input is tried as a tensor and as a model, which share a reader.
void fuzz::Try(std::string_view input) {
  static const std::string kExternalData = WriteFile("weights", std::string(4096, '\1'));
  const std::string path = WriteFile("model.onnx", input);
  try {
    graph::onnx::ReadTensorFile(path);
  } catch (const Error&) {
    OpenAndImport(path);
  }
}

}  // namespace cinter

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  return cinter::fuzz::Mutated({data, size}, random).copy(data, max_size);
}
