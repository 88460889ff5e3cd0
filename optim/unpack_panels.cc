#include "optim/unpack_panels.h"

#include <algorithm>
#include <ranges>

#include "cinn_ir/access.h"
#include "cinn_ir/annotations.h"
#include "cinn_ir/visit.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Expr;
using ir::For;
using ir::Stmt;

// A step of a sum of products, with the loops around it.
struct Step {
  const ir::Update* update = nullptr;
  std::vector<const For*> loops;
};

// The first such step that no condition guards.
Step FindStep(const Stmt& stmt) {
  if (const auto* update = stmt.As<ir::Update>())
    return {update->values[0].op() == ir::Op::kMul ? update : nullptr};
  Step step;
  if (stmt.As<For>() || stmt.As<ir::Seq>() || stmt.As<ir::Allocate>()) {
    ir::ForEachChild(stmt, [&](const Stmt& child) {
      if (step.update == nullptr) step = FindStep(child);
    });
  }
  if (const auto* loop = stmt.As<For>()) step.loops.insert(step.loops.begin(), loop);
  return step;
}

// Whether the factor can be evaluated ahead of `tiles`, over the loops that it uses.
bool IsShared(const Expr& factor, const For& tiles, const Step& step) {
  const ir::BufferUses uses = ir::UsesOf(ir::Evaluate{factor});
  const auto is_fixed = [&](const For* loop) {
    const auto moves_it = [&](const For* outer) { return Uses(loop->extent(), outer->var); };
    return ConstantBound(*loop) && !moves_it(&tiles) && std::ranges::none_of(step.loops, moves_it);
  };
  return !Uses(factor, tiles.var) && !uses.ConflictsWith(ir::UsesOf(tiles.body)) &&
         std::ranges::all_of(step.loops, is_fixed);
}

Stmt Unpack(const For& tiles) {
  Step step = FindStep(tiles.body);
  if (step.update == nullptr) return tiles;
  const Expr factor = step.update->values[0].arg(1);
  if (!IsShared(factor, tiles, step)) return tiles;

  std::erase_if(step.loops, [&](const For* loop) { return !Uses(factor, loop->var); });
  Sym offset = 0;
  int64_t elements = 1;
  for (const For* loop : step.loops) {
    const int64_t bound = ConstantBound(*loop).value();
    offset = offset * bound + loop->var;
    elements *= bound;
  }
  const ir::Buffer panel("panel", factor.dtype(), {elements}, ir::Scope::kShared);
  Stmt fill = ir::Store{panel, {offset}, factor};
  for (const For* loop : step.loops | std::views::reverse)
    fill = Slice({loop->var, fill, loop->kind}, 0, loop->extent());

  const Stmt reading = ir::RewriteStmts(tiles, [&](const Stmt& stmt) -> Stmt {
    if (stmt.As<ir::Update>() != step.update) return stmt;
    ir::Update update = *step.update;
    update.values[0] = update.values[0].arg(0) * ir::Load(panel, Shape{offset});
    return update;
  });
  return Branch(ir::Lt(Sym(0), tiles.extent()), ir::Allocate{panel, ir::Sequence({fill, reading})});
}

Stmt UnpackIfAsked(const Stmt& stmt) {
  const auto* loop = stmt.As<For>();
  if (loop == nullptr || !ir::FindAnnotation(loop->annotations, ir::kUnpackAnnotation)) return stmt;
  return Unpack(WithoutAnnotation(*loop, ir::kUnpackAnnotation));
}

}  // namespace

ir::Function UnpackPanels(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, UnpackIfAsked));
}

}  // namespace cinter::optim
