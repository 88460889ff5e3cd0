#include "graph/ops/reductions.h"

#include "graph/onnx/operator.h"
#include "graph/ops/gather.h"

namespace cinter::graph::onnx {
namespace {

using Reduction = Tensor (*)(Tensor x, const Ints& axes, Dims dims);

Dims KeepDims(const Call& c) { return c.Flag("keepdims", true) ? Dims::kKeep : Dims::kDrop; }

template <Reduction reduce>
Tensor OverAxes(const Call& c) {
  Ints axes = c.IntsFrom("axes", 1).value_or(Ints());
  if (axes.empty() && !c.Flag("noop_with_empty_axes")) axes = AxisRange(0, c[0].rank());
  return Cast(c[0].dtype(), reduce(Widen(c[0]), axes, KeepDims(c)));
}

template <Op op>
Tensor Plain(Tensor x, const Ints& axes, Dims dims) {
  return Reduce(op, x, axes, dims);
}

Tensor L1(Tensor x, const Ints& axes, Dims dims) { return Sum(Abs(x), axes, dims); }

Tensor SumSquare(Tensor x, const Ints& axes, Dims dims) { return Sum(x * x, axes, dims); }

Tensor L2(Tensor x, const Ints& axes, Dims dims) {
  return Sqrt(SumSquare(IsFloat(x.dtype()) ? x : Cast(DType::kFloat64, x), axes, dims));
}

Tensor LogSum(Tensor x, const Ints& axes, Dims dims) {
  return FloatMap(Sum(x, axes, dims), Log<Expr>);
}

template <bool largest>
Tensor ArgExtreme(const Call& c) {
  return ArgFirst(c[0], c.Int("axis", 0), {largest, c.Flag("select_last_index")}, KeepDims(c));
}

// Before opset 13, the input counts as a matrix whose rows begin at `axis`.
Ints SoftmaxAxes(const Call& c) {
  if (c.opset() >= 13) return {c[0].Axis(c.Int("axis", -1))};
  return AxisRange(c[0].Axis(c.Int("axis", 1)), c[0].rank());
}

Tensor Hardmax(const Call& c) {
  const Ints axes = SoftmaxAxes(c);
  if (c[0].elements() == 0) return c[0];
  const Shape& shape = c[0].shape();
  const Sym length = Product(Part(shape, axes.front(), axes.back() + 1));
  const Tensor rows = Reshape(
      c[0], {Product(Head(shape, axes.front())), length, Product(From(shape, axes.back() + 1))});
  const Tensor is_first =
      Apply(Op::kEq, ArgFirst(rows, 1, {}), Unsqueeze(Iota(c.builder(), length), {1}));
  return Reshape(Cast(c[0].dtype(), is_first), shape);
}

// The loss of `log_probabilities`, whose second axis runs over the classes.
Tensor NegativeLogLikelihood(const Call& c, Tensor log_probabilities) {
  const Tensor labels = Cast(DType::kInt64, c[1]);
  const Tensor ignored = Map(labels, [&](const Expr& label) {
    return c.Find("ignore_index") ? Eq(label, Sym(c.Int("ignore_index"))) : ir::Bool(false);
  });
  const auto unless_ignored = [&](Tensor x) { return Select(ignored, Like(x, 0), x); };
  const Tensor classes = unless_ignored(labels);
  const Tensor picked =
      Squeeze(GatherElements(Widen(log_probabilities), Unsqueeze(classes, {1}), 1), {1});
  const Tensor weights = c.Has(2) ? Widen(Gather(c[2], classes, 0)) : Like(picked, 1);
  const Tensor losses = unless_ignored(-picked * weights);
  const auto total = [](Tensor x) { return Sum(x, AxisRange(0, x.rank()), Dims::kDrop); };
  return Cast(
      c[0].dtype(),
      c.Choice<Tensor>("reduction", {{"mean", total(losses) / total(unless_ignored(weights))},
                                     {"sum", total(losses)},
                                     {"none", losses}}));
}

std::vector<Tensor> SoftmaxCrossEntropy(const Call& c) {
  const Tensor log_probabilities = LogSoftmax(Widen(c[0]), {1});
  return {NegativeLogLikelihood(c, log_probabilities), Cast(c[0].dtype(), log_probabilities)};
}

}  // namespace

std::span<const Operator> ReductionOperators() {
  static const Operator kOperators[] = {
      {"ArgMax", ArgExtreme<true>},
      {"ArgMin", ArgExtreme<false>},
      {"Hardmax", Hardmax},
      {"LogSoftmax", [](const Call& c) { return LogSoftmax(c[0], SoftmaxAxes(c)); }},
      {"NegativeLogLikelihoodLoss", [](const Call& c) { return NegativeLogLikelihood(c, c[0]); }},
      {"ReduceL1", OverAxes<L1>},
      {"ReduceL2", OverAxes<L2>},
      {"ReduceLogSum", OverAxes<LogSum>},
      {"ReduceLogSumExp", OverAxes<LogSumExp>},
      {"ReduceMax", OverAxes<Plain<Op::kMax>>},
      {"ReduceMean", OverAxes<Mean>},
      {"ReduceMin", OverAxes<Plain<Op::kMin>>},
      {"ReduceProd", OverAxes<Plain<Op::kMul>>},
      {"ReduceSum", OverAxes<Sum>},
      {"ReduceSumSquare", OverAxes<SumSquare>},
      {"Softmax", [](const Call& c) { return Softmax(c[0], SoftmaxAxes(c)); }},
      {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropy},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
