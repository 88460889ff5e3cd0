#pragma once

#include "cinter/error.h"

namespace cinter {

// Thrown by a call that its RunOptions told to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("the run was cancelled") {}
};

}  // namespace cinter
