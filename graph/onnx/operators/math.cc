#include <limits>

#include "graph/known_values.h"
#include "graph/onnx/narrow_types.h"
#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph::onnx {
namespace {

template <Op op>
Tensor Unary(const Call& c) {
  return Apply(op, c[0]);
}

template <Op op>
Tensor FloatUnary(const Call& c) {
  return FloatMap(c[0], [](const Expr& x) { return Apply(op, x); });
}

Tensor MathHelper(const Call& c, const char* name) {
  return FloatMap(c[0], [&](const Expr& x) { return ir::Call(name, {x}); });
}

// Before opset 7, `axis` says where the second operand lines up with the first.
Tensor Second(const Call& c) {
  if (c.opset() >= 7 || !c.Flag("broadcast") || !c.Find("axis")) return c[1];
  return AlignAt(c[1], c[0].Axis(c.Int("axis")), c[0].rank());
}

template <Op op>
Tensor Binary(const Call& c) {
  return Apply(op, c[0], Second(c));
}

template <Op op>
Tensor Mirrored(const Call& c) {
  return Apply(op, Second(c), c[0]);
}

// Pairs the operands off, so that the depth of the result grows slowly with their number.
Tensor Combine(Op op, std::span<const Tensor> operands) {
  if (operands.size() == 1) return operands.front();
  const size_t half = (operands.size() + 1) / 2;
  return Apply(op, Combine(op, operands.first(half)), Combine(op, operands.subspan(half)));
}

template <Op op>
Tensor Variadic(const Call& c) {
  return Combine(op, c.All());
}

Tensor WideSum(const Call& c) {
  std::vector<Tensor> operands = c.All();
  for (Tensor& x : operands) x = Widen(x);
  return Combine(Op::kAdd, operands);
}

Tensor Clip(const Call& c) {
  if (c.opset() < 11) {
    constexpr float kMax = std::numeric_limits<float>::max();
    return Map(
        c[0], [&](const Expr& x) { return Clamp(x, c.Float("min", -kMax), c.Float("max", kMax)); });
  }
  const Tensor x = c.Has(1) ? Max(c[0], Reshape(c[1], {})) : c[0];
  return c.Has(2) ? Min(x, Reshape(c[2], {})) : x;
}

Expr Sign(const Expr& x) {
  return Select(Gt(x, Like(x, 0)), Like(x, 1), Select(IsNegative(x), ir::Int(x.dtype(), -1), x));
}

Tensor IsInf(const Call& c) {
  return Map(c[0], [&](const Expr& x) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return Or(And(ir::Bool(c.Flag("detect_positive", true)), Eq(x, Like(x, kInfinity))),
              And(ir::Bool(c.Flag("detect_negative", true)), Eq(x, Like(x, -kInfinity))));
  });
}

Tensor PRelu(const Call& c) {
  const bool per_channel = c.opset() < 7 && c[1].rank() == 1 && c[0].rank() > 1;
  return Map(c[0], per_channel ? AlignAt(c[1], 1, c[0].rank()) : c[1], LeakyRelu);
}

Tensor Selu(const Call& c) {
  return FloatMap(c[0], [&](const Expr& x) {
    return c.Float("gamma", 1.05070102214813232) * Elu(x, c.Float("alpha", 1.67326319217681885));
  });
}

Tensor Shrink(const Call& c) {
  const double bias = c.Float("bias", 0);
  const double lambda = c.Float("lambd", 0.5);
  return FloatMap(c[0], [&](const Expr& x) {
    return Select(Lt(x, Like(x, -lambda)), x + bias,
                  Select(Gt(x, Like(x, lambda)), x - bias, Like(x, 0)));
  });
}

std::vector<Tensor> Dropout(const Call& c) {
  if (c.Has(2) && KnownInt(c[2]) != 0 && (!c.Has(1) || KnownFloat(c[1]) != 0)) {
    Fail("training mode is not supported");
  }
  const DType mask_type = c.opset() < 10 ? c[0].dtype() : DType::kBool;
  return {c[0], c.builder().Full(c[0].shape(), ir::Int(mask_type, 1))};
}

Tensor BitCast(const Call& c) {
  const DType dtype = ElementType::FromCode(c.Int("to")).RequireDType();
  // A bool must be 0 or 1, whatever the bits were.
  if (dtype == DType::kBool || c[0].dtype() == DType::kBool) return Cast(dtype, c[0]);
  return Map(c[0], [&](const Expr& x) { return Bitcast(dtype, x); });
}

Tensor Celu(const Call& c) {
  const double alpha = c.Float("alpha", 1);
  return FloatMap(c[0], [&](const Expr& x) {
    const Expr ratio = x / alpha;
    return Select(IsNegative(x), alpha * (alpha > 0 ? Elu(ratio, 1) : Exp(ratio) - 1.0), x);
  });
}

Tensor Swish(const Call& c) {
  return FloatMap(c[0], [&](const Expr& x) { return x * Sigmoid(c.Float("alpha", 1) * x); });
}

Tensor ImageScaler(const Call& c) {
  std::vector<Expr> bias;
  for (const double value : c.Require("bias").floats) {
    bias.push_back(ir::Float(c[0].dtype(), value));
  }
  return c[0] * c.Float("scale", 1) +
         c.builder().FromElements(c[0].dtype(), {std::ssize(bias), 1, 1}, bias);
}

}  // namespace

