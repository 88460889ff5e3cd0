#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Makes each kernel one nest of bound loops, with one loop for each tag: blocks, then the shared
// allocations, then virtual threads and threads. Its body is what every thread runs. Each top-level
// statement that has bound loops is a kernel, but those that share a local or shared buffer are
// one.
//
// Before:
//   thread_bind[blockIdx.x] for (i, 0, 8) {
//     thread_bind[threadIdx.x] for (j, 0, 32) B[i, j] = A[i, j]
//     thread_bind[threadIdx.x] for (k, 0, 32) C[i, k] = B[i, 31 - k]
//   }
// After:
//   thread_bind[blockIdx.x] for (b, 0, 8) thread_bind[threadIdx.x] for (t, 0, 32) {
//     B[b, t] = A[b, t]
//     barrier(block)
//     C[b, t] = B[b, 31 - t]
//   }
//
// Nested loops with one tag share one index. A loop that may end early takes its upper bound, and a
// guard; if the loops of one tag then differ in extent, that is an Error. A store outside a tag's
// loops is left to the first thread. A function with kUnloweredAnnotation stays as it is.
[[nodiscard]] ir::Function UnifyThreadBinding(const ir::Function& function);

}  // namespace cinter::optim
