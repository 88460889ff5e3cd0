#include "graph/ops/gather.h"

#include "base/error.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph {

void RequireWithin(Tensor indices, Tensor x, int axis) {
  ShapeEnv& shapes = x.shapes();
  bool fits = indices.rank() == x.rank();
  for (int d = 0; fits && d < x.rank(); ++d) {
    fits = d == axis || shapes.LessEqual(indices.dim(d), x.dim(d));
  }
  if (!fits) {
    Fail("indices of shape ", shapes.Describe(indices.shape()), " do not fit ",
         shapes.Describe(x.shape()));
  }
}

Expr CheckedIndex(Builder& builder, const Expr& index, const Sym& size) {
  if (!IsInteger(index.dtype())) Fail("indices must be integers, not ", index.dtype());
  const Expr wide = Cast(DType::kInt64, index);
  const Expr checked = builder.Check(And(ir::Le(-size, wide), ir::Lt(wide, size)), wide,
                                     Str("index {} is outside [", -size, ", ", size - 1, "]"));
  return Select(IsNegative(checked), checked + Expr(size), checked);
}

Tensor CheckedLengths(Tensor lengths, const Sym& steps) {
  return Map(Cast(DType::kInt64, lengths), [&](const Expr& length) {
    return lengths.builder().Check(And(Not(IsNegative(length)), Le(length, steps)), length,
                                   Str("sequence length {} is outside [0, ", steps, "]"));
  });
}

void RequireSomethingToPick(Tensor x, int axis, const Sym& picks) {
  if (x.shapes().Less(x.dim(axis), 1) && x.shapes().Less(0, picks)) {
    Fail("axis ", axis, " is empty, so every index is out of range");
  }
}

Tensor Gather(Tensor x, Tensor indices, int64_t any_axis) {
  const int axis = x.Axis(any_axis);
  const int after = axis + indices.rank();
  RequireSomethingToPick(x, axis, indices.elements());
  const Shape shape = Join({Head(x.shape(), axis), indices.shape(), From(x.shape(), axis + 1)});
  return x.builder().View(shape, [&](const Index& i) {
    std::vector<Expr> source = AsExprs(Inserted(Join({Head(i, axis), From(i, after)}), axis, 0));
    source[axis] = CheckedIndex(x.builder(), indices.At(Part(i, axis, after)), x.dim(axis));
    return x.Load(source);
  });
}

Tensor GatherElements(Tensor x, Tensor indices, int64_t any_axis) {
  const int axis = x.Axis(any_axis);
  RequireWithin(indices, x, axis);
  RequireSomethingToPick(x, axis, indices.elements());
  return x.builder().View(indices.shape(), [&](const Index& i) {
    std::vector<Expr> source = AsExprs(i);
    source[axis] = CheckedIndex(x.builder(), indices.At(i), x.dim(axis));
    return x.Load(source);
  });
}

std::vector<Expr> TupleIndex(Tensor x, Tensor indices, const Index& i, int batch_rank) {
  const int tuple_axis = indices.Axis(-1);
  const Sym tuples = Product(Head(indices.shape(), tuple_axis));
  std::vector<Expr> position = AsExprs(Head(i, batch_rank));
  for (int k = 0; k < x.shapes().Fix(indices.dim(-1)); ++k) {
    RequireSomethingToPick(x, batch_rank + k, tuples);
    const Expr index = indices.At(Inserted(Head(i, tuple_axis), tuple_axis, k));
    position.push_back(CheckedIndex(x.builder(), index, x.dim(batch_rank + k)));
  }
  position.insert(position.end(), i.begin() + tuple_axis, i.end());
  return position;
}

Shape TupleSlicesShape(Tensor x, Tensor indices, int batch_rank) {
  const int64_t length = x.shapes().Fix(indices.dim(-1));
  if (batch_rank < 0 || batch_rank >= indices.rank() || length > x.rank() - batch_rank) {
    Fail("index tuples of length ", length, " do not fit ", x.shapes().Describe(x.shape()));
  }
  return Join({x.shapes().Unify(Head(x.shape(), batch_rank), Head(indices.shape(), batch_rank)),
               Part(indices.shape(), batch_rank, indices.rank() - 1),
               From(x.shape(), batch_rank + length)});
}

Tensor GatherTuples(Tensor x, Tensor indices, int batch_rank) {
  return x.builder().View(TupleSlicesShape(x, indices, batch_rank), [&](const Index& i) {
    return x.Load(TupleIndex(x, indices, i, batch_rank));
  });
}

}  // namespace cinter::graph
