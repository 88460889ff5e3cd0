#include "graph/ops/scatter.h"

#include "base/error.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/gather.h"
#include "graph/ops/loops.h"

namespace cinter::graph {
namespace {

Stmt Write(const Cell& cell, const Expr& update, std::optional<Op> combine) {
  if (update.dtype() != cell.buffer.dtype()) {
    Fail("the updates are ", update.dtype(), ", not ", cell.buffer.dtype());
  }
  return cell.Set(combine ? ir::Make(OpFor(update.dtype(), *combine), {cell.Get(), update})
                          : update);
}

}  // namespace

Tensor ScatterElements(Tensor x, Tensor indices, Tensor updates, int64_t any_axis,
                       std::optional<Op> combine) {
  Builder& builder = x.builder();
  const int axis = x.Axis(any_axis);
  RequireWithin(indices, x, axis);
  RequireWithin(indices, updates, /*axis=*/-1);
  RequireSomethingToPick(x, axis, indices.elements());
  if (indices.elements() == 0) return x;
  const ir::Buffer result = builder.NewBuffer(x.dtype(), x.shape());
  const auto write = [&](const Index& i) {
    std::vector<Expr> target = AsExprs(i);
    target[axis] = CheckedIndex(builder, indices.At(i), x.dim(axis));
    return Write({result, target}, updates.At(i), combine);
  };
  // Only updates that differ along `axis` alone can meet.
  const Stmt writes = ParallelLoops(Head(indices.shape(), axis), [&](const Index& outer) {
    return Loops(From(indices.shape(), axis),
                 [&](const Index& inner) { return write(Join({outer, inner})); });
  });
  return builder.Function({result}, ir::Sequence({CopyInto(result, x), writes})).front();
}

Tensor ScatterTuples(Tensor x, Tensor indices, Tensor updates, std::optional<Op> combine) {
  const Shape shape = x.shapes().Unify(TupleSlicesShape(x, indices, 0), updates.shape());
  if (updates.elements() == 0) return x;
  const ir::Buffer result = x.builder().NewBuffer(x.dtype(), x.shape());
  // The elements of one slice lie side by side, and no two of them meet.
  const Shape tuples = Head(shape, indices.rank() - 1);
  const Shape slice = From(shape, indices.rank() - 1);
  const Stmt writes = Loops(tuples, [&](const Index& tuple) {
    return VectorLoop(Product(slice), [&](const Sym& offset) {
      const Index i = Join({tuple, IndexOf(offset, slice)});
      return Write({result, TupleIndex(x, indices, i, 0)}, updates.At(i), combine);
    });
  });
  return x.builder().Function({result}, ir::Sequence({CopyInto(result, x), writes})).front();
}

}  // namespace cinter::graph
