#pragma once

#include <algorithm>
#include <concepts>
#include <string_view>
#include <vector>

#include "graph/onnx/call.h"

// What the definitions of Paddle's operators share.
namespace cinter::graph::paddle {

using onnx::Call;

// An attribute for a standard operator.
struct Setting : onnx::Attribute {
  Setting(std::string_view key, std::integral auto value) : Attribute{key, {}, {value}} {}
  Setting(std::string_view key, Ints values) : Attribute{key, {}, std::move(values)} {}
  Setting(std::string_view key, double value) : Attribute{.name = key, .floats = {value}} {}
  Setting(std::string_view key, std::string_view text)
      : Attribute{.name = key, .strings = {text}} {}
};
using Settings = std::vector<Setting>;

// The results of ONNX's operator `op`, as part of the node that `c` imports. A null operand is
// left out.
std::vector<Tensor> StandardResults(const Call& c, std::string_view op,
                                    const std::vector<Tensor>& operands,
                                    const Settings& settings = {});
inline Tensor Standard(const Call& c, std::string_view op, const std::vector<Tensor>& operands,
                       const Settings& settings = {}) {
  return StandardResults(c, op, operands, settings).front();
}

template <size_t kSize>
struct OperatorName {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr OperatorName(const char (&name)[kSize]) { std::ranges::copy(name, text); }
  char text[kSize]{};
};

// The definition of an operator that differs from ONNX's only in its name.
template <OperatorName kName>
Tensor As(const Call& c) {
  return Standard(c, kName.text, c.All());
}

// Operand `i`, which is a tensor of integers or a list of such tensors.
Shape SizesOf(const Call& c, int i);
Ints IntsOf(const Call& c, int i);
// A vector of int64.
Tensor Vector(const Call& c, const Ints& values);

// An attribute that is integral or not, as the model's author wrote it.
double Number(const Call& c, std::string_view name);

}  // namespace cinter::graph::paddle
