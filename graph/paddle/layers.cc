#include "graph/known_values.h"
#include "graph/ops/reductions.h"
#include "graph/paddle/operators.h"
#include "graph/paddle/standard.h"

namespace cinter::graph::paddle {
namespace {

// Gives `define` the first operand with its channels first, and moves those of the result back.
template <Tensor (*define)(const Call&, Tensor)>
Tensor ChannelsFirst(const Call& c) {
  const int rank = c[0].rank();
  if (rank < 3 || !c.String("data_format").ends_with('C')) return define(c, c[0]);
  Ints to_first = AxisRange(0, rank);
  Ints to_last = to_first;
  std::ranges::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::ranges::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  return Transpose(define(c, Transpose(c[0], to_first)), to_last);
}

bool PadsToSame(const Call& c) { return c.String("padding_algorithm") == "SAME"; }

// Top, left, bottom and right, from Paddle's two or four values.
Ints Pads(const Call& c) {
  const Ints given = c.IntList("paddings");
  if (c.String("padding_algorithm", "EXPLICIT") != "EXPLICIT") return {0, 0, 0, 0};
  if (given.size() == 2) return {given[0], given[1], given[0], given[1]};
  if (given.size() == 4) return {given[0], given[2], given[1], given[3]};
  Fail("paddings has ", given.size(), " values, not 2 or 4");
}

// With SAME, Paddle ignores the dilations.
Settings WindowSettings(const Call& c) {
  return {{"strides", c.IntList("strides")},
          {"pads", Pads(c)},
          {"auto_pad", PadsToSame(c) ? "SAME_UPPER" : "NOTSET"},
          {"dilations", PadsToSame(c) ? Ints() : c.IntList("dilations")},
          {"group", c.Int("groups", 1)}};
}

Tensor Conv(const Call& c, Tensor x) { return Standard(c, "Conv", {x, c[1]}, WindowSettings(c)); }

Tensor TransposedConv(const Call& c, Tensor x) {
  if (PadsToSame(c)) Fail("a padding of SAME is not supported");
  Settings settings = WindowSettings(c);
  Ints extra = c.IntList("output_padding");
  if (const Shape wanted = c.Has(2) ? SizesOf(c, 2) : Shape(); !wanted.empty()) {
    const Tensor least = Standard(c, "ConvTranspose", {x, c[1]}, settings);
    extra.clear();
    for (const Sym& size : wanted) {
      extra.push_back(c.shapes().Fix(size - least.dim(std::ssize(extra) + 2)));
    }
  }
  settings.emplace_back("output_padding", extra);
  return Standard(c, "ConvTranspose", {x, c[1]}, settings);
}

// Reduces `axis` to `count` ranges that cover it, and that overlap unless they divide it.
Tensor PoolAdaptively(Op op, Tensor x, int axis, const Sym& count) {
  if (x.shapes().Less(count, 1)) Fail("the result is empty");
  const Sym& size = x.dim(axis);
  const auto start = [&](const Index& i) { return FloorDiv(i[axis] * size, count); };
  const auto length = [&](const Index& i) {
    return CeilDiv((i[axis] + 1) * size, count) - start(i);
  };
  const Shape shape = Replaced(x.shape(), axis, count);
  const Sym longest = ExactDiv(size, count).value_or(CeilDiv(size, count) + 1);
  const Expr identity = ir::Reducer::Builtin(op, x.dtype()).identity[0];
  const Tensor pooled =
      x.builder().Reduce(op, shape, {longest}, [&](const Index& i, const Index& k) {
        return ir::IfThenElse(ir::Lt(k[0], length(i)), x.At(Replaced(i, axis, start(i) + k[0])),
                              identity);
      });
  if (op != Op::kAdd) return pooled;
  return x.builder().Map(
      shape, [&](const Index& i) { return pooled.At(i) / ir::Cast(x.dtype(), length(i)); });
}

Tensor PoolWindows(const Call& c, Tensor x, bool is_max) {
  const Ints sizes = IntsOf(c, 1);
  Settings settings = WindowSettings(c);
  settings.insert(settings.end(), {{"kernel_shape", sizes},
                                   {"ceil_mode", c.Flag("ceil_mode")},
                                   {"count_include_pad", !c.Flag("exclusive")}});
  const Tensor pooled = Standard(c, is_max ? "MaxPool" : "AveragePool", {x}, settings);
  // ONNX leaves out a last window that holds no element, and Paddle gives it no useful value.
  const Ints pads = Pads(c);
  const Ints strides = c.IntList("strides", {1, 1});
  for (int d = 0; d < 2 && c.Flag("ceil_mode"); ++d) {
    const Sym room = x.dim(d + 2) + pads[d] + pads[d + 2] - sizes[d];
    const bool may_be_empty = sizes[d] - pads[d + 2] < strides[d];
    if (may_be_empty && c.shapes().Less((pooled.dim(d + 2) - 1) * strides[d], room)) {
      Fail("with ceil_mode, the last window lies outside the input");
    }
  }
  return pooled;
}

Tensor Pool(const Call& c, Tensor x) {
  const Shape sizes = SizesOf(c, 1);
  if (x.rank() != 4 || sizes.size() != 2) Fail("it takes images, and a window of two axes");
  const bool is_max = c.Choice<bool>("pooling_type", {{"max", true}, {"avg", false}});
  if (c.Flag("global_pooling") || (c.Flag("adaptive") && sizes == Shape{1, 1})) {
    return Standard(c, is_max ? "GlobalMaxPool" : "GlobalAveragePool", {x});
  }
  if (!c.Flag("adaptive")) return PoolWindows(c, x, is_max);
  const Op op = is_max ? Op::kMax : Op::kAdd;
  return Cast(x.dtype(),
              PoolAdaptively(op, PoolAdaptively(op, Widen(x), 2, sizes[0]), 3, sizes[1]));
}

// Operand `i` in this shape, or `otherwise` in each place if it is left out.
Tensor Learnt(const Call& c, int i, const Shape& shape, double otherwise) {
  return c.Has(i) ? Reshape(c[i], shape) : BroadcastTo(Like(c[0], otherwise), shape);
}

Tensor BatchNorm(const Call& c, Tensor x) {
  const bool is_stored =
      c.Flag("use_global_stats") || (c.Flag("is_test") && !c.Flag("trainable_statistics"));
  return Standard(c, "BatchNormalization",
                  {x, Learnt(c, 3, c[1].shape(), 1), Learnt(c, 4, c[1].shape(), 0), c[1], c[2]},
                  {{"epsilon", Number(c, "epsilon")}, {"training_mode", !is_stored}});
}

Tensor Normalized(const Call& c, std::string_view op, Tensor x, const Shape& learnt,
                  Settings settings) {
  settings.emplace_back("epsilon", Number(c, "epsilon"));
  return Standard(c, op, {x, Learnt(c, 1, learnt, 1), Learnt(c, 2, learnt, 0)}, settings);
}

Tensor LayerNorm(const Call& c) {
  const int axis = c[0].Axis(c.Int("begin_norm_axis"));
  return Normalized(c, "LayerNormalization", c[0], From(c[0].shape(), axis), {{"axis", axis}});
}

Tensor GroupNorm(const Call& c, Tensor x) {
  return Normalized(c, "GroupNormalization", x, {x.dim(1)}, {{"num_groups", c.Int("groups")}});
}

Tensor InstanceNorm(const Call& c) {
  return Normalized(c, "InstanceNormalization", c[0], {c[0].dim(1)}, {});
}

Tensor Dropout(const Call& c) {
  const double rate = c.Has(2) ? KnownFloat(c[2]) : Number(c, "p");
  if (!c.Flag("is_test") && rate != 0) Fail("training mode is not supported");
  return c.String("mode") == "upscale_in_train" ? c[0] : c[0] * (1 - rate);
}

// The operands of Resize for the first that the node has: sizes, scales, sizes as attributes.
std::vector<Tensor> ResizeOperands(const Call& c, Tensor x) {
  Builder& builder = c.builder();
  if (c.Has(1) || c.Has(2)) return {x, {}, {}, builder.FromSizes(SizesOf(c, c.Has(2) ? 2 : 1))};
  std::vector<double> scales = c.Has(3) ? KnownFloats(c[3]) : c.Require("scale").floats;
  if (scales.empty() || !(scales.front() > 0)) {
    return {x, {}, {}, Vector(c, {c.Int("out_h"), c.Int("out_w")})};
  }
  const std::vector<Expr> elements = {ir::Float(DType::kFloat32, scales.front()),
                                      ir::Float(DType::kFloat32, scales.back())};
  const Tensor factors = builder.FromElements(DType::kFloat32, {2}, elements);
  if (!c.Flag("align_corners")) return {x, {}, factors};
  // The last corner lies at the rounded length.
  const Tensor scaled = Standard(c, "Resize", {x, {}, factors}, {{"axes", Ints{2, 3}}});
  return {x, {}, {}, builder.FromSizes(From(scaled.shape(), 2))};
}

Tensor Interpolate(const Call& c, Tensor x) {
  const auto mode = c.Choice<std::string_view>(
      "interp_method", {{"bilinear", "linear"}, {"nearest", "nearest"}, {"bicubic", "cubic"}});
  const bool aligns = c.Flag("align_corners");
  const bool is_centered = mode == "cubic" || (mode == "linear" && c.Int("align_mode") == 0);
  const char* transform = is_centered ? "pytorch_half_pixel" : "asymmetric";
  const std::vector<Tensor> operands = ResizeOperands(c, x);
  const Tensor resized =
      Standard(c, "Resize", operands,
               {{"axes", Ints{2, 3}},
                {"mode", mode},
                {"coordinate_transformation_mode", aligns ? "align_corners" : transform},
                {"nearest_mode", aligns ? "round_prefer_ceil" : "floor"}});
  if (mode == "cubic" && !aligns && c.shapes().Less(Min(resized.dim(2), resized.dim(3)), 2)) {
    Fail("a bicubic result of one row or column is not supported");
  }
  // Paddle applies no scales that leave both sizes as they are.
  const auto stays = [&](int d) { return c.shapes().Equal(resized.dim(d), x.dim(d)); };
  return operands[2] && stays(2) && stays(3) ? x : resized;
}

Tensor GridSample(const Call& c) {
  return Standard(c, "GridSample", {c[0], c[1]},
                  {{"mode", c.String("mode") == "nearest" ? "nearest" : "linear"},
                   {"padding_mode", c.String("padding_mode")},
                   {"align_corners", c.Flag("align_corners")}});
}

Tensor PixelShuffle(const Call& c, Tensor x) {
  return Standard(c, "DepthToSpace", {x},
                  {{"blocksize", c.Int("upscale_factor")}, {"mode", "CRD"}});
}

// A stack of recurrent layers. Its weights are a list: for each layer and direction the matrices
// for the input and the state, and after all of those the biases likewise.
class RecurrentLayers {
 public:
  explicit RecurrentLayers(const Call& c)
      : c_(c),
        is_lstm_(c.Choice<bool>("mode", {{"LSTM", true}, {"GRU", false}})),
        directions_(c.Flag("is_bidirec") ? 2 : 1),
        layers_(c.Count("num_layers")),
        size_(c.Count("hidden_size")) {
    if (c.Sequence(2).size() != 4 * layers_ * directions_) {
      Fail("some weights or biases are missing");
    }
  }

