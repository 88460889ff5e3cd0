#include "graph/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace cinter::graph {
namespace {

// Each multiplication adds half an ulp of error, so longer products go to kPow.
constexpr int kMaxRepeatedFactors = 4;

Expr RepeatedProduct(const Expr& base, int64_t count) {
  if (count == 0) return Like(base, 1);
  if (count == 1) return base;
  const Expr root = RepeatedProduct(base, count / 2);
  return count % 2 == 0 ? root * root : root * root * base;
}

// Squares and multiplies, so that large results stay exact. A negative exponent truncates.
Expr IntegerPow(const Expr& base, const Expr& exponent) {
  const auto has_bit = [&](int bit) {
    return Ne(And(exponent, ir::Int(exponent.dtype(), int64_t{1} << bit)), Like(exponent, 0));
  };
  Expr result = Like(base, 1);
  Expr square = base;
  // With an exponent of 64 or more, only a base of 0, 1 or -1 does not overflow.
  for (int bit = 0; bit < 6; ++bit, square = square * square) {
    result = Select(has_bit(bit), result * square, result);
  }
  const Expr is_unit = Eq(Abs(base), Like(base, 1));
  const Expr in_range = And(Not(IsNegative(exponent)), Lt(exponent, Like(exponent, 64)));
  return Select(Or(in_range, is_unit), result, Like(base, 0));
}

Expr FloatPow(const Expr& x, const Expr& exponent) {
  if (const std::optional<ir::Scalar> constant = AsConst(exponent)) {
    const double power = constant->AsDouble();
    if (power == std::trunc(power) && power >= 0 && power <= kMaxRepeatedFactors) {
      return RepeatedProduct(x, constant->AsInt());
    }
    if (power == -1) return 1.0 / x;
    if (std::abs(power) == 0.5) {
      // Unlike sqrt, pow gives +0 for -0 and +inf for -inf.
      const Expr is_lowest = Eq(x, Like(x, -std::numeric_limits<double>::infinity()));
      const Expr root = Abs(Select(is_lowest, x, Sqrt(x)));
      return power > 0 ? root : 1.0 / root;
    }
  }
  return ir::Make(Op::kPow, {x, Cast(x.dtype(), exponent)});
}

DType FloatTypeFor(DType dtype) { return IsFloat(dtype) ? Widened(dtype) : DType::kFloat64; }

// The remainder with the divisor's sign, which a remainder of 0 takes too.
Expr FloatFloorMod(const Expr& x, const Expr& y) {
  const Expr rest = ir::Make(Op::kRem, {x, y});
  const Expr zero = Select(IsNegative(y), Like(y, -0.0), Like(y, 0));
  return Select(Eq(rest, zero), zero, Select(Ne(IsNegative(rest), IsNegative(y)), rest + y, rest));
}

}  // namespace

Tensor Map(std::span<const Tensor> operands, absl::FunctionRef<Expr(std::span<const Expr>)> f) {
  Builder& builder = operands.front().builder();
  Shape shape = operands.front().shape();
  for (const Tensor x : operands.subspan(1)) shape = builder.shapes().Broadcast(shape, x.shape());
  return builder.Map(shape, [&](const Index& i) {
    std::vector<Expr> elements;
    for (const Tensor x : operands) {
      const size_t first = std::ranges::find(operands, x) - operands.begin();
      elements.push_back(first < elements.size() ? elements[first] : x.BroadcastAt(i));
    }
    return f(elements);
  });
}

Tensor Map(Tensor x, absl::FunctionRef<Expr(const Expr&)> f) {
  return Map({{x}}, [&](std::span<const Expr> e) { return f(e[0]); });
}

Tensor Map(Tensor a, Tensor b, absl::FunctionRef<Expr(const Expr&, const Expr&)> f) {
  return Map({{a, b}}, [&](std::span<const Expr> e) { return f(e[0], e[1]); });
}

Tensor Map(Tensor a, Tensor b, Tensor c,
           absl::FunctionRef<Expr(const Expr&, const Expr&, const Expr&)> f) {
  return Map({{a, b, c}}, [&](std::span<const Expr> e) { return f(e[0], e[1], e[2]); });
}

