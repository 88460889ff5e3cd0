#include "fusion/share_equals.h"

#include <algorithm>

#include "base/hash.h"
#include "cinn_ir/visit.h"
#include "fusion/dataflow.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Computation;
using ir::Expr;

// Like Identical, but the variables that the two bind may differ. So may the messages of checks,
// which name their nodes: only the earlier one could ever fail.
bool AreEqual(const Expr& a, const Expr& b) {
  if (a.op() == ir::Op::kLet && b.op() == ir::Op::kLet) {
    return AreEqual(a.arg(1), b.arg(1)) &&
           AreEqual(a.arg(2), ir::Substitute(b.arg(2), ir::ExprMap{{b.arg(0), a.arg(0)}}));
  }
  if (a->args.empty() || a->args.size() != b->args.size()) return Identical(a, b);
  return a.op() == b.op() && a.dtype() == b.dtype() && a->buffer == b->buffer &&
         (a.op() == ir::Op::kCheck || a->text == b->text) &&
         std::ranges::equal(a->args, b->args, AreEqual);
}

bool AreEqual(const Computation& a, const Computation& b) {
  const auto operation = [](const Computation& c) {
    return c.reducer ? c.reducer->builtin() : std::nullopt;
  };
  if (ir::ExtentsOf(a.axes) != ir::ExtentsOf(b.axes) ||
      ir::ExtentsOf(a.reduce_axes) != ir::ExtentsOf(b.reduce_axes) || operation(a) != operation(b))
    return false;
  const std::vector<Sym> from = ir::AllAxesOf(b);
  const std::vector<Sym> to = ir::AllAxesOf(a);
  SymMap axes;
  for (size_t d = 0; d < from.size(); ++d) axes.emplace_back(from[d], to[d]);
  return AreEqual(a.values[0], ir::Substitute(b.values[0], axes));
}

bool IsPlain(const Primitive& primitive) {
  const Computation& c = primitive.computation;
  return !HasOwnLoops(primitive) && !c.where && c.init.empty() &&
         (!c.reducer || c.reducer->builtin());
}

// Leaves out the axes, which differ between equals.
uint64_t HashOf(const Computation& computation) {
  uint64_t hash = computation.output().elements().hash();
  ir::ForEachExpr(computation.values[0], [&](const Expr& e) {
    for (const uint64_t part :
         {static_cast<uint64_t>(e.op()), e->value.bits(), static_cast<uint64_t>(e->index.offset()),
          reinterpret_cast<uint64_t>(e->buffer.id())})
      hash = HashCombine(hash, part);
  });
  return hash;
}

}  // namespace

graph::Graph ShareEquals(graph::Graph graph) {
  const absl::flat_hash_set<ir::Buffer> outputs(graph.outputs.begin(), graph.outputs.end());
  absl::flat_hash_map<uint64_t, size_t> latest;  // By hash, among those kept.
  absl::flat_hash_map<ir::Buffer, ir::Buffer> replaced;
  std::vector<Primitive> kept;
  for (Primitive& primitive : graph.primitives) {
    for (const ir::Buffer& input : InputsOf(primitive)) {
      if (replaced.contains(input)) Redirect(primitive, input, replaced[input], {});
    }
    const Computation& computation = primitive.computation;
    if (IsPlain(primitive) && !outputs.contains(computation.output())) {
      const auto [entry, is_new] = latest.try_emplace(HashOf(computation), kept.size());
      if (!is_new && AreEqual(kept[entry->second].computation, computation)) {
        replaced[computation.output()] = kept[entry->second].computation.output();
        continue;
      }
      entry->second = kept.size();
    }
    kept.push_back(std::move(primitive));
  }
  graph.primitives = std::move(kept);
  return graph;
}

}  // namespace cinter::fusion
