#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/onnx/call.h"

namespace cinter::graph::onnx {

// An operator's meaning in every opset, as a function that builds its outputs from primitives. It
// may give more outputs than the node has.
struct Operator {
  std::vector<Value> operator()(const Call& call) const;

  std::string_view name;
  std::variant<Tensor (*)(const Call&), std::vector<Tensor> (*)(const Call&),
               Value (*)(const Call&)>
      definition;
  std::string_view note;  // For docs/operators.md: what is left out.
};

// In both domains.
std::vector<Tensor> RmsNormalization(const Call& c);

// The sections of the table, which operators/ defines.
std::span<const Operator> AttentionOperators();
std::span<const Operator> GeneratorOperators();
std::span<const Operator> IndexingOperators();
std::span<const Operator> MathOperators();
std::span<const Operator> MatrixOperators();
std::span<const Operator> NormalizationOperators();
std::span<const Operator> QuantizedOperators();
std::span<const Operator> RandomOperators();
std::span<const Operator> RecurrentOperators();
std::span<const Operator> ReductionOperators();
std::span<const Operator> ResizeOperators();
std::span<const Operator> RegionOperators();
std::span<const Operator> SamplingOperators();
std::span<const Operator> SequenceOperators();
std::span<const Operator> ShapeOperators();
std::span<const Operator> SignalOperators();
std::span<const Operator> StatefulOperators();
std::span<const Operator> TextOperators();
std::span<const Operator> WindowOperators();
std::span<const Operator> MicrosoftAttentionOperators();
std::span<const Operator> MicrosoftOperators();
std::span<const Operator> MicrosoftQuantizedOperators();

}  // namespace cinter::graph::onnx
