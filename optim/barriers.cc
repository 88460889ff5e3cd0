#include "optim/barriers.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>
#include <vector>

#include "base/error.h"
#include "cinn_ir/visit.h"
#include "optim/footprint.h"
#include "optim/lets.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::BufferAccess;
using ir::Expr;
using ir::For;
using ir::Level;
using ir::Scope;
using ir::Stmt;
using Accesses = std::vector<BufferAccess>;

void Append(Accesses& to, const Accesses& more) { to.insert(to.end(), more.begin(), more.end()); }

// Whether the statement writes a buffer of this scope that it does not allocate itself.
bool WritesOutside(const Stmt& stmt, Scope scope) {
  std::vector<ir::Buffer> written = ir::UsesOf(stmt).writes;
  ir::ForEachStmt(stmt, [&](const Stmt& inner) {
    if (const auto* allocate = inner.As<ir::Allocate>()) std::erase(written, allocate->buffer);
  });
  return std::ranges::count(written, scope, &ir::Buffer::scope) > 0;
}

// Orders the statements between the loops of some axes, and outside those of the `open` ones.
// Iterations of the loops around are independent, so only the open axes can race.
class Synchronizer {
 public:
  explicit Synchronizer(std::vector<Axis> open) : open_(std::move(open)) {}

  Stmt Visit(const Stmt& stmt) {
    if (!stmt || open_.empty()) return stmt;
    if (const auto* barrier = stmt.As<ir::Barrier>()) {
      return BarrierOf(barrier->spans_grid ? Level::kBlock : Level::kVirtualThread);
    }
    if (const auto* loop = stmt.As<For>(); loop && loop->kind == ir::LoopKind::kBound) {
      std::vector<Axis> inside = open_;
      std::erase_if(inside, [&](const Axis& axis) { return axis.var == loop->var; });
      return Step(WithBody(*loop, Synchronizer(inside).Visit(loop->body)));
    }
    if (const Stmt guarded = ForFirstThread(stmt)) return Step(guarded);
    if (stmt.As<ir::Store>() || stmt.As<ir::Update>()) return Step(stmt);
    std::vector<Stmt> operands;
    ir::ForEachOwnExpr(stmt, [&](const Expr& e) { operands.emplace_back(ir::Evaluate{e}); });
    const Stmt barrier = BarrierBefore(ir::Sequence(operands));
    return ir::Sequence({barrier, VisitChildren(stmt)});
  }

 private:
  Stmt Step(const Stmt& stmt) { return ir::Sequence({BarrierBefore(stmt), stmt}); }

  Stmt VisitChildren(const Stmt& stmt) {
    if (stmt.As<ir::Seq>() || stmt.As<ir::LetStmt>() || stmt.As<ir::Allocate>()) {
      return ir::MapChildren(stmt, [&](const Stmt& child) { return Visit(child); });
    }
    // A barrier in a branch or a loop may never run, so it clears nothing for what follows.
    const Synchronizer before = *this;
    const Stmt result = ir::MapChildren(stmt, [&](const Stmt& child) {
      *this = before;
      const Stmt body = Visit(child);
      return ir::Sequence({body, BarrierBetweenIterations(stmt, body)});
    });
    *this = before;
    Note(SharedAccesses(result));
    return result;
  }

  Stmt BarrierBetweenIterations(const Stmt& stmt, const Stmt& body) {
    Stmt loop;
    if (const auto* repeat = stmt.As<ir::While>()) loop = ir::While{repeat->condition, body};
    if (stmt.As<For>()) loop = WithBody(*stmt.As<For>(), body);
    Accesses accesses = SharedAccesses(loop);
    if (stmt.As<For>()) {
      std::erase_if(accesses, [&](const BufferAccess& access) {
        return AreDisjointAcross(stmt.As<For>()->var, ir::AccessesOf(body, access.buffer));
      });
    }
    return BarrierOf(LevelNeeded(accesses, accesses));
  }

