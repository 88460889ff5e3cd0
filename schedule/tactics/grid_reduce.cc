#include "schedule/tactics/grid_reduce.h"

#include <algorithm>
#include <cmath>

#include "schedule/tactics/tiling.h"
#include "schedule/tactics/vector_loops.h"

namespace cinter::schedule {
namespace {

constexpr double kEnoughTiles = 8;
// What a size that varies counts as here: a batch alone is not enough, a batch of sequences is.
constexpr int64_t kAssumedSize = 4;
// In elements. Below this, a second phase costs more than sharing the work saves.
constexpr double kSmallWork = 64 << 10;
// The contiguous elements that a tile should read at a time, from the caches and from memory.
constexpr double kCachedRun = 32;
constexpr double kStreamedRun = 1024;
constexpr double kCachedWork = 1 << 20;

constexpr int64_t kMaxChunks = 128;
constexpr double kChunkWork = 16 << 10;
constexpr double kChunkSteps = 64;
constexpr double kColumnsPerBlock = 4096;
constexpr int64_t kChunkGranule = 64;

// The outermost reduce axis that is long enough, so that a chunk is one run of memory.
int AxisToCut(const ir::Computation& computation) {
  const std::vector<Sym>& axes = computation.reduce_axes;
  const auto length = [](const Sym& axis) {
    return std::min(ir::Estimate(axis.extent()), 2 * kEnoughTiles);
  };
  return static_cast<int>(std::ranges::max_element(axes, {}, length) - axes.begin());
}

Sym ChunkSize(const Stage& stage, int axis) {
  const Sym& extent = stage.computation.reduce_axes[axis].extent();
  const double work_per_step = ir::PointsOf(stage.computation) / ir::Estimate(extent);
  const bool has_vectors = stage.kind == Stage::Kind::kRowReduce && axis + 1 == stage.reduce.size();
  const int64_t granule = has_vectors ? kChunkGranule : 1;
  // Each chunk writes a whole partial result, so it should take many steps.
  const double steps = std::min(kChunkSteps, ir::Estimate(extent, kMaxChunks) / kEnoughTiles);
  const auto least = static_cast<int64_t>(std::ceil(
      std::max(kChunkWork / work_per_step, stage.kind == Stage::Kind::kRowReduce ? 1 : steps)));
  return Max(CeilDiv(least, granule), CeilDiv(extent, kMaxChunks * granule)) * granule;
}

void BindTiles(const Context& context, Stage& stage, double points) {
  const std::span stages(&stage, 1);
  const std::vector<LoopRef> loops =
      TileTogether(context, stages, TilesOf(context, stages, OpenAxesOf(stages), points));
  for (const LoopRef loop : loops) context.schedule.Parallel(loop);
}

}  // namespace

bool HasEnoughTiles(std::span<const Stage> stages) {
  const std::vector<const ir::Computation*> computations = ComputationsOf(stages);
  const int largest = ir::LargestOf(computations);
  const Stage& stage = stages[largest];
  const double work = ir::PointsOf(stage.computation);
  const auto is_contraction = [](const Stage& s) { return s.contraction.has_value(); };
  if (std::ranges::any_of(stages, is_contraction)) return true;

  const std::vector<ir::SharedAxis> shared = ir::SharedAxesOf(computations);
  const bool is_whole = shared.size() == stage.spatial.size() &&
                        stage.kind != Stage::Kind::kRowReduce &&
                        stage.kind != Stage::Kind::kColumnReduce;
  const std::vector<Sym> axes = ir::AxesOfMember(shared, largest, stage.computation);
  const bool has_columns = stage.kind != Stage::Kind::kRowReduce && !axes.empty() &&
                           axes.back() == stage.computation.axes.back();
  // A tile that holds a size that varies may be of any length. Where the rows vary too, they are
  // taken to be many.
  const std::span<const Sym> rows = std::span(axes).first(axes.size() - (has_columns ? 1 : 0));
  const bool may_be_long =
      Product(ir::ExtentsOf(rows)).is_constant() && !ir::HasStaticTiles(computations, shared);
  if (is_whole || (work / ir::PointsOf(axes) * ir::PointsOf(axes, 1) <= kSmallWork && !may_be_long))
    return true;

  double tiles = ir::PointsOf(axes, kAssumedSize);
  if (has_columns) {
    tiles /= std::min(ir::PointsOf(std::span(axes).last(1), kAssumedSize),
                      work > kCachedWork || may_be_long ? kStreamedRun : kCachedRun);
  }
  return tiles >= kEnoughTiles;
}

void ScheduleGridReduce(const Context& context, Stage stage) {
  IRSchedule& schedule = context.schedule;
  const int axis = AxisToCut(stage.computation);
  const std::vector<LoopRef> parts =
      schedule.SplitSymbolic(stage.reduce[axis], {-1, ChunkSize(stage, axis)});
  stage.reduce[axis] = parts[1];
  std::vector<LoopRef> order = stage.Loops();
  order.insert(order.begin(), parts[0]);
  schedule.Reorder(order);

  Stage partial = stage;
  partial.block = schedule.Rfactor(parts[0], 0);
  schedule.Bind(parts[0], "blockIdx.y");
  if (stage.kind == Stage::Kind::kRowReduce) {
    BindTiles(context, partial, 1);
    VectorizeRowReduce(context, partial);
  } else {
    BindTiles(context, partial, kColumnsPerBlock);
    VectorizeColumnReduce(context, partial);
  }

  // From (chunks, spatial…) to (spatial…, chunks, lanes).
  std::vector<LoopRef> loops = schedule.GetLoops(stage.block);
  const LoopRef chunks = loops.front();
  loops.erase(loops.begin());
  if (!loops.empty()) {
    const std::vector<LoopRef> columns = schedule.Split(loops.back(), {-1, context.target.lanes()});
    loops.back() = columns[0];
    order = loops;
    order.insert(order.end(), {chunks, columns[1]});
    schedule.Reorder(order);
    schedule.Vectorize(columns[1]);
  }
  for (const LoopRef loop : loops) schedule.Parallel(loop);
  schedule.Bind(chunks, "blockIdx.y");
}

}  // namespace cinter::schedule
