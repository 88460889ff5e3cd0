#include "fusion/widen_rows.h"

#include <algorithm>

#include "cinn_ir/loads.h"
#include "cinn_ir/visit.h"
#include "fusion/dataflow.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Computation;
using ir::Expr;

// How many times smaller than the computation a new buffer must be.
constexpr double kSmall = 32;

// Two axes along which the largest operand is contiguous together.
struct Row {
  Sym outer;
  Sym inner;
};

std::optional<Row> ShortRowOf(const Computation& computation, const Target& target) {
  const Expr load = ir::DominantLoad(computation);
  if (!load) return std::nullopt;
  const auto find = [&](const std::vector<Sym>& axes, const Sym& stride) -> std::optional<Sym> {
    const auto axis = std::ranges::find(
        axes, stride, [&](const Sym& a) { return ir::StrideOf(load, a).value_or(0); });
    return axis != axes.end() && axis->extent().is_constant() ? std::optional(*axis) : std::nullopt;
  };
  const std::optional<Sym> inner = find(ir::AllAxesOf(computation), 1);
  if (!inner || inner->extent().value() >= 4 * target.lanes()) return std::nullopt;
  const std::optional<Sym> outer = find(computation.axes, inner->extent());
  if (!outer || ir::PointsOf(Shape{*outer, *inner}) * kSmall > ir::PointsOf(computation))
    return std::nullopt;
  // Axes of the result that are not neighbours there cannot become one.
  const auto position = std::ranges::find(computation.axes, *inner);
  if (position != computation.axes.end() &&
      (position == computation.axes.begin() || position[-1] != *outer))
    return std::nullopt;
  return Row{*outer, *inner};
}

void SpreadOperands(Primitive& primitive, const Row& row, std::vector<Primitive>& before) {
  Computation& computation = primitive.computation;
  for (const Expr& load : Distinct(LoadsOf(computation))) {
    const bool is_plain = std::ranges::all_of(
        load->args, [&](const Expr& index) { return AsSym(index).value_or(0).is_index(); });
    if (!is_plain || Uses(load, row.outer) == Uses(load, row.inner) ||
        !std::ranges::equal(ir::ExtentsOf(ir::AxesUsedBy(load, ir::AllAxesOf(computation))),
                            load->buffer.shape()))
      continue;
    std::vector<Sym> axes = ir::AxesUsedBy(load, ir::AllAxesOf(computation));
    std::erase_if(axes, [&](const Sym& axis) { return axis == row.outer || axis == row.inner; });
    axes.insert(axes.end(), {row.outer, row.inner});
    if (ir::PointsOf(axes) * kSmall > ir::PointsOf(computation)) continue;
    const ir::Buffer spread(load->buffer.name() + "_spread", load.dtype(), ir::ExtentsOf(axes));
    before.push_back(
        {Primitive::Kind::kView, WithOwnAxes({{spread}, axes, {load}}), {}, primitive.nodes});
    ir::MapRoots(computation,
                 [&](const Expr& root) { return ReplaceAll(root, load, ir::Load(spread, axes)); });
  }
}

// Leaves the primitive to reduce over `last` alone.
void ReduceOthersFirst(Primitive& primitive, const Sym& last, std::vector<Primitive>& before) {
  Computation& total = primitive.computation;
  Computation partial = total;
  partial.axes.push_back(last);
  std::erase(partial.reduce_axes, last);
  partial.init.clear();
  for (size_t t = 0; t < total.outputs.size(); ++t) {
    const ir::Buffer& output = total.outputs[t];
    partial.outputs[t] =
        ir::Buffer(output.name() + "_partial", output.dtype(), ir::ExtentsOf(partial.axes));
    total.values[t] = ir::Load(partial.outputs[t], partial.axes);
  }
  total.reduce_axes = {last};
  total.where = {};
  before.push_back(
      {Primitive::Kind::kReduce, WithOwnAxes(std::move(partial)), {}, primitive.nodes});
}

}  // namespace

graph::Graph WidenRows(graph::Graph graph, const Target& target) {
  std::vector<Primitive> primitives;
  for (Primitive& primitive : graph.primitives) {
    const Computation& computation = primitive.computation;
    const std::optional<Row> row =
        IsContract(primitive) ? std::nullopt : ShortRowOf(computation, target);
    const bool is_reduced = row && std::ranges::count(computation.reduce_axes, row->inner) > 0;
    if (row && (!is_reduced || ir::PointsOf(computation.reduce_axes) >=
                                   kSmall * ir::Estimate(row->inner.extent()))) {
      SpreadOperands(primitive, *row, primitives);
      if (is_reduced) ReduceOthersFirst(primitive, row->inner, primitives);
    }
    primitives.push_back(std::move(primitive));
  }
  graph.primitives = std::move(primitives);
  return graph;
}

}  // namespace cinter::fusion
