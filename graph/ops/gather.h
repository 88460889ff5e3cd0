#pragma once

#include <cstdint>
#include <vector>

#include "graph/builder.h"

// Views whose indices come from data.
namespace cinter::graph {

// An index from data, in [0, size). A negative one counts from the end, and one out of range fails
// the run.
ir::Expr CheckedIndex(Builder& builder, const ir::Expr& index, const Sym& size);
// As int64. One outside [0, steps] fails the run.
Tensor CheckedLengths(Tensor lengths, const Sym& steps);
// Picks whole slices along `axis`.
Tensor Gather(Tensor x, Tensor indices, int64_t axis);
// Picks one element along `axis` for each of `indices`.
Tensor GatherElements(Tensor x, Tensor indices, int64_t axis);
// Picks the slices that the tuples along the last axis of `indices` name. The two tensors share
// their first `batch_rank` axes.
Tensor GatherTuples(Tensor x, Tensor indices, int batch_rank);

// The shape of what GatherTuples gives, and the position in `x` of its element `i`.
Shape TupleSlicesShape(Tensor x, Tensor indices, int batch_rank);
std::vector<ir::Expr> TupleIndex(Tensor x, Tensor indices, const Index& i, int batch_rank);

// Throws Error unless, `axis` aside, each position of `indices` is a position of `x`.
void RequireWithin(Tensor indices, Tensor x, int axis);
// Throws Error for picks from an empty axis, where even a failed check has nothing to load.
void RequireSomethingToPick(Tensor x, int axis, const Sym& picks);

}  // namespace cinter::graph
