#include "schedule/tactics/tasks.h"

#include <algorithm>

namespace cinter::schedule {
namespace {

// The elements of one stage in a tile, so that a few stages' worth fit the L1 cache.
constexpr double kTileElements = 2048;
// The elements in a row from which the processor fetches it as a stream.
constexpr double kLongRun = 256;
// Static work is cut into at least this many tasks, where that costs little.
constexpr double kWantedTasks = 16;
// The rows that a task takes through one panel, and through one packed operand.
constexpr double kRowsPerPanel = 256;
constexpr double kMaxRowsPerTile = 64;
constexpr int64_t kPixelsPerPanel = 128;
constexpr double kFewPanels = 4;

// The largest contraction, if there is one.
std::optional<int> LeadOf(std::span<const Stage> stages) {
  const auto lead = std::ranges::max_element(stages, {}, [](const Stage& stage) {
    return stage.contraction ? ir::PointsOf(stage.computation) : 0;
  });
  return lead->contraction ? std::optional(lead - stages.begin()) : std::nullopt;
}

// The shared axes by their role in the lead contraction.
struct Roles {
  Roles(std::span<const Stage> stages, int lead) {
    const ir::Contraction& contraction = *stages[lead].contraction;
    for (ir::SharedAxis& axis : OpenAxesOf(stages)) {
      const auto is_among = [&](const std::vector<int>& axes) {
        return std::ranges::count(axes, axis[lead]) > 0;
      };
      (is_among(contraction.rows) ? rows : (is_among(contraction.columns) ? columns : batch))
          .push_back(std::move(axis));
    }
    const auto points = [&](const std::vector<ir::SharedAxis>& axes, int64_t size) {
      return ir::PointsOf(ir::AxesOfMember(axes, lead, stages[lead].computation), size);
    };
    row_count = points(rows, 1);
    has_static_rows = Product(ir::ExtentsOf(ir::AxesOfMember(rows, lead, stages[lead].computation)))
                          .is_constant();
    batch_count = points(batch, 1);
    column_count = points(columns, ir::kTypicalSize);
  }

