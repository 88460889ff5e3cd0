#pragma once

#include "graph/graph.h"

namespace cinter::fusion {

// Computes a matmul or a convolution of 8-bit integers with 8-bit weights four products at a time.
// The zero points leave the sum, which is exact. So do the scales of dequantised operands.
//
// Before:
//   y[m, n] = sum over k of ((a[m, k] - za) * sa) * ((w[k, n] - zw) * sw)
// After, with the bytes of a and w in words of four:
//   d[m, n] = sum over q of dot4(a4[m, q], w4[q, n])
//   y[m, n] = (d[m, n] - za * (sum over k of w[k, n]) - zw * (sum over k of a[m, k] - K * za))
//             * (sa * sw)
//
// A convolution's words run along its channels. It skips its padding where the zero point adds
// nothing, and reads a padded copy otherwise.
[[nodiscard]] graph::Graph UseByteProducts(graph::Graph graph);

}  // namespace cinter::fusion
