#include "graph/known_values.h"
#include "graph/ops/contractions.h"
#include "graph/ops/reductions.h"
#include "graph/paddle/operators.h"
#include "graph/paddle/standard.h"

namespace cinter::graph::paddle {
namespace {

// Operand `i`, which has one element, in the type of the first.
Tensor Scalar(const Call& c, int i) { return Cast(c[0].dtype(), Reshape(c[i], {})); }

template <OperatorName kName>
Tensor Logical(const Call& c) {
  std::vector<Tensor> operands = c.All();
  for (Tensor& x : operands) x = Cast(DType::kBool, x);
  return Standard(c, kName.text, operands);
}

Tensor Scale(const Call& c) {
  const double bias = Number(c, "bias");
  if (bias == 0) return c[0] * Scalar(c, 1);
  return c.Flag("bias_after_scale") ? c[0] * Scalar(c, 1) + bias : (c[0] + bias) * Scalar(c, 1);
}

Tensor FloorDivide(const Call& c) {
  if (!IsFloat(c[0].dtype())) return Divide(Op::kFloorDiv, c[0], c[1]);
  return Round((c[0] - Divide(Op::kFloorMod, c[0], c[1])) / c[1]);
}

Tensor PRelu(const Call& c) {
  const Tensor x = c[0];
  const bool is_aligned = c.String("mode") == "channel" && !c.String("data_format").ends_with('C');
  return Standard(c, "PRelu", {x, is_aligned ? AlignAt(c[1], 1, x.rank()) : c[1]});
}

Tensor ThresholdedSoftplus(const Call& c) {
  const double beta = Number(c, "beta");
  return FloatMap(c[0], [&](const Expr& x) {
    return Select(Gt(x * beta, Like(x, Number(c, "threshold"))), x, Softplus(x * beta) / beta);
  });
}

Tensor Product(const Call& c) {
  const Transposed transposed{
      c.Flag("transpose_x") && c[0].rank() > 1,
      (c.Flag("transpose_y") || c.Flag("transpose_weight")) && c[1].rank() > 1};
  const Tensor product = MatMul(c[0], c[1], transposed);
  return Cast(c[0].dtype(), c.Has(2) ? product + Widen(c[2]) : product);
}

// The axes are an attribute in some operators and versions, and an operand in others.
Tensor Reduced(const Call& c, std::string_view op, Tensor x) {
  Ints axes = c.Has(1) ? IntsOf(c, 1) : c.IntList("axis");
  if (c.Flag("reduce_all") || c.Flag("asvector") || x.rank() == 0) axes.clear();
  return Standard(c, op, {x}, {{"axes", axes}, {"keepdims", c.Flag("keepdim")}});
}

template <OperatorName kName>
Tensor Reduction(const Call& c) {
  return Reduced(c, kName.text, c[0]);
}

Tensor Total(const Call& c) {
  const bool widens = c[0].dtype() == DType::kBool || c[0].dtype() == DType::kInt32;
  return Reduced(c, "ReduceSum",
                 Cast(c.Type("dtype", widens ? DType::kInt64 : c[0].dtype()), c[0]));
}

Tensor Norm(const Call& c) {
  const double order = Number(c, "porder");
  if (order != 1 && order != 2) Fail("a norm of order ", order, " is not supported");
  return Reduced(c, order == 1 ? "ReduceL1" : "ReduceL2", c[0]);
}

// The first operand and its axis, for the operators that can work on all elements in a row.
std::pair<Tensor, int64_t> AlongAxis(const Call& c) {
  if (c.Flag("flatten")) return {Reshape(c[0], {c[0].elements()}), 0};
  return {c[0], KnownInt(c[1])};
}

template <OperatorName kName>
Tensor ArgExtreme(const Call& c) {
  const auto [x, axis] = AlongAxis(c);
  const Tensor found = Cast(c.Type("dtype", DType::kInt64),
                            Standard(c, kName.text, {x}, {{"axis", axis}, {"keepdims", false}}));
  if (!c.Flag("keepdims")) return found;
  return Unsqueeze(found, c.Flag("flatten") ? AxisRange(0, c[0].rank()) : Ints{axis});
}

Tensor CumulativeSum(const Call& c) {
  const auto [x, axis] = AlongAxis(c);
  return Standard(c, "CumSum", {x, Vector(c, {axis})},
                  {{"exclusive", c.Flag("exclusive")}, {"reverse", c.Flag("reverse")}});
}

std::vector<Tensor> TopK(const Call& c) {
  return StandardResults(c, "TopK", {c[0], c[1]},
                         {{"axis", c.Int("axis")}, {"largest", c.Flag("largest")}});
}

}  // namespace

std::span<const onnx::Operator> MathOperators() {
  static const onnx::Operator kOperators[] = {
      {"abs", As<"Abs">},
      {"add", As<"Add">},
      {"add_n", [](const Call& c) { return Standard(c, "Sum", c.Sequence(0)); }},
      {"all", [](const Call& c) { return Reduced(c, "ReduceMin", Cast(DType::kBool, c[0])); }},
      {"any", [](const Call& c) { return Reduced(c, "ReduceMax", Cast(DType::kBool, c[0])); }},
      {"argmax", ArgExtreme<"ArgMax">},
      {"argmin", ArgExtreme<"ArgMin">},
      {"bitwise_and", As<"BitwiseAnd">},
      {"bitwise_not", As<"BitwiseNot">},
      {"bitwise_or", As<"BitwiseOr">},
      {"bmm", Product},
      {"cast", [](const Call& c) { return Cast(c.Type("dtype", c[0].dtype()), c[0]); }},
      {"ceil", As<"Ceil">},
      {"clip",
       [](const Call& c) { return Standard(c, "Clip", {c[0], Scalar(c, 1), Scalar(c, 2)}); }},
      {"cos", As<"Cos">},
      {"cumsum", CumulativeSum},
      {"divide", As<"Div">},
      {"einsum",
       [](const Call& c) {
         return Standard(c, "Einsum", c.Sequence(0), {{"equation", c.String("equation")}});
       }},
      {"elementwise_pow", As<"Pow">},
      {"elu",
       [](const Call& c) { return Standard(c, "Elu", {c[0]}, {{"alpha", Number(c, "alpha")}}); }},
      {"equal", As<"Equal">},
      {"erf", As<"Erf">},
      {"exp", As<"Exp">},
      {"floor", As<"Floor">},
      {"floor_divide", FloorDivide},
      {"gelu",
       [](const Call& c) { return FloatMap(c[0], c.Flag("approximate") ? TanhGelu : Gelu); }},
      {"greater_equal", As<"GreaterOrEqual">},
      {"greater_than", As<"Greater">},
      {"hardsigmoid",
       [](const Call& c) {
         return Standard(c, "HardSigmoid", {c[0]},
                         {{"alpha", Number(c, "slope")}, {"beta", Number(c, "offset")}});
       }},
      {"hardswish", As<"HardSwish">},
      {"increment", [](const Call& c) { return c[0] + Number(c, "value"); }},
      {"isinf", As<"IsInf">},
      {"isnan", As<"IsNaN">},
      {"leaky_relu",
       [](const Call& c) {
         return Standard(c, "LeakyRelu", {c[0]}, {{"alpha", Number(c, "negative_slope")}});
       }},
      {"less_equal", As<"LessOrEqual">},
      {"less_than", As<"Less">},
      {"linear_v2", Product},
      {"log", As<"Log">},
      {"log_softmax", [](const Call& c) { return LogSoftmax(c[0], {c.Int("axis")}); }},
      {"logical_and", Logical<"And">},
      {"logical_not", Logical<"Not">},
      {"logical_or", Logical<"Or">},
      {"logical_xor", Logical<"Xor">},
      {"masked_fill", [](const Call& c) { return Select(c[1], Cast(c[0].dtype(), c[2]), c[0]); }},
      {"matmul", Product},
      {"max", Reduction<"ReduceMax">},
      {"maximum", As<"Max">},
      {"mean", Reduction<"ReduceMean">},
      {"min", Reduction<"ReduceMin">},
      {"minimum", As<"Min">},
      {"mish", As<"Mish">},
      {"multiply", As<"Mul">},
      {"not_equal", [](const Call& c) { return Apply(Op::kNe, c[0], c[1]); }},
      {"p_norm", Norm, "Orders 1 and 2."},
      {"pow", [](const Call& c) { return Standard(c, "Pow", {c[0], Like(c[0], Number(c, "y"))}); }},
      {"prelu", PRelu},
      {"prod", Reduction<"ReduceProd">},
      {"reciprocal", As<"Reciprocal">},
      {"relu", As<"Relu">},
      {"relu6", [](const Call& c) { return Clamp(c[0], 0, 6); }},
      {"remainder", As<"Mod">},
      {"rsqrt", [](const Call& c) { return 1.0 / Standard(c, "Sqrt", {c[0]}); }},
      {"scale", Scale},
      {"sigmoid", As<"Sigmoid">},
      {"sign", As<"Sign">},
      {"silu", As<"Swish">},
      {"sin", As<"Sin">},
      {"softmax", [](const Call& c) { return Softmax(c[0], {c.Int("axis")}); }},
      {"softplus", ThresholdedSoftplus},
      {"sqrt", As<"Sqrt">},
      {"square", [](const Call& c) { return c[0] * c[0]; }},
      {"subtract", As<"Sub">},
      {"sum", Total},
      {"swish", As<"Swish">},
      {"tanh", As<"Tanh">},
      {"topk", TopK},
      {"where", As<"Where">},
  };
  return kOperators;
}

}  // namespace cinter::graph::paddle