  Tensor Run() const {
    Tensor x = c_[0];
    for (int layer = 0; layer < layers_; ++layer) {
      const int64_t matrices = 2 * directions_ * layer;
      const int64_t biases = matrices + 2 * directions_ * layers_;
      std::vector<Tensor> operands = {x, Stacked(matrices), Stacked(matrices + 1),
                                      Concat({Stacked(biases), Stacked(biases + 1)}, 1),
                                      c_.Optional(3)};
      for (const Tensor state : c_.Sequence(1)) {
        operands.push_back(Slice(state, 0, layer * directions_, directions_));
      }
      const Tensor y = Standard(c_, is_lstm_ ? "LSTM" : "GRU", operands,
                                {{"hidden_size", size_},
                                 {"direction", directions_ == 2 ? "bidirectional" : "forward"},
                                 {"linear_before_reset", true}});
      x = Reshape(Transpose(y, {0, 2, 1, 3}), {y.dim(0), y.dim(2), directions_ * size_});
    }
    return x;
  }

 private:
  // One weight of each direction, with the gates in ONNX's order.
  Tensor Stacked(int64_t first) const {
    const Ints order = is_lstm_ ? Ints{0, 3, 1, 2} : Ints{1, 0, 2};
    std::vector<Tensor> directions;
    for (int d = 0; d < directions_; ++d) {
      std::vector<Tensor> gates =
          Split(c_.Sequence(2)[first + 2 * d], 0, Shape(order.size(), size_));
      std::vector<Tensor> ordered(order.size());
      std::ranges::transform(order, ordered.begin(), [&](int64_t gate) { return gates[gate]; });
      directions.push_back(Concat(ordered, 0));
    }
    return Stack(directions, 0);
  }

