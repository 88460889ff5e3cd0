#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Where many rows of an input are reduced, and each is too short to fill a vector, copies the input
// field by field. Layouts then follow the copy, so vectors run across the rows and no lanes have to
// be combined. The copy is made tile by tile, in the kernel that reads it.
//
// Before:
//   s[r] = sum over f < 5 of x[r, f]
// After:
//   t[f, r] = x[r, f];  s[r] = sum over f < 5 of t[f, r]
[[nodiscard]] graph::Graph SplitRecords(graph::Graph graph);

}  // namespace cinter::fusion
