#include "schedule/tactics/cpu.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "cinn_ir/annotations.h"
#include "cinn_ir/loads.h"
#include "cinn_ir/recompute.h"
#include "schedule/tactics/grid_reduce.h"
#include "schedule/tactics/memory_traffic.h"
#include "schedule/tactics/prefetch.h"
#include "schedule/tactics/register_tile.h"
#include "schedule/tactics/tasks.h"
#include "schedule/tactics/tile_shape.h"
#include "schedule/tactics/vector_loops.h"

namespace cinter::schedule {
namespace {

// The most instructions of an epilogue that is written out for each accumulator.
constexpr int kMaxUnrolledEpilogue = 5;

// One parallel loop of a kernel, with the stages that run in it.
class PhaseScheduler {
 public:
  PhaseScheduler(const Context& context, std::span<const Stage> stages,
                 std::span<const Stage> later)
      : context_(context), stages_(stages.begin(), stages.end()), later_(later) {}

  std::string Run() && {
    for (size_t s = 0; s < stages_.size(); ++s) {
      if (IsRegisterTile(stages_[s])) PrepareRegisterTile(s);
      if (stages_[s].kind == Stage::Kind::kRowReduce) PackAlongRows(context_, stages_[s]);
      Stream(s);
    }
    const std::string name = Name();
    const auto is_made_in_task = [](const auto& entry) {
      return !std::ranges::all_of(entry.second, &Pack::is_constant);
    };
    const bool packs_in_task = std::ranges::any_of(packs_, is_made_in_task);
    const std::vector<LoopRef> tasks =
        TileTogether(context_, stages_, TaskTiles(context_, stages_, packs_in_task));
    for (const auto& [reader, packs] : packs_) {
      for (const Pack& pack : packs) {
        if (!pack.is_constant && !tasks.empty())
          context_.schedule.ComputeAt(pack.block, tasks.back());
        SchedulePack(context_, pack);
      }
    }
    if (packs_in_task && SegmentAt(0).size() < stages_.size())
      TileTogether(context_, stages_, CacheTiles(context_, stages_));
    for (size_t s = 0; s < stages_.size(); s += SegmentAt(s).size()) ScheduleSegment(SegmentAt(s));
    PrefetchNextTask(context_, stages_, tasks);
    for (const LoopRef loop : tasks) context_.schedule.Parallel(loop);
    return name;
  }

 private:
  std::string Name() const {
    const Stage& stage = stages_[ir::LargestOf(ComputationsOf(stages_))];
    if (IsRegisterTile(stage)) {
      return Str(stage.contraction ? "contraction, " : "window, ", stage.tile.rows, "x",
                 stage.tile.columns, " register tiles");
    }
    const auto has = [&](Stage::Kind kind) {
      return std::ranges::count(stages_, kind, &Stage::kind) > 0;
    };
    if (has(Stage::Kind::kRowReduce)) return "row reduce";
    if (has(Stage::Kind::kColumnReduce)) return "column reduce";
    return stage.transposed_axis ? "transpose" : "map";
  }

  // Makes the stage write a buffer of the function's own, which a new stage after it copies.
  void CacheWrite(size_t s) {
    const BlockRef copy = context_.schedule.CacheWrite(stages_[s].block, 0, ir::Scope::kGlobal);
    stages_[s].computation = ir::ComputationOf(context_.schedule.Get(stages_[s].block)).value();
    stages_.insert(stages_.begin() + static_cast<ptrdiff_t>(s) + 1, StageOf(context_, copy));
  }

  // What a later stage reads has to stay in the cache.
  void Stream(size_t s) {
    const auto reads_it = [&](const Stage& stage) {
      return Reads(stage.computation, stages_[s].computation.output());
    };
    const std::optional<int64_t> bytes = BytesWorthStreaming(context_, stages_[s]);
    // A choice at run time would double the code of a register tile's stores.
    if (bytes > stages_[s].computation.output().bytes().lower() &&
        std::ranges::any_of(stages_, IsRegisterTile))
      return;
    if (bytes && std::ranges::none_of(std::span(stages_).subspan(s + 1), reads_it))
      context_.schedule.Annotate(stages_[s].block, ir::kStreamingAnnotation, {*bytes});
  }

  // Accumulators stay in registers only if every access to them is unrolled. So a short epilogue is
  // unrolled too, and anything else reads a copy.
  void PrepareRegisterTile(size_t s) {
    stages_[s].tile = ChooseRegisterTile(context_, stages_[s]);
    const ir::Buffer result = stages_[s].computation.output();
    const auto reads_it = [&](const Stage& stage) { return Reads(stage.computation, result); };
    const std::span<const Stage> rest = std::span(stages_).subspan(s + 1);
    const bool has_short_epilogue =
        !context_.IsParam(result) && EpilogueLength(std::span(stages_).subspan(s)) > 0 &&
        ir::CostOf(rest[0].computation.values[0]) <= kMaxUnrolledEpilogue &&
        std::ranges::none_of(rest.subspan(1), reads_it) && std::ranges::none_of(later_, reads_it);
    if (!has_short_epilogue) CacheWrite(s);
    stages_[s + 1].reads_registers = true;
    packs_[stages_[s].block.id] = CacheOperands(context_, stages_[s]);
  }