std::span<const Operator> MathOperators() {
  static const Operator kOperators[] = {
      {"Abs", Unary<Op::kAbs>},
      {"Acos", [](const Call& c) { return MathHelper(c, "acos"); }},
      {"Acosh", [](const Call& c) { return MathHelper(c, "acosh"); }},
      {"Add", Binary<Op::kAdd>},
      {"And", Binary<Op::kAnd>},
      {"Asin", [](const Call& c) { return MathHelper(c, "asin"); }},
      {"Asinh", [](const Call& c) { return MathHelper(c, "asinh"); }},
      {"Atan", [](const Call& c) { return MathHelper(c, "atan"); }},
      {"Atanh", [](const Call& c) { return MathHelper(c, "atanh"); }},
      {"BitCast", BitCast},
      {"BitShift",
       [](const Call& c) {
         return Apply(c.Choice<Op>("direction", {{"LEFT", Op::kShl}, {"RIGHT", Op::kShr}}), c[0],
                      c[1]);
       }},
      {"BitwiseAnd", Binary<Op::kAnd>},
      {"BitwiseNot", Unary<Op::kNot>},
      {"BitwiseOr", Binary<Op::kOr>},
      {"BitwiseXor", Binary<Op::kXor>},
      {"Cast", [](const Call& c) { return CastTo(ElementType::FromCode(c.Int("to")), c[0], c); }},
      {"CastLike", [](const Call& c) { return CastTo(c.TypeOf(1), c[0], c); }},
      {"Ceil", FloatUnary<Op::kCeil>},
      {"Celu", Celu},
      {"Clip", Clip},
      {"Cos", FloatUnary<Op::kCos>},
      {"Cosh", [](const Call& c) { return MathHelper(c, "cosh"); }},
      {"Div", [](const Call& c) { return c[0] / Second(c); }},
      {"Dropout", Dropout, "Inference only."},
      {"Elu",
       [](const Call& c) {
         return FloatMap(c[0], [&](const Expr& x) { return Elu(x, c.Float("alpha", 1)); });
       }},
      {"Equal", Binary<Op::kEq>},
      {"Erf", FloatUnary<Op::kErf>},
      {"Exp", FloatUnary<Op::kExp>},
      {"Floor", FloatUnary<Op::kFloor>},
      {"Gelu",
       [](const Call& c) {
         return FloatMap(c[0], c.Choice<Expr (*)(const Expr&)>(
                                   "approximate", {{"none", Gelu}, {"tanh", TanhGelu}}));
       }},
      {"Greater", Mirrored<Op::kLt>},
      {"GreaterOrEqual", Mirrored<Op::kLe>},
      {"HardSigmoid",
       [](const Call& c) {
         return FloatMap(c[0], [&](const Expr& x) {
           return HardSigmoid(x, c.Float("alpha", 0.2), c.Float("beta", 0.5));
         });
       }},
      {"HardSwish",
       [](const Call& c) {
         return FloatMap(c[0], [](const Expr& x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); });
       }},
      {"ImageScaler", ImageScaler, "No longer in the standard, but in old models."},
      {"IsInf", IsInf},
      {"IsNaN", [](const Call& c) { return Map(c[0], IsNan); }},
      {"LeakyRelu",
       [](const Call& c) {
         return FloatMap(
             c[0], [&](const Expr& x) { return LeakyRelu(x, Like(x, c.Float("alpha", 0.01))); });
       }},
      {"Less", Binary<Op::kLt>},
      {"LessOrEqual", Binary<Op::kLe>},
      {"Log", FloatUnary<Op::kLog>},
      {"Max", Variadic<Op::kMax>},
      {"Mean", [](const Call& c) { return Cast(c[0].dtype(), WideSum(c) / c.All().size()); }},
      {"Min", Variadic<Op::kMin>},
      {"Mish", [](const Call& c) { return FloatMap(c[0], Mish); }},
      {"Mod",
       [](const Call& c) { return Divide(c.Flag("fmod") ? Op::kRem : Op::kFloorMod, c[0], c[1]); }},
      {"Mul", Binary<Op::kMul>},
      {"Neg", Unary<Op::kNeg>},
      {"Not", Unary<Op::kNot>},
      {"Or", Binary<Op::kOr>},
      {"PRelu", PRelu},
      {"Pow", [](const Call& c) { return Map(c[0], Second(c), Pow); }},
      {"Reciprocal", [](const Call& c) { return 1.0 / c[0]; }},
      {"Relu", [](const Call& c) { return Relu(c[0]); }},
      {"Round", FloatUnary<Op::kRound>},
      {"Selu", Selu},
      {"Shrink", Shrink},
      {"Sigmoid", [](const Call& c) { return FloatMap(c[0], Sigmoid); }},
      {"Sign", [](const Call& c) { return Map(c[0], Sign); }},
      {"Sin", FloatUnary<Op::kSin>},
      {"Sinh", [](const Call& c) { return MathHelper(c, "sinh"); }},
      {"Softplus", [](const Call& c) { return FloatMap(c[0], Softplus); }},
      {"Softsign", [](const Call& c) { return FloatMap(c[0], Softsign); }},
      {"Sqrt", FloatUnary<Op::kSqrt>},
      {"Sub", Binary<Op::kSub>},
      {"Sum", [](const Call& c) { return Cast(c[0].dtype(), WideSum(c)); }},
      {"SwiGLU", [](const Call& c) { return Swish(c) * c[1]; }},
      {"Swish", Swish},
      {"Tan", [](const Call& c) { return MathHelper(c, "tan"); }},
      {"Tanh", FloatUnary<Op::kTanh>},
      {"ThresholdedRelu",
       [](const Call& c) {
         return FloatMap(c[0],
                         [&](const Expr& x) { return ThresholdedRelu(x, c.Float("alpha", 1)); });
       }},
      {"Where", [](const Call& c) { return Select(c[0], c[1], c[2]); }},
      {"Xor", Binary<Op::kXor>},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
