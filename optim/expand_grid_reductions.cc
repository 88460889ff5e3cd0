#include "optim/expand_grid_reductions.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "base/error.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::Stmt;

bool HasGridReduction(const Expr& e) { return Contains(ir::Evaluate{e}, ir::Op::kGridReduce); }

// A total is computed once, ahead of its statement.
void RequireHoistable(const Stmt& stmt) {
  bool is_tied = stmt.As<ir::While>() && HasGridReduction(stmt.As<ir::While>()->condition);
  ir::ForEachOwnExpr(stmt, [&](const Expr& root) {
    ir::ForEachExpr(root, [&](const Expr& e) {
      if (e.op() == ir::Op::kLet || e.op() == ir::Op::kIf) is_tied |= HasGridReduction(e);
    });
  });
  if (is_tied) {
    Fail(
        "a grid reduction cannot stand in a let expression, an if_then_else or a while's "
        "condition");
  }
}

class Expander {
 public:
  Stmt Expand(const Stmt& stmt) {
    std::vector<ir::Allocate> totals;
    Stmt result = ir::MapExprs(stmt, [&](const Expr& root) {
      return ir::RewriteExprs(root, [&](const Expr& e) {
        if (e.op() != ir::Op::kGridReduce) return e;
        return ir::Load(totals.emplace_back(Total(e)).buffer, AllOf(e.lanes()));
      });
    });
    if (!totals.empty()) RequireHoistable(stmt);
    for (const ir::Allocate& total : totals | std::views::reverse) {
      result = ir::Allocate{total.buffer, ir::Sequence({total.body, result})};
    }
    return result;
  }

  // Sends the other accesses of the partial results to the flat buffers as well.
  void Redirect(ir::Function& function) const {
    for (const auto& [shaped, flat] : flat_) {
      function.body = ir::ReplaceBuffer(function.body, shaped, flat, [&](std::span<const Expr> at) {
        return std::vector{ir::FlatIndex(shaped.shape(), at)};
      });
      for (ir::Param& param : function.params) {
        if (param.buffer == shaped) param.buffer = flat;
      }
      std::ranges::replace(function.buffers, shaped, flat);
    }
  }

 private:
  static std::vector<Expr> AllOf(int lanes) { return {ir::Ramp(Sym(0), Sym(1), lanes)}; }

  // A buffer for the total, and the statements that compute it.
  ir::Allocate Total(const Expr& reduction) {
    const Buffer& partials = reduction->buffer;
    Buffer& flat = flat_[partials];
    if (!flat) {
      flat = Buffer(partials.name(), partials.dtype(), {partials.elements()}, partials.scope());
    }
    const int lanes = reduction.lanes();
    const Buffer total("total", partials.dtype(), {lanes}, ir::Scope::kLocal);
    const auto reducer = ir::Reducer::Builtin(reduction->combine, partials.dtype());
    const Sym part = Sym::Index("part", partials.shape().front());
    const Expr value = ir::Load(flat, {Expr(part) * reduction.arg(0) + reduction.arg(1)});
    const Stmt start = ir::Store{total, AllOf(lanes), ir::Broadcast(reducer.identity[0], lanes)};
    const Stmt step = ir::Update{reducer, {total}, AllOf(lanes), {value}};
    return {total, ir::Sequence({start, ir::For{part, step}})};
  }

  absl::flat_hash_map<Buffer, Buffer> flat_;
};

}  // namespace

ir::Function ExpandGridReductions(const ir::Function& function) {
  Expander expander;
  ir::Function result = function;
  result.body =
      ir::RewriteStmts(function.body, [&](const Stmt& stmt) { return expander.Expand(stmt); });
  expander.Redirect(result);
  return result;
}

}  // namespace cinter::optim
