#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Takes a maximum of dequantised values over their bytes, so that no floats are stored for it. Runs
// after SkipPadding.
//
// Before:
//   y[i] = max over k of (x[i * 2 + k] - zero) * 0.03
// After:
//   m[i] = max over k of x[i * 2 + k];  y[i] = (m[i] - zero) * 0.03
[[nodiscard]] graph::Graph PoolBytes(graph::Graph graph);

}  // namespace cinter::fusion
