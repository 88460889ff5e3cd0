#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace cinter::python {

// Releases the GIL for as long as it lives.
//
// Once Python is exiting, it ends a daemon thread that asks for the GIL by unwinding its stack.
// That would abort the process in a destructor, so the thread waits here for the end instead.
class WithoutGil {
 public:
  WithoutGil() = default;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* const state_ = PyEval_SaveThread();
};

}  // namespace cinter::python
