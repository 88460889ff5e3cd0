#include "optim/widener.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "cinn_ir/fold.h"
#include "cinn_ir/visit.h"

namespace cinter::optim {
namespace {

using ir::Expr;
using ir::Op;

bool IsVector(const Expr& e) { return e.lanes() > 1; }

bool IsLeaf(const Expr& e) { return e->args.empty() && e.op() != Op::kLoad; }

// The stride of an int64 ramp or scalar, if it is a constant that is small enough for 32 bits.
std::optional<int64_t> SmallStride(const Expr& e) {
  constexpr int64_t kLimit = 1 << 18;
  if (e.dtype() != DType::kInt64) return std::nullopt;
  if (!IsVector(e)) return 0;
  if (e.op() != Op::kRamp || !ir::AsSmallSym(e.arg(0)) || !ir::AsConst(e.arg(1)))
    return std::nullopt;
  const int64_t stride = e.arg(1)->value.AsInt();
  return stride > -kLimit && stride < kLimit ? std::optional(stride) : std::nullopt;
}

// Compares in 32-bit lanes where the operands are ramps, which takes half the registers and gives
// a mask that fits float32 vectors. Beyond the ramp's reach, the distance between the two sides
// makes no difference, so it is clamped.
Expr Compare(Op op, const Expr& a, const Expr& b) {
  const std::optional<int64_t> a_stride = SmallStride(a);
  const std::optional<int64_t> b_stride = SmallStride(b);
  const int lanes = std::max(a.lanes(), b.lanes());
  if (lanes == 1 || !a_stride || !b_stride) return ir::Make(op, {a, b});
  const Expr a_base = IsVector(a) ? a.arg(0) : a;
  const Expr b_base = IsVector(b) ? b.arg(0) : b;
  const int64_t stride = *a_stride - *b_stride;
  if (stride == 0) return ir::Make(op, {a_base, b_base});
  const Sym reach = std::abs(stride) * lanes;
  // A side that depends on data could be anything, so it is clamped before it is subtracted.
  const auto near = [&](const Expr& e, const Expr& anchor) {
    return Max(Min(e, anchor + Expr(reach)), anchor - Expr(reach));
  };
  const Expr distance = IsVector(a) ? near(b_base, a_base) - a_base : b_base - near(a_base, b_base);
  const auto int32 = [](int64_t value) { return ir::Int(DType::kInt32, value); };
  return ir::Make(op,
                  {ir::Ramp(int32(0), int32(stride), lanes), ir::Cast(DType::kInt32, distance)});
}

// Narrowing wraps, so it can happen before the ramp is formed.
Expr CastVector(DType dtype, const Expr& e) {
  if (e.op() != Op::kRamp || !IsInteger(dtype) || e.dtype() != DType::kInt64) {
    return ir::Cast(dtype, e);
  }
  return ir::Ramp(ir::Cast(dtype, e.arg(0)), ir::Cast(dtype, e.arg(1)), e.lanes());
}

Expr AnyLane(const Mask& mask) { return ir::ReduceLanes(Op::kOr, mask.lanes); }

}  // namespace

Expr Widener::Widen(const Expr& e, const Mask& mask) {
  switch (e.op()) {
    case Op::kIndex:
      return Uses(e->index, var_) ? WidenIndex(e->index) : e;
    case Op::kVar:
      for (const auto& [var, value] : vars_ | std::views::reverse) {
        if (var.SameAs(e)) return value;
      }
      return e;
    case Op::kLoad:
      return WidenLoad(e, mask);
    case Op::kLet: {
      const Expr value = Widen(e.arg(1), mask);
      const Expr var = Bind(e.arg(0), value);
      const Expr body = Widen(e.arg(2), mask);
      vars_.pop_back();
      return var ? ir::WithArgs(e, {var, value, body}) : body;
    }
    case Op::kIf:
      return WidenIf(e, mask);
    case Op::kCheck:
      return WidenCheck(e, mask);
    case Op::kCast:
      return CastVector(e.dtype(), Widen(e.arg(0), mask));
    default:
      std::vector<Expr> args = Widen(e->args, mask);
      if (ir::IsComparison(e.op()) && std::ranges::any_of(args, IsVector)) {
        return Compare(e.op(), args[0], args[1]);
      }
      return ir::WithArgs(e, std::move(args));
  }
}

std::vector<Expr> Widener::Widen(std::span<const Expr> exprs, const Mask& mask) {
  std::vector<Expr> widened;
  widened.reserve(exprs.size());
  for (const Expr& e : exprs) {
    const Expr result = Widen(e, mask);
    widened.push_back(result.op() == Op::kBroadcast ? result.arg(0) : result);
  }
  return widened;
}

Expr Widener::NonNegative(const Sym& e) const {
  const Expr vector = WidenIndex(-e);
  if (vector.op() != Op::kRamp) return ir::Le(vector, Sym(0));
  return Compare(Op::kLe, ir::Ramp(Sym(0), vector.arg(1), lanes_), -vector.arg(0));
}

Expr Widener::Bind(const Expr& var, const Expr& value) {
  // A ramp must stay in sight of the loads that it indexes.
  if (value.op() == Op::kRamp && std::ranges::all_of(value->args, IsLeaf)) {
    vars_.emplace_back(var, value);
    return {};
  }
  const Expr bound = IsVector(value) ? ir::Var(var->text, var.dtype(), lanes_) : var;
  return vars_.emplace_back(var, bound).second;
}

Mask Widener::Narrow(const Mask& mask, const Expr& condition) const {
  const Expr vector = ir::Broadcast(condition, lanes_);
  return {mask.lanes ? ir::And(mask.lanes, vector) : vector, true};
}

Expr Widener::WidenIndex(const Sym& index) const {
  if (const std::optional<Sym> stride = CoefficientOf(index, var_)) {
    return *stride == 0 ? Expr(index) : ir::Ramp(index - *stride * var_, *stride, lanes_);
  }
  return ir::Substitute(Expr(index), ir::ExprMap{{var_, ir::Ramp(Sym(0), Sym(1), lanes_)}});
}

Expr Widener::WidenLoad(const Expr& e, const Mask& outer) {
  const Mask mask = e->mask() ? Narrow(outer, Widen(e->mask(), outer)) : outer;
  std::vector<Expr> indices = Widen(e->indices(), outer);
  if (std::ranges::any_of(indices, IsVector)) {
    return ir::Load(e->buffer, std::move(indices), mask.lanes);
  }
  bool is_inside = true;
  for (int d = 0; d < e->buffer.rank() && mask.may_be_empty; ++d) {
    const std::optional<Sym> index = ir::AsSym(indices[d]);
    is_inside &= index && ProveNonNegative(*index) && ProveLess(*index, e->buffer.shape()[d]);
  }
  const Expr load = ir::Load(e->buffer, std::move(indices));
  return is_inside ? load : ir::IfThenElse(AnyLane(mask), load, ir::Int(e.dtype(), 0));
}

Expr Widener::WidenIf(const Expr& e, const Mask& mask) {
  const Expr condition = Widen(e.arg(0), mask);
  if (!IsVector(condition)) {
    return ir::WithArgs(e, {condition, Widen(e.arg(1), mask), Widen(e.arg(2), mask)});
  }
  return ir::WithValue(condition, [&](const Expr& taken) {
    const Expr then = Widen(e.arg(1), Narrow(mask, taken));
    return ir::Select(taken, then, Widen(e.arg(2), Narrow(mask, ir::Not(taken))));
  });
}

Expr Widener::WidenCheck(const Expr& e, const Mask& mask) {
  std::vector<Expr> args = Widen(e->args, mask);
  if (mask.lanes && std::ranges::any_of(args, IsVector)) {
    args[0] = ir::Or(args[0], ir::Not(mask.lanes));
  } else if (mask.may_be_empty) {
    args[0] = ir::Or(args[0], ir::Not(AnyLane(mask)));
  }
  return ir::WithArgs(e, std::move(args));
}

}  // namespace cinter::optim
