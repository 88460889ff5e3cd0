#include "graph/onnx/operator_table.h"

#include <map>
#include <utility>

#include "graph/onnx/operators/control.h"
#include "graph/paddle/operators.h"

namespace cinter::graph::onnx {
namespace {

constexpr std::string_view kMicrosoft = "com.microsoft";

std::vector<Value> AsValues(Value value) { return {std::move(value)}; }
std::vector<Value> AsValues(Tensor tensor) { return {Value{tensor}}; }
std::vector<Value> AsValues(const std::vector<Tensor>& tensors) {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const Tensor tensor : tensors) values.push_back({tensor});
  return values;
}

}  // namespace

std::vector<Value> Operator::operator()(const Call& call) const {
  return std::visit([&](auto* define) { return AsValues(define(call)); }, definition);
}

std::span<const Section> Sections() {
  static const Section kSections[] = {
      {"", "Elementwise", MathOperators()},
      {"", "Shapes and views", ShapeOperators()},
      {"", "Reductions", ReductionOperators()},
      {"", "Normalisation", NormalizationOperators()},
      {"", "Convolution and pooling", WindowOperators()},
      {"", "Matrix products", MatrixOperators()},
      {"", "Constants and generators", GeneratorOperators()},
      {"", "Random numbers", RandomOperators()},
      {"", "Indexing and sorting", IndexingOperators()},
      {"", "Resizing", ResizeOperators()},
      {"", "Sampling", SamplingOperators()},
      {"", "Regions", RegionOperators()},
      {"", "Attention", AttentionOperators()},
      {"", "Recurrent cells", RecurrentOperators()},
      {"", "Layers with a state", StatefulOperators()},
      {"", "Quantisation", QuantizedOperators()},
      {"", "Signals", SignalOperators()},
      {"", "Text", TextOperators()},
      {"", "Sequences and optionals", SequenceOperators()},
      {"", "Loops, and sizes that depend on data", ControlOperators()},
      {kMicrosoft, "Fusions", MicrosoftOperators()},
      {kMicrosoft, "Attention", MicrosoftAttentionOperators()},
      {kMicrosoft, "Quantisation", MicrosoftQuantizedOperators()},
      {paddle::kOperatorDomain, "Paddle's layers", paddle::LayerOperators()},
      {paddle::kOperatorDomain, "Paddle's arithmetic", paddle::MathOperators()},
      {paddle::kOperatorDomain, "Paddle's shapes and constants", paddle::ShapeOperators()},
      {paddle::kBuiltinDomain, "Paddle's lists", paddle::ListOperators()},
  };
  return kSections;
}

const Operator* FindOperator(std::string_view domain, std::string_view name) {
  static const auto kByName = [] {
    std::map<std::pair<std::string_view, std::string_view>, const Operator*> table;
    for (const Section& section : Sections()) {
      for (const Operator& op : section.operators) table[{section.domain, op.name}] = &op;
    }
    return table;
  }();
  const auto found = kByName.find({domain, name});
  return found == kByName.end() ? nullptr : found->second;
}

}  // namespace cinter::graph::onnx
