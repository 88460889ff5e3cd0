#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Lengthens the long rows of scratch buffers to whole cache lines, so that no vector straddles two.
// Rows that would start in the same few sets of the cache get one line more.
//
// Before:
//   allocate T: shared f32[8, 197]; allocate U: shared f32[8, 512]
// After:
//   allocate T: shared f32[8, 208]; allocate U: shared f32[8, 528]
[[nodiscard]] ir::Function AlignRows(const ir::Function& function);

}  // namespace cinter::optim
