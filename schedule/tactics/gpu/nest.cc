#include "schedule/tactics/gpu/nest.h"

#include <algorithm>

#include "cinn_ir/loads.h"
#include "cinn_ir/locality.h"
#include "cinn_ir/substitute.h"

namespace cinter::schedule::gpu {

Nest NestOf(IRSchedule& schedule, BlockRef block) {
  Nest nest{block, ir::ComputationOf(schedule.Get(block)).value(), schedule.GetLoops(block)};
  const auto first_reduce = nest.spatial.end() - std::ssize(nest.computation.reduce_axes);
  nest.reduce.assign(first_reduce, nest.spatial.end());
  nest.spatial.erase(first_reduce, nest.spatial.end());
  return nest;
}

std::vector<const ir::Computation*> ComputationsOf(std::span<const Nest> nests) {
  std::vector<const ir::Computation*> computations;
  for (const Nest& nest : nests) computations.push_back(&nest.computation);
  return computations;
}

bool IsParam(const ir::Function& function, const ir::Buffer& buffer) {
  return std::ranges::count(function.params, buffer, &ir::Param::buffer) > 0;
}

bool Reads(const ir::Computation& reader, const ir::Computation& writer) {
  return std::ranges::any_of(ir::LoadsOf(reader),
                             [&](const ir::Expr& load) { return Writes(writer, load->buffer); });
}

bool IsContiguous(const ir::Expr& load, const Sym& axis, int64_t lanes) {
  if (!load || ir::StrideOf(load, axis) == Sym(1)) return static_cast<bool>(load);
  const Sym lane = Sym::Index("lane", lanes);
  const Sym vector = Sym::Index("vector", CeilDiv(axis.extent(), lanes));
  return ir::StrideOf(ir::Substitute(load, SymMap{{axis, vector * lanes + lane}}), lane) == Sym(1);
}

LoopRef Merged(IRSchedule& schedule, const std::vector<LoopRef>& loops) {
  return loops.size() == 1 ? loops[0] : schedule.Merge(loops);
}

}  // namespace cinter::schedule::gpu
