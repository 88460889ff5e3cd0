#include "fusion/replace_loads.h"

#include <algorithm>

#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"

namespace cinter::fusion {
namespace {

using ir::Expr;
using ir::Op;

bool Contains(const Expr& e, const Expr& load) {
  return Identical(e, load) ||
         std::ranges::any_of(e->args, [&](const Expr& arg) { return Contains(arg, load); });
}

// Whether evaluating `e` always evaluates the load.
bool AlwaysRuns(const Expr& e, const Expr& load) {
  if (e.op() == Op::kIf) return AlwaysRuns(e.arg(0), load);
  return Identical(e, load) ||
         std::ranges::any_of(e->args, [&](const Expr& arg) { return AlwaysRuns(arg, load); });
}

// The producer's value at the load's indices. Each copy has variables of its own.
Expr ValueAt(const ir::Computation& producer, const Expr& load) {
  const Expr value = ir::RewriteExprs(producer.values.front(), [](const Expr& e) {
    if (e.op() != Op::kLet) return e;
    const Expr var = ir::Var(e.arg(0)->text, e.arg(0).dtype());
    return ir::Let(var, e.arg(1), ir::Substitute(e.arg(2), ir::ExprMap{{e.arg(0), var}}));
  });
  ir::ExprMap indices;
  for (int d = 0; d < producer.axes.size(); ++d)
    indices.emplace_back(producer.axes[d], load.arg(d));
  return ir::Substitute(value, indices);
}

// Puts the value at the lowest node that is above all copies of the load.
Expr Replace(const Expr& e, const Expr& load, const ir::Computation& producer) {
  if (Identical(e, load)) return ValueAt(producer, load);
  const auto holders =
      std::ranges::count_if(e->args, [&](const Expr& arg) { return Contains(arg, load); });
  if (holders == 0) return e;
  if (holders == 1 || !AlwaysRuns(e, load)) {
    return ir::MapArgs(e, [&](const Expr& arg) { return Replace(arg, load, producer); });
  }
  return ir::WithValue(ValueAt(producer, load),
                       [&](const Expr& value) { return ReplaceAll(e, load, value); });
}

// The indices in `e` and the operations on them. Arithmetic on sizes alone does not count.
int LengthOf(const Sym& e) {
  int length = 0;
  for (const SymTerm& term : e.terms()) {
    for (const auto& atom : term.factors) {
      const int inside = atom->is_symbol() ? 0 : LengthOf(atom->a) + LengthOf(atom->b);
      if (inside > 0 || atom->kind == SymAtom::Kind::kIndex) length += inside + 1;
    }
  }
  return length;
}

int LengthOf(const Expr& e) {
  int length = std::max(LengthOf(e->index), 1);
  for (const Expr& arg : e->args) length += LengthOf(arg);
  return length;
}

int LongestIndexIn(const Expr& e) {
  if (e.op() == Op::kLoad || e.op() == Op::kIndex) return LengthOf(e);
  int longest = 0;
  for (const Expr& arg : e->args) longest = std::max(longest, LongestIndexIn(arg));
  return longest;
}

}  // namespace

ir::Computation WithOwnAxes(ir::Computation computation) {
  SymMap fresh;
  for (std::vector<Sym>* axes : {&computation.axes, &computation.reduce_axes}) {
    for (Sym& axis : *axes)
      axis = fresh.emplace_back(axis, Sym::Index(axis.name(), axis.extent())).second;
  }
  ir::MapRoots(computation, [&](const Expr& root) { return ir::Substitute(root, fresh); });
  return computation;
}

Expr ReplaceAll(const Expr& e, const Expr& from, const Expr& to) {
  return ir::RewriteExprs(e, [&](const Expr& node) { return Identical(node, from) ? to : node; });
}

Expr ReplaceLoads(const Expr& e, const ir::Computation& producer) {
  Expr result = e;
  while (true) {
    // The last in preorder has no such load in its own indices.
    std::vector<Expr> loads;
    ir::ForEachExpr(result, [&](const Expr& node) {
      if (node->buffer == producer.output()) loads.push_back(node);
    });
    if (loads.empty()) return result;
    // This takes one pass, where Replace takes one for each level of a long chain.
    if (loads.size() == 1) return ReplaceAll(result, loads[0], ValueAt(producer, loads[0]));
    result = Replace(result, loads.back(), producer);
  }
}

bool KeepsIndicesShort(const Expr& load, const ir::Computation& producer) {
  constexpr int kMaxLength = 100;
  const auto is_simple = [](const Expr& index) { return LengthOf(index) == 1; };
  return std::ranges::all_of(load->args, is_simple) ||
         LongestIndexIn(ValueAt(producer, load)) <=
             std::max({kMaxLength, LengthOf(load), LongestIndexIn(producer.values.front())});
}

}  // namespace cinter::fusion
