#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Cuts a kernel at the grid's barriers, and gives each piece a loop of its own over all blocks.
// However few blocks are resident, they can then share those loops out between barriers. What a
// block or a thread keeps across a barrier becomes a temp space. Runs after UnifyThreadBinding and
// LowerUpdates.
//
// Before:
//   thread_bind[blockIdx.x] for (b, 0, 8) {
//     allocate T: shared f32[1]; T[0] = A[b]; P[b] = T[0]; barrier(grid); B[b] = T[0] / P[0]
//   }
// After:
//   thread_bind[blockIdx.x] for (b, 0, 8) { T[b, 0] = A[b]; P[b] = T[b, 0] }
//   barrier(grid)
//   thread_bind[blockIdx.x] for (b, 0, 8) B[b] = T[b, 0] / P[0]
[[nodiscard]] ir::Function LoopOverBlocks(const ir::Function& function);

}  // namespace cinter::optim
