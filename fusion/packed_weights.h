#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Keeps a matmul's weights of 2, 4 or 8 bits in 32-bit words along the reduce axis, however the
// model packs them. A vector of words then serves several steps, and its scales a whole block.
//
// Before:
//   y[m, n] = sum over k of a[m, k] * ((code[k, n] - zero[k / 32, n]) * scale[k / 32, n])
// After, with k = b * 32 + w * 8 + p:
//   y[m, n] = sum over b, w, p of
//       a[m, k] * ((nibble p of words[n, b, w] - zero[b, n]) * scale[b, n])
//
// Where `a` is quantised to int8 in blocks too, each block is an exact sum of kDot4s:
//   y[m, n] = sum over b of (sum of 8 dot4s - zero[b, n] * sum of a's bytes) * both scales
[[nodiscard]] graph::Graph PackNarrowWeights(graph::Graph graph);

}  // namespace cinter::fusion
