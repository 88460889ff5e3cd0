#include "tests/support/graph_testing.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "graph/evaluate.h"

namespace cinter {
namespace {

std::vector<int64_t> SizesOf(const Shape& shape, const SymMap& sizes) {
  std::vector<int64_t> values;
  for (const Sym& size : shape) values.push_back(Substitute(size, sizes).value());
  return values;
}

// The value of each of the signature's symbols, if the inputs pass its guards.
std::optional<SymMap> Bind(const Signature& signature, const std::vector<TestBuffer>& inputs) {
  if (inputs.size() != signature.inputs.size()) return std::nullopt;
  SymMap sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = signature.inputs[i].shape;
    if (inputs[i].dtype != signature.inputs[i].dtype || inputs[i].shape.size() != shape.size()) {
      return std::nullopt;
    }
    for (size_t d = 0; d < shape.size(); ++d) {
      if (!shape[d].is_symbol() || Substitute(shape[d], sizes).is_constant()) continue;
      if (inputs[i].shape[d] < shape[d].lower()) return std::nullopt;
      sizes.emplace_back(shape[d], inputs[i].shape[d]);
    }
  }
  for (const auto& [size, formula] : signature.derived) {
    const auto value = formula.Evaluate([&](const Sym& e) { return Substitute(e, sizes).value(); });
    if (!value) return std::nullopt;
    if (!Substitute(size, sizes).is_constant()) sizes.emplace_back(size, *value);
    if (Substitute(size, sizes) != *value) return std::nullopt;
  }
  bool passes = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    passes &= SizesOf(signature.inputs[i].shape, sizes) == inputs[i].shape;
  }
  for (const int64_t value : SizesOf(signature.non_negative, sizes)) passes &= value >= 0;
  for (const auto& [input, bytes] : signature.fixed_inputs) passes &= inputs[input].bytes == bytes;
  return passes ? std::optional(sizes) : std::nullopt;
}

}  // namespace

TestBuffer MakeTensor(std::vector<int64_t> shape, const std::vector<double>& values, DType dtype) {
  TestBuffer tensor{"", dtype, std::move(shape)};
  tensor.bytes.resize(Product(Shape(tensor.shape.begin(), tensor.shape.end())).value() *
                      SizeOf(dtype));
  tensor.Assign(values);
  return tensor;
}

TestBuffer IntTensor(const std::vector<int64_t>& values) {
  const std::span bytes = std::as_bytes(std::span(values));
  return {"", DType::kInt64, {std::ssize(values)}, {bytes.begin(), bytes.end()}};
}

TestBuffer RandomTensor(const std::vector<int64_t>& shape, uint64_t seed, DType dtype) {
  const ir::Buffer buffer("", dtype, {shape.begin(), shape.end()});
  return RandomInputs({.params = {{buffer}}}, seed).buffers.front();
}

TestBuffer Named(std::string name, TestBuffer tensor) {
  tensor.name = std::move(name);
  return tensor;
}

std::vector<Argument> AsArguments(const std::vector<TestBuffer>& inputs) {
  std::vector<Argument> call;
  for (const TestBuffer& input : inputs) {
    call.push_back({input.name, input.dtype, input.shape, input.bytes.data()});
  }
  return call;
}

bool Serves(const graph::Graph& graph, const std::vector<TestBuffer>& inputs) {
  return Bind(graph.signature, inputs).has_value();
}

Buffers Interpret(const graph::Graph& graph, const std::vector<TestBuffer>& inputs) {
  const std::optional<SymMap> sizes = Bind(graph.signature, inputs);
  if (!sizes) Fail("the inputs fail the graph's guards");
  ir::Function function = graph::AsFunction(graph);
  Buffers arguments;
  for (const auto& [symbol, value] : *sizes) {
    function.scalars.emplace_back(symbol);
    arguments.scalars.push_back(ir::Scalar::OfInt(DType::kInt64, value.value()));
  }
  ir::Verify(function);
  for (const Port& port : graph.signature.outputs) {
    const int64_t count = Substitute(Product(port.shape), *sizes).value();
    const std::vector<std::byte> unwritten(count * SizeOf(port.dtype), std::byte{0xFF});
    arguments.buffers.push_back({port.name, port.dtype, SizesOf(port.shape, *sizes), unwritten});
  }
  arguments.buffers.insert(arguments.buffers.end(), inputs.begin(), inputs.end());
  for (const auto& [buffer, data] : graph.constants) {
    arguments.buffers.push_back({buffer.name(),
                                 buffer.dtype(),
                                 SizesOf(buffer.shape(), {}),
                                 {data.bytes.begin(), data.bytes.end()}});
  }
  Buffers results = Interpret(function, std::move(arguments));
  results.buffers.resize(graph.outputs.size());
  return results;
}

}  // namespace cinter
