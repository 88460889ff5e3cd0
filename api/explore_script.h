#pragma once

#include <span>

#include "api/open_model.h"
#include "api/saved_model.h"

namespace cinter {

// Compiles the pieces that these calls come to, and those that other data would lead to, and adds
// them to `saved` with the script. Returns the size of the largest arena on the way.
//
// To find the latter, it runs on from each new piece with its condition reversed, or with its count
// set to 0, 1 and 2, and from each loop's edge in the other direction. Such a side run may meet
// data that no call could give, so one that fails only ends.
int64_t ExploreScript(const OpenModel& model, std::span<const Call> calls, SavedModel& saved);

}  // namespace cinter
