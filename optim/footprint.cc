#include "optim/footprint.h"

#include <algorithm>
#include <optional>

#include "cinn_ir/threads.h"

namespace cinter::optim {
namespace {

using ir::Buffer;
using ir::BufferAccess;
using ir::Stmt;

// The child that holds every access in `stmt`, if there is one.
Stmt SoleChild(const Stmt& stmt, std::span<const Buffer> buffers) {
  bool in_own_exprs = false;
  ir::ForEachOwnExpr(stmt,
                     [&](const ir::Expr& e) { in_own_exprs |= Touches(ir::Evaluate{e}, buffers); });
  if (in_own_exprs || stmt.As<ir::While>() || stmt.As<ir::Block>()) return {};
  if (stmt.As<ir::For>() && ir::RunsInLockStep(*stmt.As<ir::For>())) return {};
  std::vector<Stmt> children;
  ir::ForEachChild(stmt, [&](const Stmt& child) { children.push_back(child); });
  if (children.size() > 1) {
    std::erase_if(children, [&](const Stmt& child) { return !Touches(child, buffers); });
  }
  return children.size() == 1 ? children.front() : Stmt();
}

// Whether `index` takes every value between its ends, as `loops` run. Their extents must not use
// the access's other loops.
bool HasNoGaps(const Sym& index, std::vector<Sym> loops) {
  const auto step_of = [&](const Sym& loop) { return CoefficientOf(index, loop).value_or(0); };
  std::ranges::sort(loops, {}, [&](const Sym& loop) { return step_of(loop).lower(); });
  Sym run = 1;  // What the loops with smaller steps cover together.
  for (const Sym& loop : loops) {
    const Sym step = step_of(loop);
    // Only the last iteration may leave a short run, as in an uneven split.
    const Sym before_last = Sym::Index(loop.name(), loop.extent() - 1);
    if (step.lower() < 1 || !ProveLessEqual(step, Substitute(run, {{loop, before_last}}))) {
      return false;
    }
    const auto longer = UpperBound(step * loop + run, [&](const Sym& s) { return s == loop; });
    if (!longer) return false;
    run = *longer;
  }
  return std::ranges::none_of(loops, [&](const Sym& loop) { return Uses(run, loop); });
}

// Whether the fact says no more than that the access is inside its buffer.
bool IsBoundsCheck(const Sym& fact, const BufferAccess& access) {
  for (int d = 0; d < access.buffer.rank(); ++d) {
    const Sym& index = access.indices[d];
    if (fact == index || fact == access.buffer.shape()[d] - 1 - index) return true;
  }
  return false;
}

// Whether the access touches every element of its box that the buffer has.
bool FillsItsBox(const BufferAccess& access) {
  if (!access.exact) return false;
  for (const Sym& fact : access.facts) {
    if (!IsBoundsCheck(fact, access)) return false;
  }
  std::vector<Sym> unused = access.inner;
  for (const Sym& index : access.indices) {
    std::vector<Sym> loops;
    for (const Sym& loop : access.inner) {
      if (!Uses(index, loop)) continue;
      if (!loop.is_index() || std::erase(unused, loop) == 0) return false;
      loops.push_back(loop);
    }
    for (const Sym& loop : loops) {
      for (const Sym& symbol : SymbolsOf(loop.extent())) {
        if (access.IsInner(symbol) && !Uses(index, symbol)) return false;
      }
    }
    if (!HasNoGaps(index, loops)) return false;
  }
  return std::ranges::all_of(
      unused, [](const Sym& loop) { return !loop.is_index() || ProveLess(0, loop.extent()); });
}

// Whether the box holds all that the access touches inside its buffer.
bool Covers(const ir::Region& box, const BufferAccess& access) {
  const ir::Region read = ir::BoxOf({&access, 1});
  for (int d = 0; d < box.buffer.rank(); ++d) {
    const Sym end = box.min[d] + box.extent[d];
    const Sym read_end = read.min[d] + read.extent[d];
    const bool starts_inside = ProveLessEqual(box.min[d], Max(read.min[d], 0));
    if (!starts_inside || !(ProveLessEqual(read_end, end) || ProveLess(access.indices[d], end) ||
                            ProveLessEqual(Min(read_end, box.buffer.shape()[d]), end))) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool Touches(const Stmt& stmt, std::span<const Buffer> buffers) {
  const ir::BufferUses uses = ir::UsesOf(stmt);
  return std::ranges::any_of(buffers, [&](const Buffer& buffer) { return uses.Touches(buffer); });
}

std::vector<Buffer> TupleOf(const Stmt& root, const Buffer& buffer) {
  std::vector<Buffer> tuple = {buffer};
  for (size_t known = 0; known < tuple.size(); ++known) {
    ir::ForEachStmt(root, [&](const Stmt& stmt) {
      const auto* update = stmt.As<ir::Update>();
      if (!update || std::ranges::count(update->targets, tuple[known]) == 0) return;
      for (const Buffer& target : update->targets) {
        if (std::ranges::count(tuple, target) == 0) tuple.push_back(target);
      }
    });
  }
  return tuple;
}

std::vector<BufferAccess> AccessesOf(const Stmt& stmt, std::span<const Buffer> buffers) {
  return ir::AccessesOf(stmt, [&](const Buffer& b) { return std::ranges::count(buffers, b) > 0; });
}

std::vector<Stmt> PathToAccesses(const Stmt& root, std::span<const Buffer> buffers) {
  std::vector<Stmt> path;
  for (Stmt stmt = root; stmt; stmt = SoleChild(stmt, buffers)) path.push_back(stmt);
  return path;
}

Stmt WrapLifetime(std::span<const Stmt> path, std::span<const Buffer> buffers,
                  const ir::StmtRewriter& wrap) {
  if (path.size() > 1) {
    return ir::MapChildren(path[0], [&](const Stmt& child) {
      return child.SameAs(path[1]) ? WrapLifetime(path.subspan(1), buffers, wrap) : child;
    });
  }
  const std::vector<Stmt> members = ir::MembersOf(path[0]);
  const auto touches = [&](const Stmt& member) { return Touches(member, buffers); };
  const auto first = std::ranges::find_if(members, touches);
  if (first == members.end()) return path[0];
  const auto last = std::find_if(members.rbegin(), members.rend(), touches).base();
  return ir::Sequence({ir::Sequence({members.begin(), first}), wrap(ir::Sequence({first, last})),
                       ir::Sequence({last, members.end()})});
}

bool AreDisjointAcross(const Sym& var, std::span<const BufferAccess> accesses,
                       std::span<const Sym> also_varying) {
  if (accesses.empty()) return true;
  const ir::Region box = ir::BoxOf(accesses, also_varying);
  for (size_t d = 0; d < box.min.size(); ++d) {
    const Sym step = CoefficientOf(box.min[d], var).value_or(0);
    if (step != 0 && ProveLessEqual(box.extent[d], step.upper() < 0 ? -step : step)) return true;
  }
  return false;
}

std::optional<Digit> DigitOf(const Sym& var, std::span<const BufferAccess> accesses) {
  if (accesses.empty() || !var.extent().is_constant()) return std::nullopt;
  for (int d = 0; d < accesses[0].buffer.rank(); ++d) {
    const Sym step = CoefficientOf(accesses[0].indices[d], var).value_or(0);
    const auto has_digit = [&](const BufferAccess& access) {
      return Mod(FloorDiv(access.indices[d], step), var.extent()) == var;
    };
    if (step.is_constant() && step.value() > 0 && std::ranges::all_of(accesses, has_digit))
      return Digit{d, step.value()};
  }
  return std::nullopt;
}

bool WritesBeforeReading(const Stmt& stmt, const Buffer& buffer) {
  if (!ir::UsesOf(stmt).Reads(buffer)) return true;
  const Stmt smallest = PathToAccesses(stmt, {&buffer, 1}).back();
  if (!smallest.As<ir::Seq>()) return false;
  std::vector<ir::Region> written;
  for (const Stmt& member : smallest.As<ir::Seq>()->stmts) {
    const std::vector<BufferAccess> accesses = ir::AccessesOf(member, buffer);
    const bool is_covered = std::ranges::all_of(accesses, [&](const BufferAccess& access) {
      return !access.reads ||
             std::ranges::any_of(written, [&](const auto& box) { return Covers(box, access); });
    });
    if (!is_covered && !WritesBeforeReading(member, buffer)) return false;
    for (const BufferAccess& access : accesses) {
      if (!access.reads && FillsItsBox(access)) written.push_back(ir::BoxOf({&access, 1}));
    }
  }
  return true;
}

}  // namespace cinter::optim
