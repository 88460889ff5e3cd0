#pragma once

#include "schedule/tactics/stage.h"

// The innermost loops of stages that have no register tile.
namespace cinter::schedule {

// The lanes for a loop of at most `bound` iterations over the stage's formula. A long formula gets
// several vectors at once: its steps depend on each other, and a processor looks only so far ahead
// for independent ones.
int64_t WidthFor(const Context& context, const Stage& stage, int64_t bound);
// The same for stages that share the loop.
int64_t WidthFor(const Context& context, std::span<const Stage> stages, int64_t bound);

// Vectors along the last axis; square tiles of them where the operand is transposed.
void VectorizeMap(const Context& context, Stage& stage);

// Several vectors of partial results along the last reduce axis, combined at the end.
void VectorizeRowReduce(const Context& context, Stage& stage);

// Reads row after row, each in order, into accumulators that stay in the cache.
void VectorizeColumnReduce(const Context& context, Stage& stage);

// Where the first stages walk the same rows and end in a reduction, as exp and its sum do, gives
// them one vector loop. Returns how many stages that is, which may be 0.
size_t VectorizeRowsTogether(const Context& context, std::span<Stage> stages);

}  // namespace cinter::schedule
