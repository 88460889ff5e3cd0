#include "graph/ops/views.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph {
namespace {

// Parts beyond this many are found by bisection, so that the expression stays shallow.
constexpr size_t kMaxConcatChain = 16;
// Parts beyond this many are joined in stages, since a kernel's compile time grows faster than the
// number of its inputs.
constexpr int64_t kMaxConcatParts = 64;

std::vector<int> AxesLongerThanOne(const Shape& shape) {
  std::vector<int> axes;
  for (int d = 0; d < shape.size(); ++d) {
    if (shape[d] != 1) axes.push_back(d);
  }
  return axes;
}

Index Take(const Index& all, std::span<const int> axes) {
  Index taken;
  for (const int d : axes) taken.push_back(all[d]);
  return taken;
}

// The lengths of the shortest leading runs of `a` and `b` that hold equally many elements.
std::pair<size_t, size_t> MatchingRuns(const Shape& a, const Shape& b) {
  Sym a_count = 1;
  for (size_t i = 0; i < a.size(); ++i) {
    a_count = a_count * a[i];
    Sym b_count = 1;
    for (size_t j = 0; j < b.size(); ++j) {
      b_count = b_count * b[j];
      if (a_count == b_count) return {i + 1, j + 1};
    }
  }
  return {a.size(), b.size()};
}

// The position in `from` of the element that a reshape puts at `index` of `to`. Runs of axes are
// matched one by one, so an axis that the reshape leaves alone keeps a plain index.
Index ReshapedIndex(const Shape& from, const Shape& to, const Index& index) {
  const std::vector<int> all_from = AxesLongerThanOne(from);
  const std::vector<int> all_to = AxesLongerThanOne(to);
  std::span from_axes(all_from);
  std::span to_axes(all_to);
  Index source(from.size(), 0);
  while (!from_axes.empty()) {
    const auto [m, n] = MatchingRuns(Take(from, from_axes), Take(to, to_axes));
    const Sym offset = OffsetOf(Take(index, to_axes.first(n)), Take(to, to_axes.first(n)));
    const Index run = IndexOf(offset, Take(from, from_axes.first(m)));
    for (size_t k = 0; k < m; ++k) source[from_axes[k]] = run[k];
    from_axes = from_axes.subspan(m);
    to_axes = to_axes.subspan(n);
  }
  return source;
}

// `starts` has the position of each part along `axis`.
Expr ConcatElement(std::span<const Tensor> parts, std::span<const Sym> starts, int axis,
                   const Index& i) {
  if (parts.size() == 1) return parts[0].At(Replaced(i, axis, i[axis] - starts[0]));
  const size_t cut = parts.size() <= kMaxConcatChain ? 1 : parts.size() / 2;
  return ir::IfThenElse(ir::Lt(i[axis], starts[cut]),
                        ConcatElement(parts.first(cut), starts, axis, i),
                        ConcatElement(parts.subspan(cut), starts.subspan(cut), axis, i));
}

Shape PaddedShape(Tensor x, const Padding& padding) {
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    shape.push_back(padding.before[d] + x.dim(d) + padding.after[d]);
    if (x.shapes().Less(shape.back(), 0)) Fail("axis ", d, " is cropped past its size");
  }
  return shape;
}

// The position in [0, size) whose value the border repeats at `position`.
Sym BorderSource(const Sym& position, const Sym& size, const Sym& reach, Border border,
                 ShapeEnv& shapes) {
  if (shapes.Less(size, 1)) Fail("an empty axis has no values to pad with");
  if (border == Border::kEdge) return Min(Max(position, 0), size - 1);
  if (border == Border::kWrap) return Mod(position, size);
  const Sym period = 2 * (size - 1);
  const Sym folded = shapes.Less(reach, size) ? Max(position, -position) : Mod(position, period);
  return Min(folded, period - folded);
}

}  // namespace

