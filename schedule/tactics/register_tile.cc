#include "schedule/tactics/register_tile.h"

#include <algorithm>
#include <cmath>

#include "cinn_ir/annotations.h"
#include "cinn_ir/visit.h"
#include "schedule/tactics/tiling.h"
#include "schedule/tactics/vector_loops.h"

namespace cinter::schedule {
namespace {

constexpr int64_t kStreamDistance = 4096;  // In bytes.

// Whether the last reduce axis only picks fields from the words that a contraction has loaded.
bool StaysInOneWord(const Stage& stage) {
  constexpr int64_t kMaxFields = 16;
  const Sym& last = stage.computation.reduce_axes.back();
  const auto moves = [&](const ir::Expr& panel) { return Uses(panel, last); };
  return stage.contraction && last.extent().upper() <= kMaxFields &&
         std::ranges::none_of(stage.contraction->panels, moves);
}

class TileScheduler {
 public:
  TileScheduler(const Context& context, std::span<const Pack> packs)
      : context_(context), schedule_(context.schedule), packs_(packs) {}

  void Run(std::span<Stage> stages) {
    // A contraction stays on one panel for all its rows, and a window walks memory in order.
    std::vector<Tile> panels;
    std::vector<Tile> rows;
    const Stage& stage = stages[0];
    for (ir::SharedAxis& axis : OpenAxesOf(stages)) {
      const int own = axis[0];
      const bool is_row = stage.contraction && std::ranges::count(stage.contraction->rows, own) > 0;
      const int64_t size = own == stage.tile.row_axis ? stage.tile.rows : 1;
      (is_row ? rows : panels)
          .push_back(
              {std::move(axis), own + 1 == stage.spatial.size() ? stage.tile.columns : size});
    }
    for (std::vector<Tile>* tiles : {&panels, &rows}) std::ranges::sort(*tiles, {}, &Tile::axis);

    CutInto(stages, panels);
    const std::optional<int64_t> depth = rows.empty() ? std::nullopt : BlockDepthOf(stage);
    if (!depth) return Finish(stages, rows);
    std::vector<Stage> blocked = CutIntoBlocks(stage, *depth);
    for (Tile& tile : rows) tile.axis.assign(blocked.size(), tile.axis[0]);
    Finish(blocked, rows);
    for (Stage& epilogue : stages.subspan(1)) VectorizeMap(context_, epilogue);
  }

 private:
  std::vector<LoopRef> CutInto(std::span<Stage> stages, std::span<const Tile> tiles) {
    std::vector<LoopRef> loops;
    for (const Tile& tile : tiles) {
      std::ranges::copy(TileTogether(context_, stages, std::span(&tile, 1)),
                        std::back_inserter(loops));
      const bool is_padded = tile.axis[0] + 1 == stages[0].spatial.size() && IsPadded(packs_);
      if (tile.size != 1 && !is_padded)
        SeparateWholeTiles(stages[0], *stages[0].spatial[tile.axis[0]]);
    }
    return loops;
  }

  // Partitions the innermost loop that decides whether a tile is short, or meets a border.
  void SeparateWholeTiles(const Stage& stage, LoopRef within_tile) {
    const std::vector<ir::BlockAxis>& axes = schedule_.Get(stage.block).axes;
    const Sym var = schedule_.Get(within_tile).var;
    const Sym binding = std::ranges::find_if(axes, [&](const ir::BlockAxis& axis) {
                          return Uses(axis.binding, var);
                        })->binding;
    std::vector<LoopRef> loops = schedule_.GetLoops(stage.block);
    std::erase_if(loops, [&](LoopRef loop) {
      return loop == within_tile || !Uses(binding, schedule_.Get(loop).var);
    });
    if (!loops.empty()) schedule_.PartitionLoop(loops.back());
  }

  // A panel and the one being prefetched must stay in the L2 cache while the rows stream past. For
  // a deeper panel: how much of the first reduce axis makes a block that does.
  std::optional<int64_t> BlockDepthOf(const Stage& stage) const {
    const ir::Computation& computation = stage.computation;
    const ir::Expr& panel = stage.contraction->panels[0];
    const double column_bytes =
        stage.contraction->has_constant_panels && !stage.tile.unpacks_once
            ? ir::PointsOf(ir::AxesUsedBy(panel, computation.reduce_axes)) * SizeOf(panel.dtype())
            : ir::PointsOf(computation.reduce_axes) * SizeOf(computation.output().dtype());
    const double bytes = column_bytes * static_cast<double>(stage.tile.columns);
    const double blocks = std::ceil(bytes / static_cast<double>(context_.target.l2_bytes) * 4);
    const Sym& extent = computation.reduce_axes[0].extent();
    if (blocks <= 1 || !extent.is_constant()) return std::nullopt;
    const int64_t depth = CeilDiv(extent, static_cast<int64_t>(blocks)).value();
    return computation.reduce_axes.size() == 1 ? RoundUp(depth, context_.target.lanes()) : depth;
  }

  // Gives the stage that sums one block in registers, and the one that adds that to the total.
  std::vector<Stage> CutIntoBlocks(const Stage& stage, int64_t depth) {
    Stage partial = stage;
    const std::vector<LoopRef> parts = schedule_.Split(stage.reduce[0], {-1, depth});
    partial.reduce[0] = parts[1];
    std::vector<LoopRef> order = partial.Loops();
    order.insert(order.begin(), parts[0]);
    schedule_.Reorder(order);
    partial.block = schedule_.Rfactor(parts[0], 0);

    Stage total = stage;
    total.reduce.clear();
    total.reads_registers = true;
    std::vector<LoopRef> loops = schedule_.GetLoops(stage.block);
    for (auto loop = total.spatial.rbegin(); loop != total.spatial.rend(); ++loop) {
      if (!*loop) continue;
      *loop = loops.back();
      loops.pop_back();
    }
    schedule_.Merge({parts[0], loops.back()});
    return {partial, total};
  }

