#include "fusion/quantized_operand.h"

#include <algorithm>

#include "cinn_ir/loads.h"

namespace cinter::fusion {
namespace {

using ir::Expr;
using ir::Op;

Expr UnfoldDownToBytes(const Splicer& splicer, Expr e) {
  while (!IsByte(e)) {
    const Expr value = splicer.Unfold(e);
    if (!value) break;
    e = value;
  }
  return e;
}

// Padding stores the zero point as one of the bytes.
bool IsInRangeOf(const Expr& byte, const Expr& zero) {
  if (AsConst(zero)) return Identical(ir::Cast(zero.dtype(), ir::Cast(byte.dtype(), zero)), zero);
  return zero.op() == Op::kCast && zero.arg(0).dtype() == byte.dtype();
}

bool UsesIndices(const Expr& e) {
  return e && (e.op() == Op::kIndex || std::ranges::any_of(e->args, UsesIndices));
}

}  // namespace

std::optional<QuantizedOperand> MatchQuantized(const Splicer& splicer, const Expr& factor) {
  QuantizedOperand operand{.zero = Int32(0)};
  Expr e = UnfoldDownToBytes(splicer, factor);
  const auto descend = [&](int arg) { e = UnfoldDownToBytes(splicer, e.arg(arg)); };
  if (e.op() == Op::kIf && IsZero(e.arg(2))) {
    operand.inside = e.arg(0);
    descend(1);
  }
  if (e.dtype() == DType::kFloat32) {
    operand.scale = e.op() == Op::kMul ? e.arg(1) : ir::Float(DType::kFloat32, 1);
    if (e.op() == Op::kMul) descend(0);
    if (e.op() != Op::kCast) return std::nullopt;
    descend(0);
  }
  if (e.dtype() == DType::kInt32 && e.op() == Op::kSub) {
    operand.zero = e.arg(1);
    descend(0);
  }
  if (e.dtype() == DType::kInt32 && e.op() == Op::kCast) descend(0);
  if (!IsByte(e) || !IsDirectLoad(e) || !IsInRangeOf(e, operand.zero) ||
      (operand.inside && (UsesIndices(operand.zero) || UsesIndices(operand.scale)))) {
    return std::nullopt;
  }
  operand.byte = e;
  return operand;
}

Expr WordAt(const Expr& byte, const Sym& axis, const Sym& first) {
  const Expr bits = ir::Cast(DType::kInt32, ir::Cast(DType::kUInt8, byte));
  const auto at = [&](int64_t place) {
    return ir::Substitute(bits, SymMap{{axis, first + place}});
  };
  Expr word = at(0);
  for (int64_t place = 1; place < kBytesPerWord; ++place)
    word = Or(word, ir::Make(Op::kShl, {at(place), Int32(place * 8)}));
  return word;
}

}  // namespace cinter::fusion
