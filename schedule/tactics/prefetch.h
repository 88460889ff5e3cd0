#pragma once

#include <span>

#include "schedule/tactics/stage.h"

namespace cinter::schedule {

// While a task works, asks for the part of each large tensor that the next task will walk. A
// processor foresees one plain stream, but neither tiles nor gathers, and it stops fetching while a
// task works on what it has. Runs once the stages are scheduled.
void PrefetchNextTask(const Context& context, std::span<const Stage> stages,
                      std::span<const LoopRef> tasks);

}  // namespace cinter::schedule
