#pragma once

#include <span>

#include "schedule/tactics/stage.h"

namespace cinter::schedule {

// While a task works, asks for the part of each large tensor that the next task will walk. A
// processor foresees one plain stream, but neither tiles nor gathers, and it stops fetching while a
// task works on what it has. Runs once the stages are scheduled.
void PrefetchNextTask(const Context& context, std::span<const Stage> stages,
                      std::span<const LoopRef> tasks);

// Whether a map reads short rows that lie far apart in a large tensor, which no processor foresees.
bool ReadsScatteredRows(const Context& context, const Stage& map);
// Makes such a map, or the copy of a panel, ask for later rows. It must be vectorized already.
void PrefetchRowsAhead(const Context& context, const Stage& copy);

}  // namespace cinter::schedule
