#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Makes a map of the widening of each half-precision operand of a contraction. InlineMaps then
// stores it where many products share an element, and puts that of a weight back.
//
// Before:
//   y[m, n] = sum over k of float32(a[m, k]) * float32(w[k, n])
// After both:
//   b[m, k] = float32(a[m, k]);  y[m, n] = sum over k of b[m, k] * float32(w[k, n])
[[nodiscard]] graph::Graph WidenOperands(graph::Graph graph);

}  // namespace cinter::fusion
