#include "schedule/tactics/tiling.h"

#include <algorithm>
#include <numeric>

namespace cinter::schedule {
namespace {

constexpr int64_t kMaxRowGranule = 48;

// The most iterations that any of the stages has left along the axis.
int64_t BoundOf(const Context& context, std::span<const Stage> stages, const ir::SharedAxis& axis) {
  int64_t bound = 1;
  for (size_t s = 0; s < stages.size(); ++s) {
    if (const std::optional<LoopRef>& loop = stages[s].spatial[axis[s]])
      bound = std::max(bound, context.BoundOf(*loop));
  }
  return bound;
}

// What a tile along the stage's axis should be a multiple of.
int64_t GranuleOf(const Stage& stage, int axis, bool is_largest, const Target& target) {
  const bool is_last = axis + 1 == stage.spatial.size();
  if (stage.kind == Stage::Kind::kRegisterTile) {
    if (is_last) return stage.tile.columns;
    return stage.tile.row_axis == axis ? stage.tile.rows : 1;
  }
  if (std::ranges::count(stage.unrolled_axes, axis) > 0)
    return stage.computation.axes[axis].extent().upper();
  const bool has_vectors = stage.transposed_axis == axis || stage.vector_axis == axis ||
                           (is_last && stage.kind == Stage::Kind::kColumnReduce);
  return has_vectors && is_largest ? target.lanes() : 1;
}

int64_t GranuleOf(std::span<const Stage> stages, const ir::SharedAxis& axis, const Target& target) {
  const double most = ir::PointsOf(stages[ir::LargestOf(ComputationsOf(stages))].computation);
  int64_t granule = 1;
  for (size_t s = 0; s < stages.size(); ++s) {
    const bool is_largest = ir::PointsOf(stages[s].computation) == most;
    const int64_t own = GranuleOf(stages[s], axis[s], is_largest, target);
    // Panels are packed whole, but a tile of rows may be cut short.
    const bool is_last = axis[s] + 1 == stages[s].spatial.size();
    const int64_t common = std::lcm(granule, own);
    granule = is_last || common <= kMaxRowGranule ? common : std::max(granule, own);
  }
  return granule;
}

}  // namespace

std::vector<LoopRef> TileTogether(const Context& context, std::span<Stage> stages,
                                  std::span<const Tile> tiles) {
  std::vector<Tile> cuts;
  std::ranges::copy_if(tiles, std::back_inserter(cuts), [&](const Tile& tile) {
    return tile.size.lower() < BoundOf(context, stages, tile.axis);
  });
  if (cuts.empty()) return {};

  std::vector<std::vector<LoopRef>> levels(cuts.size());
  for (size_t s = 0; s < stages.size(); ++s) {
    std::vector<LoopRef> order;
    for (size_t level = 0; level < cuts.size(); ++level) {
      std::optional<LoopRef>& own = stages[s].spatial[cuts[level].axis[s]];
      if (cuts[level].size == 1) {
        order.push_back(*std::exchange(own, std::nullopt));
      } else {
        const std::vector<LoopRef> parts =
            context.schedule.SplitSymbolic(*own, {-1, cuts[level].size});
        order.push_back(parts[0]);
        own = parts[1];
      }
      levels[level].push_back(order.back());
    }
    std::ranges::copy(stages[s].Loops(), std::back_inserter(order));
    context.schedule.Reorder(order);
  }
  std::vector<LoopRef> merged;
  merged.reserve(levels.size());
  for (const std::vector<LoopRef>& level : levels)
    merged.push_back(level.size() > 1 ? context.schedule.Merge(level) : level[0]);
  return merged;
}

std::vector<Tile> TilesOf(const Context& context, std::span<const Stage> stages,
                          std::span<const ir::SharedAxis> axes, double points) {
  std::vector<Tile> tiles(axes.size());
  for (size_t a = axes.size(); a-- > 0;) {
    const int64_t bound = BoundOf(context, stages, axes[a]);
    const int64_t granule = GranuleOf(stages, axes[a], context.target);
    int64_t size = std::max<int64_t>(static_cast<int64_t>(points) / granule, 1) * granule;
    if (points >= static_cast<double>(bound)) size = bound;
    if (bound < Sym::kInfinity) {
      // As many tiles, but of equal sizes.
      size = RoundUp(CeilDiv(bound, CeilDiv(bound, size)).value(), granule);
    }
    tiles[a] = {axes[a], size};
    points /= static_cast<double>(std::min(size, bound));
  }
  return tiles;
}

std::vector<ir::SharedAxis> OpenAxesOf(std::span<const Stage> stages) {
  std::vector<ir::SharedAxis> axes = ir::SharedAxesOf(ComputationsOf(stages));
  std::erase_if(axes, [&](const ir::SharedAxis& axis) { return !stages[0].spatial[axis[0]]; });
  return axes;
}

Sym FootprintOf(const Context& context, std::span<const Stage> stages,
                std::span<const ir::SharedAxis> axes) {
  Sym footprint = 1;
  for (int s = 0; s < stages.size(); ++s) {
    const Stage& stage = stages[s];
    Sym points = stage.kind == Stage::Kind::kRowReduce
                     ? Product(ir::ExtentsOf(stage.computation.reduce_axes))
                     : 1;
    for (int a = 0; a < stage.spatial.size(); ++a) {
      if (!stage.spatial[a] || ir::IsShared(axes, s, a)) continue;
      const int64_t bound = context.BoundOf(*stage.spatial[a]);
      points = points * (bound < Sym::kInfinity ? bound : stage.computation.axes[a].extent());
    }
    if (ir::Estimate(points) > ir::Estimate(footprint)) footprint = points;
  }
  return footprint;
}

}  // namespace cinter::schedule
