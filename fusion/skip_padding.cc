#include "fusion/skip_padding.h"

#include <algorithm>

#include "cinn_ir/visit.h"
#include "fusion/dataflow.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Expr;
using ir::Op;

// Whether a term leaves the reduction as it is. In a contraction, a product with zero does.
bool IsNeutral(const Expr& term, const Primitive& reduction) {
  const ir::Reducer& reducer = *reduction.computation.reducer;
  const auto is_identity = [&](const Expr& e) { return Identical(e, reducer.identity[0]); };
  return is_identity(term) || (IsContract(reduction) && term.op() == Op::kMul &&
                               std::ranges::any_of(term->args, is_identity));
}

// Whether several results read each element, so that the view would have to be stored.
bool IsWindow(const Expr& load, const ir::Computation& reduction) {
  return std::ranges::any_of(load->args, [&](const Expr& index) {
    return !ir::AxesUsedBy(index, reduction.axes).empty() &&
           !ir::AxesUsedBy(index, reduction.reduce_axes).empty();
  });
}

// Drops the outer taps that fall on padding wherever the window is, as a widely dilated one's may.
void TrimTaps(ir::Computation& reduction) {
  constexpr int64_t kMaxTaps = 64;
  for (Sym& tap : reduction.reduce_axes) {
    if (!tap.extent().is_constant() || tap.extent().value() > kMaxTaps ||
        !Uses(reduction.where, tap))
      continue;
    const auto misses = [&](int64_t k) {
      const std::optional<ir::Scalar> lands =
          AsConst(ir::Substitute(reduction.where, SymMap{{tap, k}}));
      return lands && lands->AsInt() == 0;
    };
    int64_t begin = 0;
    int64_t end = tap.extent().value();
    while (end - begin > 1 && misses(begin)) ++begin;
    while (end - begin > 1 && misses(end - 1)) --end;
    if (end - begin == tap.extent()) continue;
    const Sym kept = Sym::Index(tap.name(), end - begin);
    ir::MapRoots(reduction, [&](const Expr& root) {
      return ir::Substitute(root, SymMap{{tap, kept + begin}});
    });
    tap = kept;
  }
  if (Identical(reduction.where, ir::Bool(true))) reduction.where = {};
}

}  // namespace

graph::Graph SkipPadding(graph::Graph graph) {
  const Dataflow flow(graph);
  for (Primitive& primitive : graph.primitives) {
    ir::Computation& reduction = primitive.computation;
    if (!reduction.reducer || reduction.values.size() != 1 || reduction.where) continue;
    for (const Expr& load : ir::LoadsOf(reduction)) {
      const int writer = flow.WriterOf(load->buffer);
      if (writer == Dataflow::kNone || graph.primitives[writer].kind != Primitive::Kind::kView ||
          !IsWindow(load, reduction))
        continue;
      const Expr padded = ReplaceLoads(load, graph.primitives[writer].computation);
      if (padded.op() == Op::kLoad) {  // The windows never reach the padding.
        reduction.values[0] = ReplaceAll(reduction.values[0], load, padded);
        break;
      }
      if (padded.op() != Op::kIf ||
          !IsNeutral(ReplaceAll(reduction.values[0], load, padded.arg(2)), primitive))
        continue;
      reduction.where = padded.arg(0);
      reduction.values[0] = ReplaceAll(reduction.values[0], load, padded.arg(1));
      TrimTaps(reduction);
      break;
    }
  }
  return graph;
}

graph::Graph SkipZeroWeights(graph::Graph graph) {
  const Dataflow flow(graph);
  const auto is_weight = [&](const Expr& e) {
    return e.op() == Op::kLoad && flow.IsConstant(e->buffer);
  };
  for (Primitive& primitive : graph.primitives) {
    ir::Computation& sum = primitive.computation;
    if (!IsContract(primitive) || sum.axes.empty() || sum.values[0].op() != Op::kMul) continue;
    const Expr factor = sum.values[0].arg(1);
    if (factor.op() != Op::kIf || !is_weight(factor.arg(1)) ||
        Uses(factor.arg(0), sum.axes.back()) || !Identical(factor.arg(2), sum.reducer->identity[0]))
      continue;
    sum.where = sum.where ? And(factor.arg(0), sum.where) : factor.arg(0);
    sum.values[0] = sum.values[0].arg(0) * factor.arg(1);
  }
  return graph;
}

}  // namespace cinter::fusion
