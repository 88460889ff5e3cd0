#include "schedule/tactics/memory_traffic.h"

#include <algorithm>

#include "schedule/tactics/register_tile.h"
#include "schedule/tactics/tiling.h"
#include "schedule/tactics/vector_loops.h"

namespace cinter::schedule {
namespace {

// What one process can count on of a last-level cache. A larger one is in slices, or shared with
// many other cores.
constexpr int64_t kMostCache = 32 << 20;

// What a size that varies counts as, where tensors are compared with each other.
constexpr int64_t kLargeSize = 1024;

}  // namespace

std::optional<int64_t> BytesWorthStreaming(const Context& context, const Stage& stage) {
  const ir::Buffer& result = stage.computation.output();
  if (stage.kind != Stage::Kind::kMap || stage.spatial.empty() || !context.IsOutput(result))
    return std::nullopt;
  // Whole cache lines must be written at once.
  const Sym line = result.shape().back() * SizeOf(result.dtype());
  const bool straddles = result.rank() > 1 && Mod(line, kCacheLine).lower() > 0;
  if (straddles || line.upper() < 4 * kCacheLine || SizeOf(result.dtype()) < 4 || !IsPlain(stage))
    return std::nullopt;
  // The kernel's traffic, as a multiple of the result. Of a table, it reads only a part.
  constexpr double kMostTraffic = 8;
  double traffic = 0;
  for (const ir::Param& param : context.schedule.function().params) {
    const double share =
        ir::Estimate(param.buffer.bytes(), kLargeSize) / ir::Estimate(result.bytes(), kLargeSize);
    traffic += param.access == ir::Access::kConstant ? std::min(share, 1.0) : share;
  }
  const auto cache = static_cast<double>(std::min(context.target.l3_bytes, kMostCache));
  const auto least = static_cast<int64_t>(cache / std::min(traffic, kMostTraffic)) + 1;
  return result.bytes().upper() >= least ? std::optional(least) : std::nullopt;
}

size_t InterleaveMaps(const Context& context, std::span<Stage> stages) {
  if (stages[0].kind != Stage::Kind::kMap) return 1;
  const std::span<Stage> maps = stages.first(1 + EpilogueLength(stages));
  const auto streams = [&](const Stage& map) {
    return BytesWorthStreaming(context, map).has_value();
  };
  if (maps.size() < 2 || std::ranges::none_of(maps, streams) || !std::ranges::all_of(maps, IsPlain))
    return maps.size();
  const int64_t width = WidthFor(context, maps, Sym::kInfinity);
  const std::vector<LoopRef> loops = TileTogether(
      context, maps, TilesOf(context, maps, OpenAxesOf(maps), static_cast<double>(width)));
  if (!loops.empty()) context.schedule.PartitionLoop(loops.back());
  return maps.size();
}

}  // namespace cinter::schedule
