#include "schedule/tactics/gpu/tiles.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "cinn_ir/loads.h"
#include "cinn_ir/locality.h"
#include "cinn_ir/visit.h"

namespace cinter::schedule::gpu {
namespace {

constexpr int64_t kSide = 16;  // A product's block is this many threads each way.
constexpr int64_t kDepth = 16;
constexpr int64_t kLanes = 4;
constexpr int64_t kSquare = 32;

// Rows, then columns.
using Pair = std::array<int64_t, 2>;

// The results of one thread. More of them save loads, and fewer make more blocks.
Pair ChooseRegisterTile(const ir::Computation& sum, const std::array<int, 2>& axes,
                        const Target& target) {
  Pair tile;
  std::array<double, 2> extents;
  for (int d = 0; d < 2; ++d) {
    const Sym& extent = sum.axes[axes[d]].extent();
    extents[d] = ir::Estimate(extent);
    tile[d] = extent.is_constant() && SizeOf(sum.output().dtype()) <= 4 ? 8 : 4;
    while (tile[d] > 1 && static_cast<double>(tile[d] * kSide) >= 2 * extents[d]) tile[d] /= 2;
  }
  const auto blocks = [&] {
    return ir::PointsOf(sum.axes) / static_cast<double>(tile[0] * tile[1] * kBlockThreads);
  };
  while (blocks() < target.multiprocessors && std::max(tile[0], tile[1]) > 2) {
    tile[tile[0] >= tile[1] ? 0 : 1] /= 2;
  }
  return tile;
}

class ProductScheduler {
 public:
  ProductScheduler(IRSchedule& schedule, const Target& target, const Nest& sum,
                   const ir::MatrixProduct& product)
      : schedule_(schedule),
        sum_(sum),
        operands_{product.left, product.right},
        axes_{product.rows[0], product.columns[0]},
        tile_(ChooseRegisterTile(sum.computation, axes_, target)) {}

  std::string Run(std::span<const Nest> epilogue) {
    // Zeros fill the last tiles, so that the inner loop has no guards.
    const std::array<BlockRef, 2> copies = {CacheOperand(0), CacheOperand(1)};
    for (int d = 0; d < 2; ++d) schedule_.PadAxis(sum_.block, axes_[d], tile_[d] * kSide);
    schedule_.PadAxis(sum_.block, static_cast<int>(sum_.spatial.size()), kDepth);
    std::vector<Tiled> parts = {CutIntoTiles(sum_.spatial)};
    if (!epilogue.empty()) parts.push_back(CutIntoTiles(MergeWhole(epilogue)));
    std::vector<LoopRef> tiles;
    for (size_t level = 0; level < sum_.spatial.size(); ++level) {
      std::vector<LoopRef> loops;
      for (const Tiled& part : parts) loops.push_back(part.outer[level]);
      tiles.push_back(Merged(schedule_, loops));
    }
    const std::vector<LoopRef> depth = schedule_.Split(sum_.reduce[0], {-1, kDepth});
    schedule_.Reorder({depth[0], depth[1], parts[0].inner[0], parts[0].inner[1]});
    for (const BlockRef copy : copies) schedule_.ComputeAt(copy, depth[0]);
    schedule_.Distribute(tiles, {}, {"blockIdx.x"});
    for (int d = 0; d < 2; ++d) ScheduleCopy(copies[d], d);
    SpreadTile(parts[0].inner, {depth[1]});
    if (!epilogue.empty()) SpreadTile(parts[1].inner, {});
    return Str("contraction, ", tile_[0] * kSide, "x", tile_[1] * kSide, " tiles");
  }

 private:
  struct Tiled {
    std::vector<LoopRef> outer;
    std::array<LoopRef, 2> inner;
  };

  // The copy's last two dimensions are the reduce axis, and the rows or columns.
  BlockRef CacheOperand(int d) {
    const std::vector<Sym>& axes = sum_.computation.axes;
    std::vector<int> used;
    for (int a = 0; a < axes.size(); ++a) {
      if (a != axes_[d] && Uses(operands_[d], axes[a])) used.push_back(a);
    }
    used.insert(used.end(), {static_cast<int>(axes.size()), axes_[d]});
    return schedule_.CacheOperand(sum_.block, operands_[d], used);
  }

  std::vector<LoopRef> MergeWhole(std::span<const Nest> nests) {
    std::vector<LoopRef> merged;
    for (size_t a = 0; a < sum_.spatial.size(); ++a) {
      std::vector<LoopRef> loops;
      for (const Nest& nest : nests) loops.push_back(nest.spatial[a]);
      merged.push_back(Merged(schedule_, loops));
    }
    return merged;
  }

  Tiled CutIntoTiles(std::vector<LoopRef> loops) {
    const auto cut = [&](int d) {
      const std::vector<LoopRef> parts = schedule_.Split(loops[axes_[d]], {-1, tile_[d] * kSide});
      loops[axes_[d]] = parts[0];
      return parts[1];
    };
    const std::array<LoopRef, 2> inner = {cut(0), cut(1)};
    const Tiled tiled{loops, inner};
    loops.insert(loops.end(), inner.begin(), inner.end());
    schedule_.Reorder(loops);
    return tiled;
  }

