#include "schedule/tactics/gpu/gpu.h"

#include <algorithm>
#include <array>

#include "cinn_ir/loads.h"
#include "cinn_ir/locality.h"
#include "cinn_ir/visit.h"
#include "schedule/tactics/gpu/team.h"
#include "schedule/tactics/gpu/tiles.h"

namespace cinter::schedule {
namespace {

using gpu::Nest;
using ir::Expr;

// A run of memory this long is worth reading as it lies.
constexpr double kLongRun = 16;
constexpr int kCheap = 6;  // Instructions.

// The loads of weights that run at every point.
void FindWeights(const ir::Function& function, const Expr& e, std::vector<Expr>& weights) {
  if (e.op() == ir::Op::kIf) return;
  if (e.op() != ir::Op::kLoad) {
    for (const Expr& arg : e->args) FindWeights(function, arg, weights);
    return;
  }
  const auto param = std::ranges::find(function.params, e->buffer, &ir::Param::buffer);
  if (param != function.params.end() && param->access == ir::Access::kConstant && IsDirectLoad(e)) {
    weights.push_back(e);
  }
}

// The block that copies the weight, if its order needs to change.
std::optional<BlockRef> Pack(IRSchedule& schedule, const Nest& nest, const Expr& load) {
  const std::vector<Sym> axes = ir::AllAxesOf(nest.computation);
  const int last = static_cast<int>(nest.spatial.size()) - 1;
  const bool has_long_runs =
      ir::StrideOf(load, axes.back()) == Sym(1) && ir::Estimate(axes.back().extent()) >= kLongRun;
  if (!Uses(load, axes[last]) || gpu::IsContiguous(load, axes[last]) || has_long_runs)
    return std::nullopt;
  const std::vector<Sym> used = ir::AxesUsedBy(load, axes);
  if (!Product(ir::ExtentsOf(used)).is_constant() ||
      ir::PointsOf(used) > ir::Estimate(load->buffer.elements())) {
    return std::nullopt;
  }
  std::vector<int> order;
  for (int a = 0; a < axes.size(); ++a) {
    if (a != last && Uses(load, axes[a])) order.push_back(a);
  }
  order.push_back(last);
  return schedule.CacheOperand(nest.block, load, order);
}

struct Launch {
  size_t count;  // Of nests.
  std::string tactic;
};

std::optional<ir::MatrixProduct> ProductOf(const ir::Function& function, const Nest& nest) {
  std::optional<ir::MatrixProduct> product = ir::MatchMatrixProduct(nest.computation);
  const bool is_flat = product && product->rows.size() == 1 && product->columns.size() == 1 &&
                       nest.reduce.size() == 1;
  return is_flat && !gpu::IsParam(function, nest.computation.output()) ? product : std::nullopt;
}

Launch ScheduleLaunch(IRSchedule& schedule, const Target& target, std::span<const Nest> nests) {
  const auto is_product = [&](const Nest& n) {
    return ProductOf(schedule.function(), n).has_value();
  };
  if (const auto product = ProductOf(schedule.function(), nests[0])) {
    size_t count = 1;
    while (count < nests.size() && ir::EndsInEpilogue(ComputationsOf(nests.first(count + 1))))
      ++count;
    return {count, ScheduleProduct(schedule, target, nests.first(count), *product)};
  }
  for (size_t count = std::ranges::find_if(nests, is_product) - nests.begin();; --count) {
    const auto team =
        ChooseTeam(schedule.function(), target, nests.first(count), nests.subspan(count));
    if (!team) continue;
    const auto axis = count == 1 ? gpu::TransposedAxisOf(nests[0].computation) : std::nullopt;
    return {count, axis ? ScheduleTranspose(schedule, nests[0], *axis)
                        : ScheduleTeam(schedule, target, nests.first(count), *team)};
  }
}

void PackWeights(IRSchedule& schedule, const Target& target, const Nest& nest) {
  if (nest.spatial.empty() || nest.reduce.empty() || nest.computation.where) return;
  std::vector<Expr> weights;
  FindWeights(schedule.function(), nest.computation.values[0], weights);
  for (const Expr& load : Distinct(weights)) {
    const std::optional<BlockRef> copy = Pack(schedule, nest, load);
    if (!copy) continue;
    const std::array nests = {gpu::NestOf(schedule, *copy)};
    ScheduleLaunch(schedule, target, nests);
  }
}

// Computing a cheap map again for each element that it is broadcast to beats a launch of its own.
void InlineBroadcasts(IRSchedule& schedule) {
  for (const BlockRef block : schedule.GetAllBlocks()) {
    const ir::Computation map = gpu::NestOf(schedule, block).computation;
    if (map.reducer || gpu::IsParam(schedule.function(), map.output()) ||
        ir::CostOf(map.values[0]) > kCheap || !schedule.GetProducers(block).empty()) {
      continue;
    }
    const auto is_larger = [&](BlockRef reader) {
      return ir::PointsOf(gpu::NestOf(schedule, reader).computation) > ir::PointsOf(map);
    };
    if (std::ranges::any_of(schedule.GetConsumers(block), is_larger)) schedule.ComputeInline(block);
  }
}

}  // namespace

std::string ScheduleForGpu(IRSchedule& schedule, const Target& target, Weights weights) {
  InlineBroadcasts(schedule);
  std::vector<Nest> nests;
  for (const BlockRef block : schedule.GetAllBlocks()) {
    if (weights == Weights::kPacked) PackWeights(schedule, target, gpu::NestOf(schedule, block));
    nests.push_back(gpu::NestOf(schedule, block));
  }
  std::string name = "own loops";
  double most_points = 0;
  for (std::span<const Nest> rest = nests; !rest.empty();) {
    Launch launch = ScheduleLaunch(schedule, target, rest);
    for (const Nest& nest : rest.first(launch.count)) {
      if (ir::PointsOf(nest.computation) > most_points) name = launch.tactic;
      most_points = std::max(most_points, ir::PointsOf(nest.computation));
    }
    rest = rest.subspan(launch.count);
  }
  return name;
}

}  // namespace cinter::schedule
