#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "cinter/session.h"
#include "python/without_gil.h"

namespace cinter::python {

// RunOptions.terminate, which calls read without the GIL.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

// Stops a call if its flag is set or if a signal's handler raises, as that of Ctrl-C does.
class StopCheck {
 public:
  // `flag` may be null.
  explicit StopCheck(const StopFlag* flag) : flag_(flag) {}

  // Calls `call` with RunOptions and without the GIL. Passes on what a handler raised.
  template <class Call>
  void Around(const Call& call) {
    try {
      const WithoutGil release;
      call(RunOptions{.should_stop = [this] { return ShouldStop(); }});
    } catch (const Cancelled&) {
      if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
      throw;
    }
  }

 private:
  bool ShouldStop();

  const StopFlag* const flag_;
  std::optional<int64_t> next_look_ms_;  // When to look for signals.
};

}  // namespace cinter::python
