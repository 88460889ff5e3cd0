#include "graph/ops/sampling.h"

#include "graph/known_values.h"
#include "graph/onnx/operator.h"
#include "graph/onnx/operators/window_attributes.h"
#include "graph/ops/contractions.h"
#include "graph/ops/gather.h"
#include "graph/ops/loops.h"
#include "graph/share_repeats.h"

namespace cinter::graph::onnx {
namespace {

// Along one side of a bin of RoiAlign, where the data decides the number.
constexpr int64_t kMaxSamplesPerSide = 4096;

// The mirror stands on the outermost elements if `align_corners`, and else just beyond them.
Expr Reflect(const Expr& position, const Sym& size, bool align_corners) {
  const Sym period = align_corners ? 2 * size - 2 : 2 * size;
  const Expr phase = ir::Make(Op::kFloorMod, {position, period});
  return Min(phase, Expr(align_corners ? period : period - 1) - phase);
}

Tensor GridSample(const Call& c) {
  using enum Filter::Kind;
  const Tensor x = c[0];
  const int rank = From(x.shape(), 2).size();
  if (rank == 0 || c[1].rank() != x.rank()) Fail("the grid's rank does not fit the input's");
  const Shape places = Part(c[1].shape(), 1, rank + 1);
  const Tensor grid = Widen(Reshape(c[1], Join({Head(x.shape(), 1), places, Shape{rank}})));
  const Filter filter = {c.Choice<Filter::Kind>("mode", {{"linear", kLinear},
                                                         {"bilinear", kLinear},
                                                         {"nearest", kNearest},
                                                         {"cubic", kCubic},
                                                         {"bicubic", kCubic}})};
  const auto border = c.Choice<std::optional<Border>>(
      "padding_mode", {{"zeros", {}}, {"border", Border::kEdge}, {"reflection", Border::kReflect}});
  const bool align_corners = c.Flag("align_corners");
  return c.builder().Map(Join({Head(x.shape(), 2), places}), [&](const Index& i) {
    std::vector<Taps> axes;
    for (int d = 0; d < rank; ++d) {
      const Sym& size = x.dim(d + 2);
      const Expr length = ir::Cast(grid.dtype(), size);
      const Expr shifted = grid.At(Inserted(Erased(i, 1), rank + 1, rank - 1 - d)) + 1.0;
      axes.push_back(TapsAround(
          (align_corners ? shifted * (length - 1.0) : shifted * length - 1.0) * 0.5, filter));
      for (Tap& tap : axes.back()) {
        if (border == Border::kEdge) tap.position = ClampInside(tap.position, size);
        if (border == Border::kReflect) tap.position = Reflect(tap.position, size, align_corners);
      }
    }
    return Cast(x.dtype(), Sample(x, {i[0], i[1]}, axes));
  });
}

Tensor AffineGrid(const Call& c) {
  const Shape sizes = KnownSizes(c[1]);
  const Shape places = From(sizes, 2);
  const int rank = places.size();
  const Tensor theta = Widen(Reshape(c[0], {sizes[0], rank, rank + 1}));
  const auto real = [&](const Sym& size) { return ir::Cast(theta.dtype(), size); };
  return c.builder().Map(Join({Head(sizes, 1), places, Shape{rank}}), [&](const Index& i) {
    Expr sum = theta.At({i[0], i.back(), rank});
    for (int d = 0; d < rank; ++d) {
      const Sym span = c.Flag("align_corners") ? Max(places[d] - 1, 1) : places[d];
      const Expr from_center = real(2 * i[d + 1] + 1 - places[d]) / real(span);
      sum = sum + theta.At({i[0], i.back(), rank - 1 - d}) * from_center;
    }
    return Cast(c[0].dtype(), sum);
  });
}

// One side of one bin of RoiAlign.
struct BinSide {
  // A sample just outside the image takes the edge's value, and one further out counts as 0.
  Taps TapsOf(const Sym& sample, const Sym& size) const {
    const auto real = [&](const Expr& e) { return Cast(start.dtype(), e); };
    const Expr x = start + (real(sample) + 0.5) * length / real(samples);
    const Expr is_near = And(Ge(x, Like(x, -1)), Le(x, real(size)));
    Taps taps = TapsAround(Min(Relu(x), real(size - 1)), {});
    for (Tap& tap : taps) tap.weight = Select(is_near, tap.weight, Like(x, 0));
    return taps;
  }

