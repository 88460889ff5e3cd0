#pragma once

#include "cinn_ir/expr.h"

namespace cinter::ir {

inline constexpr int64_t kLookupEntries = 16;

// Whether `e` picks from a table of 16 values by the low bits of some data, as 4-bit floats are
// decoded. That is more like arithmetic than a load: it cannot fail, and the table fits a register.
inline bool IsLookup(const Expr& e) {
  if (e.op() != Op::kLoad || e->buffer.shape() != Shape{kLookupEntries}) return false;
  const Expr& index = e.arg(0).op() == Op::kCast ? e.arg(0).arg(0) : e.arg(0);
  return index.op() == Op::kAnd && AsConst(index.arg(1)) &&
         AsConst(index.arg(1))->AsInt() == kLookupEntries - 1;
}

}  // namespace cinter::ir
