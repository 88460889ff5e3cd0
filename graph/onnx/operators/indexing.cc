#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/gather.h"
#include "graph/ops/ordered.h"
#include "graph/ops/scatter.h"

namespace cinter::graph::onnx {
namespace {

Tensor Trilu(const Call& c) {
  const Tensor x = c[0];
  const int row = x.Axis(-2);
  const Expr diagonal =
      c.Has(1) ? Clamp(Reshape(c[1], {}).At({}), -kMaxElements, kMaxElements) : Sym(0);
  return c.builder().Map(x.shape(), [&](const Index& i) {
    const Expr offset = i[row + 1] - i[row];
    return Select(c.Flag("upper", true) ? Ge(offset, diagonal) : Le(offset, diagonal), x.At(i),
                  ir::Int(x.dtype(), 0));
  });
}

std::optional<Op> Combiner(const Call& c) {
  return c.Choice<std::optional<Op>>(
      "reduction",
      {{"none", {}}, {"add", Op::kAdd}, {"mul", Op::kMul}, {"min", Op::kMin}, {"max", Op::kMax}});
}

Tensor Scatter(const Call& c) {
  return ScatterElements(c[0], c[1], c[2], c.Int("axis", 0), Combiner(c));
}

Tensor TensorScatter(const Call& c) {
  const Tensor cache = c[0];
  const int axis = cache.Axis(c.Int("axis", -2));
  const Tensor steps = AlignAt(Iota(c.builder(), c[1].dim(axis)), axis, cache.rank());
  Tensor positions = c.Has(2) ? steps + AlignAt(c[2], 0, cache.rank()) : steps;
  if (c.Choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    positions = Apply(Op::kFloorMod, positions, c.builder().Full({}, cache.dim(axis)));
  }
  return ScatterElements(cache, BroadcastTo(positions, c[1].shape()), c[1], axis);
}

Tensor ReverseSequence(const Call& c) {
  const Tensor x = c[0];
  const int batch = x.Axis(c.Int("batch_axis", 1));
  const int time = x.Axis(c.Int("time_axis", 0));
  const Tensor lengths = CheckedLengths(Reshape(c[1], {x.dim(batch)}), x.dim(time));
  const Tensor positions = c.builder().Map(x.shape(), [&](const Index& i) {
    const Expr length = lengths.At({i[batch]});
    return Select(Lt(i[time], length), length - Expr(i[time] + 1), i[time]);
  });
  return GatherElements(x, positions, time);
}

template <Op op>
Tensor Cumulative(const Call& c) {
  return Scan(op, c[0], KnownInt(c[1]), {c.Flag("exclusive"), c.Flag("reverse")});
}

// NaN counts as larger than any number.
std::vector<Tensor> TopKOf(const Call& c) {
  const bool largest = c.Flag("largest", true);
  const auto [values, positions] =
      TopK(c[0], c.Int("axis", -1), c.Has(1) ? KnownSize(c[1]) : c.Int("k"),
           {.largest_first = largest, .nan_first = largest});
  return {values, positions};
}

}  // namespace

std::span<const Operator> IndexingOperators() {
  static const Operator kOperators[] = {
      {"CumProd", Cumulative<Op::kMul>},
      {"CumSum", Cumulative<Op::kAdd>},
      {"Gather", [](const Call& c) { return Gather(c[0], c[1], c.Int("axis", 0)); }},
      {"GatherElements",
       [](const Call& c) { return GatherElements(c[0], c[1], c.Int("axis", 0)); }},
      {"GatherND",
       [](const Call& c) { return GatherTuples(c[0], c[1], c[0].Axis(c.Int("batch_dims", 0))); }},
      {"ReverseSequence", ReverseSequence},
      {"Scatter", Scatter},
      {"ScatterElements", Scatter},
      {"ScatterND", [](const Call& c) { return ScatterTuples(c[0], c[1], c[2], Combiner(c)); }},
      {"TensorScatter", TensorScatter},
      {"TopK", TopKOf},
      {"Trilu", Trilu},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
