#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Gives each task of a function without bound loops a thread: each iteration of its top-level
// parallel loops, and each statement that has none. Scratch that is too large for registers becomes
// a temp space with a part for each task. Runs after LowerBlocks.
//
// Before:
//   parallel for (i, 0, n) { allocate T: shared f32[m]; … T[j] … }
// After:
//   thread_bind[blockIdx.x] for (b, 0, (n + 63) / 64) thread_bind[threadIdx.x] for (t, 0, 64)
//     if (b * 64 + t < n) { … T[b * 64 + t, j] … }
[[nodiscard]] ir::Function SpreadTasks(const ir::Function& function);

}  // namespace cinter::optim
