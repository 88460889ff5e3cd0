// Reads lines of a model, an architecture and some folders, with tabs between them.
//
// Each folder is a call to one session. It holds NAME.npy for each input, and for each output it
// gets compiled_N.npy, and plain_N.npy from the interpreter. The answer to a line is the number of
// calls up to the first that a node refuses, or else what went wrong.

#include <absl/strings/str_split.h>
#include <cinter/session.h>

#include <iostream>

#include "base/error.h"
#include "graph/model.h"
#include "tests/support/graph_testing.h"

namespace cinter {
namespace {

TestBuffer Copy(const std::string& name, const Tensor& tensor) {
  const auto* bytes = static_cast<const std::byte*>(tensor.data());
  return {name, tensor.dtype(), tensor.shape(), {bytes, bytes + tensor.bytes()}};
}

// Returns whether the model takes the call.
bool Call(const Session& session, const graph::Model& model, const std::string& folder) {
  Inputs inputs;
  std::vector<TestBuffer> copies;
  for (const TensorInfo& input : session.inputs()) {
    const Tensor tensor = LoadTensor(Str(folder, "/", input.name, ".npy"));
    inputs.push_back({input.name, tensor});
    copies.push_back(Copy(input.name, tensor));
  }
  Buffers plain;
  try {
    plain = Interpret(model.Import(AsArguments(copies)), copies);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("node '")) throw;
    std::cerr << error.what() << "\n";
    return false;
  }
  const std::vector<Tensor> compiled = session.Run(inputs);
  for (size_t i = 0; i < compiled.size(); ++i) {
    const TestBuffer& expected = plain.buffers[i];
    SaveTensor(Str(folder, "/compiled_", i, ".npy"), compiled[i]);
    SaveTensor(Str(folder, "/plain_", i, ".npy"),
               Tensor::Borrow(expected.dtype, expected.shape, expected.bytes.data()));
  }
  return true;
}

std::string Answer(const std::vector<std::string>& words) try {
  const Session session(words[0], {.arch = words[1]});
  const auto model = graph::Model::Open(words[0]);
  size_t calls = 0;
  while (calls + 2 < words.size() && Call(session, *model, words[calls + 2])) ++calls;
  return Str(calls);
} catch (const Error& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(0, message.find('\n')));
}

}  // namespace
}  // namespace cinter

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << cinter::Answer(absl::StrSplit(line, '\t')) << "\n" << std::flush;
  }
}
