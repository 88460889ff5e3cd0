#pragma once

#include "cinter/session.h"
#include "tools/cinter/command_line.h"

namespace cinter::cli {

// The inputs given as NAME=FILE.
Inputs LoadInputs(const Invocation& invocation, size_t call = 0);

// Those, and seeded random values for every other input that the model needs.
Inputs LoadOrGenerateInputs(const Invocation& invocation, size_t call = 0);

}  // namespace cinter::cli
