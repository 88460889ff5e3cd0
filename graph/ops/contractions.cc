#include "graph/ops/contractions.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph {
namespace {

DType AccumulatorFor(DType dtype) {
  return IsInteger(dtype) && SizeOf(dtype) < 4 ? DType::kInt32 : Widened(dtype);
}

// One side of a matrix product. `outer` is its rows or columns, and nothing for a vector.
struct MatrixOperand {
  MatrixOperand(Tensor tensor, bool inner_is_last)
      : tensor(tensor),
        inner_axis(tensor.Axis(inner_is_last || tensor.rank() == 1 ? -1 : -2)),
        batch(Head(tensor.shape(), std::max(tensor.rank() - 2, 0))),
        outer(From(Erased(tensor.shape(), inner_axis), batch.size())) {}

  Index At(const Index& batch_axes, const Index& outer_axes, const Sym& k) const {
    const Index axes = Join({From(batch_axes, batch_axes.size() - batch.size()), outer_axes});
    return tensor.BroadcastIndex(Inserted(axes, inner_axis, k));
  }

  Tensor tensor;
  int inner_axis;
  Shape batch;
  Shape outer;
};

// One row does not repay the packing of a right operand that changes from call to call, as a
// key-value cache does. So a step of text generation gets a variant in which it has no rows, and
// reads the cache in the pass that extends it. Where the rows are also a size of the right operand,
// as in an encoder, one row is too little work to matter.
void SetApartOneRow(const MatrixOperand& left, const MatrixOperand& right) {
  const Shape& sizes = right.tensor.shape();
  if (left.outer.empty() || right.batch.empty() || std::ranges::count(sizes, left.outer[0]) > 0 ||
      std::ranges::all_of(From(sizes, right.batch.size()), &Sym::is_constant)) {
    return;
  }
  left.tensor.shapes().SetApartOne(left.outer[0]);
}

Sym PerGroup(const Sym& size, int64_t groups, ShapeEnv& shapes) {
  if (groups < 1 || !shapes.Equal(Mod(size, groups), 0)) {
    Fail("cannot divide ", shapes.Describe(size), " channels into ", groups, " groups");
  }
  return FloorDiv(size, groups);
}

// Along one axis, a transposed convolution of stride s is s convolutions whose results interleave.
// Result position q * s + p takes the taps p, p + s, … of the kernel, from input q downward.
Tensor WeightsByPhase(Tensor weights, const Window& window, const Shape& taps, int64_t groups) {
  const Sym channels = PerGroup(weights.dim(0), groups, weights.shapes());
  Shape phases;
  for (const Window::Axis& axis : window.axes) phases.push_back(axis.stride);
  const int rank = phases.size();
  const Shape shape = Join({Shape{groups}, phases, Shape{weights.dim(1), channels}, taps});
  const Tensor spread = weights.builder().View(shape, [&](const Index& i) {
    Index source = {i[0] * channels + i[2 + rank], i[1 + rank]};
    Expr exists = ir::Bool(true);
    for (int d = 0; d < rank; ++d) {
      const Window::Axis& axis = window.axes[d];
      const Sym offset = i[1 + d] + (taps[d] - 1 - i[3 + rank + d]) * axis.stride;
      exists = And(exists,
                   And(ir::Lt(offset, axis.reach()), ir::Eq(Mod(offset, axis.dilation), Sym(0))));
      // The load stays in bounds without its guard, so that it can be packed ahead.
      source.push_back(Min(FloorDiv(offset, axis.dilation), axis.size - 1));
    }
    return ir::IfThenElse(exists, weights.At(source), ir::Int(weights.dtype(), 0));
  });
  return Reshape(spread, Inserted(From(shape, 2 + rank), 0, Product(Head(shape, 2 + rank))));
}

}  // namespace

Expr WideProduct(Tensor a, const Index& a_index, Tensor b, const Index& b_index) {
  const DType dtype = AccumulatorFor(a.dtype());
  if (dtype != AccumulatorFor(b.dtype())) Fail("cannot multiply ", a.dtype(), " by ", b.dtype());
  return Cast(dtype, a.Load(AsExprs(a_index))) * Cast(dtype, b.Load(AsExprs(b_index)));
}

