#include "optim/expand_math.h"

#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <string>

#include "cinn_ir/visit.h"
#include "optim/lets.h"
#include "optim/loops.h"

// Each polynomial is a minimax fit over its reduced range, by Lawson's iteration (least squares,
// reweighted by the last round's errors), with errors weighed in ulp of the final result. The
// coefficients were rounded to float32 from the lowest up, and the rest refitted after each. They
// are listed lowest first. Nothing here needs a fused multiply-add to stay within the bound.
namespace cinter::optim {
namespace {

using ir::Expr;
using ir::Op;
using std::numbers::ln2;
using std::numbers::log2e;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Adding this to a float32 below 2^22 rounds it to an integer, which the sum's low bits then hold.
constexpr double kRounder = 0x1.8p23;
// The same, but the low bits hold the exponent field of 2 to the power of that integer.
constexpr double kExponentRounder = kRounder + 127;
constexpr int kFractionBits = 23;

Expr F32(double value) { return ir::Float(DType::kFloat32, value); }
Expr F64(double value) { return ir::Float(DType::kFloat64, value); }
Expr I32(int64_t value) { return ir::Int(DType::kInt32, value); }
Expr Fma(const Expr& a, const Expr& b, const Expr& c) { return ir::Make(Op::kFma, {a, b, c}); }
Expr Abs(const Expr& x) { return ir::Make(Op::kAbs, {x}); }
Expr BitsOf(const Expr& x) { return ir::Bitcast(DType::kInt32, x); }
Expr FloatOf(const Expr& bits) { return ir::Bitcast(DType::kFloat32, bits); }

Expr WithSignOf(const Expr& x, const Expr& magnitude) {
  return FloatOf(Or(BitsOf(magnitude), And(BitsOf(x), BitsOf(F32(-0.0)))));
}

Expr Polynomial(const Expr& x, std::span<const double> coefficients) {
  Expr lowest = ir::Float(x.dtype(), coefficients[0]);
  if (coefficients.size() == 1) return lowest;
  return Fma(Polynomial(x, coefficients.subspan(1)), x, lowest);
}

// 2^n, from n + kExponentRounder.
Expr PowerOfTwo(const Expr& rounded) {
  return FloatOf(ir::Make(Op::kShl, {BitsOf(rounded), I32(kFractionBits)}));
}

// exp(x) = 2^n * exp(r), where x = n * ln 2 + r and |r| <= ln 2 / 2.
Expr Exp(Lets& lets, const Expr& argument) {
  constexpr double kExp[] = {1, 1, 0.499992996, 0.166672483, 0.0418838523, 0.0083007412};
  constexpr double kLn2High = 0.693359375;  // Short enough for its product with n to be exact.
  constexpr double kLeastNormalResult = -87.33654;
  // At -170 the result is far below the denormals, and at 89 it is infinite.
  const Expr x = lets.Add(
      "x", Select(Lt(argument, F32(kLeastNormalResult)), F32(-170), Min(argument, F32(89))));
  const Expr n = lets.Add("n", Fma(x, F32(log2e), F32(kRounder)) - F32(kRounder));
  const Expr r = lets.Add("r", Fma(n, F32(kLn2High - ln2), Fma(n, F32(-kLn2High), x)));
  return ir::Make(Op::kLdexp, {Polynomial(r, kExp), n});
}

// log(x) = n * ln 2 + log(1 + f), where 1 + f lies between the roots of 1/2 and 2.
Expr Log(Lets& lets, const Expr& x) {
  constexpr double kLog[] = {-0.499999851, 0.333338737, -0.250021368, 0.199654028,
                             -0.16565454,  0.148806944, -0.143212378, 0.0884455442};
  const Expr root_half = BitsOf(F32(std::numbers::sqrt2 / 2));
  const Expr is_denormal = lets.Add("denormal", Lt(x, F32(std::numeric_limits<float>::min())));
  const Expr bits = lets.Add("bits", BitsOf(Select(is_denormal, x * F32(0x1p23), x)) - root_half);
  const Expr n = ir::Cast(DType::kFloat32, ir::Make(Op::kShr, {bits, I32(kFractionBits)})) -
                 Select(is_denormal, F32(23), F32(0));
  const Expr f =
      lets.Add("f", FloatOf(And(bits, I32((1 << kFractionBits) - 1)) + root_half) - F32(1));
  const Expr usual = Fma(n, F32(ln2), Fma(f * f, Polynomial(f, kLog), f));
  const Expr undefined =
      Select(Eq(x, F32(0)), F32(-kInfinity), F32(std::numeric_limits<double>::quiet_NaN()));
  return Select(Gt(x, F32(0)), Select(Lt(x, F32(kInfinity)), usual, x), undefined);
}

// With x = n * ln 2 / 2 + h and u = 2^-n, the first term's tanh is (1 - u) / (1 + u), and the
// addition theorem gives the rest. Every sign is placed so that -0 comes out as -0.
Expr Tanh(Lets& lets, const Expr& argument) {
  constexpr double kTanhOverH[] = {1, -0.333315343, 0.131196782};  // In h^2.
  constexpr double kSaturated = 10;
  const Expr x = lets.Add("x", Max(Min(argument, F32(kSaturated)), F32(-kSaturated)));
  const Expr rounded = lets.Add("rounded", Fma(x, F32(-2 * log2e), F32(kExponentRounder)));
  const Expr h = lets.Add("h", Fma(F32(kExponentRounder) - rounded, F32(-ln2 / 2), x));
  const Expr t = lets.Add("t", h * Polynomial(lets.Add("z", h * h), kTanhOverH));
  const Expr u = lets.Add("u", PowerOfTwo(rounded));
  const Expr above = lets.Add("above", u + F32(1));
  const Expr below = lets.Add("below", u - F32(1));
  return Fma(above, t, -below) / Fma(-below, t, above);
}

// erf(a) = 1 - 2^(a * p), for a polynomial p in a = |x|. With a * p = n + r, that is
// (1 - 2^n) - 2^n * (2^r - 1), which stays accurate as a goes to 0, so one formula serves all a.
// The two polynomials were fitted together.
Expr Erf(Lets& lets, const Expr& x) {
  constexpr double kLog2ErfcOverA[] = {-1.6279062,     -0.918442249,    -0.148375928,
                                       0.0280364193,   -0.000530869467, -0.001639197,
                                       0.000492409687, -5.11745384e-05};
  constexpr double kExp2Minus1OverR[] = {0.69314754,    0.240226388,   0.0555002913,
                                         0.00962004531, 0.00134699792, 0.000148998501};
  constexpr double kSaturated = 4;
  const Expr a = lets.Add("a", Min(Abs(x), F32(kSaturated)));
  const Expr p = lets.Add("p", Polynomial(a, kLog2ErfcOverA));
  const Expr rounded = lets.Add("rounded", Fma(a, p, F32(kExponentRounder)));
  const Expr r = lets.Add("r", Fma(a, p, F32(kExponentRounder) - rounded));
  const Expr scale = lets.Add("scale", PowerOfTwo(rounded));
  const Expr magnitude = Fma(-(scale * r), Polynomial(r, kExp2Minus1OverR), F32(1) - scale);
  return WithSignOf(x, magnitude);
}

// sin(x + shift * pi) = (-1)^n * sin(r), where r = x - (n - shift) * pi and |r| <= pi / 2. Near a
// root r loses up to 30 bits, so all of this is in float64.
Expr ShiftedSine(Lets& lets, const Expr& argument, double shift) {
  constexpr double kSinOverR[] = {1, -0.166666595497, 0.00833306622658, -0.000198096013704,
                                  2.60577704814e-06};  // In r^2.
  constexpr double kPiHigh = 0x1.921fb54p1;            // Its product with n - shift is exact.
  constexpr double kPiLow = 0x1.10b4611a62633p-29;
  const Expr rounder = F64(0x1.8p52);
  const Expr x = lets.Add("x", ir::Cast(DType::kFloat64, argument));
  const Expr rounded = lets.Add("rounded", Fma(x, F64(std::numbers::inv_pi), F64(shift)) + rounder);
  const Expr turns = lets.Add("turns", rounded - rounder - F64(shift));
  const Expr r = lets.Add("r", Fma(turns, F64(-kPiLow), Fma(turns, F64(-kPiHigh), x)));
  const Expr sine = r * Polynomial(lets.Add("z", r * r), kSinOverR);
  const Expr sign =
      ir::Make(Op::kShl, {ir::Bitcast(DType::kUInt64, rounded), ir::Int(DType::kUInt64, 63)});
  return ir::Cast(
      DType::kFloat32,
      ir::Bitcast(DType::kFloat64, ir::Make(Op::kXor, {ir::Bitcast(DType::kUInt64, sine), sign})));
}

// Arguments too large for the reduction above go to libm.
Expr SinOrCos(Lets& lets, Op op, const Expr& x) {
  const Expr usual = lets.Add("usual", ShiftedSine(lets, x, op == Op::kCos ? 0.5 : 0));
  const Expr is_huge = lets.Add("huge", Gt(Abs(x), F32(0x1p24)));
  return IfThenElse(ReduceLanes(Op::kOr, is_huge),
                    Select(is_huge, ir::Call(std::string(NameOf(op)), {x}), usual), usual);
}

// In float64 a small quotient is truncated rightly, and its product with the divisor is exact.
Expr Remainder(const Expr& dividend, const Expr& divisor) {
  Lets lets;
  const Expr x = lets.Add("x", ir::Cast(DType::kFloat32, dividend));
  const Expr y = lets.Add("y", ir::Cast(DType::kFloat32, divisor));
  const Expr wide_x = lets.Add("wide_x", ir::Cast(DType::kFloat64, x));
  const Expr wide_y = lets.Add("wide_y", ir::Cast(DType::kFloat64, y));
  const Expr quotient = lets.Add("quotient", ir::Make(Op::kTrunc, {wide_x / wide_y}));
  const Expr rest = Abs(ir::Cast(DType::kFloat32, wide_x - quotient * wide_y));
  const Expr is_usual = And(Lt(Abs(quotient), F64(0x1p28)), Lt(Abs(y), F32(kInfinity)));
  return lets.Around(IfThenElse(ReduceLanes(Op::kOr, Not(is_usual)), ir::Call("fmod", {x, y}),
                                WithSignOf(x, rest)));
}

Expr Formula(Lets& lets, Op op, const Expr& x) {
  switch (op) {
    case Op::kExp:
      return Exp(lets, x);
    case Op::kLog:
      return Log(lets, x);
    case Op::kTanh:
      return Tanh(lets, x);
    case Op::kErf:
      return Erf(lets, x);
    default:
      return SinOrCos(lets, op, x);
  }
}

Expr Expand(const Expr& e) {
  if (e.op() == Op::kRem && IsFloat(e.dtype()) && e.dtype() != DType::kFloat64)
    return ir::Cast(e.dtype(), Remainder(e.arg(0), e.arg(1)));
  if (e.op() < Op::kExp || e.op() > Op::kCos || e.dtype() == DType::kFloat64) return e;
  Lets lets;
  const Expr x = lets.Add("argument", ir::Cast(DType::kFloat32, e.arg(0)));
  return ir::Cast(e.dtype(), lets.Around(Formula(lets, e.op(), x)));
}

}  // namespace

ir::Function ExpandMath(const ir::Function& function) {
  return WithBody(function, ir::RewriteExprs(function.body, Expand));
}

}  // namespace cinter::optim
