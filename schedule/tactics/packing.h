#pragma once

#include <span>
#include <vector>

#include "schedule/tactics/stage.h"

// Copies of a register tile's operands, laid out in the order in which the tiles read them.
namespace cinter::schedule {

struct Pack {
  BlockRef block;
  bool is_constant = false;  // Then it runs once, at load.
  bool is_padded = false;    // To whole panels, as the reader is.
  int reduce_rank = 0;       // How many of its axes the reader reduces over.
  int64_t columns = 0;       // Of a panel.
};

// Gives the stage's vector operands blocks that copy them, and pads the stage to whole panels if
// those are all that it reads along its last axis. It must write one of the function's own buffers.
std::vector<Pack> CacheOperands(const Context& context, const Stage& stage);

// Gives a row reduction copies, made at load, of the weights that lie across its rows.
void PackAlongRows(const Context& context, const Stage& stage);

// Stores the copy panel by panel and schedules its block: in parallel if it runs at load.
void SchedulePack(const Context& context, const Pack& pack);

bool IsPadded(std::span<const Pack> packs);
ir::Buffer PackedBufferOf(const Context& context, const Pack& pack);

}  // namespace cinter::schedule
