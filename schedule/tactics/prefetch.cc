#include "schedule/tactics/prefetch.h"

#include <algorithm>

#include "cinn_ir/annotations.h"

namespace cinter::schedule {
namespace {

// More requests at once would wait for each other.
constexpr double kMaxLinesAtOnce = 8;
// What a size that varies counts as, where requests are counted.
constexpr int64_t kLargeSize = 256;

// A stretch of a buffer, in elements.
struct Stretch {
  ir::Buffer buffer;
  Sym start;
  Sym length;
  LoopRef loop;  // Each of whose iterations has the next such stretch.
};

// The offset of the load, less what depends on data.
Sym KnownOffsetOf(const ir::Expr& load) {
  ir::Expr offset = ir::FlatIndex(load->buffer.shape(), load->indices());
  while (!AsSym(offset) && offset.op() == ir::Op::kAdd) offset = ir::Expr(offset.arg(1));
  return AsSym(offset).value_or(0);
}

// What the next task adds to the part of the buffer that this one walks, if that is dense.
std::optional<Stretch> NextStretchOf(const Context& context, const Stage& stage,
                                     const ir::Expr& access, std::span<const LoopRef> tasks) {
  IRSchedule& schedule = context.schedule;
  const std::vector<Sym> axes = ir::AllAxesOf(stage.computation);
  const Sym offset = KnownOffsetOf(access);
  SymMap bindings;
  for (size_t a = 0; a < stage.spatial.size(); ++a)
    bindings.emplace_back(axes[a], schedule.Get(stage.block).axes[a].binding);
  const Sym walk = Substitute(offset, bindings);
  for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
    const Sym var = schedule.Get(*task).var;
    const std::optional<Sym> advance = CoefficientOf(walk, var);
    // One tile holds all of a small picture's row.
    const bool has_no_next = ir::Estimate(var.extent(), 4 * kLargeSize) <= 1;
    if (advance == Sym(0) || has_no_next) continue;
    if (!advance || advance->lower() < 0) return std::nullopt;
    SymMap origin;
    double reach = 0;
    for (const Sym& index : SymbolsOf(walk)) {
      const auto is_its_loop = [&](LoopRef loop) { return schedule.Get(loop).var == index; };
      if (!index.is_index() || std::any_of(task, tasks.rend(), is_its_loop)) continue;
      origin.emplace_back(index, 0);
      reach += (ir::Estimate(index.extent()) - 1) *
               std::abs(ir::Estimate(CoefficientOf(walk, index).value_or(Sym::kInfinity)));
    }
    const double length = ir::Estimate(*advance);
    if (reach > 4 * length ||
        length * SizeOf(access.dtype()) > static_cast<double>(context.target.l2_bytes) / 2)
      return std::nullopt;
    // Windows reach into the next task's part, so that much is there already.
    const Sym overlap = advance->is_constant() ? std::max<int64_t>(reach - length, 0) : 0;
    return Stretch{access->buffer, Substitute(walk, origin) + *advance + overlap, *advance, *task};
  }
  return std::nullopt;
}

bool Gathers(const Stage& stage) {
  return std::ranges::any_of(ir::LoadsOf(stage.computation), [](const ir::Expr& load) {
    return !load->args.empty() && !AsSym(load->args.back());
  });
}

std::vector<Stretch> NextStretchesOf(const Context& context, std::span<const Stage> stages,
                                     std::span<const LoopRef> tasks) {
  // Register tiles leave the load ports time for more requests, and gain from the nearer caches
  // too.
  const bool has_tiles = std::ranges::any_of(stages, IsRegisterTile);
  const int64_t least_bytes = has_tiles ? context.target.l2_bytes / 2 : context.target.l2_bytes * 2;
  std::vector<Stretch> stretches;
  for (const Stage& stage : stages) {
    const ir::Buffer& result = stage.computation.output();
    std::vector<ir::Expr> accesses = ir::LoadsOf(stage.computation);
    std::erase_if(accesses, [&](const ir::Expr& load) { return context.IsOutput(load->buffer); });
    if (has_tiles && !ir::FindAnnotation(context.schedule.Get(stage.block).annotations,
                                         ir::kStreamingAnnotation))
      accesses.push_back(ir::Load(result, stage.computation.axes));
    for (const ir::Expr& access : accesses) {
      const ir::Buffer& buffer = access->buffer;
      if (!context.IsParam(buffer) || context.IsConstant(buffer) ||
          buffer.bytes().upper() < least_bytes ||
          std::ranges::count(stretches, buffer, &Stretch::buffer) > 0)
        continue;
      if (const std::optional<Stretch> next = NextStretchOf(context, stage, access, tasks))
        stretches.push_back(*next);
    }
  }
  return stretches;
}

// Spreads the requests evenly over the carrier's loops.
void Spread(const Context& context, const Stretch& stretch, const Stage& carrier,
            std::span<const LoopRef> tasks) {
  IRSchedule& schedule = context.schedule;
  const BlockRef block = carrier.inner_block.value_or(carrier.block);
  const std::vector<LoopRef> loops = schedule.GetLoops(block);
  const int64_t line = kCacheLine / SizeOf(stretch.buffer.dtype());
  const auto inside_task = std::ranges::find(loops, tasks.back()) + 1;
  auto next = std::ranges::find(loops, stretch.loop) + 1;
  Sym step = 0;
  Sym steps = 1;
  const auto share = [&] { return CeilDiv(stretch.length, Max(steps * line, 1)); };
  for (; next != loops.end(); ++next) {
    const ir::For& loop = schedule.Get(*next);
    // The loop of a register tile's multiplications has few slots to spare.
    const bool is_tight = carrier.contraction && *next == carrier.reduce.back();
    if (loop.kind != ir::LoopKind::kSerial ||
        (next > inside_task &&
         ir::Estimate(share(), kLargeSize) <= kMaxLinesAtOnce * (is_tight ? 2 : 1)))
      break;
    const std::optional<Sym> extent = UpperBound(loop.extent(), &Sym::is_index);
    if (!extent) break;
    step = step * *extent + loop.var;
    steps = steps * *extent;
  }
  const double lines = ir::Estimate(share(), kLargeSize);
  if (next <= inside_task || lines > 8 * kMaxLinesAtOnce) return;
  schedule.Prefetch(*(next - 1), block, stretch.buffer,
                    stretch.start + step * CeilDiv(stretch.length, Max(steps, 1)), 2,
                    static_cast<int64_t>(lines) * line);
}

}  // namespace

