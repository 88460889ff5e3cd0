#include "optim/spread_tasks.h"

#include <algorithm>
#include <vector>

#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/collapse_parallel_loops.h"
#include "optim/footprint.h"
#include "optim/form_phases.h"
#include "optim/loops.h"
#include "optim/place_buffers.h"
#include "optim/temp_space.h"

namespace cinter::optim {
namespace {

using ir::Buffer;
using ir::For;
using ir::Scope;
using ir::Stmt;

// Tasks are few and long, so small blocks spread them over more multiprocessors.
constexpr int64_t kTasksPerBlock = 64;
constexpr int64_t kMaxScratchInRegisters = 256;

// Such a buffer has the output's indices, so tasks are already apart in it.
bool IsUpdatedWithAnOutput(const Buffer& buffer, const Stmt& phase, const ir::Function& function) {
  return std::ranges::any_of(TupleOf(phase, buffer), [&](const Buffer& member) {
    return std::ranges::count(function.params, member, &ir::Param::buffer) > 0;
  });
}

Stmt Spread(const Stmt& phase, ir::Function& function) {
  const For tasks =
      ParallelNest(phase).empty() ? For{Sym::Index("task", 1), phase} : *phase.As<For>();
  const Stmt body = ir::RewriteStmts(tasks.body, [&](const Stmt& stmt) {
    const auto* scratch = stmt.As<ir::Allocate>();
    if (scratch == nullptr) return stmt;
    if (scratch->buffer.scope() == Scope::kLocal &&
        scratch->buffer.bytes().upper() <= kMaxScratchInRegisters)
      return stmt;
    if (IsUpdatedWithAnOutput(scratch->buffer, phase, function)) {
      return ir::ReplaceBuffer(
          scratch->body, scratch->buffer,
          AddTempSpace(function, Buffer(scratch->buffer.name(), scratch->buffer.dtype(),
                                        scratch->buffer.shape())));
    }
    return MoveToTempSpace(scratch->buffer, tasks.var, tasks.extent(), scratch->body, function);
  });
  const int64_t threads = std::clamp<int64_t>(tasks.extent().upper(), 1, kTasksPerBlock);
  const Sym block = Sym::Index("block", CeilDiv(tasks.extent(), threads));
  const Sym thread = Sym::Index("thread", threads);
  const Sym task = block * threads + thread;
  const Stmt guarded =
      Branch(ir::Lt(task, tasks.extent()), ir::Substitute(body, SymMap{{tasks.var, task}}));
  return WithBody(For{block, {}, ir::LoopKind::kBound, "blockIdx.x"},
                  WithBody(For{thread, {}, ir::LoopKind::kBound, "threadIdx.x"}, guarded));
}

}  // namespace

ir::Function SpreadTasks(const ir::Function& function) {
  if (!BoundLoopsIn(function.body).empty()) return function;
  ir::Function result = CollapseParallelLoops(PlaceBuffers(FormPhases(function)));
  std::vector<Stmt> phases = ir::MembersOf(result.body);
  for (Stmt& phase : phases) phase = Spread(phase, result);
  result.body = ir::Sequence(phases);
  return result;
}

}  // namespace cinter::optim
