#include <algorithm>

#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph::onnx {
namespace {

template <class T>
T Required(std::optional<T> list, std::string_view name) {
  if (!list) Fail(name, " is missing");
  return *std::move(list);
}

// For the operators that the standard allows on narrow types.
template <Tensor (*define)(const Call&)>
Value KeepingType(const Call& c) {
  return {define(c), c.value(0).narrow_type};
}

Tensor ShapeOf(const Call& c) {
  const int rank = c[0].rank();
  const auto clamped = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = clamped(c.Int("start", 0));
  return c.builder().FromSizes(
      Part(c[0].shape(), start, std::max(start, clamped(c.Int("end", rank)))));
}

Tensor ReshapeTo(const Call& c) {
  ShapeEnv& shapes = c.shapes();
  Shape shape = KnownSizes(c[1]);
  int inferred = -1;
  for (int d = 0; d < shape.size(); ++d) {
    if (shapes.Less(0, shape[d])) continue;
    if (shapes.Fix(shape[d]) == -1 && inferred < 0) {
      inferred = d;
      shape[d] = 1;
    } else if (shapes.Equal(shape[d], 0) && !c.Flag("allowzero")) {
      shape[d] = c[0].dim(d);
    }
  }
  if (inferred >= 0) {
    c.builder().CheckLimits(shape);
    const Sym rest = Product(shape);
    if (shapes.Less(rest, 1)) Fail("a size of -1 beside a size of 0 has no one value");
    shape[inferred] = ExactDiv(c[0].elements(), rest).value_or(FloorDiv(c[0].elements(), rest));
  }
  return Reshape(c[0], shape);
}

Tensor Flatten(const Call& c) {
  const Shape& shape = c[0].shape();
  const int axis = c.Int("axis", 1) == shape.size() ? shape.size() : c[0].Axis(c.Int("axis", 1));
  return Reshape(c[0], {Product(Head(shape, axis)), Product(From(shape, axis))});
}

Tensor SqueezeAxes(const Call& c) {
  Ints axes = c.IntsFrom("axes", 1).value_or(Ints());
  if (!axes.empty()) return Squeeze(c[0], axes);
  for (int d = 0; d < c[0].rank(); ++d) {
    if (c.shapes().Equal(c[0].dim(d), 1)) axes.push_back(d);
  }
  return Squeeze(c[0], axes);
}

Tensor UnsqueezeAxes(const Call& c) {
  return Unsqueeze(c[0], Required(c.IntsFrom("axes", 1), "axes"));
}

Tensor TransposeAxes(const Call& c) {
  Ints reversed = AxisRange(0, c[0].rank());
  std::ranges::reverse(reversed);
  return Transpose(c[0], c.IntList("perm", reversed));
}

Tensor Expand(const Call& c) {
  return BroadcastTo(c[0], c.shapes().Broadcast(c[0].shape(), KnownSizes(c[1])));
}

Tensor Tile(const Call& c) {
  const Tensor x = c[0];
  Shape shape = KnownSizes(c[1]);
  RequireLength(shape.size(), x.rank(), "repeats");
  c.builder().CheckLimits(shape);
  for (int d = 0; d < x.rank(); ++d) shape[d] = shape[d] * x.dim(d);
  return c.builder().View(shape, [&](Index i) {
    for (int d = 0; d < x.rank(); ++d) i[d] = Mod(i[d], x.dim(d));
    return x.At(i);
  });
}

std::vector<Tensor> SplitAxis(const Call& c) {
  const int axis = c[0].Axis(c.Int("axis", 0));
  const int count = c.output_count();
  Shape sizes = c.SizesFrom("split", 1).value_or(Shape());
  if (sizes.empty()) {
    const Sym& total = c[0].dim(axis);
    sizes.assign(count, CeilDiv(total, count));
    sizes.back() = total - sizes.back() * (count - 1);
  }
  RequireLength(sizes.size(), count, "split");
  return Split(c[0], axis, sizes);
}

// The positions that Python's start:end:step picks from an axis.
Range SliceRange(const Sym& start, const Sym& end, int64_t step, const Sym& size,
                 ShapeEnv& shapes) {
  if (step == 0) Fail("a step cannot be 0");
  step = std::clamp(step, -kMaxElements, kMaxElements);
  Sym last = step > 0 ? size : size - 1;
  const auto clamped = [&](const Sym& position, const Sym& least) {
    // No axis is as long as the numbers that exporters write for "to the end".
    if (position.lower() > kMaxElements) return last;
    if (position.upper() < -kMaxElements) return shapes.Min(least, last);
    const Sym from_start = shapes.Less(position, 0) ? position + size : position;
    return shapes.Min(shapes.Max(from_start, least), last);
  };
  const Sym first = clamped(start, 0);
  const Sym distance = step > 0 ? clamped(end, 0) - first : first - clamped(end, -1);
  return {first, CeilDiv(shapes.Max(distance, 0), std::abs(step)), step};
}

Tensor SliceAxes(const Call& c) {
  const Tensor x = c[0];
  const Shape starts = Required(c.SizesFrom("starts", 1), "starts");
  const Shape ends = Required(c.SizesFrom("ends", 2), "ends");
  const Ints axes = c.IntsFrom("axes", 3).value_or(AxisRange(0, starts.size()));
  const Ints steps = c.IntsFrom("steps", 4).value_or(Ints(starts.size(), 1));
  RequireLength(ends.size(), starts.size(), "ends");
  RequireLength(axes.size(), starts.size(), "axes");
  RequireLength(steps.size(), starts.size(), "steps");
  AxisMask(axes, x.rank());
  std::vector<Range> ranges = WholeRanges(x.shape());
  for (size_t k = 0; k < axes.size(); ++k) {
    ranges[x.Axis(axes[k])] = SliceRange(starts[k], ends[k], steps[k], x.dim(axes[k]), c.shapes());
  }
  return Slice(x, ranges);
}

Tensor PadAxes(const Call& c) {
  const Tensor x = c[0];
  const Shape amounts = Required(c.SizesFrom("pads", 1), "pads");
  const Ints axes = c.IntsFrom("axes", 3).value_or(AxisRange(0, x.rank()));
  RequireLength(amounts.size(), 2 * axes.size(), "pads");
  AxisMask(axes, x.rank());
  Padding padding{Shape(x.rank()), Shape(x.rank())};
  for (size_t k = 0; k < axes.size(); ++k) {
    padding.before[x.Axis(axes[k])] = amounts[k];
    padding.after[x.Axis(axes[k])] = amounts[k + axes.size()];
  }
  const auto border = c.Choice<std::optional<Border>>("mode", {{"constant", {}},
                                                               {"edge", Border::kEdge},
                                                               {"reflect", Border::kReflect},
                                                               {"wrap", Border::kWrap}});
  if (border) return Pad(x, padding, *border);
  const bool has_value = c.Has(2) && c[2].elements() != 0;
  return Pad(x, padding,
             has_value ? Reshape(c[2], {}).At({}) : ir::Float(x.dtype(), c.Float("value", 0)));
}

Tensor CenterCropPad(const Call& c) {
  const Tensor x = c[0];
  const Shape sizes = KnownSizes(c[1]);
  const Ints axes = c.IntList("axes", AxisRange(0, x.rank()));
  RequireLength(sizes.size(), axes.size(), "shape");
  AxisMask(axes, x.rank());
  Padding padding{Shape(x.rank()), Shape(x.rank())};
  for (size_t k = 0; k < axes.size(); ++k) {
    const Sym growth = sizes[k] - x.dim(axes[k]);
    const Sym before = c.shapes().Less(growth, 0) ? -FloorDiv(-growth, 2) : FloorDiv(growth, 2);
    padding.before[x.Axis(axes[k])] = before;
    padding.after[x.Axis(axes[k])] = growth - before;
  }
  return Pad(x, padding, ir::Int(x.dtype(), 0));
}

Tensor DepthToSpace(const Call& c) {
  const Tensor x = c[0];
  const Sym block = c.Count("blocksize");
  const Sym channels = FloorDiv(x.dim(1), block * block);
  const Tensor blocks =
      c.Choice<bool>("mode", {{"DCR", true}, {"CRD", false}})
          ? Transpose(Reshape(x, {x.dim(0), block, block, channels, x.dim(2), x.dim(3)}),
                      {0, 3, 4, 1, 5, 2})
          : Transpose(Reshape(x, {x.dim(0), channels, block, block, x.dim(2), x.dim(3)}),
                      {0, 1, 4, 2, 5, 3});
  return Reshape(blocks, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Tensor SpaceToDepth(const Call& c) {
  const Tensor x = c[0];
  const Sym block = c.Count("blocksize");
  const Sym height = FloorDiv(x.dim(2), block);
  const Sym width = FloorDiv(x.dim(3), block);
  const Tensor blocks = Reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  const Ints order =
      c.Choice<Ints>("mode", {{"DCR", {0, 3, 5, 1, 2, 4}}, {"CRD", {0, 1, 3, 5, 2, 4}}});
  return Reshape(Transpose(blocks, order), {x.dim(0), x.dim(1) * block * block, height, width});
}

}  // namespace

std::span<const Operator> ShapeOperators() {
  static const Operator kOperators[] = {
      {"CenterCropPad", CenterCropPad},
      {"Concat", [](const Call& c) { return Concat(c.All(), c.Int("axis")); }},
      {"DepthToSpace", DepthToSpace},
      {"Expand", Expand},
      {"Flatten", KeepingType<Flatten>},
      {"Identity", [](const Call& c) { return c.value(0); }},
      {"Pad", KeepingType<PadAxes>},
      {"Reshape", KeepingType<ReshapeTo>},
      {"Shape", ShapeOf},
      {"Size", [](const Call& c) { return c.builder().Full({}, c[0].elements()); }},
      {"Slice", SliceAxes},
      {"SpaceToDepth", SpaceToDepth},
      {"Split", SplitAxis},
      {"Squeeze", KeepingType<SqueezeAxes>},
      {"Tile", Tile},
      {"Transpose", KeepingType<TransposeAxes>},
      {"Unsqueeze", KeepingType<UnsqueezeAxes>},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
