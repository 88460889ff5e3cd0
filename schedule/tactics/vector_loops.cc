#include "schedule/tactics/vector_loops.h"

#include <algorithm>

#include "cinn_ir/loads.h"

namespace cinter::schedule {
namespace {

// Enough independent chains to cover the latency of an addition.
constexpr int64_t kAccumulators = 4;
// More stages in one loop would run out of registers.
constexpr size_t kMaxTogether = 4;
// From this many rows on, the wait for each addition outweighs combining more partial results.
constexpr int64_t kLongColumn = 64;
constexpr int kLongFormula = 10;
// Past this, several copies would take long to compile, and outgrow the instruction cache.
constexpr int kHugeFormula = 200;

bool HasLongFormula(const Stage& stage) {
  const int cost = ir::CostOf(stage.computation.values[0]);
  return cost >= kLongFormula && cost < kHugeFormula;
}

void Transpose(const Context& context, const Stage& stage, LoopRef rows, LoopRef columns) {
  IRSchedule& schedule = context.schedule;
  std::vector<LoopRef> order = stage.Loops();
  std::erase_if(order, [&](LoopRef loop) { return loop == rows || loop == columns; });
  const std::vector<LoopRef> row = schedule.Split(rows, {-1, context.target.lanes()});
  const std::vector<LoopRef> column = schedule.Split(columns, {-1, context.target.lanes()});
  order.insert(order.end(), {column[0], row[0], row[1], column[1]});
  schedule.Reorder(order);
  schedule.Unroll(row[1]);
  schedule.Vectorize(column[1]);
  // A tail would repeat the whole shuffle network, which costs more to compile than masks to run.
  if (context.BoundOf(row[1]) < context.target.lanes() / 2) schedule.PartitionLoop(column[0]);
}

// The rows of a tile overlap in the processor, so a short one needs only one.
int64_t AccumulatorsFor(const Context& context, const Stage& stage) {
  const int64_t bound = context.BoundOf(stage.reduce.back());
  const int64_t vectors = bound / context.target.lanes();
  if (HasLongFormula(stage)) return 1;
  // Many short rows into one result make one long chain.
  if (vectors < 2 * kAccumulators) {
    const bool is_long =
        ir::PointsOf(stage.computation.reduce_axes) >= 4.0 * kAccumulators * context.target.lanes();
    return is_long && vectors >= 2 && vectors % 2 == 0 ? 2 : 1;
  }
  const bool is_simple = stage.computation.values.size() == 1 && bound < Sym::kInfinity;
  return is_simple && vectors >= 4 * kAccumulators ? kAccumulators : kAccumulators / 2;
}

// Cuts the stage's last loop into steps of several vectors, and returns the loop over the steps. A
// reduction keeps a partial result for each lane of a step. The iterations of a `jammed` spatial
// loop take each step together.
LoopRef WalkRow(const Context& context, Stage& stage, int64_t vectors, int64_t width,
                std::optional<LoopRef> jammed = {}) {
  IRSchedule& schedule = context.schedule;
  const std::vector<LoopRef> parts = schedule.Split(stage.Loops().back(), {-1, vectors, width});
  if (jammed) {
    std::vector<LoopRef> order = stage.reduce;
    order.back() = parts[0];
    order.push_back(*jammed);
    schedule.Reorder(order);
    schedule.Unroll(*jammed);
  }
  // The blocks that combine have a loop for the lanes, and around it those that were unrolled.
  const auto combine_in_registers = [&](BlockRef block, int unrolled) {
    const std::vector<LoopRef> loops = schedule.GetLoops(block);
    for (int l = 0; l < unrolled; ++l) schedule.Unroll(loops[loops.size() - 2 - l]);
    schedule.Vectorize(loops.back());
  };
  if (!stage.reduce.empty()) {
    const BlockRef lanes = schedule.Rfactor(parts[2], -1);
    stage.inner_block = lanes;
    if (vectors > 1) {
      stage.inner_block = schedule.Rfactor(parts[1], -2);
      combine_in_registers(lanes, jammed ? 2 : 1);
    }
    combine_in_registers(stage.block, jammed ? 1 : 0);
  }
  schedule.PartitionLoop(parts[0]);
  schedule.Unroll(parts[1]);
  schedule.Vectorize(parts[2]);
  return parts[0];
}

// Whether the stage walks the same rows as those before it, and needs of them only the element at
// hand.
bool CanJoin(const Context& context, std::span<const Stage> before, const Stage& stage) {
  const std::vector<Sym> axes = ir::AllAxesOf(stage.computation);
  const bool walks_rows = IsPlain(stage) && (stage.kind == Stage::Kind::kRowReduce
                                                 ? stage.reduce.size() == 1
                                                 : stage.kind == Stage::Kind::kMap &&
                                                       !axes.empty() && stage.spatial.back());
  if (!walks_rows || before.empty()) return walks_rows;
  const auto extent_of = [&](LoopRef loop) { return context.schedule.Get(loop).extent(); };
  if (!std::ranges::equal(stage.Loops(), before[0].Loops(), {}, extent_of, extent_of)) return false;
  return std::ranges::all_of(ir::LoadsOf(stage.computation), [&](const ir::Expr& load) {
    const auto writer = std::ranges::find_if(
        before, [&](const Stage& earlier) { return Writes(earlier.computation, load->buffer); });
    return writer == before.end() || std::ranges::equal(load->args, axes, {}, ir::AsSym);
  });
}

}  // namespace

int64_t WidthFor(const Context& context, const Stage& stage, int64_t bound) {
  const int64_t lanes = context.target.lanes();
  if (!HasLongFormula(stage) || !stage.unrolled_axes.empty()) return lanes;
  const int64_t most = lanes * context.target.vector_registers / 8;
  // A tail costs as much as a whole step, which a row of unknown length may not make up for.
  return std::min(RoundUp(bound == Sym::kInfinity ? 2 * lanes : bound, lanes), most);
}

int64_t WidthFor(const Context& context, std::span<const Stage> stages, int64_t bound) {
  int64_t width = 0;
  for (const Stage& stage : stages) width = std::max(width, WidthFor(context, stage, bound));
  return width;
}

void VectorizeMap(const Context& context, Stage& stage) {
  if (stage.spatial.empty() || !stage.spatial[stage.vector_axis]) return;
  if (stage.transposed_axis && stage.spatial[*stage.transposed_axis]) {
    Transpose(context, stage, *stage.spatial[*stage.transposed_axis], *stage.spatial.back());
    return;
  }
  const LoopRef along = *stage.spatial[stage.vector_axis];
  std::vector<LoopRef> order = stage.Loops();
  const int64_t width = WidthFor(context, stage, context.BoundOf(along));
  const std::vector<LoopRef> vectors = context.schedule.Split(along, {-1, width});
  std::ranges::replace(order, along, vectors[0]);
  // These go right around the vector, so that the formulas share their loads.
  for (const int axis : stage.unrolled_axes) {
    if (!stage.spatial[axis]) continue;
    std::erase(order, *stage.spatial[axis]);
    order.push_back(*stage.spatial[axis]);
    context.schedule.Unroll(order.back());
  }
  order.push_back(vectors[1]);
  context.schedule.Reorder(order);
  context.schedule.PartitionLoop(vectors[0]);
  context.schedule.Vectorize(vectors[1]);
}

void VectorizeRowReduce(const Context& context, Stage& stage) {
  const int64_t width = WidthFor(context, stage, context.BoundOf(stage.reduce.back()));
  if (stage.reduce.size() == 1 && context.BoundOf(stage.reduce[0]) <= width) {
    context.schedule.Vectorize(stage.reduce[0]);
    return;
  }
  const std::optional<LoopRef> jammed =
      stage.unrolled_axes.empty() ? std::nullopt : stage.spatial.back();
  WalkRow(context, stage, AccumulatorsFor(context, stage), width, jammed);
}

size_t VectorizeRowsTogether(const Context& context, std::span<Stage> stages) {
  size_t count = 0;
  while (count < std::min(stages.size(), kMaxTogether) &&
         CanJoin(context, stages.first(count), stages[count]))
    ++count;
  while (count > 0 && stages[count - 1].kind != Stage::Kind::kRowReduce) --count;
  if (count < 2) return 0;
  stages = stages.first(count);
  const int64_t bound = context.BoundOf(stages.back().reduce.back());
  const int64_t width = WidthFor(context, stages, bound);
  if (bound <= width) return 0;
  const int64_t vectors =
      width > context.target.lanes() ? 1 : AccumulatorsFor(context, stages.back());

  std::vector<std::vector<LoopRef>> levels(stages[0].Loops().size());
  for (Stage& stage : stages) {
    std::vector<LoopRef> loops = stage.Loops();
    loops.back() = WalkRow(context, stage, vectors, width);
    for (size_t l = 0; l < loops.size(); ++l) levels[l].push_back(loops[l]);
  }
  for (const std::vector<LoopRef>& level : levels) context.schedule.Merge(level);
  return count;
}

void VectorizeColumnReduce(const Context& context, Stage& stage) {
  if (!stage.spatial.back()) return;
  const LoopRef columns = *stage.spatial.back();
  std::vector<LoopRef> order = stage.Loops();
  std::erase(order, columns);
  order.push_back(columns);
  IRSchedule& schedule = context.schedule;
  schedule.Reorder(order);
  const int64_t bound = context.BoundOf(columns);
  const int64_t width = WidthFor(context, stage, bound);
  const auto vectorize = [&](LoopRef loop) {
    const std::vector<LoopRef> vectors = schedule.Split(loop, {-1, width});
    schedule.PartitionLoop(vectors[0]);
    schedule.Vectorize(vectors[1]);
    if (context.BoundOf(vectors[0]) <= kAccumulators) schedule.Unroll(vectors[0]);
  };
  // Narrow rows take turns at several accumulators, so that no step waits for the one before.
  if (bound <= kAccumulators * context.target.lanes() && !stage.computation.where &&
      context.BoundOf(stage.reduce.back()) >= kLongColumn) {
    const int64_t turns =
        bound <= 2 * context.target.lanes() && !HasLongFormula(stage) ? kAccumulators : 2;
    const std::vector<LoopRef> parts = schedule.Split(stage.reduce.back(), {-1, turns});
    stage.inner_block = schedule.Rfactor(parts[1], -2);
    schedule.PartitionLoop(parts[0]);
    schedule.Unroll(parts[1]);
    const std::vector<LoopRef> loops = schedule.GetLoops(stage.block);
    schedule.Unroll(loops[loops.size() - 2]);
    vectorize(loops.back());
  }
  vectorize(columns);
}

}  // namespace cinter::schedule
