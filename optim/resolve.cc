#include "optim/resolve.h"

#include <algorithm>
#include <vector>

#include "base/sym_rewrite.h"
#include "cinn_ir/access.h"
#include "cinn_ir/visit.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;

bool HasChoice(const Sym& e) {
  for (const SymTerm& term : e.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->is_symbol()) continue;
      if (atom->kind >= SymAtom::Kind::kMin || HasChoice(atom->a) || HasChoice(atom->b))
        return true;
    }
  }
  return false;
}

// As the minimum of a size and the largest int64 is. Arithmetic on such a Sym would throw.
bool IsNearOverflow(const Sym& e) {
  constexpr int64_t kBound = int64_t{1} << 60;
  return e.offset() > kBound || e.offset() < -kBound;
}

class Resolver {
 public:
  explicit Resolver(const Chooser& choose) : choose_(choose) {}

  Stmt Resolve(const Stmt& stmt) {
    if (const auto* branch = stmt.As<ir::If>()) return ResolveIf(stmt, *branch);
    const auto children = [&](const Stmt& child) { return Resolve(child); };
    if (idle()) return ir::MapChildren(stmt, children);
    if (const auto* loop = stmt.As<ir::For>(); loop && loop->kind != ir::LoopKind::kBound) {
      // The extent goes first, since the narrower variable decides much of the body by itself.
      const Sym extent = Resolve(loop->extent());
      return ir::MapChildren(extent == loop->extent() ? stmt : Slice(*loop, 0, extent), children);
    }
    return ir::MapChildren(ir::MapExprs(stmt, [&](const Expr& e) { return Resolve(e); }), children);
  }

 private:
  bool idle() const { return facts_.empty() && !choose_; }

  Stmt ResolveIf(const Stmt& stmt, const ir::If& branch) {
    const Expr condition = Resolve(branch.condition, /*is_fork=*/bool{branch.otherwise});
    if (const auto known = ir::AsConst(condition)) {
      const Stmt& taken = known->AsInt() ? branch.then : branch.otherwise;
      return taken ? Resolve(taken) : taken;
    }
    const Stmt then = ResolveWhere(condition, branch.then);
    const Stmt otherwise = ResolveWhere(ir::Not(condition), branch.otherwise);
    const bool same = condition.SameAs(branch.condition) && then.SameAs(branch.then) &&
                      otherwise.SameAs(branch.otherwise);
    return same ? stmt : Branch(condition, then, otherwise);
  }

  Stmt ResolveWhere(const Expr& condition, const Stmt& side) {
    if (!side) return side;
    const size_t outer_facts = facts_.size();
    ir::AddFactsOf(condition, facts_);
    Stmt result = Resolve(side);
    facts_.resize(outer_facts);
    return result;
  }

  Expr Resolve(const Expr& e, bool is_fork = false) {
    if (idle()) return e;
    if (e.op() == Op::kIndex) return HasChoice(e->index) ? Expr(Resolve(e->index)) : e;
    if (e.op() == Op::kIf) return ResolveLazy(e);
    Expr result = ir::MapArgs(e, [&](const Expr& arg) { return Resolve(arg); });
    auto choice = ChoiceOf(result);
    if (!choice) return result;
    choice->is_fork = is_fork;
    const auto way = Decide(*choice);
    return way ? ir::Bool(*way) : result;
  }

  Expr ResolveLazy(const Expr& e) {
    const bool is_fork = !ir::AsConst(e.arg(1)) && !ir::AsConst(e.arg(2));
    const Expr condition = Resolve(e.arg(0), is_fork);
    if (const auto known = ir::AsConst(condition)) {
      return ir::Broadcast(Resolve(e.arg(known->AsInt() ? 1 : 2)), e.lanes());
    }
    return ir::WithArgs(e, {condition, Resolve(e.arg(1)), Resolve(e.arg(2))});
  }

  Sym Resolve(const Sym& e) {
    if (!HasChoice(e)) return e;
    return MapAtoms(e, [&](const auto& atom) { return ResolveAtom(atom); });
  }

  Sym ResolveAtom(const std::shared_ptr<const SymAtom>& atom) {
    using Kind = SymAtom::Kind;
    if (atom->is_symbol()) return Sym::Of(atom);
    const Sym a = Resolve(atom->a);
    const Sym b = Resolve(atom->b);
    if (atom->kind >= Kind::kMin) {
      const Sym lead = atom->kind == Kind::kMin ? b - a : a - b;
      if (const auto way = Decide({lead, -lead})) return *way ? a : b;
    }
    return a == atom->a && b == atom->b ? Sym::Of(atom) : Rebuild(atom->kind, a, b);
  }

  std::optional<bool> Decide(const Choice& choice) const {
    if (IsNearOverflow(choice.first)) return std::nullopt;
    if (IsImplied(choice.first)) return true;
    if (IsImplied(choice.second)) return false;
    return choose_ ? choose_(choice) : std::nullopt;
  }

  // Constant bounds alone: this runs for every pair of a choice and a fact.
  bool IsImplied(const Sym& e) const {
    return std::ranges::any_of(facts_, [&](const Sym& fact) { return (e - fact).lower() >= 0; });
  }

  const Chooser& choose_;
  std::vector<Sym> facts_;  // Each is at least 0 here.
};

}  // namespace

Stmt ResolveChoices(const Stmt& stmt, const Chooser& choose) {
  return stmt ? Resolver(choose).Resolve(stmt) : stmt;
}

std::optional<Choice> ChoiceOf(const Expr& condition) {
  if (condition.op() != Op::kLt && condition.op() != Op::kLe) return std::nullopt;
  std::vector<Sym> slack;
  if (!ir::AddFactsOf(condition, slack)) return std::nullopt;
  return Choice{slack.front(), -slack.front() - 1};
}

}  // namespace cinter::optim
