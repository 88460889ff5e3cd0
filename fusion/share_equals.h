#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Where two primitives compute the same from the same buffers, leads the readers of the second to
// the first. Exporters repeat masks and tables in each layer, and operators repeat each other's
// parts, as a variance does a mean.
//
// Before:
//   s = sum over k of x[k];  t = sum over k of x[k];  y = s * t
// After:
//   s = sum over k of x[k];  y = s * s
[[nodiscard]] graph::Graph ShareEquals(graph::Graph graph);

}  // namespace cinter::fusion
