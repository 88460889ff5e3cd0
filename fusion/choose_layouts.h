#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Orders each primitive's axes, and so the dimensions of its result in memory, to suit vectors. A
// contraction with weights puts the weights' axes last, which makes convolutions channels-last.
// Everything else follows its largest operand, so a transpose between two primitives costs nothing.
// The graph's outputs keep their order, and one with many operands in another is transposed last.
//
// Before:
//   c[o, h, w] = sum over i of x[i, h, w] * weight[o, i];  r[o, h, w] = max(c[o, h, w], 0)
// After:
//   c[h, w, o] = sum over i of x[i, h, w] * weight[o, i];  r[h, w, o] = max(c[h, w, o], 0)
[[nodiscard]] graph::Graph ChooseLayouts(graph::Graph graph);

}  // namespace cinter::fusion
