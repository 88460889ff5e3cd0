#pragma once

#include <cstdint>

#include "graph/ops/elementwise.h"

namespace cinter::graph {

// The elements of `bits` bits each that lie along the last axis of uint8 `bytes`, low bits first.
// `bits` is 2, 4 or 8.
Tensor Unpack(Tensor bytes, int64_t bits);

// Whether a scale or zero point has one value for the whole tensor.
bool IsSingle(Tensor parameter);
// A scale or zero point, made to broadcast against `x`. It has one value, or one for each position
// along `axis`, or with a `block` size the shape of `x` with one value for each block of `axis`.
// Null stays null.
Tensor Spread(Tensor parameter, Tensor x, int64_t axis, int64_t block = 0);

// In all of these, `zero` may be null.

// x - zero, in a type in which products can be summed exactly.
Tensor Centered(Tensor x, Tensor zero);
// (x - zero) * scale, in the widened type of the scale.
Tensor Dequantize(Tensor x, Tensor scale, Tensor zero);
// round(x) + zero, saturated to the integer `dtype`.
Tensor RoundInto(DType dtype, Tensor x, Tensor zero);

struct Quantized {
  Tensor value;
  Tensor scale;
  Tensor zero;
};
// To uint8, over the range of `x` and 0.
Quantized QuantizeDynamically(Tensor x);

// `x` after a round trip through int8, with a scale for each `block` elements of its last axis. The
// result has the widened type.
Tensor RoundBlocksToBytes(Tensor x, int64_t block);

}  // namespace cinter::graph
