#include "fusion/splicer.h"

#include <algorithm>
#include <utility>

#include "cinn_ir/visit.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Expr;

bool IsFormula(const Primitive& primitive) {
  return !HasOwnLoops(primitive) && !primitive.computation.reducer;
}

}  // namespace

graph::Graph Splicer::Run(graph::Graph graph, Rewrite rewrite, Primitive::Kind kind) {
  Splicer splicer(graph);
  std::vector<std::vector<Primitive>> replacements(graph.primitives.size());
  for (size_t p = 0; p < graph.primitives.size(); ++p) {
    const Primitive& primitive = graph.primitives[p];
    const ir::Computation& computation = primitive.computation;
    splicer.source_ = &primitive;
    const bool is_wanted = primitive.kind == kind && computation.init.empty() &&
                           (!IsContract(primitive) || computation.values[0].op() == ir::Op::kMul);
    if (is_wanted && rewrite(splicer, computation))
      replacements[p] = std::exchange(splicer.added_, {});
    if (!IsFormula(primitive) || !ir::IsStatic(computation)) continue;
    const int cost = splicer.DecodingCostOf(computation.values[0]) + 1;  // A view counts too.
    if (cost <= kMaxDecodingCost) splicer.decoding_costs_[computation.output()] = cost;
  }
  std::vector<Primitive> old = std::exchange(graph.primitives, {});
  graph.primitives.reserve(old.size());
  for (size_t p = 0; p < old.size(); ++p) {
    if (replacements[p].empty()) graph.primitives.push_back(std::move(old[p]));
    std::ranges::move(replacements[p], std::back_inserter(graph.primitives));
  }
  return graph;
}

bool Splicer::IsView(const ir::Buffer& buffer) const {
  const int writer = flow_.WriterOf(buffer);
  return writer != Dataflow::kNone && graph_.primitives[writer].kind == Primitive::Kind::kView;
}

int Splicer::DecodingCostOf(const Expr& e) const {
  int cost = ir::CostOf(e);
  ir::ForEachExpr(e, [&](const Expr& node) {
    if (node.op() != ir::Op::kLoad || IsConstant(node->buffer)) return;
    const auto known = decoding_costs_.find(node->buffer);
    cost += known != decoding_costs_.end() ? known->second : kMaxDecodingCost + 1;
  });
  return cost;
}

Expr Splicer::Unfold(const Expr& e) const {
  const int writer = e.op() == ir::Op::kLoad ? flow_.WriterOf(e->buffer) : Dataflow::kNone;
  if (writer == Dataflow::kNone || !IsFormula(graph_.primitives[writer])) return {};
  const ir::Computation& map = graph_.primitives[writer].computation;
  return KeepsIndicesShort(e, map) ? ReplaceLoads(e, map) : Expr();
}

Expr Splicer::Add(Primitive::Kind kind, const std::string& role, const std::vector<Sym>& axes,
                  const Expr& value, const std::vector<Sym>& summed, const Expr& where, ir::Op op) {
  const ir::Buffer result(source_->computation.output().name() + "_" + role, value.dtype(),
                          ir::ExtentsOf(axes));
  ir::Computation computation{{result}, axes, {value}, summed, {}, where};
  if (!summed.empty()) computation.reducer = ir::Reducer::Builtin(op, value.dtype());
  Finish(kind, std::move(computation));
  return ir::Load(result, axes);
}

// Every reduction of weights runs at load.
Expr Splicer::AddAtLoad(const std::string& role, const std::vector<Sym>& axes, const Expr& value) {
  return Add(Primitive::Kind::kReduce, role, axes, value, {Sym::Index("once", 1)});
}

void Splicer::Finish(Primitive::Kind kind, ir::Computation computation) {
  added_.push_back({kind, WithOwnAxes(std::move(computation)), {}, source_->nodes});
}

Expr Splicer::LoadConverted(const Expr& load, absl::FunctionRef<Expr(const Expr&)> convert) {
  ir::Buffer& copy = converted_[load->buffer];
  if (!copy) {
    const std::vector<Sym> axes = ir::AxesFor(load->buffer.shape());
    copy =
        Add(Primitive::Kind::kMap, "operand", axes, convert(ir::Load(load->buffer, axes)))->buffer;
  }
  return ir::Load(copy, load->args);
}

}  // namespace cinter::fusion
