#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Makes a convolution or pooling skip the taps that fall on padding, in place of reading a padded
// copy of its input.
//
// Before:
//   p[i] = if (i >= 1 && i <= n) x[i - 1] else 0;  y[i] = sum over k of p[i + k] * w[k]
// After:
//   y[i] = sum over k, where i + k >= 1 && i + k <= n, of x[i + k - 1] * w[k]
[[nodiscard]] graph::Graph SkipPadding(graph::Graph graph);

// Does the same for the zeros that fill up the weights of a transposed convolution, where all the
// lanes of a vector have them alike. Runs once layouts are chosen.
[[nodiscard]] graph::Graph SkipZeroWeights(graph::Graph graph);

}  // namespace cinter::fusion
