#include "optim/vectorize_loops.h"

#include <algorithm>
#include <vector>

#include "cinn_ir/visit.h"
#include "optim/lets.h"
#include "optim/loops.h"
#include "optim/lower_updates.h"
#include "optim/widener.h"
#include "optim/window.h"

namespace cinter::optim {
namespace {

using ir::Expr;
using ir::For;
using ir::Op;
using ir::Stmt;

bool AreScalars(std::span<const Expr> exprs) {
  return std::ranges::all_of(exprs, [](const Expr& e) { return e.lanes() == 1; });
}

bool IsPlainScalarCode(const Stmt& body) {
  bool is_plain = true;
  ir::ForEachStmt(
      body, [&](const Stmt& stmt) { is_plain &= !stmt.As<ir::While>() && !stmt.As<ir::Block>(); });
  ir::ForEachExpr(body,
                  [&](const Expr& e) { is_plain &= e.lanes() == 1 && e.op() != Op::kTicket; });
  return is_plain;
}

// Whether some targets of a tuple would get a copy for each lane, and others not.
bool SplitsATuple(const Stmt& body) {
  std::vector<ir::Buffer> allocated;
  bool splits = false;
  ir::ForEachStmt(body, [&](const Stmt& stmt) {
    if (const auto* allocate = stmt.As<ir::Allocate>()) allocated.push_back(allocate->buffer);
    if (const auto* update = stmt.As<ir::Update>()) {
      const auto inside = std::ranges::count_if(update->targets, [&](const ir::Buffer& target) {
        return std::ranges::count(allocated, target) > 0;
      });
      splits |= inside != 0 && inside != update->targets.size();
    }
  });
  return splits;
}

class Vectorizer {
 public:
  Vectorizer(const Sym& var, int lanes) : widener_(var, lanes) {}

  // Nothing if the body cannot be vectorized.
  std::optional<Stmt> Run(const Stmt& body) {
    const Sym& var = widener_.var();
    Lets lets;
    Mask mask;
    if (var.extent() != widener_.lanes()) {
      mask.lanes = lets.Add("mask", widener_.NonNegative(var.extent() - 1 - var));
    }
    const Stmt result = lets.Around(Widen(body, mask));
    if (failed_) return std::nullopt;
    return Branch(ir::Lt(Sym(0), var.extent()), result);
  }

 private:
  Stmt Widen(const Stmt& stmt, const Mask& mask) {
    if (!stmt) return stmt;
    if (const auto* store = stmt.As<ir::Store>()) return WidenStore(*store, mask);
    if (const auto* update = stmt.As<ir::Update>()) return WidenUpdate(*update, mask);
    if (const auto* branch = stmt.As<ir::If>()) return WidenIf(*branch, mask);
    if (const auto* let = stmt.As<ir::LetStmt>()) return WidenLet(*let, mask);
    if (const auto* allocate = stmt.As<ir::Allocate>()) return WidenAllocate(*allocate, mask);
    if (const auto* prefetch = stmt.As<ir::Prefetch>()) return WidenPrefetch(*prefetch, mask);
    if (const auto* loop = stmt.As<For>(); loop && Uses(loop->extent(), widener_.var())) {
      return WidenRaggedLoop(*loop, mask);
    }
    return ir::MapChildren(
        ir::MapExprs(stmt, [&](const Expr& e) { return widener_.Widen(e, mask); }),
        [&](const Stmt& child) { return Widen(child, mask); });
  }

  Stmt GiveUp() {
    failed_ = true;
    return {};
  }

  Expr Vector(const Expr& e) const { return ir::Broadcast(e, widener_.lanes()); }

  Stmt WidenStore(ir::Store store, const Mask& outer) {
    const Mask mask =
        store.mask ? widener_.Narrow(outer, widener_.Widen(store.mask, outer)) : outer;
    store.indices = widener_.Widen(store.indices, outer);
    if (AreScalars(store.indices)) return GiveUp();
    store.value = Vector(widener_.Widen(store.value, outer));
    store.mask = mask.lanes;
    return store;
  }