  std::vector<ir::SharedAxis> batch;
  std::vector<ir::SharedAxis> rows;
  std::vector<ir::SharedAxis> columns;
  // Sizes that vary count as 1, but in the columns.
  double batch_count;
  double row_count;
  double column_count;
  bool has_static_rows;
};

std::vector<Tile> ContractionTiles(const Context& context, std::span<const Stage> stages,
                                   const Roles& roles, double rows, bool by_panel) {
  std::vector<Tile> tiles = TilesOf(context, stages, roles.batch, 1);
  std::ranges::copy(TilesOf(context, stages, roles.rows, rows), std::back_inserter(tiles));
  if (by_panel)
    std::ranges::copy(TilesOf(context, stages, roles.columns, 1), std::back_inserter(tiles));
  return tiles;
}

// The rows whose results, across all columns, take a small part of the L2 cache.
double RowsThatFit(const Context& context, std::span<const Stage> stages, const Roles& roles) {
  std::vector<ir::SharedAxis> outer = roles.batch;
  outer.insert(outer.end(), roles.rows.begin(), roles.rows.end());
  const double row_bytes = ir::Estimate(FootprintOf(context, stages, outer)) * sizeof(float);
  double weight_bytes = 0;
  for (const ir::Param& param : context.schedule.function().params) {
    if (param.access == ir::Access::kConstant) weight_bytes += ir::Estimate(param.buffer.bytes());
  }
  const auto l2_bytes = static_cast<double>(context.target.l2_bytes);
  // Weights that do not stay in it are fetched again for each tile.
  return weight_bytes > l2_bytes / 2 ? kMaxRowsPerTile
                                     : std::min(l2_bytes / 8 / row_bytes, kMaxRowsPerTile);
}

}  // namespace

std::vector<Tile> TaskTiles(const Context& context, std::span<const Stage> stages,
                            bool packs_in_task) {
  const std::optional<int> lead = LeadOf(stages);
  if (!lead) return CacheTiles(context, stages);
  const Stage& stage = stages[*lead];
  const Roles roles(stages, *lead);
  const double depth_bytes = ir::PointsOf(stage.computation.reduce_axes) * sizeof(float);
  const double half_of_l2 = static_cast<double>(context.target.l2_bytes) / 2;

  // With many rows and a small right operand, a task takes a few rows through all the columns.
  const bool is_tall = roles.has_static_rows &&
                       roles.row_count >= kWantedTasks * static_cast<double>(stage.tile.rows) &&
                       depth_bytes * roles.column_count <= half_of_l2;
  const bool by_panel = !roles.columns.empty() && !is_tall;
  double rows = by_panel || packs_in_task ? kRowsPerPanel : RowsThatFit(context, stages, roles);
  if (roles.has_static_rows) {
    if (packs_in_task) rows *= 2;
    const double panels =
        by_panel ? roles.column_count / static_cast<double>(stage.tile.columns) : 1;
    rows = std::min(rows, roles.row_count * roles.batch_count * panels /
                              (packs_in_task ? kWantedTasks / 2 : kWantedTasks));
    // Fewer rows than this would spend their time fetching panels.
    if (by_panel || packs_in_task) rows = std::max(rows, kMaxRowsPerTile);
  }
  std::vector<Tile> tiles = ContractionTiles(context, stages, roles, rows, by_panel);
  // Large weights would be fetched again for each row of a picture, however short that is in a
  // call.
  if (by_panel && roles.rows.size() > 1 && depth_bytes * roles.column_count > half_of_l2 &&
      roles.column_count >= kFewPanels * static_cast<double>(stage.tile.columns)) {
    const Sym& width = stage.computation.axes[roles.rows.back()[*lead]].extent();
    Tile& height = tiles[roles.batch.size() + roles.rows.size() - 2];
    if (!width.is_constant()) height.size = Max(FloorDiv(kPixelsPerPanel, Max(width, 1)), 1);
  }
  return tiles;
}

std::vector<Tile> CacheTiles(const Context& context, std::span<const Stage> stages) {
  if (const std::optional<int> lead = LeadOf(stages)) {
    const Roles roles(stages, *lead);
    return ContractionTiles(context, stages, roles, RowsThatFit(context, stages, roles), false);
  }
  const std::vector<ir::SharedAxis> axes = OpenAxesOf(stages);
  const Sym footprint = FootprintOf(context, stages, axes);
  double points = kTileElements / ir::Estimate(footprint);
  const int largest = ir::LargestOf(ComputationsOf(stages));
  const ir::Computation& most = stages[largest].computation;
  const bool cuts_columns = !axes.empty() && axes.back()[largest] + 1 == most.axes.size() &&
                            stages[largest].kind != Stage::Kind::kRowReduce;
  // Rows that lie far apart are fetched well only in long runs, so these tiles fill the next cache.
  if (cuts_columns) {
    const double fitting =
        static_cast<double>(context.target.l2_bytes) / 32 / ir::Estimate(footprint);
    points = std::max(
        points, std::min({kLongRun, fitting,
                          ir::PointsOf(ir::AxesOfMember(axes, largest, most)) / kWantedTasks}));
  }
  // A long column reduction is a task's worth by itself, so only its width is left to choose.
  if (stages[largest].kind == Stage::Kind::kColumnReduce) {
    const double width =
        std::max(ir::PointsOf(most.axes) / kWantedTasks, 2.0 * context.target.lanes());
    points = cuts_columns ? std::min({points, ir::Estimate(most.axes.back().extent()), width})
                          : points / ir::PointsOf(most.reduce_axes);
  }
  if (footprint.is_constant() || axes.empty()) return TilesOf(context, stages, axes, points);
  // Rows of a length that varies: as many as fit in each call, unless vectors run across them.
  std::vector<Tile> tiles = TilesOf(context, stages, axes, 1);
  if (tiles.back().size != 1) return TilesOf(context, stages, axes, points);
  tiles.back().size = Max(FloorDiv(static_cast<int64_t>(kTileElements), Max(footprint, 1)), 1);
  return tiles;
}

}  // namespace cinter::schedule