  // Neighbouring threads take neighbouring vectors, along whichever axis the operand is stored.
  void ScheduleCopy(BlockRef copy, int d) {
    ir::Computation alone = sum_.computation;
    alone.values = {operands_[d]};
    const ir::Expr load = ir::DominantLoad(alone);
    std::vector<LoopRef> loops = schedule_.GetLoops(copy);
    loops.erase(loops.begin(), loops.end() - 2);
    if (IsContiguous(load, alone.reduce_axes[0])) {
      std::swap(loops[0], loops[1]);
      schedule_.Reorder(loops);
    }
    const std::vector<LoopRef> vectors =
        schedule_.Split(loops[1], {-1, std::min(tile_[d], kLanes)});
    schedule_.Unroll(schedule_.Distribute({loops[0], vectors[0]}, {kSide, kSide},
                                          {"", "threadIdx.y", "threadIdx.x"})[0]);
    schedule_.Vectorize(vectors[1]);
  }

  // A thread's results come in groups of 4 by 4, so that a warp reads shared memory without a gap.
  void SpreadTile(const std::array<LoopRef, 2>& inner, const std::vector<LoopRef>& reduce) {
    std::vector<LoopRef> order;
    std::vector<LoopRef> own;
    std::vector<LoopRef> lanes;
    for (int d = 0; d < 2; ++d) {
      const std::vector<LoopRef> parts =
          schedule_.Split(inner[d], {-1, std::min(tile_[d], kLanes)});
      const std::vector<LoopRef> dealt =
          schedule_.Distribute({parts[0]}, {kSide}, {"", d == 0 ? "threadIdx.y" : "threadIdx.x"});
      order.push_back(dealt[1]);
      own.push_back(dealt[0]);
      lanes.push_back(parts[1]);
    }
    own.push_back(lanes[0]);
    for (const auto& more : {reduce, own, {lanes[1]}})
      order.insert(order.end(), more.begin(), more.end());
    schedule_.Reorder(order);
    for (const LoopRef loop : own) schedule_.Unroll(loop);
    schedule_.Vectorize(lanes[1]);
  }

  IRSchedule& schedule_;
  const Nest& sum_;
  std::array<ir::Expr, 2> operands_;
  std::array<int, 2> axes_;
  Pair tile_;
};

}  // namespace

std::string ScheduleProduct(IRSchedule& schedule, const Target& target, std::span<const Nest> nests,
                            const ir::MatrixProduct& product) {
  return ProductScheduler(schedule, target, nests[0], product).Run(nests.subspan(1));
}

std::optional<int> TransposedAxisOf(const ir::Computation& map) {
  const ir::Expr load = ir::DominantLoad(map);
  if (map.reducer || !load || map.axes.size() < 2) return std::nullopt;
  bool is_plain = IsDirectLoad(load);
  ir::ForEachExpr(map.values[0], [&](const ir::Expr& e) { is_plain &= e.op() != ir::Op::kIf; });
  const auto is_long = [](const Sym& axis) { return ir::Estimate(axis.extent()) >= kSquare / 2.0; };
  const Sym& last = map.axes.back();
  if (!is_plain || !is_long(last) || !Uses(load, last) || IsContiguous(load, last))
    return std::nullopt;
  for (int a = 0; a + 1 < map.axes.size(); ++a) {
    if (is_long(map.axes[a]) && IsContiguous(load, map.axes[a])) return a;
  }
  return std::nullopt;
}

std::string ScheduleTranspose(IRSchedule& schedule, const Nest& nest, int axis) {
  const ir::Expr load = ir::DominantLoad(nest.computation);
  const int last = static_cast<int>(nest.spatial.size()) - 1;
  std::vector<int> used;
  for (int a = 0; a <= last; ++a) {
    if (a != axis && Uses(load, nest.computation.axes[a])) used.push_back(a);
  }
  used.push_back(axis);
  const BlockRef copy = schedule.CacheOperand(nest.block, load, used);

  std::vector<LoopRef> order = nest.spatial;
  for (const int a : {axis, last}) {
    const std::vector<LoopRef> parts = schedule.Split(order[a], {-1, kSquare});
    order[a] = parts[0];
    order.push_back(parts[1]);
  }
  schedule.Reorder(order);
  schedule.ComputeAt(copy, order[last]);
  schedule.Distribute({order.begin(), order.end() - 2}, {}, {"blockIdx.x"});
  for (const BlockRef block : {copy, nest.block}) {
    const std::vector<LoopRef> loops = schedule.GetLoops(block);
    schedule.Unroll(schedule.Distribute({loops.back()}, {kSquare}, {"", "threadIdx.x"})[0]);
    schedule.Unroll(
        schedule.Distribute({loops.end()[-2]}, {kBlockThreads / kSquare}, {"", "threadIdx.y"})[0]);
  }
  return "transpose";
}

}  // namespace cinter::schedule::gpu
