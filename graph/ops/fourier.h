#pragma once

#include "graph/builder.h"

namespace cinter::graph {

struct Fourier {
  Sym length;
  bool onesided = false;  // Forward it gives half the spectrum, and backward it takes that half.
  bool inverse = false;
};

// Transforms […, points, parts], where the parts are a real and perhaps an imaginary one. Points
// past the length are dropped, and missing ones count as 0. A short transform is one matrix
// product, and a long one is several short ones, so n points take about n log(n) steps.
Tensor Transform(Tensor x, const Fourier& fourier);

}  // namespace cinter::graph
