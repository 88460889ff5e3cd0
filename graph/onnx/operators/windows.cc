#include <limits>

#include "graph/known_values.h"
#include "graph/onnx/operator.h"
#include "graph/onnx/operators/window_attributes.h"
#include "graph/ops/contractions.h"
#include "graph/ops/reductions.h"
#include "graph/ops/sampling.h"
#include "graph/ops/scatter.h"

namespace cinter::graph::onnx {
namespace {

enum class AutoPad : uint8_t { kExplicit, kNone, kMoreAfter, kMoreBefore };

AutoPad AutoPadOf(const Call& c) {
  return c.Choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::kExplicit},
                                        {"", AutoPad::kExplicit},
                                        {"VALID", AutoPad::kNone},
                                        {"SAME_UPPER", AutoPad::kMoreAfter},
                                        {"SAME_LOWER", AutoPad::kMoreBefore}});
}

void SharePadding(const Sym& total, AutoPad mode, Window::Axis& axis) {
  axis.before = mode == AutoPad::kMoreAfter ? FloorDiv(total, 2) : CeilDiv(total, 2);
  axis.after = total - axis.before;
}

// `count` values of at least `least`, which is also their default.
Ints WindowList(const Call& c, std::string_view name, size_t count, int64_t least) {
  const Ints values = c.IntList(name, Ints(count, least));
  RequireLength(values.size(), count, name);
  for (const int64_t value : values) {
    if (value < least || value > std::numeric_limits<int32_t>::max()) {
      Fail(name, " cannot be ", value);
    }
  }
  return values;
}

Shape KernelShape(const Call& c) {
  c.Require("kernel_shape");
  const Ints sizes = WindowList(c, "kernel_shape", From(c[0].shape(), 2).size(), 1);
  return {sizes.begin(), sizes.end()};
}

// ONNX Runtime and Paddle round the number of strides toward 0. So a pooling window that is longer
// than its input, by less than a stride, has one place and takes what there is.
void CutToFit(const Sym& size, Window::Axis& axis, ShapeEnv& shapes) {
  const Sym padded = axis.before + size + axis.after;
  const Sym excess = axis.reach() - padded;
  if (size == 0 || !shapes.Less(0, excess) || !shapes.Less(excess, axis.stride)) return;
  axis.size = CeilDiv(shapes.Fix(padded), axis.dilation);
  axis.stride = axis.dilation;
}

Tensor WithBias(const Call& c, Tensor sums) {
  return Cast(c[0].dtype(), c.Has(2) ? sums + AlignAt(Widen(c[2]), 1, sums.rank()) : sums);
}

Tensor TransposedConv(const Call& c) {
  const Tensor x = c[0];
  Window window = ExplicitWindow(c, From(c[1].shape(), 2));
  const size_t rank = window.axes.size();
  const Ints extra = WindowList(c, "output_padding", rank, 0);
  const Ints wanted = c.IntList("output_shape");  // It may begin with the batch and the channels.
  if (!wanted.empty() && wanted.size() < rank) Fail("output_shape has too few values");
  const AutoPad mode = AutoPadOf(c);
  for (size_t d = 0; d < rank; ++d) {
    Window::Axis& axis = window.axes[d];
    const Sym full = (x.dim(d + 2) - 1) * axis.stride + axis.reach() + extra[d];
    if (!wanted.empty() || mode >= AutoPad::kMoreAfter) {
      const Sym size =
          wanted.empty() ? x.dim(d + 2) * axis.stride : wanted[wanted.size() - rank + d];
      SharePadding(c.shapes().Max(full - size, 0), mode, axis);
      axis.after = full - size - axis.before;
    }
    axis.after = axis.after - extra[d];
  }
  return WithBias(c, ConvTranspose(x, c[1], window, c.Count("group", 1)));
}

// Each maximum's offset in the whole input.
Tensor MaxPoolIndices(const Call& c, const Window& window) {
  const Tensor x = Widen(c[0]);
  const Ranking ranking;
  const ir::Reducer first = ranking.First(x.dtype());
  const Tensor offsets =
      c.builder().Map(x.shape(), [&](const Index& i) { return Expr(OffsetOf(i, x.shape())); });
  const Tensor values = window.Padded(x, first.identity[0]);
  const Tensor positions = window.Padded(offsets, first.identity[1]);
  const auto pair = [&](const Index& i, const Index& tap) {
    const Index source = Join({Head(i, 2), window.Position(From(i, 2), tap)});
    return std::vector{values.At(source), positions.At(source)};
  };
  const Shape shape = Join({Head(x.shape(), 2), window.Places(x)});
  const Tensor found = c.builder().Reduce(first, shape, window.sizes(), pair)[1];
  if (!c.Flag("storage_order")) return found;
  return Map(found, [&](const Expr& row_major) {
    const Shape strides = StridesOf(x.shape());
    Expr offset = row_major / strides[1];
    for (int d = x.rank() - 1; d >= 2; --d) {
      offset = offset * x.dim(d) + ir::Make(Op::kRem, {row_major / strides[d], x.dim(d)});
    }
    return offset;
  });
}

std::vector<Tensor> MaxPool(const Call& c) {
  const Window window = PoolingWindow(c);
  return {Pool(Op::kMax, c[0], window), c.WantsOutput(1) ? MaxPoolIndices(c, window) : Tensor()};
}

// The p-norm, given a way to sum.
Tensor PNorm(const Call& c, absl::FunctionRef<Tensor(Tensor)> sum) {
  const auto power = [](Tensor x, double p) { return Map(x, Like(x, p), Pow); };
  const double p = c.Count("p", 2);
  return Cast(c[0].dtype(), power(sum(power(Abs(Widen(c[0])), p)), 1 / p));
}

