#include "optim/form_phases.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "cinn_ir/visit.h"
#include "optim/footprint.h"
#include "optim/loops.h"
#include "optim/temp_space.h"

namespace cinter::optim {
namespace {

using ir::For;
using ir::LoopKind;
using ir::Stmt;

Stmt Serialize(const Stmt& root) {
  return ir::RewriteStmts(root, [](const Stmt& stmt) -> Stmt {
    const auto* loop = stmt.As<For>();
    if (!loop || (loop->kind != LoopKind::kParallel && loop->kind != LoopKind::kBound)) return stmt;
    return loop->extent() == 1 ? Iteration(*loop, 0) : Serial(*loop);
  });
}

// Whether the loop may run once around each part: what crosses between parts must have a place for
// each iteration.
bool CanDistribute(const For& loop, const std::vector<Stmt>& parts) {
  const ir::BufferUses all = ir::UsesOf(loop.body);
  return std::ranges::all_of(all.writes, [&](const ir::Buffer& buffer) {
    const auto touches = [&](const Stmt& part) { return ir::UsesOf(part).Touches(buffer); };
    if (std::ranges::count_if(parts, touches) == 1) return true;
    std::vector<ir::BufferAccess> writes = ir::AccessesOf(loop.body, buffer);
    std::erase_if(writes, [](const ir::BufferAccess& access) { return !access.writes; });
    return AreDisjointAcross(loop.var, writes);
  });
}

bool HoldsGrid(const For& loop) {
  return IsBlockBound(loop) && std::ranges::any_of(ir::MembersOf(loop.body), [](const Stmt& stmt) {
           return stmt.As<For>() && IsBlockBound(*stmt.As<For>());
         });
}

void AddParts(const Stmt& stmt, std::vector<Stmt>& parts);

void AddParallelParts(const For& loop, std::vector<Stmt>& parts) {
  std::vector<Stmt> bodies;
  AddParts(loop.body, bodies);
  if (bodies.size() > 1 && !(HoldsGrid(loop) && CanDistribute(loop, bodies))) {
    bodies = {Serialize(ir::Sequence(bodies))};
  }
  For parallel = Serial(loop);
  parallel.kind = LoopKind::kParallel;
  for (const Stmt& body : bodies) {
    parts.push_back(WithBody(parallel, body));
    parallel.id = ir::NewStmtId();
  }
}

// Takes `stmt` apart into parallel nests, and the runs of serial statements between them.
void AddParts(const Stmt& stmt, std::vector<Stmt>& parts) {
  for (const Stmt& member : ir::MembersOf(stmt)) {
    const auto* loop = member.As<For>();
    if (loop && (loop->kind == LoopKind::kParallel || IsBlockBound(*loop))) {
      loop->extent() == 1 ? AddParts(Iteration(*loop, 0), parts) : AddParallelParts(*loop, parts);
    } else if (!parts.empty() && ParallelNest(parts.back()).empty()) {
      parts.back() = ir::Sequence({parts.back(), Serialize(member)});
    } else if (const Stmt serial = Serialize(member)) {
      parts.push_back(serial);
    }
  }
}

}  // namespace

ir::Function FormPhases(const ir::Function& function) {
  if (Contains(function.body, ir::Op::kTicket) ||
      ir::WidestMeeting(function.body) != ir::Level::kNone) {
    Fail(function.name, " has a barrier, a warp shuffle or a ticket, which need a GPU");
  }
  ir::Function result = function;
  std::vector<Stmt> phases;
  AddParts(LiftAllocations(function.body, result.buffers), phases);
  for (Stmt& phase : phases) {
    if (ParallelNest(phase).empty()) phase = For{Sym::Index("task", 1), phase, LoopKind::kParallel};
  }
  result.body = ir::Sequence(phases);
  return result;
}

}  // namespace cinter::optim
