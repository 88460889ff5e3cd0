#include "python/stop_check.h"

#include <unistd.h>

#include <ctime>

namespace cinter::python {
namespace {

// A look takes the GIL, for which another thread may keep this one waiting 5 ms.
constexpr int64_t kLookEveryMs = 200;

// This clock is several times cheaper to read than std::chrono's.
int64_t RoughMilliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

bool StopCheck::ShouldStop() {
  if (flag_ != nullptr && flag_->is_set) return true;
  const int64_t now = RoughMilliseconds();
  if (!next_look_ms_) next_look_ms_ = now + kLookEveryMs;
  if (now < *next_look_ms_) return false;
  next_look_ms_ = now + kLookEveryMs;
  if (gettid() != getpid()) return false;  // Only the main thread runs handlers.
  const nanobind::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

}  // namespace cinter::python