Tensor FloatMap(Tensor x, absl::FunctionRef<Expr(const Expr&)> f) {
  return Map(x,
             [&](const Expr& e) { return Cast(x.dtype(), f(Cast(FloatTypeFor(x.dtype()), e))); });
}

Tensor Like(Tensor x, double value) { return x.builder().Full({}, ir::Float(x.dtype(), value)); }

Tensor Apply(Op op, Tensor x) {
  return Map(x, [&](const Expr& e) { return Apply(op, e); });
}

Tensor Apply(Op op, Tensor a, Tensor b) {
  return Map(a, b,
             [&](const Expr& x, const Expr& y) { return ir::Make(OpFor(x.dtype(), op), {x, y}); });
}

Tensor Cast(DType dtype, Tensor x) {
  if (x.dtype() == dtype) return x;
  return Map(x, [&](const Expr& e) { return Cast(dtype, e); });
}

Tensor Select(Tensor condition, Tensor then, Tensor otherwise) {
  return Map(condition, then, otherwise, ir::Select);
}

Tensor Divide(Op op, Tensor a, Tensor b) {
  if (IsFloat(b.dtype())) return op == Op::kFloorMod ? Map(a, b, FloatFloorMod) : Apply(op, a, b);
  return Map(a, b, [&](const Expr& x, const Expr& y) {
    const Expr divisor =
        a.builder().Check(Ne(y, Like(y, 0)), Cast(DType::kInt64, y), "integer division by zero");
    return ir::Make(op, {x, Cast(y.dtype(), divisor)});
  });
}

Expr IsNan(const Expr& x) { return IsFloat(x.dtype()) ? Ne(x, x) : ir::Bool(false); }

Expr IsNegative(const Expr& x) { return Lt(x, Like(x, 0)); }

Expr Sigmoid(const Expr& x) { return 1.0 / (1.0 + Exp(-x)); }

Expr HardSigmoid(const Expr& x, double alpha, double beta) { return Clamp(alpha * x + beta, 0, 1); }

Expr LeakyRelu(const Expr& x, const Expr& slope) { return Select(IsNegative(x), x * slope, x); }

Expr ThresholdedRelu(const Expr& x, double threshold) {
  return Select(Gt(x, Like(x, threshold)), x, Like(x, 0));
}

Expr Elu(const Expr& x, double alpha) {
  // exp(x) - 1 as 2t / (1 - t), in which nothing cancels near 0.
  const Expr t = Tanh(x * 0.5);
  return Select(IsNegative(x), 2 * alpha * t / (1.0 - t), x);
}

Expr Softsign(const Expr& x) { return x / (1.0 + Abs(x)); }

Expr Softplus(const Expr& x) {
  // log1p(t) as log(u) * t / (u - 1) with u = 1 + t, which cancels the rounding of u.
  const Expr t = Exp(-Abs(x));
  const Expr u = 1.0 + t;
  return Relu(x) + Select(Eq(u, Like(u, 1)), t, Log(u) * t / (u - 1.0));
}

// tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2), which is 1 long before n overflows.
Expr Mish(const Expr& x) {
  const Expr e = Exp(Min(x, Like(x, 30)));
  const Expr n = e * (e + 2.0);
  return x * (n / (n + 2.0));
}

Expr Gelu(const Expr& x) { return x * (0.5 * (1.0 + Erf(x * (std::numbers::sqrt2 / 2)))); }

Expr TanhGelu(const Expr& x) {
  const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * (0.5 * (1.0 + Tanh(scale * (x + 0.044715 * (x * x * x)))));
}

Expr Pow(const Expr& base, const Expr& exponent) {
  if (IsFloat(base.dtype()) || IsFloat(exponent.dtype())) {
    return Cast(base.dtype(), FloatPow(Cast(FloatTypeFor(base.dtype()), base), exponent));
  }
  const std::optional<ir::Scalar> power = AsConst(exponent);
  if (power && power->AsInt() >= 0 && power->AsInt() <= kMaxRepeatedFactors) {
    return RepeatedProduct(base, power->AsInt());
  }
  return IntegerPow(base, exponent);
}

}  // namespace cinter::graph
