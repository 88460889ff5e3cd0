#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Spells each grid reduction out as a loop over the partial results, first to last, so the total
// does not depend on the number of threads. Runs before vectorization, which then reads whole
// vectors of them. The partial results' buffer loses its shape.
//
// Before:
//   B[i] = cinn_grid_reduce_sum_fp32(Tensor(A, [8,16]), 16, i)
// After:
//   allocate total: local f32[1]
//   total[0] = 0.0
//   for (part, 0, 8) total[0] += A[part * 16 + i]
//   B[i] = total[0]
//
// Throws Error for one that cannot move ahead of its statement, as in an if_then_else.
[[nodiscard]] ir::Function ExpandGridReductions(const ir::Function& function);

}  // namespace cinter::optim
