#pragma once

#include <optional>
#include <span>

#include "schedule/tactics/stage.h"

// Keeps memory busy, and with useful traffic only, in kernels whose data outgrows the caches.
namespace cinter::schedule {

// The size from which the stage's result would leave the cache before anything read it, if it can
// get so large. Writing past the cache then saves reading its lines first.
std::optional<int64_t> BytesWorthStreaming(const Context& context, const Stage& stage);

// Where the first stages are maps of the same elements, and one streams its result, makes them
// take turns vector by vector, so that all their reads and writes are in flight together. Returns
// how many stages it has dealt with, at least 1.
size_t InterleaveMaps(const Context& context, std::span<Stage> stages);

}  // namespace cinter::schedule
