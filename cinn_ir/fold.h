#pragma once

#include <optional>
#include <span>

#include "cinn_ir/expr.h"

namespace cinter::ir {

// A simpler expression for an elementwise operation on operands whose types fit, or null if there
// is none. `dtype` and `lanes` are the result's.
Expr Fold(Op op, DType dtype, int lanes, std::span<const Expr> args);

// Like AsSym, but only where the Sym leaves room for sums and differences. A model's int64 may be
// anything, and wraps, whereas arithmetic on a Sym throws Error when it overflows.
std::optional<Sym> AsSmallSym(const Expr& e);

// Whether `e` is a constant that is a power of two, or the negative of one.
bool IsPowerOfTwo(const Expr& e);

}  // namespace cinter::ir
