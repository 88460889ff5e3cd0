#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/builder.h"

// Operations that move elements. Axes may be negative, and shapes that do not fit throw Error.
namespace cinter::graph {

using Ints = std::vector<int64_t>;

// Which of `rank` axes are among `axes`. Throws Error for one that is out of range or repeated.
std::vector<bool> AxisMask(const Ints& axes, int rank);
// The axes from `begin` up to `end`.
Ints AxisRange(int begin, int end);

Tensor Reshape(Tensor x, const Shape& shape);
// `axes` count in the result.
Tensor Unsqueeze(Tensor x, const Ints& axes);
Tensor Squeeze(Tensor x, const Ints& axes);
// Axis d of the result is axis permutation[d] of `x`.
Tensor Transpose(Tensor x, const Ints& permutation);
// Broadcasts `x` to exactly this shape.
Tensor BroadcastTo(Tensor x, const Shape& shape);
// Gives `x` trailing axes of size 1, so that it broadcasts from `axis` of a tensor of `rank`.
Tensor AlignAt(Tensor x, int axis, int rank);

// The `count` positions from `start`, `step` apart.
struct Range {
  Sym start;
  Sym count;
  int64_t step = 1;
};
std::vector<Range> WholeRanges(const Shape& shape);
Tensor Slice(Tensor x, const std::vector<Range>& ranges);
Tensor Slice(Tensor x, int64_t axis, const Sym& start, const Sym& count);
std::vector<Tensor> Split(Tensor x, int64_t axis, const Shape& sizes);
Tensor Concat(const std::vector<Tensor>& parts, int64_t axis);
// Joins them along a new axis.
Tensor Stack(std::vector<Tensor> parts, int64_t axis);

// What to add at the two ends of each axis. A negative amount crops.
struct Padding {
  Shape before;
  Shape after;
};
enum class Border : uint8_t { kEdge, kReflect, kWrap };
Tensor Pad(Tensor x, const Padding& padding, const ir::Expr& value);
Tensor Pad(Tensor x, const Padding& padding, Border border);

// The int64 positions 0, 1, … count - 1.
Tensor Iota(Builder& builder, const Sym& count);

}  // namespace cinter::graph
