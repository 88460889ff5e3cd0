#pragma once

#include <cstdint>

#include "graph/ops/reductions.h"

// Operations in which the order of the elements along an axis matters.
namespace cinter::graph {

struct ScanOptions {
  bool exclusive = false;  // Leaves each element out of its own result.
  bool reverse = false;
};
// Running sums or products.
Tensor Scan(Op op, Tensor x, int64_t axis, ScanOptions options = {});

struct Ranked {
  Tensor values;
  Tensor positions;
};
// The first `count` elements along `axis`, in order. Of equal ones the earlier comes first.
Ranked TopK(Tensor x, int64_t axis, const Sym& count, const Ranking& ranking);

}  // namespace cinter::graph
