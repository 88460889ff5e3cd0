#pragma once

#include "cinn_ir/computation.h"

namespace cinter::fusion {

// The computation with new axes, for one that was written in terms of another's.
ir::Computation WithOwnAxes(ir::Computation computation);

// Replaces each subexpression that is identical to `from`.
ir::Expr ReplaceAll(const ir::Expr& e, const ir::Expr& from, const ir::Expr& to);

// Replaces each load of the producer's one output by the producer's value there. Loads of the same
// element share one evaluation through a Let, unless that would move it out from under a guard.
//
// With t[i] = x[i] + 1:
//   t[j] * exp(t[j])   becomes   let v = x[j] + 1 in v * exp(v)
ir::Expr ReplaceLoads(const ir::Expr& e, const ir::Computation& producer);

// Whether that leaves indices of a bounded length. Each reshape of a transpose uses its index
// several times, so a chain of them that does not cancel would grow exponentially.
bool KeepsIndicesShort(const ir::Expr& load, const ir::Computation& producer);

}  // namespace cinter::fusion
