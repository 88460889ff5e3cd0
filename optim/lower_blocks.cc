#include "optim/lower_blocks.h"

#include "cinn_ir/annotations.h"
#include "cinn_ir/hoist_init.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/lets.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Stmt;

Stmt MarkStreaming(const Stmt& body, int64_t least_bytes) {
  return ir::RewriteStmts(body, [&](const Stmt& stmt) -> Stmt {
    if (!stmt.As<ir::Store>()) return stmt;
    ir::Store store = *stmt.As<ir::Store>();
    const ir::Expr is_large = ir::Le(Sym(least_bytes), store.buffer.bytes());
    Lets lets;
    if (!AsConst(is_large)) store.value = lets.Add("value", store.value);
    const Stmt plain = store;
    store.streaming = true;
    return lets.Around(Branch(is_large, store, plain));
  });
}

Stmt Open(const ir::Block& block) {
  SymMap bindings;
  for (const ir::BlockAxis& axis : block.axes) bindings.emplace_back(axis.var, axis.binding);
  Stmt body = ir::Substitute(block.body, bindings);
  if (const ir::Attribute* bytes =
          ir::FindAnnotation(block.annotations, ir::kStreamingAnnotation)) {
    if (const auto* least = std::get_if<int64_t>(&bytes->value)) body = MarkStreaming(body, *least);
  }
  return block.predicate ? Branch(block.predicate, body) : body;
}

Stmt Lower(const Stmt& stmt) {
  if (const auto* block = stmt.As<ir::Block>()) return Open(*block);
  const auto* loop = stmt.As<ir::For>();
  if (loop && loop->extent() == 1 && loop->kind != ir::LoopKind::kBound) return Iteration(*loop, 0);
  return stmt;
}

}  // namespace

ir::Function LowerBlocks(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(ir::HoistInits(function.body), Lower));
}

}  // namespace cinter::optim
