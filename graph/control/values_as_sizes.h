#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/signature.h"
#include "cinn_ir/scalar.h"

// The values that shape a piece reach it as the sizes of one more input, which has no elements. A
// whole number thus becomes a symbol like any size, and a new count passes the guards.
namespace cinter::graph {

inline constexpr std::string_view kSizesName = "the deciding data";

ir::Scalar ElementOf(const Argument& tensor, int64_t offset);

// A whole number of the magnitude of a size, as its positive and its negative part, and else its
// bits. At most one of the three is not 0.
std::array<int64_t, 3> Spell(const ir::Scalar& value);

// Makes the last argument of `call` spell the values of those at `read_inputs`, and returns it all.
std::span<const Argument> WithValuesAsSizes(std::span<Argument> call,
                                            std::span<const int> read_inputs);

}  // namespace cinter::graph
