// Pools the regions of an image that boxes mark.

#include "graph/onnx/operator.h"
#include "graph/ops/gather.h"
#include "graph/ops/sampling.h"

namespace cinter::graph::onnx {
namespace {

// Along one side of a bin of RoiAlign, where the data decides the number.
constexpr int64_t kMaxSamplesPerSide = 4096;

// The channels of one bin, as its elements are combined.
struct Bin {
  Cell At(const Sym& channel) const { return {result, AsExprs(Join({position, Index{channel}}))}; }

  Stmt Change(absl::FunctionRef<Expr(const Sym& channel, const Expr& old)> value) const {
    return VectorLoop(result.shape().back(), [&](const Sym& channel) {
      return At(channel).Set(value(channel, At(channel).Get()));
    });
  }

  ir::Buffer result;
  Index position;  // The region, the row and the column.
};

// The result [regions, channels, rows, columns] of `fill`, with each bin starting as op's identity.
Tensor PoolRegions(Tensor x, const Shape& bins, Op op, absl::FunctionRef<Stmt(const Bin&)> fill) {
  Builder& builder = x.builder();
  if (x.shapes().Less(Product(bins) * x.dim(1), 1)) {
    return builder.Full(Inserted(bins, 1, x.dim(1)), ir::Int(x.dtype(), 0));
  }
  RequireSomethingToPick(x, 0, 1);
  const DType dtype = Widened(x.dtype());
  const ir::Buffer result = builder.NewBuffer(dtype, Join({bins, Shape{x.dim(1)}}));
  const Stmt body = ParallelTasks(bins, [&](const Index& position) {
    const Bin bin{result, position};
    const auto identity = [&](const auto&...) {
      return ir::Reducer::Builtin(op, dtype).identity[0];
    };
    return ir::Sequence({bin.Change(identity), fill(bin)});
  });
  return Cast(x.dtype(), ChannelsFirst(builder.Function({result}, body).front()));
}

// Runs over a rectangle whose sides come from data.
Stmt ForEachPoint(const Expr& rows, const Expr& columns,
                  absl::FunctionRef<Stmt(const Sym& row, const Sym& column)> body) {
  return WithSize(rows, [&](const Sym& height) {
    return WithSize(columns, [&](const Sym& width) {
      return Loops({height, width}, [&](const Index& i) { return body(i[0], i[1]); });
    });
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

// `i` is [region, row, column], and `axis` 0 for the height or 1 for the width.
BinSide SideOf(const Call& c, Tensor boxes, const Shape& bins, const Index& i, int axis) {
  const bool half_pixel =
      c.opset() >= 16 && c.Choice<bool>("coordinate_transformation_mode",
                                        {{"half_pixel", true}, {"output_half_pixel", false}});
  const auto corner = [&](int k) {
    return boxes.At({i[0], k}) * c.Float("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
  };
  const Expr start = corner(1 - axis);
  const Expr extent = corner(3 - axis) - start;
  const Expr length = (half_pixel ? extent : Max(extent, Like(extent, 1))) / bins[axis + 1].value();
  const int64_t ratio = c.Int("sampling_ratio", 0);
  const Expr samples = ratio > 0 ? Sym(ratio) : Relu(Cast(DType::kInt64, Apply(Op::kCeil, length)));
  return {start + ir::Cast(length.dtype(), i[axis + 1]) * length, length,
          c.builder().Check(Le(samples, Sym(kMaxSamplesPerSide)), samples,
                            "a bin would take {} samples along one side")};
}

Tensor RoiAlign(const Call& c) {
  const Tensor x = c[0];
  if (x.rank() != 4) Fail("the input has rank ", x.rank(), ", not 4");
  const Shape bins = {c[1].dim(0), c.Count("output_height", 1), c.Count("output_width", 1)};
  const Tensor boxes = Widen(Reshape(c[1], {bins[0], 4}));
  const Tensor images = Reshape(c[2], {bins[0]});
  const Tensor pixels = ChannelsLast(x);
  const Op op = c.Choice<Op>("mode", {{"avg", Op::kAdd}, {"max", Op::kMax}});
  return PoolRegions(x, bins, op, [&](const Bin& bin) {
    const BinSide height = SideOf(c, boxes, bins, bin.position, 0);
    const BinSide width = SideOf(c, boxes, bins, bin.position, 1);
    const Expr image = CheckedIndex(c.builder(), images.At({bin.position[0]}), x.dim(0));
    const auto add = [&](const Sym& channel, std::span<const Expr> elements) {
      Expr total = bin.At(channel).Get();
      for (const Expr& e : elements) total = ir::Make(op, {total, e});
      return bin.At(channel).Set(total);
    };
    const auto add_sample = [&](const Sym& row, const Sym& column) {
      const Taps axes[] = {height.TapsOf(row, x.dim(2)), width.TapsOf(column, x.dim(3))};
      return ForEachChannel(pixels, image, axes, add);
    };
    const auto finish = [&](const Expr& count) {
      return bin.Change([&](const Sym& /*channel*/, const Expr& total) {
        return Select(Eq(count, Like(count, 0)), count, op == Op::kAdd ? total / count : total);
      });
    };
    return ir::Sequence({ForEachPoint(height.samples, width.samples, add_sample),
                         Given(Cast(boxes.dtype(), height.samples * width.samples), finish)});
  });
}

// The maximum in each bin of a grid over each box, or 0 for a bin outside the image.
Tensor MaxRoiPool(const Call& c) {
  const Tensor x = c[0];
  if (x.rank() != 4) Fail("the input has rank ", x.rank(), ", not 4");
  const Tensor boxes = Widen(Reshape(c[1], {c[1].dim(0), 5}));  // Image, left, top, right, bottom.
  const Ints grid = c.IntList("pooled_shape");
  RequireLength(grid.size(), 2, "pooled_shape");
  const Tensor pixels = ChannelsLast(x);
  return PoolRegions(x, {boxes.dim(0), grid[0], grid[1]}, Op::kMax, [&](const Bin& bin) {
    const Index& i = bin.position;
    // Where the bin starts along axis `d`, or where it ends.
    const auto edge = [&](int d, bool is_end) {
      const auto corner = [&](int k) {
        const Expr scaled = boxes.At({i[0], k - d}) * c.Float("spatial_scale", 1);
        return Apply(Op::kTrunc,
                     scaled + Select(IsNegative(scaled), Like(scaled, -0.5), Like(scaled, 0.5)));
      };
      const auto real = [&](const Sym& n) { return ir::Cast(boxes.dtype(), n); };
      const Expr step = Max(corner(4) - corner(2) + 1.0, real(1)) / real(grid[d]);
      const Expr offset =
          is_end ? Apply(Op::kCeil, real(i[d + 1] + 1) * step) : Floor(real(i[d + 1]) * step);
      return ClampInside(Cast(DType::kInt64, corner(2) + offset), x.dim(d + 2) + 1);
    };
    const auto side = [&](int d) { return Relu(edge(d, true) - edge(d, false)); };
    const Expr image =
        CheckedIndex(c.builder(), Cast(DType::kInt64, boxes.At({i[0], 0})), x.dim(0));
    const Stmt scan = Given(image, [&](const Expr& n) {
      return Given(edge(0, false), [&](const Expr& top) {
        return Given(edge(1, false), [&](const Expr& left) {
          return ForEachPoint(side(0), side(1), [&](const Sym& row, const Sym& column) {
            return bin.Change([&](const Sym& channel, const Expr& most) {
              return Max(most,
                         Widen(pixels.Load({n, top + Expr(row), left + Expr(column), channel})));
            });
          });
        });
      });
    });
    const auto zero = [&](const Sym& /*channel*/, const Expr& old) { return Like(old, 0); };
    return When(Eq(side(0) * side(1), Expr(Sym(0))), bin.Change(zero), scan);
  });
}

}  // namespace

std::span<const Operator> RegionOperators() {
  static const Operator kOperators[] = {{"MaxRoiPool", MaxRoiPool}, {"RoiAlign", RoiAlign}};
  return kOperators;
}

}  // namespace cinter::graph::onnx