  void Finish(std::span<Stage> stages, std::span<const Tile> rows) {
    const std::vector<LoopRef> row_loops = CutInto(stages, rows);
    for (const Stage& stage : stages)
      UnrollTile(stage, &stage == stages.data() || stage.reads_registers);
    if (!stages[0].contraction) return;
    if (stages[0].tile.unpacks_once && !row_loops.empty())
      schedule_.Annotate(row_loops.back(), ir::kUnpackAnnotation, {1});
    for (const Pack& pack : packs_) PrefetchNextPanel(stages[0], pack, row_loops);
  }

  // Leaves the stage's loops as (reduce…, rows, vectors, lanes).
  void UnrollTile(const Stage& stage, bool in_registers) {
    std::vector<LoopRef> order = stage.Loops();
    std::ranges::rotate(order, order.end() - std::ssize(stage.reduce));
    if (stage.tile.sliding_axis) {
      const auto sliding = order.begin() + *stage.tile.sliding_axis;
      schedule_.Unroll(*sliding);
      std::rotate(sliding, sliding + 1, order.begin() + std::ssize(stage.reduce));
    }
    if (!stage.reduce.empty() && StaysInOneWord(stage)) schedule_.Unroll(stage.reduce.back());
    schedule_.Reorder(order);
    for (size_t l = stage.reduce.size(); l + 1 < order.size() && in_registers; ++l)
      schedule_.Unroll(order[l]);
    const int64_t width = in_registers ? context_.target.lanes()
                                       : WidthFor(context_, stage, context_.BoundOf(order.back()));
    const std::vector<LoopRef> parts = schedule_.Split(order.back(), {-1, width});
    schedule_.Unroll(parts[0]);
    schedule_.Vectorize(parts[1]);
  }

  // The offset at which the stage starts to read its present panel.
  Sym PanelStartOf(const Stage& stage, const ir::Buffer& panels) {
    const std::vector<LoopRef> loops = schedule_.GetLoops(stage.block);
    SymMap origin;
    for (auto loop = std::ranges::find(loops, stage.reduce[0]); loop != loops.end(); ++loop)
      origin.emplace_back(schedule_.Get(*loop).var, 0);
    const ir::Block& block = schedule_.Get(stage.block);
    SymMap bindings;
    for (const ir::BlockAxis& axis : block.axes)
      bindings.emplace_back(axis.var, Substitute(axis.binding, origin));
    Sym start;
    ir::ForEachExpr(block.body, [&](const ir::Expr& e) {
      if (e->buffer == panels)
        start = Substitute(ir::FlatIndex(panels.shape(), e->indices())->index, bindings);
    });
    return start;
  }

  // While the tiles of one panel run, each step asks for a share of the next panel, which lies
  // right behind. So the weights stream in from memory evenly, and are there when their turn comes.
  void PrefetchNextPanel(const Stage& stage, const Pack& pack, std::span<const LoopRef> row_loops) {
    const ir::Buffer panels = PackedBufferOf(context_, pack);
    if (!pack.is_constant || pack.reduce_rank == 0 ||
        panels.bytes().upper() < context_.target.l1_bytes)
      return;
    // Words and scales do not move with the inner reduce axes.
    const std::span<const LoopRef> reduce = std::span(stage.reduce).first(pack.reduce_rank);
    Sym step = 0;
    const auto count_steps = [&](std::span<const LoopRef> loops) {
      Sym count = 1;
      for (const LoopRef handle : loops) {
        const ir::For& loop = schedule_.Get(handle);
        step = step * loop.extent() + loop.var;
        count = count * loop.extent();
      }
      return count;
    };
    const Sym tiles = count_steps(row_loops);
    const Sym panel = count_steps(reduce) * stage.tile.columns;
    // A single tile reads each weight once, so it need only look a little ahead.
    const Sym next = PanelStartOf(stage, panels) +
                     (tiles == 1 ? kStreamDistance / SizeOf(panels.dtype()) : panel);
    const Sym share = CeilDiv(stage.tile.columns, Max(tiles, 1));
    // A request covers a cache line. Where the rows vary, a single tile gets every other line,
    // which the processor completes.
    const double lines = ir::Estimate(share, 1) * SizeOf(panels.dtype()) / kCacheLine;
    const auto requests = static_cast<int64_t>(std::ceil(tiles.is_constant() ? lines : lines / 2));
    for (int64_t r = 0; r < requests; ++r) {
      schedule_.Prefetch(reduce.back(), stage.block, panels,
                         next + step * share + FloorDiv(share * r, requests), 2);
    }
  }

  const Context& context_;
  IRSchedule& schedule_;
  std::span<const Pack> packs_;
};

}  // namespace

int EpilogueLength(std::span<const Stage> stages) {
  const size_t rank = stages[0].spatial.size();
  int length = 0;
  while (length + 1 < stages.size()) {
    const Stage& next = stages[length + 1];
    if (next.computation.reducer || next.spatial.size() != rank) break;
    const std::vector<ir::SharedAxis> shared =
        ir::SharedAxesOf(ComputationsOf(stages.first(length + 2)));
    const auto keeps_vectors = [&](const ir::SharedAxis& axis) {
      return (axis.front() + 1 == rank) == (axis.back() + 1 == rank);
    };
    if (shared.size() != rank || !std::ranges::all_of(shared, keeps_vectors)) break;
    ++length;
  }
  return length;
}

void ScheduleRegisterTiles(const Context& context, std::span<Stage> stages,
                           std::span<const Pack> packs) {
  TileScheduler(context, packs).Run(stages);
}

}  // namespace cinter::schedule