  const Call& c_;
  bool is_lstm_;
  int64_t directions_;
  int64_t layers_;
  int64_t size_;
};

}  // namespace

std::span<const onnx::Operator> LayerOperators() {
  static const onnx::Operator kOperators[] = {
      {"batch_norm", ChannelsFirst<BatchNorm>},
      {"bicubic_interp", ChannelsFirst<Interpolate>,
       "A result of one row or column needs `align_corners`."},
      {"bilinear_interp", ChannelsFirst<Interpolate>},
      {"conv2d", ChannelsFirst<Conv>},
      {"conv2d_transpose", ChannelsFirst<TransposedConv>, "No `SAME` padding."},
      {"depthwise_conv2d", ChannelsFirst<Conv>},
      {"depthwise_conv2d_transpose", ChannelsFirst<TransposedConv>},
      {"dropout", Dropout},
      {"grid_sample", GridSample},
      {"group_norm", ChannelsFirst<GroupNorm>},
      {"instance_norm", InstanceNorm},
      {"layer_norm", LayerNorm},
      {"nearest_interp", ChannelsFirst<Interpolate>},
      {"pixel_shuffle", ChannelsFirst<PixelShuffle>},
      {"pool2d", ChannelsFirst<Pool>,
       "Without `exclusive`, all padding counts. Paddle's CPU kernel counts less where there is "
       "more "
       "after than before."},
      {"rnn", [](const Call& c) { return RecurrentLayers(c).Run(); },
       "LSTM and GRU, without their final states."},
      {"sync_batch_norm", ChannelsFirst<BatchNorm>},
  };
  return kOperators;
}

}  // namespace cinter::graph::paddle
