#include "graph/ops/attention.h"

#include "base/error.h"
#include "graph/ops/contractions.h"
#include "graph/ops/reductions.h"

namespace cinter::graph {
namespace {

Expr MinusInfinity(DType dtype) { return ir::Const(ir::Scalar::Lowest(dtype)); }

void RequireHeads(Tensor x) {
  if (x.rank() != 4) Fail("expected rank 4, but got shape ", x.shapes().Describe(x.shape()));
}

// Multiplies each head of `a` by the head of `b` that serves it, without repeating `b`.
Tensor GroupedMatMul(Tensor a, Tensor b, Transposed transposed) {
  RequireHeads(a);
  RequireHeads(b);
  if (a.shapes().Equal(a.dim(1), b.dim(1))) return MatMul(a, b, transposed);
  const Shape groups = {a.dim(0), b.dim(1), FloorDiv(a.dim(1), b.dim(1)), a.dim(2), a.dim(3)};
  const Tensor product = MatMul(Reshape(a, groups), Unsqueeze(b, {2}), transposed);
  return Reshape(product, {product.dim(0), a.dim(1), product.dim(3), product.dim(4)});
}

}  // namespace

Tensor SplitHeads(Tensor x, const Sym& heads) {
  return Transpose(Reshape(x, {x.dim(0), x.dim(1), heads, FloorDiv(x.dim(2), heads)}),
                   {0, 2, 1, 3});
}

Tensor MergeHeads(Tensor heads) {
  return Reshape(Transpose(heads, {0, 2, 1, 3}),
                 {heads.dim(0), heads.dim(2), heads.dim(1) * heads.dim(3)});
}

Tensor AppendTo(Tensor past, Tensor heads) { return past ? Concat({past, heads}, 2) : heads; }

Tensor Scores(Tensor queries, Tensor keys, double scale) {
  return Map(GroupedMatMul(queries, keys, {.b = true}), [&](const Expr& product) {
    return product *
           (scale != 0 ? Like(product, scale) : 1.0 / Sqrt(ir::Cast(product.dtype(), keys.dim(3))));
  });
}

Tensor SoftCap(Tensor scores, double cap) {
  if (cap <= 0) return scores;
  return Map(scores, [&](const Expr& x) {
    return Select(Eq(x, MinusInfinity(x.dtype())), x, Tanh(x / cap) * cap);
  });
}

Tensor Mask(Tensor scores, Builder::ElementFn is_visible) {
  return scores.builder().Map(scores.shape(), [&](const Index& i) {
    return Select(is_visible(i), scores.At(i), MinusInfinity(scores.dtype()));
  });
}

Tensor MaskFuture(Tensor scores, const Sym& past) {
  return Mask(scores, [&](const Index& i) { return ir::Le(i[3], past + i[2]); });
}

Tensor SoftmaxOrZeros(Tensor scores) {
  const Tensor peak = Map(Reduce(Op::kMax, scores, {3}), [](const Expr& x) {
    return Select(Eq(x, MinusInfinity(x.dtype())), Like(x, 0), x);
  });
  const Tensor weights = Exp(scores - peak);
  return weights * Map(Sum(weights, {3}), [](const Expr& total) {
           return Select(Eq(total, Like(total, 0)), total, 1.0 / total);
         });
}

Tensor Attend(Tensor weights, Tensor values) {
  return Cast(values.dtype(), GroupedMatMul(weights, values, {}));
}

Tensor Rotate(Tensor heads, Tensor cos, Tensor sin, bool interleaved) {
  RequireHeads(heads);
  const Sym& pairs = cos.dim(2);
  const Tensor turning = Widen(Slice(heads, 3, 0, 2 * pairs));
  const int member_axis = interleaved ? 4 : 3;
  const Shape members = Inserted(Replaced(heads.shape(), 3, pairs), member_axis, 2);
  const std::vector<Tensor> x = Split(Reshape(turning, members), member_axis, {1, 1});
  const Tensor c = Unsqueeze(Widen(cos), {1, member_axis});
  const Tensor s = Unsqueeze(Widen(sin), {1, member_axis});
  const Tensor turned = Concat({x[0] * c - x[1] * s, x[1] * c + x[0] * s}, member_axis);
  return Concat({Cast(heads.dtype(), Reshape(turned, turning.shape())),
                 Slice(heads, 3, 2 * pairs, heads.dim(3) - 2 * pairs)},
                3);
}

}  // namespace cinter::graph