  Stmt WidenUpdate(ir::Update update, const Mask& mask) {
    update.indices = widener_.Widen(update.indices, mask);
    update.values = widener_.Widen(update.values, mask);
    for (Expr& value : update.values) value = Vector(value);
    if (!AreScalars(update.indices)) {
      return HasDistinctTargets(update) ? LowerUpdate(update, mask.lanes) : GiveUp();
    }
    for (size_t t = 0; t < update.values.size() && mask.lanes; ++t) {
      update.values[t] = ir::Select(mask.lanes, update.values[t], update.reducer.identity[t]);
    }
    const Stmt step = LowerUpdate(update);
    return mask.may_be_empty ? Branch(ir::ReduceLanes(Op::kOr, mask.lanes), step) : step;
  }

  Stmt WidenIf(const ir::If& branch, const Mask& mask) {
    const Expr condition = widener_.Widen(branch.condition, mask);
    if (condition.lanes() == 1) {
      return Branch(condition, Widen(branch.then, mask), Widen(branch.otherwise, mask));
    }
    return WidenWhere(condition, branch.then, branch.otherwise, mask);
  }

  Stmt WidenWhere(const Expr& condition, const Stmt& then, const Stmt& otherwise,
                  const Mask& mask) {
    Lets lets;
    const Expr taken = lets.Add("taken", condition);
    const Stmt first = Widen(then, widener_.Narrow(mask, taken));
    return lets.Around(
        ir::Sequence({first, Widen(otherwise, widener_.Narrow(mask, ir::Not(taken)))}));
  }

  Stmt WidenLet(ir::LetStmt let, const Mask& mask) {
    const Expr value = widener_.Widen(let.value, mask);
    if (let.var.op() == Op::kIndex) {
      // A symbol's range would not hold for a value that no lane computes.
      const Sym& symbol = let.var->index;
      if (value.lanes() > 1 || mask.may_be_empty ||
          (symbol.is_index() && Uses(symbol.extent(), widener_.var()))) {
        return GiveUp();
      }
    } else {
      let.var = widener_.Bind(let.var, value);
    }
    const Stmt body = Widen(let.body, mask);
    return let.var && body ? ir::LetStmt{let.var, value, body} : body;
  }

  // Each lane gets a copy, with the copies of an element side by side.
  Stmt WidenAllocate(const ir::Allocate& allocate, const Mask& mask) {
    const ir::Buffer& buffer = allocate.buffer;
    if (Uses(buffer.elements(), widener_.var())) return GiveUp();
    const Sym lanes = widener_.lanes();
    const Shape shape = {buffer.elements() * lanes};
    const ir::Buffer wide(buffer.name(), buffer.dtype(), shape, ScopeFor(buffer.dtype(), shape));
    const auto interleave = [&](std::span<const Expr> indices) {
      return std::vector{ir::FlatIndex(buffer.shape(), indices) * Expr(lanes) +
                         Expr(widener_.var())};
    };
    const Stmt body = Widen(ir::ReplaceBuffer(allocate.body, buffer, wide, interleave), mask);
    return body ? ir::Allocate{wide, body} : body;
  }

  Stmt WidenPrefetch(ir::Prefetch prefetch, const Mask& mask) {
    prefetch.offset = widener_.Widen(prefetch.offset, mask);
    if (prefetch.offset.op() == Op::kRamp) prefetch.offset = Expr(prefetch.offset.arg(0));
    return prefetch.offset.lanes() == 1 ? prefetch : Stmt();
  }

  // A loop whose extent differs between lanes runs for the longest, under a mask.
  Stmt WidenRaggedLoop(const For& loop, const Mask& mask) {
    const auto longest =
        UpperBound(loop.extent(), [&](const Sym& symbol) { return symbol == widener_.var(); });
    if (!longest) return GiveUp();
    const For padded = Slice(loop, 0, *longest);
    const Expr running = widener_.NonNegative(loop.extent() - 1 - padded.var);
    return WithBody(padded, WidenWhere(running, padded.body, {}, mask));
  }

  Widener widener_;
  bool failed_ = false;
};

Stmt Vectorize(const Stmt& stmt) {
  const auto* loop = stmt.As<For>();
  if (!loop || loop->kind != ir::LoopKind::kVectorized) return stmt;
  const int lanes = LanesFor(*loop);
  if (lanes < 2 || !IsPlainScalarCode(loop->body) || SplitsATuple(loop->body)) return Serial(*loop);
  return Vectorizer(loop->var, lanes).Run(loop->body).value_or(Serial(*loop));
}

}  // namespace

ir::Function VectorizeLoops(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, Vectorize));
}

}  // namespace cinter::optim