std::vector<bool> AxisMask(const Ints& axes, int rank) {
  std::vector<bool> mask(rank);
  for (const int64_t axis : axes) {
    if (mask[NormalizeAxis(axis, rank)]) Fail("axis ", axis, " is repeated");
    mask[NormalizeAxis(axis, rank)] = true;
  }
  return mask;
}

Ints AxisRange(int begin, int end) {
  Ints axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Tensor Reshape(Tensor x, const Shape& shape) {
  if (shape == x.shape()) return x;
  Builder& builder = x.builder();
  builder.CheckLimits(shape);
  if (!x.shapes().Equal(x.elements(), Product(shape))) {
    Fail("cannot reshape ", x.shapes().Describe(x.shape()), " to ", x.shapes().Describe(shape));
  }
  if (x.info().data && std::ranges::all_of(shape, &Sym::is_constant)) {
    ConstantData data = *x.info().data;
    data.key += ToString(shape);
    return builder.Constant(x.dtype(), shape, std::move(data));
  }
  return builder.View(shape,
                      [&](const Index& i) { return x.At(ReshapedIndex(x.shape(), shape, i)); });
}

Tensor Unsqueeze(Tensor x, const Ints& axes) {
  Shape shape;
  int next = 0;
  for (const bool is_new : AxisMask(axes, x.rank() + axes.size())) {
    shape.push_back(is_new ? 1 : x.dim(next++));
  }
  return Reshape(x, shape);
}

Tensor Squeeze(Tensor x, const Ints& axes) {
  const std::vector<bool> dropped = AxisMask(axes, x.rank());
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    if (!dropped[d]) {
      shape.push_back(x.dim(d));
    } else if (!x.shapes().Equal(x.dim(d), 1)) {
      Fail("cannot squeeze axis ", d, " of ", x.shapes().Describe(x.shape()));
    }
  }
  return Reshape(x, shape);
}

Tensor Transpose(Tensor x, const Ints& permutation) {
  if (permutation.size() != x.rank()) {
    Fail("a permutation of ", permutation.size(), " axes does not fit rank ", x.rank());
  }
  AxisMask(permutation, x.rank());
  Shape shape;
  for (const int64_t axis : permutation) shape.push_back(x.dim(axis));
  return x.builder().View(shape, [&](const Index& i) {
    Index source(x.rank());
    for (int d = 0; d < x.rank(); ++d) source[x.Axis(permutation[d])] = i[d];
    return x.At(source);
  });
}

Tensor BroadcastTo(Tensor x, const Shape& shape) {
  ShapeEnv& shapes = x.shapes();
  return x.builder().View(shapes.Unify(shapes.Broadcast(x.shape(), shape), shape),
                          [&](const Index& i) { return x.BroadcastAt(i); });
}

Tensor AlignAt(Tensor x, int axis, int rank) {
  if (axis + x.rank() > rank) Fail("an operand of rank ", x.rank(), " does not fit at axis ", axis);
  return Unsqueeze(x, AxisRange(x.rank(), rank - axis));
}

std::vector<Range> WholeRanges(const Shape& shape) {
  std::vector<Range> ranges;
  for (const Sym& size : shape) ranges.push_back({0, size});
  return ranges;
}

Tensor Slice(Tensor x, const std::vector<Range>& ranges) {
  Shape shape;
  for (const Range& range : ranges) shape.push_back(range.count);
  return x.builder().View(shape, [&](Index i) {
    for (size_t d = 0; d < i.size(); ++d) i[d] = ranges[d].start + i[d] * ranges[d].step;
    return x.At(i);
  });
}

Tensor Slice(Tensor x, int64_t axis, const Sym& start, const Sym& count) {
  ShapeEnv& shapes = x.shapes();
  if (shapes.Less(start, 0) || shapes.Less(count, 0) || shapes.Less(x.dim(axis), start + count)) {
    Fail("cannot take ", shapes.Describe(count), " elements from position ", shapes.Describe(start),
         " on axis ", axis, " of ", shapes.Describe(x.shape()));
  }
  std::vector<Range> ranges = WholeRanges(x.shape());
  ranges[x.Axis(axis)] = {start, count};
  return Slice(x, ranges);
}

