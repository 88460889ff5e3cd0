#pragma once

#include <concepts>
#include <span>

#include "graph/builder.h"

// Arithmetic that is spelled the same for a scalar ir::Expr and for a whole Tensor, where each
// operation is one map with broadcasting. A plain number takes the other operand's type.
namespace cinter::graph {

using ir::Expr;
using ir::Op;

// One map over operands that broadcast against each other.
Tensor Map(std::span<const Tensor> operands, absl::FunctionRef<Expr(std::span<const Expr>)> f);
Tensor Map(Tensor x, absl::FunctionRef<Expr(const Expr&)> f);
Tensor Map(Tensor a, Tensor b, absl::FunctionRef<Expr(const Expr&, const Expr&)> f);
Tensor Map(Tensor a, Tensor b, Tensor c,
           absl::FunctionRef<Expr(const Expr&, const Expr&, const Expr&)> f);
// A map that computes in floating point of at least 32 bits, and rounds once to the type of `x`.
Tensor FloatMap(Tensor x, absl::FunctionRef<Expr(const Expr&)> f);

// The type in which sums of `dtype` are kept.
constexpr DType Widened(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

// `op`, or for bools the logical operation that it amounts to.
constexpr Op OpFor(DType dtype, Op op) {
  if (dtype != DType::kBool) return op;
  if (op == Op::kAdd || op == Op::kMax) return Op::kOr;
  return op == Op::kMul || op == Op::kMin ? Op::kAnd : op;
}

template <class T>
concept Operand = std::same_as<T, Expr> || std::same_as<T, Tensor>;

inline Expr Like(const Expr& x, double value) { return ir::Float(x.dtype(), value); }
Tensor Like(Tensor x, double value);
inline Expr Apply(Op op, const Expr& x) { return ir::Make(op, {x}); }
Tensor Apply(Op op, Tensor x);
Tensor Apply(Op op, Tensor a, Tensor b);

Tensor Cast(DType dtype, Tensor x);
Tensor Select(Tensor condition, Tensor then, Tensor otherwise);
inline Tensor operator+(Tensor a, Tensor b) { return Apply(Op::kAdd, a, b); }
inline Tensor operator-(Tensor a, Tensor b) { return Apply(Op::kSub, a, b); }
inline Tensor operator*(Tensor a, Tensor b) { return Apply(Op::kMul, a, b); }
inline Tensor operator-(Tensor x) { return Apply(Op::kNeg, x); }
inline Tensor Min(Tensor a, Tensor b) { return Apply(Op::kMin, a, b); }
inline Tensor Max(Tensor a, Tensor b) { return Apply(Op::kMax, a, b); }
// These fail the run for an integer division by zero. `op` is a division or a remainder.
Tensor Divide(Op op, Tensor a, Tensor b);
inline Tensor operator/(Tensor a, Tensor b) { return Divide(Op::kDiv, a, b); }

// clang-format off
template <Operand T> T operator+(const T& a, double b) { return a + Like(a, b); }
template <Operand T> T operator-(const T& a, double b) { return a - Like(a, b); }
template <Operand T> T operator*(const T& a, double b) { return a * Like(a, b); }
template <Operand T> T operator/(const T& a, double b) { return a / Like(a, b); }
template <Operand T> T operator+(double a, const T& b) { return Like(b, a) + b; }
template <Operand T> T operator-(double a, const T& b) { return Like(b, a) - b; }
template <Operand T> T operator*(double a, const T& b) { return Like(b, a) * b; }
template <Operand T> T operator/(double a, const T& b) { return Like(b, a) / b; }

template <Operand T> T Widen(const T& x) { return Cast(Widened(x.dtype()), x); }
template <Operand T> T Abs(const T& x) { return Apply(Op::kAbs, x); }
template <Operand T> T Sqrt(const T& x) { return Apply(Op::kSqrt, x); }
template <Operand T> T Exp(const T& x) { return Apply(Op::kExp, x); }
template <Operand T> T Log(const T& x) { return Apply(Op::kLog, x); }
template <Operand T> T Tanh(const T& x) { return Apply(Op::kTanh, x); }
template <Operand T> T Erf(const T& x) { return Apply(Op::kErf, x); }
template <Operand T> T Floor(const T& x) { return Apply(Op::kFloor, x); }
template <Operand T> T Round(const T& x) { return Apply(Op::kRound, x); }
template <Operand T> T Relu(const T& x) { return Max(x, Like(x, 0)); }
template <Operand T> T Clamp(const T& x, double low, double high) {
  return Min(Max(x, Like(x, low)), Like(x, high));
}
// clang-format on

Expr IsNan(const Expr& x);
Expr IsNegative(const Expr& x);
Expr Sigmoid(const Expr& x);
Expr HardSigmoid(const Expr& x, double alpha, double beta);
Expr LeakyRelu(const Expr& x, const Expr& slope);
Expr ThresholdedRelu(const Expr& x, double threshold);
Expr Elu(const Expr& x, double alpha);
Expr Softsign(const Expr& x);
Expr Softplus(const Expr& x);
Expr Mish(const Expr& x);
Expr Gelu(const Expr& x);
Expr TanhGelu(const Expr& x);
// `base` to the power of `exponent`, which may have another type.
Expr Pow(const Expr& base, const Expr& exponent);

}  // namespace cinter::graph