  // The statement under its guard, if it is for one thread alone: all others would repeat it.
  Stmt ForFirstThread(const Stmt& stmt) const {
    const bool is_global = WritesOutside(stmt, Scope::kGlobal);
    const bool is_shared = WritesOutside(stmt, Scope::kShared);
    const bool is_leaf = stmt.As<ir::Store>() || stmt.As<ir::Update>();
    // Every block has its shared buffers, and every thread its local ones, to keep up to date.
    const bool mixes =
        WritesOutside(stmt, Scope::kLocal) ||
        (is_global && is_shared && std::ranges::count(open_, Level::kBlock, &Axis::level) > 0);
    if ((!is_global && !is_shared) || (mixes && !is_leaf) || !BoundLoopsIn(stmt).empty() ||
        ir::WidestMeeting(stmt) != Level::kNone) {
      return {};
    }
    Expr is_first = ir::Bool(true);
    for (const Axis& axis : open_) {
      if (is_global || axis.level != Level::kBlock)
        is_first = ir::And(is_first, ir::Lt(axis.var, Sym(1)));
    }
    return Branch(is_first, stmt);
  }

  // The accesses that other threads can see, with the open axes as fixed symbols.
  Accesses SharedAccesses(const Stmt& stmt) const {
    Accesses accesses =
        ir::AccessesOf(stmt, [](const ir::Buffer& b) { return b.scope() != Scope::kLocal; });
    for (BufferAccess& access : accesses) {
      for (const Axis& axis : open_) std::erase(access.inner, axis.var);
    }
    return accesses;
  }

  // The outermost level along which two different threads may make the two accesses of an element.
  Level LevelOfRace(const BufferAccess& a, const BufferAccess& b) const {
    if (a.buffer != b.buffer || (!a.writes && !b.writes)) return Level::kNone;
    std::vector<Sym> inner_vars;
    for (const Axis& axis : open_) inner_vars.push_back(axis.var);
    for (const Axis& axis : open_) {
      std::erase(inner_vars, axis.var);
      const auto is_first = [&](const BufferAccess& access) {
        return std::ranges::count(access.facts, -axis.var) > 0;
      };
      const bool is_per_block = axis.level == Level::kBlock && a.buffer.scope() == Scope::kShared;
      if (!is_per_block && !(is_first(a) && is_first(b)) && !DigitOf(axis.var, std::array{a, b}) &&
          !AreDisjointAcross(axis.var, std::array{a, b}, inner_vars)) {
        return axis.level;
      }
    }
    return Level::kNone;
  }

  Level LevelNeeded(const Accesses& earlier, const Accesses& later) const {
    Level level = Level::kNone;
    for (const BufferAccess& a : earlier) {
      for (const BufferAccess& b : later) level = std::max(level, LevelOfRace(a, b));
    }
    return level;
  }

  Stmt BarrierBefore(const Stmt& stmt) {
    const Accesses accesses = SharedAccesses(stmt);
    Level level = LevelNeeded(since_grid_barrier_, accesses);
    if (level != Level::kBlock) level = LevelNeeded(since_any_barrier_, accesses);
    // A ticket vouches for the writes of the whole block.
    if (Contains(stmt, ir::Op::kTicket) &&
        std::ranges::any_of(since_any_barrier_, &BufferAccess::writes) &&
        open_.back().level != Level::kBlock) {
      level = std::max(level, Level::kThread);
    }
    Stmt barrier = BarrierOf(level);
    Note(accesses);
    return barrier;
  }

  Stmt BarrierOf(Level level) {
    if (level == Level::kNone) return {};
    since_any_barrier_.clear();
    if (level == Level::kBlock) since_grid_barrier_.clear();
    return ir::Barrier{level == Level::kBlock};
  }

  void Note(const Accesses& accesses) {
    Append(since_any_barrier_, accesses);
    Append(since_grid_barrier_, accesses);
  }

  std::vector<Axis> open_;  // Outermost level first.
  Accesses since_any_barrier_;
  Accesses since_grid_barrier_;
};

