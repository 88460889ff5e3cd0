#include "optim/hoist_guards.h"

#include <algorithm>

#include "cinn_ir/access.h"
#include "cinn_ir/visit.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Expr;
using ir::Stmt;

void Separate(const Expr& condition, const Sym& var, Expr& invariant, Expr& varying) {
  if (condition.op() == ir::Op::kAnd) {
    for (const Expr& part : condition->args) Separate(part, var, invariant, varying);
    return;
  }
  const bool compares_indices =
      ir::IsComparison(condition.op()) && AsSym(condition.arg(0)) && AsSym(condition.arg(1));
  Expr& side = compares_indices && !Uses(condition, var) ? invariant : varying;
  side = And(side, condition);
}

// What must hold for the guard to pass in any iteration, where that may well fail. A dilated
// window's tap can miss all the rows of a tile.
Expr NeededForAny(const Expr& guard, const Sym& var) {
  std::vector<Sym> facts;
  ir::AddFactsOf(guard, facts);
  Expr needed = ir::Bool(true);
  for (const Sym& fact : facts) {
    const std::optional<Sym> most = UpperBound(fact, [&](const Sym& s) { return s == var; });
    if (most && !ProveNonNegative(*most)) needed = And(needed, ir::Le(Sym(0), *most));
  }
  return needed;
}

Stmt Hoist(const Stmt& stmt) {
  const auto* loop = stmt.As<ir::For>();
  if (loop == nullptr || loop->kind == ir::LoopKind::kParallel ||
      loop->kind == ir::LoopKind::kBound)
    return stmt;
  const auto* guard = loop->body.As<ir::If>();
  if (guard == nullptr || guard->otherwise) return stmt;
  Expr invariant = ir::Bool(true);
  Expr varying = ir::Bool(true);
  Separate(guard->condition, loop->var, invariant, varying);
  if (loop->kind == ir::LoopKind::kUnrolled)
    invariant = And(invariant, NeededForAny(varying, loop->var));
  return AsConst(invariant) ? stmt
                            : Branch(invariant, WithBody(*loop, Branch(varying, guard->then)));
}

}  // namespace

ir::Function HoistGuards(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, Hoist));
}

}  // namespace cinter::optim