  Expr start;
  Expr length;
  Expr samples;
};

// `i` is [region, channel, row, column], and `axis` 0 for the height or 1 for the width.
BinSide SideOf(const Call& c, Tensor boxes, const Shape& shape, const Index& i, int axis) {
  const bool half_pixel =
      c.opset() >= 16 && c.Choice<bool>("coordinate_transformation_mode",
                                        {{"half_pixel", true}, {"output_half_pixel", false}});
  const auto corner = [&](int k) {
    return boxes.At({i[0], k}) * c.Float("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
  };
  const Expr start = corner(1 - axis);
  const Expr extent = corner(3 - axis) - start;
  const Expr length =
      (half_pixel ? extent : Max(extent, Like(extent, 1))) / shape[axis + 2].value();
  const int64_t ratio = c.Int("sampling_ratio", 0);
  const Expr samples = ratio > 0 ? Sym(ratio) : Relu(Cast(DType::kInt64, Apply(Op::kCeil, length)));
  return {start + ir::Cast(length.dtype(), i[axis + 2]) * length, length,
          c.builder().Check(Le(samples, Sym(kMaxSamplesPerSide)), samples,
                            "a bin would take {} samples along one side")};
}

Stmt DataLoop(const Expr& count, absl::FunctionRef<Stmt(const Sym&)> body) {
  const Sym extent = Sym::Size("samples");
  return ir::LetStmt{extent, ShareRepeats(count), Loop(extent, body)};
}

Tensor RoiAlign(const Call& c) {
  Builder& builder = c.builder();
  const Tensor x = c[0];
  const Shape shape = {c[1].dim(0), x.dim(1), c.Count("output_height", 1),
                       c.Count("output_width", 1)};
  const Tensor boxes = Widen(Reshape(c[1], {shape[0], 4}));
  const Tensor images = Reshape(c[2], {shape[0]});
  if (Product(shape) == 0) return builder.Full(shape, ir::Int(x.dtype(), 0));
  RequireSomethingToPick(x, 0, 1);
  const Op op = c.Choice<Op>("mode", {{"avg", Op::kAdd}, {"max", Op::kMax}});
  const ir::Buffer result = builder.NewBuffer(boxes.dtype(), shape);
  const Stmt body = ParallelLoops(shape, [&](const Index& i) {
    const BinSide height = SideOf(c, boxes, shape, i, 0);
    const BinSide width = SideOf(c, boxes, shape, i, 1);
    const Cell bin(result, AsExprs(i));
    const auto add_sample = [&](const Sym& row, const Sym& column) {
      const Taps axes[] = {height.TapsOf(row, x.dim(2)), width.TapsOf(column, x.dim(3))};
      Expr total = bin.Get();
      for (const Expr& e :
           WeightedElements(x, {CheckedIndex(builder, images.At({i[0]}), x.dim(0)), i[1]}, axes)) {
        total = ir::Make(op, {total, e});
      }
      return bin.Set(total);
    };
    const Expr count = Cast(boxes.dtype(), height.samples * width.samples);
    const Expr pooled = op == Op::kAdd ? bin.Get() / count : bin.Get();
    return ir::Sequence({
        bin.Set(ir::Reducer::Builtin(op, boxes.dtype()).identity[0]),
        DataLoop(height.samples,
                 [&](const Sym& row) {
                   return DataLoop(width.samples,
                                   [&](const Sym& column) { return add_sample(row, column); });
                 }),
        bin.Set(Select(Eq(count, Like(count, 0)), count, pooled)),
    });
  });
  return Cast(x.dtype(), builder.Function({result}, body).front());
}

// The maximum in each bin of a grid over each box, or 0 for a bin outside the image.
Tensor MaxRoiPool(const Call& c) {
  Builder& builder = c.builder();
  const Tensor x = Widen(c[0]);
  const Tensor boxes = Widen(Reshape(c[1], {c[1].dim(0), 5}));  // Image, left, top, right, bottom.
  const Ints grid = c.IntList("pooled_shape");
  RequireLength(grid.size(), 2, "pooled_shape");
  RequireSomethingToPick(x, 0, 1);
  const auto covers = [&](const Index& i, int d, const Sym& position) {
    const auto corner = [&](int k) {
      const Expr scaled = boxes.At({i[0], k - d}) * c.Float("spatial_scale", 1);
      return Apply(Op::kTrunc,
                   scaled + Select(IsNegative(scaled), Like(scaled, -0.5), Like(scaled, 0.5)));
    };
    const auto real = [&](const Sym& n) { return ir::Cast(boxes.dtype(), n); };
    const Expr step = Max(corner(4) - corner(2) + 1.0, real(1)) / real(grid[d]);
    const Expr offset = real(position) - corner(2);
    return And(Le(Floor(real(i[d + 2]) * step), offset), Lt(offset, real(i[d + 2] + 1) * step));
  };
  const Expr lowest = ir::Reducer::Builtin(Op::kMax, x.dtype()).identity[0];
  const Shape shape = {boxes.dim(0), x.dim(1), grid[0], grid[1]};
  const Tensor rows = builder.Reduce(
      Op::kMax, Replaced(shape, 3, x.dim(3)), {x.dim(2)}, [&](const Index& i, const Index& k) {
        const Expr image =
            CheckedIndex(builder, Cast(DType::kInt64, boxes.At({i[0], 0})), x.dim(0));
        return Select(covers(i, 0, k[0]), x.Load({image, i[1], k[0], i[3]}), lowest);
      });
  const Tensor bins =
      builder.Reduce(Op::kMax, shape, {x.dim(3)}, [&](const Index& i, const Index& k) {
        return Select(covers(i, 1, k[0]), rows.At(Replaced(i, 3, k[0])), lowest);
      });
  return Map(bins, [&](const Expr& e) {
    return Cast(c[0].dtype(), Select(Eq(e, lowest), Like(e, 0), e));
  });
}

// Samples each tap at each place, and then convolves with a window of 1.
Tensor DeformConv(const Call& c) {
  const Tensor x = c[0];
  const Window window = ExplicitWindow(c, From(c[1].shape(), 2));
  const Shape places = window.Places(x);
  const int rank = places.size();
  if (rank == 0) Fail("the input has no spatial axes");
  const int64_t groups = c.Count("offset_group", 1);
  const Sym taps = Product(window.sizes());
  const Sym group_size =
      Reshape(x, Join({Shape{x.dim(0), groups, FloorDiv(x.dim(1), groups)}, From(x.shape(), 2)}))
          .dim(2);
  const Tensor offsets = Widen(Reshape(c[2], Join({Shape{x.dim(0), groups, taps, rank}, places})));
  const Tensor mask = c.Has(4) ? Widen(Reshape(c[4], Erased(offsets.shape(), 3))) : Tensor();
  const Tensor columns =
      c.builder().Map(Join({Shape{x.dim(0), x.dim(1), taps}, places}), [&](const Index& i) {
        const Index in_group = Replaced(i, 1, FloorDiv(i[1], group_size));
        const Index position = window.Position(From(i, 3), IndexOf(i[2], window.sizes()));
        std::vector<Taps> axes;
        for (int d = 0; d < rank; ++d) {
          const Expr offset = offsets.At(Inserted(in_group, 3, d));
          axes.push_back(TapsAround(
              ir::Cast(offset.dtype(), position[d] - window.axes[d].before) + offset, {}));
        }
        const Expr sample = Sample(x, {i[0], i[1]}, axes);
        return mask ? sample * mask.At(in_group) : sample;
      });
  const Window point{std::vector<Window::Axis>(rank, {.size = 1})};
  const Tensor sums =
      Conv(Reshape(columns, Join({Shape{x.dim(0), x.dim(1) * taps}, places})),
           Reshape(c[1], Join({Shape{c[1].dim(0), c[1].dim(1) * taps}, point.sizes()})), point,
           c.Count("group", 1));
  return Cast(x.dtype(), c.Has(3) ? sums + AlignAt(Widen(c[3]), 1, sums.rank()) : sums);
}

}  // namespace

std::span<const Operator> SamplingOperators() {
  static const Operator kOperators[] = {
      {"AffineGrid", AffineGrid}, {"DeformConv", DeformConv}, {"GridSample", GridSample},
      {"MaxRoiPool", MaxRoiPool}, {"RoiAlign", RoiAlign},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