void PrefetchRowsAhead(const Context& context, const Stage& copy) {
  constexpr int64_t kRowsAhead = 16;
  const std::vector<Sym>& axes = copy.computation.axes;
  const ir::Expr load = ir::DominantLoad(copy.computation);
  if (!load || !context.IsParam(load->buffer) || !AsSym(load.arg(0))) return;
  IRSchedule& schedule = context.schedule;
  const std::vector<LoopRef> loops = schedule.GetLoops(copy.block);
  SymMap ahead;
  for (size_t a = 0; a < axes.size(); ++a) {
    const Sym position =
        Substitute(schedule.Get(copy.block).axes[a].binding, {{schedule.Get(loops.back()).var, 0}});
    ahead.emplace_back(axes[a], position + (a + 2 == axes.size() ? kRowsAhead : 0));
  }
  schedule.Prefetch(loops[loops.size() - 2], copy.block, load->buffer,
                    Substitute(load.arg(0)->index, ahead), 1, context.BoundOf(loops.back()));
}

bool ReadsScatteredRows(const Context& context, const Stage& map) {
  constexpr int64_t kShortRow = 8 * kCacheLine;
  const std::vector<Sym>& axes = map.computation.axes;
  const ir::Expr load = ir::DominantLoad(map.computation);
  if (!load || axes.size() < 2 || !map.spatial.back() || !IsPlain(map)) return false;
  const auto bytes = [&](const Sym& elements) { return elements * SizeOf(load.dtype()); };
  return load->buffer.bytes().lower() > 2 * context.target.l2_bytes &&
         ir::StrideOf(load, axes.back()) == Sym(1) &&
         bytes(axes.back().extent()).upper() <= kShortRow &&
         bytes(ir::StrideOf(load, axes[axes.size() - 2]).value_or(0)).lower() >= 2 * kShortRow;
}

void PrefetchNextTask(const Context& context, std::span<const Stage> stages,
                      std::span<const LoopRef> tasks) {
  if (tasks.empty()) return;
  // The stage with the most arithmetic hides the wait best, and of equals the last.
  const auto work = [](const Stage& stage) {
    return ir::PointsOf(stage.computation) * (1 + ir::CostOf(stage.computation.values[0]));
  };
  const Stage& carrier = *std::ranges::max_element(stages.rbegin(), stages.rend(), {}, work);
  if (stages.size() == 1 && !IsRegisterTile(carrier) && !Gathers(carrier)) return;

  for (const Stretch& stretch : NextStretchesOf(context, stages, tasks))
    Spread(context, stretch, carrier, tasks);
}

}  // namespace cinter::schedule
