#include "graph/onnx/narrow_types.h"
#include "graph/onnx/operator.h"
#include "graph/onnx/operators/window_attributes.h"
#include "graph/ops/contractions.h"
#include "graph/ops/gather.h"
#include "graph/ops/quantization.h"
#include "graph/ops/reductions.h"

namespace cinter::graph::onnx {
namespace {

// Input `i` as a scale or zero point of `x`.
Tensor Parameter(const Call& c, int i, Tensor x) {
  return Spread(c.Optional(i), x, c.Int("axis", 1), c.Int("block_size", 0));
}

Value QuantizeLinear(const Call& c) {
  const int64_t code = c.Int("output_dtype", 0);
  const ElementType& type = c.Has(2)    ? c.TypeOf(2)
                            : code != 0 ? ElementType::FromCode(code)
                                        : ElementType::Of(DType::kUInt8);
  const DType precision =
      c.Type("precision", IsFloat(c[1].dtype()) ? c[1].dtype() : DType::kFloat32);
  const Tensor steps = Cast(precision, c[0]) / Cast(precision, Parameter(c, 1, c[0]));
  return QuantizeTo(type, steps, Parameter(c, 2, c[0]), c);
}

Tensor DequantizeLinear(const Call& c) {
  return Cast(c.Type("output_dtype", c[1].dtype()),
              Dequantize(c[0], Parameter(c, 1, c[0]), Parameter(c, 2, c[0])));
}

std::vector<Tensor> DynamicQuantizeLinear(const Call& c) {
  const auto [value, scale, zero] = QuantizeDynamically(c[0]);
  return {value, scale, zero};
}

// A vector of scales or zero points belongs to the rows of a product's left operand.
Tensor PerRow(Tensor parameter) {
  if (!parameter || parameter.rank() != 1) return parameter;
  return IsSingle(parameter) ? Reshape(parameter, {}) : Unsqueeze(parameter, {1});
}

Tensor IntegerMatMul(Tensor a, Tensor a_zero, Tensor b, Tensor b_zero) {
  return MatMul(Centered(a, PerRow(a_zero)), Centered(b, b_zero));
}

Tensor IntegerConv(const Call& c, Tensor x, Tensor x_zero, Tensor weights, Tensor weights_zero) {
  return ConvOf(c, Cast(DType::kInt32, Centered(x, Spread(x_zero, x, 1))),
                Centered(weights, Spread(weights_zero, weights, 0)));
}

Tensor Plus(Tensor x, Tensor bias) { return bias ? x + Cast(x.dtype(), bias) : x; }

// Quantises with the scale and zero point in inputs `i` and `i` + 1.
Tensor Requantize(const Call& c, int i, Tensor x, DType otherwise) {
  return RoundInto(c.Has(i + 1) ? c[i + 1].dtype() : otherwise, x / Widen(c[i]), c.Optional(i + 1));
}

// Input `i`, with its scale and zero point in the next two.
Tensor Real(const Call& c, int i) { return Dequantize(c[i], c[i + 1], c.Optional(i + 2)); }

Tensor QLinearMatMul(const Call& c) {
  const Tensor factor = Widen(PerRow(c[1])) * Widen(c[4]) / Widen(PerRow(c[6]));
  const Tensor sums = IntegerMatMul(c[0], c[2], c[3], c[5]);
  if (c.value(7).narrow_type) Fail("element type ", c.TypeOf(7).name, " is not supported");
  return RoundInto(c[7].dtype(), Dequantize(sums, factor, {}), PerRow(c[7]));
}

Tensor QLinearConv(const Call& c) {
  const Tensor sums = IntegerConv(c, c[0], c[2], c[3], c[5]);
  const Tensor biased = Plus(sums, Spread(c.Optional(8), sums, 1));
  return RoundInto(c[7].dtype(), Dequantize(biased, Spread(c[1] * c[4] / c[6], sums, 1), {}), c[7]);
}

Tensor QGemm(const Call& c) {
  const Transposed transposed = {c.Flag("transA"), c.Flag("transB")};
  const Tensor b = Centered(c[3], Spread(c.Optional(5), c[3], transposed.b ? 0 : 1));
  const Tensor sums = Plus(MatMul(Centered(c[0], c.Optional(2)), b, transposed), c.Optional(6));
  const Tensor y = Dequantize(sums, c[1] * c[4] * c.Float("alpha", 1), {});
  return c.Has(7) ? Requantize(c, 7, y, c[0].dtype()) : y;
}

template <Op op>
Tensor QLinearBinary(const Call& c) {
  return Requantize(c, 6, Apply(op, Real(c, 0), Real(c, 3)), c[0].dtype());
}

Tensor QLinearGlobalAveragePool(const Call& c) {
  const int shift = c.Flag("channels_last") ? 1 : 0;
  return Requantize(c, 3, Mean(Real(c, 0), AxisRange(2 - shift, c[0].rank() - shift)),
                    c[0].dtype());
}

Tensor QLinearAveragePool(const Call& c) {
  c.RefuseFlags({"channels_last"});
  const Tensor means = AveragePool(Real(c, 0), PoolingWindow(c), c.Flag("count_include_pad"));
  return Requantize(c, 3, means, c[0].dtype());
}

Tensor QLinearConcat(const Call& c) {
  std::vector<Tensor> parts;
  for (int i = 2; c.Has(i); i += 3) parts.push_back(Requantize(c, 0, Real(c, i), c[i].dtype()));
  return Concat(parts, c.Int("axis"));
}

Tensor QLinearLeakyRelu(const Call& c) {
  const auto leaky = [&](const Expr& x) { return LeakyRelu(x, Like(x, c.Float("alpha", 0.01))); };
  return Requantize(c, 3, Map(Real(c, 0), leaky), c[0].dtype());
}

Tensor QLinearSigmoid(const Call& c) {
  return Requantize(c, 3, Map(Real(c, 0), Sigmoid), c[0].dtype());
}

Tensor QLinearSoftmax(const Call& c) {
  const int axis = c[0].Axis(c.Int("axis", -1));
  const Ints axes = AxisRange(axis, c.Int("opset") < 13 ? c[0].rank() : axis + 1);
  return Requantize(c, 3, Softmax(Real(c, 0), axes), c[0].dtype());
}

Tensor QLinearWhere(const Call& c) {
  return Requantize(c, 7, Select(c[0], Real(c, 1), Real(c, 4)), c[1].dtype());
}

Tensor MatMulIntegerToFloat(const Call& c) {
  const Tensor sums = IntegerMatMul(c[0], c.Optional(4), c[1], c.Optional(5));
  return Cast(c[2].dtype(), Plus(Dequantize(sums, Widen(c[2]) * Widen(c[3]), {}), c.Optional(6)));
}

Tensor DynamicQuantizeMatMul(const Call& c) {
  const Quantized a = QuantizeDynamically(c[0]);
  const Tensor sums = IntegerMatMul(a.value, a.zero, c[1], c.Optional(3));
  return Plus(Dequantize(sums, a.scale * c[2], {}), c.Optional(4));
}

// Zero points of `shape`, from input `i`. As bytes they are packed like the weights, and by default
// they are the middle of the range.
Tensor PackedZeroPoints(const Call& c, int i, const Shape& shape, int64_t bits) {
  if (!c.Has(i)) return c.builder().Full(shape, ir::Int(DType::kUInt8, 1 << (bits - 1)));
  if (c[i].dtype() != DType::kUInt8) return Reshape(c[i], shape);
  const Shape packed = Replaced(shape, shape.size() - 1, CeilDiv(shape.back() * bits, 8));
  return Slice(Unpack(Reshape(c[i], packed), bits), -1, 0, shape.back());
}

Tensor MatMulNBits(const Call& c) {
  c.RefuseInputs({4});
  c.RefuseFlags({"weight_prepacked"});
  const int64_t bits = c.Count("bits", 4);
  const Sym block = c.Count("block_size");
  const Sym depth = c.Count("K");
  const Shape blocks = {c.Count("N"), CeilDiv(depth, block)};
  const Tensor codes = Unpack(Reshape(c[1], Inserted(blocks, 2, CeilDiv(block * bits, 8))), bits);
  const Tensor zero = Unsqueeze(PackedZeroPoints(c, 3, blocks, bits), {2});
  const Tensor scales = Reshape(c[2], Inserted(blocks, 2, 1));
  const Tensor weights =
      Dequantize(IsFloat(zero.dtype()) ? Cast(DType::kFloat32, codes) : codes, scales, zero);
  const Tensor rows = Slice(Reshape(weights, {blocks[0], blocks[1] * block}), 1, 0, depth);
  // At this level the model allows its activations to be rounded to 8 bits.
  constexpr int64_t kInt8Accuracy = 4;
  const bool may_round = c.Int("accuracy_level", 0) == kInt8Accuracy;
  const Tensor x = may_round ? RoundBlocksToBytes(c[0], block.value()) : c[0];
  return Cast(c[0].dtype(), Plus(MatMul(x, rows, {.b = true}), c.Optional(5)));
}

Tensor MatMulBnb4(const Call& c) {
  constexpr float kFp4[] = {0,     1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5F,  1.0F / 6,  0.25F,
                            -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F};
  constexpr float kNf4[] = {-1,           -0.6961928F,  -0.52507305F, -0.3949175F,
                            -0.28444138F, -0.18477343F, -0.09105004F, 0,
                            0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
                            0.44070983F,  0.562617F,    0.72295684F,  1};
  const Tensor table = c.builder().Constant(
      DType::kFloat32, {16}, std::as_bytes(std::span(c.Flag("quant_type") ? kNf4 : kFp4)));
  const Shape shape = {c.Count("N"), c.Count("K")};
  const Sym count = Product(shape);
  const Tensor codes = Unpack(Reshape(c[1], {CeilDiv(count, 2)}), 4);
  const Tensor levels = c.builder().Map({count}, [&](const Index& i) {
    // Here the high half of a byte comes first.
    return table.Load({Cast(DType::kInt64, codes.At({i[0] + 1 - 2 * Mod(i[0], 2)}))});
  });
  const Tensor weights = Dequantize(levels, Spread(c[2], levels, 0, c.Count("block_size")), {});
  return Cast(c[0].dtype(), MatMul(c[0], Reshape(weights, shape), {.b = c.Flag("transB", true)}));
}

Tensor GatherBlockQuantized(const Call& c) {
  const bool is_packed = !c.value(0).narrow_type;
  const int64_t bits = c.Count("bits", 4);
  const Tensor codes = is_packed ? Unpack(c[0], bits) : c[0];
  const Tensor zero = is_packed ? PackedZeroPoints(c, 3, c[2].shape(), bits) : c.Optional(3);
  const auto picked = [&](Tensor x) { return Gather(x, c[1], c.Int("gather_axis", 0)); };
  const auto parameter = [&](Tensor p) {
    if (!p) return p;
    return picked(BroadcastTo(
        Spread(p, codes, c.Int("quantize_axis", 1), c.Count("block_size", 128)), codes.shape()));
  };
  return Cast(c[2].dtype(), Dequantize(picked(codes), parameter(c[2]), parameter(zero)));
}

}  // namespace

std::span<const Operator> QuantizedOperators() {
  static const Operator kOperators[] = {
      {"ConvInteger",
       [](const Call& c) { return IntegerConv(c, c[0], c.Optional(2), c[1], c.Optional(3)); }},
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger",
       [](const Call& c) { return IntegerMatMul(c[0], c.Optional(2), c[1], c.Optional(3)); }},
      {"QLinearConv", QLinearConv},
      {"QLinearMatMul", QLinearMatMul,
       "Integer types only. Results saturate, as the specification says."},
      {"QuantizeLinear", QuantizeLinear},
  };
  return kOperators;
}

std::span<const Operator> MicrosoftQuantizedOperators() {
  static const Operator kOperators[] = {
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"GatherBlockQuantized", GatherBlockQuantized},
      {"MatMulBnb4", MatMulBnb4},
      {"MatMulIntegerToFloat", MatMulIntegerToFloat},
      {"MatMulNBits", MatMulNBits,
       "2, 4 or 8 bits; no `g_idx`. `accuracy_level` 4 rounds the input to 8 bits."},
      {"QGemm", QGemm},
      {"QLinearAdd", QLinearBinary<Op::kAdd>},
      {"QLinearAveragePool", QLinearAveragePool, "No `channels_last`."},
      {"QLinearConcat", QLinearConcat},
      {"QLinearGlobalAveragePool", QLinearGlobalAveragePool},
      {"QLinearLeakyRelu", QLinearLeakyRelu},
      {"QLinearMul", QLinearBinary<Op::kMul>},
      {"QLinearSigmoid", QLinearSigmoid},
      {"QLinearSoftmax", QLinearSoftmax},
      {"QLinearWhere", QLinearWhere},
      {"QuantizeLinear", QuantizeLinear},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
