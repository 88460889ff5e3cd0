#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/gather.h"
#include "graph/ops/scatter.h"
#include "graph/paddle/operators.h"
#include "graph/paddle/standard.h"

namespace cinter::graph::paddle {
namespace {

using onnx::SequenceOf;
using onnx::Value;

Tensor Member(const Call& c) {
  const std::vector<Tensor>& list = c.Sequence(0);
  return list[NormalizeAxis(c.Int("index"), std::ssize(list))];
}

Tensor SizesOperand(const Call& c, int i) { return c.builder().FromSizes(SizesOf(c, i)); }

DType TypeOf(const Call& c) { return c.Type("dtype", DType::kFloat32); }

Shape ShapeAttribute(const Call& c) { return c.SizesFrom("shape").value_or(Shape()); }

// The numbers of the attribute `name`, as a vector.
Tensor Numbers(const Call& c, std::string_view name, DType dtype) {
  const onnx::Attribute& list = c.Require(name);
  std::vector<Expr> elements;
  for (const int64_t value : list.ints) elements.push_back(ir::Int(dtype, value));
  for (const double value : list.floats) elements.push_back(ir::Float(dtype, value));
  return c.builder().FromElements(dtype, {std::ssize(elements)}, elements);
}

Tensor Filled(Tensor value, DType dtype, const Shape& shape) {
  return BroadcastTo(Cast(dtype, Reshape(value, {})), shape);
}

Tensor Arange(const Call& c) {
  std::vector<Tensor> bounds = {c[0], c[1], c[2]};
  const bool has_float = std::ranges::any_of(bounds, [](Tensor x) { return IsFloat(x.dtype()); });
  for (Tensor& x : bounds) x = Cast(has_float ? DType::kFloat64 : DType::kInt64, x);
  return Cast(c.Type("dtype", c[0].dtype()), Standard(c, "Range", bounds));
}

Tensor Flatten(const Call& c) {
  const Shape& shape = c[0].shape();
  if (shape.empty()) return Reshape(c[0], {1});
  const int first = c[0].Axis(c.Int("start_axis"));
  const int end = c[0].Axis(c.Int("stop_axis")) + 1;
  if (end <= first) Fail("stop_axis lies before start_axis");
  return Reshape(
      c[0], Join({Head(shape, first), Shape{Product(Part(shape, first, end))}, From(shape, end)}));
}

// An axis whose size is not 1 stays.
Tensor SqueezeAxes(const Call& c) {
  if (c[0].rank() == 0) return c[0];
  Ints axes = IntsOf(c, 1);
  if (axes.empty()) axes = AxisRange(0, c[0].rank());
  std::erase_if(axes, [&](int64_t axis) { return !c.shapes().Equal(c[0].dim(axis), 1); });
  return Squeeze(c[0], axes);
}

// Each axis counts in the result of those before it.
Tensor UnsqueezeAxes(const Call& c) {
  Tensor x = c[0];
  for (const int64_t axis : IntsOf(c, 1)) x = Unsqueeze(x, {axis});
  return x;
}

// One size may be -1, which takes what the others leave.
Value SplitBySizes(const Call& c) {
  const int64_t axis = KnownInt(c[2]);
  Shape sizes = SizesOf(c, 1);
  Sym rest = c[0].dim(axis) - 1;
  for (const Sym& size : sizes) rest = rest - size;
  std::ranges::replace(sizes, Sym(-1), rest);
  return SequenceOf(Split(c[0], axis, sizes));
}

std::vector<Tensor> SplitEvenly(Tensor x, int64_t axis, int64_t count) {
  if (count < 1 || count > kMaxSequenceLength) Fail("a list cannot have ", count, " members");
  return Split(x, axis, Shape(count, FloorDiv(x.dim(axis), count)));
}

Value Unstack(const Call& c) {
  const int64_t axis = c.Int("axis");
  std::vector<Tensor> parts = SplitEvenly(c[0], axis, c.shapes().Fix(c[0].dim(axis)));
  for (Tensor& part : parts) part = Squeeze(part, {axis});
  return SequenceOf(std::move(parts));
}

// The part of `x` that the operands from `first` on pick: starts, ends and perhaps steps.
Tensor Picked(const Call& c, Tensor x, int first, const Ints& dropped_axes) {
  const Ints axes = c.IntList("axes");
  Shape starts = SizesOf(c, first);
  Shape ends = SizesOf(c, first + 1);
  const Ints steps = c.Has(first + 2) ? IntsOf(c, first + 2) : Ints(axes.size(), 1);
  for (size_t k = 0; k < std::min({axes.size(), starts.size(), ends.size(), steps.size()}); ++k) {
    // A single index i is written as i:i+1, even if it is -1.
    if (starts[k] == -1 && ends[k] == 0 && std::ranges::count(dropped_axes, axes[k]) > 0) {
      ends[k] = x.dim(axes[k]);
    }
    // Going backward from before the first element gives nothing, where ONNX would take that one.
    if (steps[k] < 0 && c.shapes().Less(starts[k], -x.dim(axes[k]))) starts[k] = ends[k] = 0;
  }
  Builder& builder = c.builder();
  const Tensor part = Standard(
      c, "Slice",
      {x, builder.FromSizes(starts), builder.FromSizes(ends), Vector(c, axes), Vector(c, steps)});
  return Squeeze(part, dropped_axes);
}

Tensor SlicePart(const Call& c) { return Picked(c, c[0], 1, c.IntList("decrease_axis")); }

// x[starts:ends:steps] = values
Tensor WithPart(const Call& c, Tensor values, int first) {
  if (!c.IntList("none_axes").empty()) Fail("an index of None is not supported");
  const Tensor x = c[0];
  const Tensor offsets = Picked(c, Reshape(Iota(c.builder(), x.elements()), x.shape()), first,
                                c.IntList("decrease_axes"));
  if (values.rank() > offsets.rank()) {
    values = Squeeze(values, AxisRange(0, values.rank() - offsets.rank()));
  }
  const auto flat = [](Tensor t) { return Reshape(t, {t.elements()}); };
  const Tensor updates = BroadcastTo(Cast(x.dtype(), values), offsets.shape());
  return Reshape(ScatterElements(flat(x), flat(offsets), flat(updates), 0), x.shape());
}

// A size of -1 keeps that of the operand.
Tensor ExpandTo(Tensor x, Shape shape) {
  for (int back = 1; back <= std::min<int>(shape.size(), x.rank()); ++back) {
    if (shape[shape.size() - back] == -1) shape[shape.size() - back] = x.dim(-back);
  }
  return BroadcastTo(x, shape);
}

// The shorter of the shape and the repeats is filled up with ones in front.
Tensor Tile(const Call& c) {
  const Shape repeats = SizesOf(c, 1);
  const int more = std::ssize(repeats) - c[0].rank();
  return Standard(c, "Tile",
                  {Unsqueeze(c[0], AxisRange(0, std::max(more, 0))),
                   c.builder().FromSizes(Join({Shape(std::max(-more, 0), 1), repeats}))});
}

Tensor Roll(const Call& c) {
  const bool is_flat = c.IntList("axis").empty();
  const Ints axes = c.IntList("axis", {0});
  const Tensor x = is_flat ? Reshape(c[0], {c[0].elements()}) : c[0];
  const Shape shifts = SizesOf(c, 1);
  if (shifts.size() != axes.size()) Fail("shifts and axis differ in length");
  const Tensor rolled = c.builder().View(x.shape(), [&](Index i) {
    for (size_t k = 0; k < axes.size(); ++k) {
      const int axis = x.Axis(axes[k]);
      i[axis] = Mod(i[axis] - shifts[k], x.dim(axis));
    }
    return x.At(i);
  });
  return Reshape(rolled, c[0].shape());
}

Tensor Flip(const Call& c) {
  std::vector<Range> ranges = WholeRanges(c[0].shape());
  for (const int64_t axis : c.IntList("axis")) {
    ranges[c[0].Axis(axis)] = {c[0].dim(axis) - 1, c[0].dim(axis), -1};
  }
  return Slice(c[0], ranges);
}

// `pairs` has the amounts before and after each of `axes` side by side.
Tensor Padded(const Call& c, const Shape& pairs, const Ints& axes, Tensor value,
              std::string_view mode) {
  Shape amounts;
  for (const size_t end : {0, 1}) {
    for (size_t k = end; k < pairs.size(); k += 2) amounts.push_back(pairs[k]);
  }
  return Standard(
      c, "Pad", {c[0], c.builder().FromSizes(amounts), Cast(c[0].dtype(), value), Vector(c, axes)},
      {{"mode", mode}});
}

Tensor PadAll(const Call& c) {
  return Padded(c, c.SizesFrom("paddings").value_or(Shape()), AxisRange(0, c[0].rank()), c[1],
                "constant");
}

Tensor PadVolume(const Call& c) {
  const auto mode = c.Choice<std::string_view>("mode", {{"constant", "constant"},
                                                        {"reflect", "reflect"},
                                                        {"replicate", "edge"},
                                                        {"circular", "wrap"}});
  const Ints axes = c.String("data_format") == "NDHWC" ? Ints{3, 2, 1} : Ints{4, 3, 2};
  return Padded(c, SizesOf(c, 1), axes, Like(c[0], Number(c, "pad_value")), mode);
}

// A column of indices counts as a vector.
Tensor GatherSlices(const Call& c) {
  const Tensor indices = c[1].rank() == 2 ? Squeeze(c[1], {1}) : c[1];
  return Gather(c[0], indices, KnownInt(c[2]));
}

Tensor Embedding(const Call& c) {
  const Tensor rows = Gather(c[1], c[0], 0);
  const int64_t padding = c.Int("padding_idx", -1);
  if (padding < 0) return rows;
  const Tensor is_padding =
      Map(c[0], [&](const Expr& id) { return Eq(id, ir::Int(id.dtype(), padding)); });
  return Select(Unsqueeze(is_padding, {-1}), Like(rows, 0), rows);
}

Tensor OneHot(const Call& c) {
  return Cast(DType::kFloat32, Standard(c, "OneHot", {c[0], c[1], Vector(c, {0, 1})}));
}

template <bool kUpper>
Tensor Triangle(const Call& c) {
  return Standard(c, "Trilu", {c[0], Vector(c, {c.Int("diagonal")})}, {{"upper", kUpper}});
}

}  // namespace

std::span<const onnx::Operator> ListOperators() {
  static const onnx::Operator kOperators[] = {
      {"combine", [](const Call& c) { return SequenceOf(c.All()); }},
      {"slice", Member},
      {"split", [](const Call& c) { return c.Sequence(0); }},
  };
  return kOperators;
}

std::span<const onnx::Operator> ShapeOperators() {
  static const onnx::Operator kOperators[] = {
      {"arange", Arange},
      {"assign", As<"Identity">},
      {"assign_value",
       [](const Call& c) { return Reshape(Numbers(c, "values", TypeOf(c)), ShapeAttribute(c)); }},
      {"concat", [](const Call& c) { return Concat(c.Sequence(0), KnownInt(c[1])); }},
      {"embedding", Embedding},
      {"expand", [](const Call& c) { return ExpandTo(c[0], SizesOf(c, 1)); }},
      {"expand_as",
       [](const Call& c) {
         return ExpandTo(c[0],
                         c.Has(1) ? c[1].shape() : c.SizesFrom("target_shape").value_or(Shape()));
       }},
      {"flatten", Flatten},
      {"flip", Flip},
      {"full",
       [](const Call& c) {
         return Filled(Numbers(c, "value", TypeOf(c)), TypeOf(c), ShapeAttribute(c));
       }},
      {"full_batch_size_like",
       [](const Call& c) {
         Shape shape = ShapeAttribute(c);
         shape[NormalizeAxis(c.Int("output_dim_idx"), shape.size())] =
             c[0].dim(c.Int("input_dim_idx"));
         return Filled(Numbers(c, "value", TypeOf(c)), TypeOf(c), shape);
       }},
      {"full_int_array", [](const Call& c) { return Numbers(c, "value", TypeOf(c)); }},
      {"full_like",
       [](const Call& c) { return Filled(c[1], c.Type("dtype", c[0].dtype()), c[0].shape()); }},
      {"full_with_tensor", [](const Call& c) { return Filled(c[0], TypeOf(c), SizesOf(c, 1)); }},
      {"gather", GatherSlices},
      {"gather_nd", As<"GatherND">},
      {"index_select", [](const Call& c) { return Gather(c[0], c[1], c.Int("axis")); }},
      {"numel", As<"Size">},
      {"one_hot", OneHot},
      {"pad", PadAll},
      {"pad3d", PadVolume},
      {"reshape", [](const Call& c) { return Standard(c, "Reshape", {c[0], SizesOperand(c, 1)}); }},
      {"roll", Roll},
      {"set_value",
       [](const Call& c) {
         return WithPart(c, Reshape(Numbers(c, "values", c[0].dtype()), ShapeAttribute(c)), 1);
       }},
      {"set_value_with_tensor", [](const Call& c) { return WithPart(c, c[1], 2); }},
      {"shape", [](const Call& c) { return Cast(DType::kInt32, Standard(c, "Shape", {c[0]})); }},
      {"shape64", As<"Shape">},
      {"share_data", As<"Identity">},
      {"slice", SlicePart},
      {"split", SplitBySizes},
      {"split_with_num",
       [](const Call& c) { return SequenceOf(SplitEvenly(c[0], KnownInt(c[1]), c.Int("num"))); }},
      {"squeeze", SqueezeAxes},
      {"stack", [](const Call& c) { return Stack(c.Sequence(0), c.Int("axis")); }},
      {"strided_slice", SlicePart},
      {"take_along_axis", [](const Call& c) { return GatherElements(c[0], c[1], c.Int("axis")); }},
      {"tile", Tile},
      {"transpose", [](const Call& c) { return Transpose(c[0], c.IntList("perm")); }},
      {"tril", Triangle<false>},
      {"triu", Triangle<true>},
      {"unbind", Unstack},
      {"unsqueeze", UnsqueezeAxes},
      {"unstack", Unstack},
  };
  return kOperators;
}

}  // namespace cinter::graph::paddle