class Opener {
 public:
  explicit Opener(std::span<const Axis> axes) : axes_(axes) {}

  // `guard` is where the statement runs. `inside` is the innermost level of the loops around it.
  Stmt Visit(const Stmt& stmt, const Expr& guard, Level inside) {
    if (const auto* loop = stmt.As<For>(); loop && loop->kind == ir::LoopKind::kBound) {
      const Level level = ir::LevelOf(*loop);
      return Visit(loop->body, guard, inside == Level::kNone ? level : std::min(level, inside));
    }
    const Level meeting = ir::WidestMeeting(stmt);
    const bool may_diverge = inside != Level::kNone && inside <= meeting;
    if (!may_diverge) {
      return Branch(guard, ir::MapChildren(stmt, [&](const Stmt& child) {
                      return Visit(child, ir::Bool(true), inside);
                    }));
    }
    if (const auto* branch = stmt.As<ir::If>()) return VisitIf(*branch, guard, inside);
    if (const auto* loop = stmt.As<For>()) return VisitLoop(*loop, guard, inside);
    const auto* let = stmt.As<ir::LetStmt>();
    const bool needs_guard =
        stmt.As<ir::While>() || stmt.As<ir::Block>() || (let && let->var.op() == ir::Op::kIndex);
    if (needs_guard && !ir::AsConst(guard)) {
      Fail(
          "threads must meet inside a while loop, a block or a let of a symbol that only some of "
          "them enter");
    }
    const Stmt safe = ir::MapExprs(stmt, [&](const Expr& e) { return Guarded(e, guard); });
    return ir::MapChildren(safe, [&](const Stmt& child) { return Visit(child, guard, inside); });
  }

 private:
  static Expr Guarded(const Expr& e, const Expr& guard) {
    if (e.op() == ir::Op::kWarpShuffle) {
      return ir::MapArgs(e, [&](const Expr& arg) { return Guarded(arg, guard); });
    }
    bool touches_memory = false;
    ir::ForEachExpr(e, [&](const Expr& node) {
      touches_memory |= node->buffer || node.op() == ir::Op::kCheck;
    });
    return touches_memory ? ir::IfThenElse(guard, e, ir::Int(e.dtype(), 0)) : e;
  }

  Stmt VisitIf(const ir::If& branch, const Expr& guard, Level inside) {
    Lets lets;
    Expr taken = Guarded(branch.condition, guard);
    if (!ir::UsesOf(ir::Evaluate{taken}).reads.empty()) taken = lets.Add("taken", taken);
    return lets.Around(
        ir::Sequence({Visit(branch.then, ir::And(guard, taken), inside),
                      Visit(branch.otherwise, ir::And(guard, ir::Not(taken)), inside)}));
  }

  // All threads run as many iterations as the one that needs the most.
  Stmt VisitLoop(const For& loop, const Expr& guard, Level inside) {
    const std::optional<Sym> most = UpperBound(loop.extent(), [&](const Sym& symbol) {
      return std::ranges::count(axes_, symbol, &Axis::var) > 0;
    });
    if (!most) Fail("threads must meet in a loop whose extent, ", loop.extent(), ", has no bound");
    const For longest = *most == loop.extent() ? loop : Slice(loop, 0, *most);
    const Expr runs = ir::And(guard, ir::Lt(longest.var, loop.extent()));
    return WithBody(longest, Visit(longest.body, runs, inside));
  }

  std::span<const Axis> axes_;
};

}  // namespace

Stmt Synchronize(const Stmt& kernel, std::span<const Axis> axes) {
  std::vector<Axis> open;
  std::ranges::copy_if(axes, std::back_inserter(open),
                       [](const Axis& axis) { return axis.var.extent() != 1; });
  return Synchronizer(open).Visit(kernel);
}

Stmt OpenBoundLoops(const Stmt& kernel, std::span<const Axis> axes) {
  return Opener(axes).Visit(kernel, ir::Bool(true), Level::kNone);
}

}  // namespace cinter::optim
