#include "optim/unbind_reduce_loops.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/loops.h"
#include "optim/replace_cross_block_reduction.h"

namespace cinter::optim {
namespace {

using ir::Block;
using ir::For;
using ir::Stmt;

bool ReducesOver(const Block& block, const Sym& var) {
  return std::ranges::any_of(block.axes, [&](const ir::BlockAxis& axis) {
    return axis.is_reduce && Uses(axis.binding, var);
  });
}

bool HasReductionOver(const Stmt& root, const Sym& var) {
  bool found = false;
  ir::ForEachStmt(root, [&](const Stmt& stmt) {
    found |= stmt.As<Block>() && ReducesOver(*stmt.As<Block>(), var);
  });
  return found;
}

// Whether the statement is nothing but grid reductions over `var`, and loops around them.
bool IsGridReduction(const Stmt& stmt, const Sym& var) {
  if (const auto* loop = stmt.As<For>()) {
    return std::ranges::all_of(ir::MembersOf(loop->body),
                               [&](const Stmt& member) { return IsGridReduction(member, var); });
  }
  const auto* block = stmt.As<Block>();
  if (!block || !ReducesOver(*block, var)) return false;
  if (ir::FindAnnotation(block->annotations, kGridReduceAnnotation)) return true;
  return block->body.As<ir::Store>() && Contains(block->body, ir::Op::kGridReduce);
}

Stmt RunOnce(const Stmt& reduction, const Sym& var) {
  const Stmt spatial = ir::RewriteStmts(reduction, [](const Stmt& stmt) -> Stmt {
    if (!stmt.As<Block>()) return stmt;
    Block block = *stmt.As<Block>();
    SymMap first;
    for (const ir::BlockAxis& axis : block.axes) {
      if (axis.is_reduce) first.emplace_back(axis.var, 0);
    }
    std::erase_if(block.axes, [](const ir::BlockAxis& axis) { return axis.is_reduce; });
    block.body = ir::Substitute(block.body, first);
    block.init = {};
    block.reads = block.writes = {};
    return block;
  });
  return ir::Substitute(spatial, SymMap{{var, 0}});
}

}  // namespace

bool HoldsGridReduction(const For& loop) {
  return IsBlockBound(loop) &&
         std::ranges::any_of(ir::MembersOf(loop.body),
                             [&](const Stmt& member) { return IsGridReduction(member, loop.var); });
}

Stmt UnbindReduceLoop(const Stmt& stmt) {
  const auto* bound = stmt.As<For>();
  if (!bound || bound->kind != ir::LoopKind::kBound || !HasReductionOver(stmt, bound->var)) {
    return stmt;
  }
  std::vector<Stmt> result;
  std::vector<Stmt> pending;
  const auto close_loop = [&] {
    const Stmt body = ir::Sequence(std::exchange(pending, {}));
    For loop = HasReductionOver(body, bound->var) ? Serial(*bound) : *bound;
    loop.id = ir::NewStmtId();
    result.push_back(WithBody(loop, body));
  };
  for (const Stmt& member : ir::MembersOf(bound->body)) {
    if (IsGridReduction(member, bound->var)) {
      close_loop();
      result.push_back(RunOnce(member, bound->var));
    } else {
      pending.push_back(member);
    }
  }
  close_loop();
  return ir::Sequence(result);
}

ir::Function UnbindReduceLoops(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, UnbindReduceLoop));
}

}  // namespace cinter::optim
