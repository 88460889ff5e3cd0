#include "fusion/splicer.h"

#include <algorithm>
#include <utility>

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
  for (const Primitive& primitive : graph.primitives) {
    const ir::Computation& computation = primitive.computation;
    splicer.source_ = &primitive;
    const bool is_wanted = primitive.kind == kind && computation.init.empty() &&
                           (!IsContract(primitive) || computation.values[0].op() == ir::Op::kMul);
    if (!is_wanted || !rewrite(splicer, computation)) splicer.primitives_.push_back(primitive);
    if (IsFormula(primitive) && ir::IsStatic(computation) &&
        splicer.ReadsOnlyWeights(computation.values[0]))
      splicer.from_weights_.insert(computation.output());
  }
  graph.primitives = std::move(splicer.primitives_);
  return graph;
}

bool Splicer::ReadsOnlyWeights(const Expr& e) const {
  return (e.op() != ir::Op::kLoad || IsConstant(e->buffer) || from_weights_.contains(e->buffer)) &&
         std::ranges::all_of(e->args, [&](const Expr& arg) { return ReadsOnlyWeights(arg); });
}

Expr Splicer::Unfold(const Expr& e) const {
  const int writer = e.op() == ir::Op::kLoad ? flow_.WriterOf(e->buffer) : Dataflow::kNone;
  if (writer == Dataflow::kNone || !IsFormula(graph_.primitives[writer])) return {};
  return ReplaceLoads(e, graph_.primitives[writer].computation);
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
  primitives_.push_back({kind, WithOwnAxes(std::move(computation)), {}, source_->nodes});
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
