#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Cuts a deep contraction with few results, such as a covariance matrix, into chunks. They can run
// in parallel, and the operands of each fit the cache.
//
// Before:
//   y[i, j] = sum over k < 5000 of a[k, i] * b[k, j]
// After:
//   p[c, i, j] = sum over k < 512 of a[c * 512 + k, i] * b[c * 512 + k, j]
//   r[i, j] = sum over k < 392 of a[4608 + k, i] * b[4608 + k, j]
//   y[i, j] = r[i, j] + sum over c < 9 of p[c, i, j]
[[nodiscard]] graph::Graph SplitDepth(graph::Graph graph);

}  // namespace cinter::fusion