std::vector<Tensor> Split(Tensor x, int64_t axis, const Shape& sizes) {
  std::vector<Tensor> parts;
  Sym start = 0;
  for (const Sym& size : sizes) {
    parts.push_back(Slice(x, axis, start, size));
    start = start + size;
  }
  x.shapes().Unify(start, x.dim(axis));
  return parts;
}

Tensor Concat(const std::vector<Tensor>& parts, int64_t any_axis) {
  if (parts.empty()) Fail("there is nothing to join");
  if (parts.size() > kMaxConcatParts) {
    std::vector<Tensor> runs;
    for (auto part = parts.begin(); part != parts.end();) {
      const auto begin = std::exchange(part, part + std::min(kMaxConcatParts, parts.end() - part));
      runs.push_back(Concat({begin, part}, any_axis));
    }
    return Concat(runs, any_axis);
  }
  // As in ONNX Runtime, the other sizes of a part that adds nothing need not fit.
  const auto has_elements = [](Tensor part) { return part.elements() != 0; };
  const auto model = std::ranges::find_if(parts, has_elements);
  const Tensor first = model == parts.end() ? parts.front() : *model;
  const int axis = first.Axis(any_axis);
  Shape others = Erased(first.shape(), axis);
  std::vector<Tensor> filled;
  Index starts = {0};
  for (const Tensor part : parts) {
    if (part.dtype() != first.dtype()) Fail("cannot join ", first.dtype(), " and ", part.dtype());
    if (part.rank() != first.rank()) Fail("cannot join ranks ", first.rank(), " and ", part.rank());
    if (part.dim(axis) == 0) continue;
    others = first.shapes().Unify(others, Erased(part.shape(), axis));
    filled.push_back(part);
    starts.push_back(starts.back() + part.dim(axis));
  }
  if (filled.empty()) return first;
  return first.builder().View(Inserted(others, axis, starts.back()), [&](const Index& i) {
    return ConcatElement(filled, starts, axis, i);
  });
}

Tensor Stack(std::vector<Tensor> parts, int64_t axis) {
  for (Tensor& part : parts) part = Unsqueeze(part, {axis});
  return Concat(parts, axis);
}

Tensor Pad(Tensor x, const Padding& padding, const Expr& value) {
  return x.builder().View(PaddedShape(x, padding), [&](Index i) {
    Expr inside = ir::Bool(x.elements() != 0);
    for (int d = 0; d < x.rank(); ++d) {
      i[d] = i[d] - padding.before[d];
      if (padding.before[d] != 0) inside = And(inside, ir::Le(Sym(0), i[d]));
      if (padding.after[d] != 0) inside = And(inside, ir::Lt(i[d], x.dim(d)));
    }
    return ir::IfThenElse(inside, x.At(i), value);
  });
}

Tensor Pad(Tensor x, const Padding& padding, Border border) {
  ShapeEnv& shapes = x.shapes();
  return x.builder().View(PaddedShape(x, padding), [&](Index i) {
    for (int d = 0; d < x.rank(); ++d) {
      // Cropping comes first, so the border repeats only what is left.
      const Sym start = shapes.Max(-padding.before[d], 0);
      const Sym size = x.dim(d) - start - shapes.Max(-padding.after[d], 0);
      const Sym reach = shapes.Max(padding.before[d], padding.after[d]);
      i[d] = i[d] - padding.before[d];
      if (shapes.Less(0, reach)) {
        i[d] = start + BorderSource(i[d] - start, size, reach, border, shapes);
      }
    }
    return x.At(i);
  });
}

Tensor Iota(Builder& builder, const Sym& count) {
  return builder.Map({count}, [](const Index& i) { return Expr(i[0]); });
}

}  // namespace cinter::graph