  // A register tile with its epilogue, or else all the stages up to the next register tile.
  std::span<Stage> SegmentAt(size_t s) {
    const std::span<Stage> rest = std::span(stages_).subspan(s);
    if (IsRegisterTile(rest[0])) return rest.first(1 + EpilogueLength(rest));
    return {rest.begin(), std::ranges::find_if(rest, IsRegisterTile)};
  }

  void ScheduleSegment(std::span<Stage> stages) {
    if (IsRegisterTile(stages[0])) {
      ScheduleRegisterTiles(context_, stages, packs_[stages[0].block.id]);
      return;
    }
    if (stages.size() > 1 && stages.size() < stages_.size())
      TileTogether(context_, stages, CacheTiles(context_, stages));
    for (std::span<Stage> rest = stages; !rest.empty();)
      rest = rest.subspan(InterleaveMaps(context_, rest));
    for (size_t s = 0; s < stages.size();) {
      if (const size_t together = VectorizeRowsTogether(context_, stages.subspan(s))) {
        s += together;
        continue;
      }
      Stage& stage = stages[s++];
      if (stage.kind == Stage::Kind::kMap) {
        VectorizeMap(context_, stage);
        if (ReadsScatteredRows(context_, stage)) PrefetchRowsAhead(context_, stage);
      }
      if (stage.kind == Stage::Kind::kRowReduce) VectorizeRowReduce(context_, stage);
      if (stage.kind == Stage::Kind::kColumnReduce) VectorizeColumnReduce(context_, stage);
    }
  }

  const Context& context_;
  std::vector<Stage> stages_;
  std::span<const Stage> later_;
  std::map<int64_t, std::vector<Pack>> packs_;  // By the block that reads them.
};

// The stages of each phase. A reduction that is split across the grid is alone in its own.
std::vector<std::span<const Stage>> PhasesOf(std::span<const Stage> stages) {
  std::vector<std::span<const Stage>> phases;
  for (; !stages.empty(); stages = stages.subspan(phases.back().size())) {
    size_t count = stages.size();
    while (count > 1 && !HasEnoughTiles(stages.first(count))) --count;
    phases.push_back(stages.first(count));
  }
  return phases;
}

// A map of one input that a later phase reads, and that would go to memory and back in between.
std::optional<BlockRef> FindMapToRecompute(const Context& context, std::span<const Stage> stages) {
  constexpr int kMaxCost = 16;
  for (const std::span<const Stage> phase : PhasesOf(stages)) {
    const std::span<const Stage> later(phase.end(), stages.end());
    for (const Stage& stage : phase) {
      const ir::Computation& map = stage.computation;
      const auto is_large = [&](const ir::Expr& load) {
        return ir::AxesUsedBy(load, map.axes) == map.axes;
      };
      const auto reads_it = [&](const Stage& s) { return Reads(s.computation, map.output()); };
      if (!map.reducer && !context.IsParam(map.output()) &&
          map.output().bytes().upper() > 4 * context.target.l2_bytes &&
          ir::CostOf(map.values[0]) <= kMaxCost && ir::IsSafeToRecompute(map.values[0]) &&
          std::ranges::count_if(ir::LoadsOf(map), is_large) == 1 &&
          context.IsParam(ir::DominantLoad(map)->buffer) && std::ranges::any_of(later, reads_it) &&
          std::ranges::none_of(later, IsRegisterTile)) {
        return stage.block;
      }
    }
  }
  return std::nullopt;
}

std::vector<Stage> StagesOf(const Context& context) {
  std::vector<Stage> stages;
  for (const BlockRef block : context.schedule.GetAllBlocks())
    stages.push_back(StageOf(context, block));
  return stages;
}

}  // namespace

std::string ScheduleForCpu(IRSchedule& schedule, const Target& target) {
  const Context context{schedule, target};
  std::vector<Stage> stages = StagesOf(context);
  if (const std::optional<BlockRef> map = FindMapToRecompute(context, stages)) {
    schedule.ComputeInline(*map);
    stages = StagesOf(context);
  }
  std::string name = "own loops";
  double most_points = 0;
  for (const std::span<const Stage> phase : PhasesOf(stages)) {
    std::string tactic = "grid reduce";
    if (HasEnoughTiles(phase)) {
      tactic = PhaseScheduler(context, phase,
                              {phase.data() + phase.size(), stages.data() + stages.size()})
                   .Run();
    } else {
      ScheduleGridReduce(context, phase[0]);
    }
    const double points = ir::PointsOf(phase[ir::LargestOf(ComputationsOf(phase))].computation);
    if (points > most_points) name = std::move(tactic);
    most_points = std::max(most_points, points);
  }
  return name;
}

}  // namespace cinter::schedule