Tensor MatMul(Tensor a, Tensor b, Transposed transposed) {
  ShapeEnv& shapes = a.shapes();
  const MatrixOperand left(a, !transposed.a);
  const MatrixOperand right(b, transposed.b);
  if (!shapes.Equal(a.dim(left.inner_axis), b.dim(right.inner_axis))) {
    Fail("cannot multiply ", shapes.Describe(a.shape()), " by ", shapes.Describe(b.shape()));
  }
  const Sym depth = shapes.Unify(a.dim(left.inner_axis), b.dim(right.inner_axis));
  const Shape batch = shapes.Broadcast(left.batch, right.batch);
  SetApartOneRow(left, right);
  const int rows = batch.size();
  const int columns = rows + left.outer.size();
  const auto product = [&](const Index& i, const Index& k) {
    return WideProduct(a, left.At(Head(i, rows), Part(i, rows, columns), k[0]), b,
                       right.At(Head(i, rows), From(i, columns), k[0]));
  };
  return a.builder().Contract(Join({batch, left.outer, right.outer}), {depth}, product);
}

Tensor Conv(Tensor x, Tensor weights, const Window& window, int64_t groups) {
  ShapeEnv& shapes = x.shapes();
  const Shape places = window.Places(x);
  const Sym filters = PerGroup(weights.dim(0), groups, shapes);
  const Sym& channels = weights.dim(1);
  if (!shapes.Equal(x.dim(1), channels * groups)) {
    Fail("the input has ", shapes.Describe(x.dim(1)), " channels, but the weights take ",
         shapes.Describe(channels * groups));
  }
  const Shape taps = shapes.Unify(From(weights.shape(), 2), window.sizes());
  const Tensor padded = window.Padded(x, ir::Int(x.dtype(), 0));
  const Shape leading = groups == 1 ? Shape{x.dim(0), filters} : Shape{x.dim(0), groups, filters};
  const int spatial = leading.size();
  const auto product = [&](const Index& i, const Index& k) {
    const Sym group = groups == 1 ? 0 : i[1];
    const Index position = window.Position(From(i, spatial), From(k, 1));
    return WideProduct(padded, Join({Index{i[0], group * channels + k[0]}, position}), weights,
                       Inserted(k, 0, group * filters + i[spatial - 1]));
  };
  const Tensor sums =
      x.builder().Contract(Join({leading, places}), Inserted(taps, 0, channels), product);
  return Reshape(sums, Join({Shape{x.dim(0), weights.dim(0)}, places}));
}

Tensor ConvTranspose(Tensor x, Tensor weights, const Window& window, int64_t groups) {
  const int rank = window.axes.size();
  x.shapes().Unify(From(weights.shape(), 2), window.sizes());
  Window dense;
  Shape phases;
  Padding crop{{0, 0}, {0, 0}};
  for (const Window::Axis& axis : window.axes) {
    const Sym taps = CeilDiv(axis.reach(), axis.stride);
    dense.axes.push_back({.size = taps, .before = taps - 1, .after = taps - 1});
    phases.push_back(axis.stride);
    crop.before.push_back(-axis.before);
    crop.after.push_back(axis.reach() - taps * axis.stride - axis.after);
  }
  const Tensor sums =
      Conv(x, WeightsByPhase(weights, window, dense.sizes(), groups), dense, groups);
  Shape shape = {x.dim(0), weights.dim(1) * groups};
  for (int d = 0; d < rank; ++d) shape.push_back(sums.dim(d + 2) * phases[d]);
  // The filters stay innermost, so that channels-last readers load whole vectors.
  const Sym& filters = weights.dim(1);
  const Tensor interleaved = x.builder().View(shape, [&](Index i) {
    Sym phase = FloorDiv(i[1], filters);
    for (int d = 0; d < rank; ++d) {
      phase = phase * phases[d] + Mod(i[d + 2], phases[d]);
      i[d + 2] = FloorDiv(i[d + 2], phases[d]);
    }
    i[1] = phase * filters + Mod(i[1], filters);
    return sums.At(i);
  });
  return Pad(interleaved, crop, ir::Int(sums.dtype(), 0));
}

}  // namespace cinter::graph
