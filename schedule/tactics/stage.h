#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/cache_line.h"
#include "base/target.h"
#include "cinn_ir/locality.h"
#include "cinn_ir/shared_axes.h"
#include "schedule/ir_schedule.h"

namespace cinter::schedule {

// What every tactic works with.
struct Context {
  bool IsConstant(const ir::Buffer& buffer) const;
  bool IsParam(const ir::Buffer& buffer) const;
  bool IsOutput(const ir::Buffer& buffer) const;
  // The most iterations that the loop can have, or Sym::kInfinity.
  int64_t BoundOf(LoopRef loop) const { return schedule.Get(loop).extent().upper(); }

  IRSchedule& schedule;
  const Target& target;
};

// Accumulators that stay in registers: `rows` along the spatial axis `row_axis`, if there is one,
// times `columns` along the last.
struct RegisterTile {
  std::optional<int> row_axis;
  int64_t rows = 1;
  int64_t columns = 1;
  // A reduce axis to write out, because each step along it loads what the next row did before.
  std::optional<int> sliding_axis;
  // Whether packed weights become floats once for many tiles, and not in the registers of each.
  bool unpacks_once = false;
};

// One block of a kernel, as the tactics see it.
struct Stage {
  enum class Kind : uint8_t {
    kMap,
    kRowReduce,     // Vectors run along the last reduce axis.
    kColumnReduce,  // Vectors run along the last spatial axis, accumulating in the cache.
    kRegisterTile,  // The same, accumulating in registers: contractions and small windows.
  };

  // The block's own loops, in their present order.
  std::vector<LoopRef> Loops() const;

  BlockRef block;
  ir::Computation computation;
  Kind kind = Kind::kMap;
  // The loop that only this block has for each axis. A spatial axis has none once a shared loop
  // has taken over all of it.
  std::vector<std::optional<LoopRef>> spatial;
  std::vector<LoopRef> reduce;

  // Of a map. Its vectors run along the last axis, or the one before if the last is very short.
  int vector_axis = -1;
  // Another axis, along which its largest operand is contiguous.
  std::optional<int> transposed_axis;
  // Short axes to write out: one after the vector axis, and those that choose between formulas. A
  // row reduction has its last axis here if a few results read the same rows.
  std::vector<int> unrolled_axes;
  // Of a map that reads a register tile's accumulators.
  bool reads_registers = false;

  std::optional<ir::Contraction> contraction;
  RegisterTile tile;
  std::optional<BlockRef> inner_block;  // The one that does the work, if Rfactor has made another.
};

inline bool IsRegisterTile(const Stage& stage) { return stage.kind == Stage::Kind::kRegisterTile; }

// Whether its vectors simply walk the last axis, with no transpose and no axis written out.
inline bool IsPlain(const Stage& stage) {
  return !stage.transposed_axis && stage.unrolled_axes.empty();
}

// The stage for a block whose innermost loops are still one for each axis.
Stage StageOf(const Context& context, BlockRef block);

std::vector<const ir::Computation*> ComputationsOf(std::span<const Stage> stages);

inline int64_t RoundUp(int64_t value, int64_t multiple) {
  return CeilDiv(value, multiple).value() * multiple;
}

}  // namespace cinter::schedule
