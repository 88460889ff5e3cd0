#pragma once

#include <span>
#include <string_view>

#include "graph/onnx/operator.h"

// Paddle's operators, each in terms of ONNX's. Their operands and attributes are those of Paddle's
// ops.yaml, where a list or number that may be computed is an operand.
namespace cinter::graph::paddle {

inline constexpr std::string_view kBuiltinDomain = "builtin";
inline constexpr std::string_view kOperatorDomain = "pd_op";
inline constexpr int64_t kStandardOpset = 23;  // The version of ONNX's operators that they use.

// The sections of the table.
std::span<const onnx::Operator> ListOperators();
std::span<const onnx::Operator> LayerOperators();
std::span<const onnx::Operator> MathOperators();
std::span<const onnx::Operator> ShapeOperators();

}  // namespace cinter::graph::paddle
