#pragma once

#include <cstdint>

#include "graph/builder.h"

// Operations whose data decide how many results there are. A result has room for the most that
// there can be, and only its first `count` entries are written.
namespace cinter::graph {

struct Selection {
  Tensor positions;
  Tensor count;  // int64[1]
};

Selection NothingSelected(Builder& builder, const Shape& room);

// The positions of the elements that are not 0, as columns of [rank, elements].
Selection NonZero(Tensor x);

struct Distinct {
  Tensor positions;  // Where each first occurs.
  Tensor inverse;    // For every slice, its place among the distinct ones.
  Tensor repeats;
  Tensor count;
};
// The distinct slices along `axis`, in ascending order or in that of their first occurrence. NaN
// equals NaN, and comes last.
Distinct Unique(Tensor x, int64_t axis, bool sorted);

}  // namespace cinter::graph
