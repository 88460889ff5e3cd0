#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Where a loop over tiles of rows has kUnpackAnnotation, evaluates the factor that all its tiles
// share once, into scratch. Runs after PartitionLoops, and leaves the short last tile alone. So a
// few rows unpack their weights in registers, and many rows read a panel of floats.
//
// Before:
//   for (m, 0, n) @{unpack: 1} for (k, 0, 8) Y[m] += A[m * 8 + k] * f32(W[0] >> k * 4 & 15)
// After:
//   if (0 < n) {
//     allocate panel: shared f32[8]
//     for (k, 0, 8) panel[k] = f32(W[0] >> k * 4 & 15)
//     for (m, 0, n) for (k, 0, 8) Y[m] += A[m * 8 + k] * panel[k]
//   }
[[nodiscard]] ir::Function UnpackPanels(const ir::Function& function);

}  // namespace cinter::optim
