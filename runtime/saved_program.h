#pragma once

#include <string>
#include <vector>

#include "base/target.h"
#include "runtime/plan.h"

// Plans in a file, which run without the compiler. The file holds a header, the weights, each once
// and aligned so that it can be used where it is mapped, and then the plans. It holds machine code
// too, so its checksum guards against damage, but not against malice.
namespace cinter::runtime {

struct SavedProgram {
  Target target;
  std::vector<Plan> plans;
  std::string directions;  // Any bytes, which tell the reader how the plans belong together.
};

// Whether the file begins as a saved program does. Throws Error if it cannot be read.
bool IsSavedProgram(const std::string& path);

// If this machine's CPU can run the plans, their weights are prepared now and stored so.
void SaveProgram(SavedProgram program, const std::string& path, int threads);

// The plans' constants lie in the mapped file. Throws Error, naming the path, if the file has
// an unknown format version, is cut off or is damaged.
SavedProgram LoadProgram(const std::string& path);

}  // namespace cinter::runtime
