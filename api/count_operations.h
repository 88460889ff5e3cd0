#pragma once

#include "base/sym.h"
#include "graph/graph.h"

namespace cinter {

// The arithmetic that a primitive does, for a profile's GFLOP/s. Each product of a contraction
// counts as two operations, whatever its type. Elsewhere each operation on floats counts as one,
// `exp` too, and a multiply-add as two. A primitive with its own loops counts as none.
Sym CountOperations(const graph::Primitive& primitive);

}  // namespace cinter