Ints SpatialAxes(const Call& c) { return AxisRange(2, c[0].rank()); }

// The indices count in the shape that the window implies, even where a larger one is asked for.
Tensor MaxUnpool(const Call& c) {
  const Tensor x = c[0];
  Shape shape = Head(x.shape(), 2);
  for (const Window::Axis& axis : ExplicitWindow(c, KernelShape(c)).axes) {
    shape.push_back((x.dim(shape.size()) - 1) * axis.stride + axis.reach() - axis.before -
                    axis.after);
  }
  const Expr zero = ir::Int(x.dtype(), 0);
  const Tensor flat = ScatterElements(c.builder().Full({Product(shape)}, zero),
                                      Reshape(c[1], {x.elements()}), Reshape(x, {x.elements()}), 0);
  Padding padding{Shape(x.rank()), c.Has(2) ? KnownSizes(Reshape(c[2], {x.rank()})) : shape};
  for (int d = 0; d < x.rank(); ++d) padding.after[d] = padding.after[d] - shape[d];
  return Pad(Reshape(flat, shape), padding, zero);
}

// Each element of the image is the sum of the taps that fall on it.
Tensor Col2Im(const Call& c) {
  const Window window = ExplicitWindow(c, KnownSizes(c[2]));
  const Shape leading = {c[0].dim(0), FloorDiv(c[0].dim(1), Product(window.sizes()))};
  const Tensor zeros =
      c.builder().Full(Join({leading, KnownSizes(c[1])}), ir::Int(Widened(c[0].dtype()), 0));
  const Shape places = window.Places(zeros);
  const Tensor columns = Widen(Reshape(c[0], Join({leading, window.sizes(), places})));
  const auto term = [&](const Index& i, const Index& tap) {
    Index source = Join({Head(i, 2), tap});
    Expr falls_here = ir::Bool(true);
    for (size_t d = 0; d < places.size(); ++d) {
      const Window::Axis& axis = window.axes[d];
      const Sym start = i[d + 2] + axis.before - tap[d] * axis.dilation;
      source.push_back(FloorDiv(start, axis.stride));
      falls_here = And(And(falls_here, ir::Eq(Mod(start, axis.stride), Sym(0))),
                       IsInside(source.back(), places[d]));
    }
    return ir::IfThenElse(falls_here, columns.At(source), zeros.At(i));
  };
  return Cast(c[0].dtype(), c.builder().Reduce(Op::kAdd, zeros.shape(), window.sizes(), term));
}

}  // namespace

Window ExplicitWindow(const Call& c, const Shape& sizes) {
  const size_t rank = sizes.size();
  const Ints strides = WindowList(c, "strides", rank, 1);
  const Ints dilations = WindowList(c, "dilations", rank, 1);
  const Ints pads = WindowList(c, "pads", 2 * rank, 0);
  Window window;
  for (size_t d = 0; d < rank; ++d) {
    if (c.shapes().Less(sizes[d], 1)) Fail("the window is empty");
    window.axes.push_back({sizes[d], strides[d], dilations[d], pads[d], pads[d + rank]});
  }
  return window;
}

Window WindowOver(const Call& c, Tensor x, const Shape& sizes) {
  Window window = ExplicitWindow(c, sizes);
  const AutoPad mode = AutoPadOf(c);
  window.round_up = c.Flag("ceil_mode") && mode < AutoPad::kMoreAfter;
  for (size_t d = 0; d < sizes.size() && mode != AutoPad::kExplicit; ++d) {
    Window::Axis& axis = window.axes[d];
    const Sym missing = axis.reach() - 1 - Mod(x.dim(d + 2) - 1, axis.stride);
    SharePadding(mode == AutoPad::kNone ? 0 : Max(missing, 0), mode, axis);
  }
  return window;
}

Window PoolingWindow(const Call& c) {
  Window window = WindowOver(c, c[0], KernelShape(c));
  for (int d = 0; d < window.axes.size() && !window.round_up; ++d) {
    CutToFit(c[0].dim(d + 2), window.axes[d], c.shapes());
  }
  return window;
}

Tensor ConvOf(const Call& c, Tensor x, Tensor weights) {
  return Conv(x, weights, WindowOver(c, x, From(weights.shape(), 2)), c.Count("group", 1));
}

std::span<const Operator> WindowOperators() {
  static const Operator kOperators[] = {
      {"AveragePool",
       [](const Call& c) {
         return AveragePool(c[0], PoolingWindow(c), c.Flag("count_include_pad"));
       }},
      {"Col2Im", Col2Im},
      {"Conv", [](const Call& c) { return WithBias(c, ConvOf(c, c[0], c[1])); }},
      {"ConvTranspose", TransposedConv},
      {"GlobalAveragePool", [](const Call& c) { return Mean(c[0], SpatialAxes(c)); }},
      {"GlobalLpPool",
       [](const Call& c) { return PNorm(c, [&](Tensor x) { return Sum(x, SpatialAxes(c)); }); }},
      {"GlobalMaxPool", [](const Call& c) { return Reduce(Op::kMax, c[0], SpatialAxes(c)); }},
      {"LpPool",
       [](const Call& c) {
         return PNorm(c, [&](Tensor x) { return Pool(Op::kAdd, x, PoolingWindow(c)); });
       }},
      {"MaxPool", MaxPool},
      {"MaxUnpool", MaxUnpool,
       "Indices count in the shape that the window implies, even if `output_shape` is larger, as "
       "in ONNX's tests."},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
