#pragma once

#include "cinn_ir/expr.h"
#include "cinn_ir/fold.h"

namespace cinter::ir {

// Whether the value comes out the same wherever it is computed. A product may not, since it can
// fuse with one reader's addition and not with another's. Then x * s - max(x * s) is not 0 at the
// maximum, and for large x its exp overflows.
inline bool IsSafeToRecompute(const Expr& value) {
  if (value.op() == Op::kNeg || value.op() == Op::kLet)
    return IsSafeToRecompute(value->args.back());
  if (value.op() == Op::kIf)
    return IsSafeToRecompute(value.arg(1)) && IsSafeToRecompute(value.arg(2));
  if (value.op() != Op::kMul || !IsFloat(value.dtype())) return true;
  return IsPowerOfTwo(value.arg(0)) || IsPowerOfTwo(value.arg(1));
}

}  // namespace cinter::ir
