#include "cinn_ir/fold.h"

#include <algorithm>
#include <cmath>

namespace cinter::ir {
namespace {

Expr FoldConstants(Op op, DType dtype, std::span<const Expr> args) {
  if (!std::ranges::all_of(args, [](const Expr& e) { return e.op() == Op::kConst; })) return {};
  std::vector<Scalar> values;
  for (const Expr& arg : args) values.push_back(arg->value);
  return Const(Apply(op, dtype, values));
}

// The largest magnitude among the coefficients and the offset.
double LargestNumberIn(const Sym& sym) {
  double largest = std::fabs(static_cast<double>(sym.offset()));
  for (const SymTerm& term : sym.terms()) {
    largest = std::max(largest, std::fabs(static_cast<double>(term.coefficient)));
  }
  return largest;
}

bool IsBounded(const Sym& sym) {
  return sym.lower() > -Sym::kInfinity && sym.upper() < Sym::kInfinity;
}

// A Sym is taken not to wrap, so a product that may, as in a hash of positions, stays an operation.
Expr FoldProduct(const Sym& a, const Sym& b) {
  constexpr double kLargestStride = 0x1p40;
  if (LargestNumberIn(a) * LargestNumberIn(b) > kLargestStride) return {};
  const Sym product = a * b;
  return IsBounded(a) && IsBounded(b) && !IsBounded(product) ? Expr() : product;
}

Expr FoldComparison(Op op, const Sym& a, const Sym& b) {
  if (op == Op::kEq || op == Op::kNe) {
    if (ProveLess(a, b) || ProveLess(b, a)) return Bool(op == Op::kNe);
    return ProveEqual(a, b) ? Bool(op == Op::kEq) : Expr();
  }
  const Sym slack = b - a - (op == Op::kLt ? 1 : 0);
  if (ProveNonNegative(slack)) return Bool(true);
  return ProveLess(slack, 0) ? Bool(false) : Expr();
}

Expr FoldSyms(Op op, std::span<const Expr> args) {
  if (args.size() > 2) return {};
  const std::optional<Sym> a = AsSmallSym(args.front());
  const std::optional<Sym> b = AsSmallSym(args.back());
  if (!a || !b) return {};
  if (IsComparison(op)) return FoldComparison(op, *a, *b);
  switch (op) {
    case Op::kAdd:
      return *a + *b;
    case Op::kSub:
      return *a - *b;
    case Op::kNeg:
      return -*a;
    case Op::kMin:
      return Min(*a, *b);
    case Op::kMax:
      return Max(*a, *b);
    case Op::kFloorDiv:
      return FloorDiv(*a, *b);
    case Op::kFloorMod:
      return Mod(*a, *b);
    case Op::kMul:
      return FoldProduct(*a, *b);
    case Op::kDiv:
    case Op::kRem:
      if (!ProveNonNegative(*a) || !ProveNonNegative(*b)) return {};
      return op == Op::kDiv ? FloorDiv(*a, *b) : Mod(*a, *b);
    default:
      return {};
  }
}

// Scalar work stays scalar: an operation on broadcasts is a broadcast.
Expr FoldBroadcasts(Op op, DType dtype, int lanes, std::span<const Expr> args) {
  std::vector<Expr> scalars;
  for (const Expr& arg : args) {
    if (arg.lanes() > 1 && arg.op() != Op::kBroadcast) return {};
    scalars.push_back(arg.lanes() > 1 ? arg.arg(0) : arg);
  }
  if (op == Op::kCast) return Broadcast(Cast(dtype, scalars[0]), lanes);
  if (op == Op::kBitcast) return Broadcast(Bitcast(dtype, scalars[0]), lanes);
  return Broadcast(Make(op, std::move(scalars)), lanes);
}

// Keeps integer vectors that are linear in the lane as ramps, which become plain loads.
Expr FoldRamps(Op op, int lanes, std::span<const Expr> args) {
  const auto is_linear = [](const Expr& e) {
    return e.op() == Op::kRamp || e.op() == Op::kBroadcast;
  };
  const auto stride = [](const Expr& e) {
    return e.op() == Op::kRamp ? e.arg(1) : Int(e.dtype(), 0);
  };
  if (!IsInteger(args[0].dtype()) || !std::ranges::all_of(args, is_linear)) return {};
  const Expr& a = args.front();
  const Expr& b = args.back();
  if (op == Op::kNeg) return Ramp(-a.arg(0), -stride(a), lanes);
  if (op == Op::kAdd || op == Op::kSub) {
    return Ramp(Make(op, {a.arg(0), b.arg(0)}), Make(op, {stride(a), stride(b)}), lanes);
  }
  if (op == Op::kMul && (a.op() == Op::kBroadcast || b.op() == Op::kBroadcast)) {
    return Ramp(a.arg(0) * b.arg(0), stride(a) * b.arg(0) + a.arg(0) * stride(b), lanes);
  }
  return {};
}

bool Is(const Expr& e, double value) {
  const std::optional<Scalar> constant = AsConst(e);
  return constant && constant->AsDouble() == value;
}

// 1 / e, where multiplying by it gives the very bits of dividing by e.
Expr ExactReciprocal(const Expr& e) {
  if (!IsPowerOfTwo(e)) return {};
  // Between these, both numbers are normal in every float type.
  const double divisor = AsConst(e)->AsDouble();
  const bool is_safe = std::fabs(divisor) >= 0x1p-14 && std::fabs(divisor) <= 0x1p12;
  return is_safe ? Float(e.dtype(), 1 / divisor) : Expr();
}

Expr FoldLogic(Op op, const Expr& a, const Expr& b) {
  if (op == Op::kNot) return a.op() == Op::kNot ? a.arg(0) : Expr();
  if (op != Op::kAnd && op != Op::kOr) return {};
  const double neutral = op == Op::kAnd ? 1 : 0;
  if (Is(a, neutral) || Is(b, 1 - neutral)) return b;
  return Is(b, neutral) || Is(a, 1 - neutral) ? a : Expr();
}

// x + 0 and x * 0 are no identities for floats, because of -0, infinity and NaN.
Expr FoldIdentities(Op op, DType dtype, std::span<const Expr> args) {
  const Expr& a = args.front();
  const Expr& b = args.back();
  if (op == Op::kSelect) {
    if (Is(a, 1)) return args[1];
    return Is(a, 0) ? b : Expr();
  }
  if (dtype == DType::kBool) return FoldLogic(op, a, b);
  if (op == Op::kMul && Is(a, 1)) return b;
  if ((op == Op::kMul || op == Op::kDiv || op == Op::kFloorDiv) && Is(b, 1)) return a;
  if (IsFloat(dtype)) {
    const Expr reciprocal = op == Op::kDiv ? ExactReciprocal(b) : Expr();
    return reciprocal ? a * reciprocal : Expr();
  }
  if (op == Op::kAdd && Is(a, 0)) return b;
  if ((op == Op::kAdd || op == Op::kSub) && Is(b, 0)) return a;
  if (op == Op::kMul && Is(a, 0)) return a;
  return op == Op::kMul && Is(b, 0) ? b : Expr();
}

}  // namespace

std::optional<Sym> AsSmallSym(const Expr& e) {
  constexpr double kRoom = 0x1p56;
  const std::optional<Sym> sym = AsSym(e);
  return sym && LargestNumberIn(*sym) < kRoom ? sym : std::nullopt;
}

bool IsPowerOfTwo(const Expr& e) {
  const std::optional<Scalar> constant = AsConst(e);
  int exponent = 0;
  return constant && std::fabs(std::frexp(constant->AsDouble(), &exponent)) == 0.5;
}

Expr Fold(Op op, DType dtype, int lanes, std::span<const Expr> args) {
  Expr folded =
      lanes == 1 ? FoldConstants(op, dtype, args) : FoldBroadcasts(op, dtype, lanes, args);
  if (!folded) folded = lanes == 1 ? FoldSyms(op, args) : FoldRamps(op, lanes, args);
  return folded ? folded : FoldIdentities(op, dtype, args);
}

}  // namespace cinter::ir
