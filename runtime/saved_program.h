#pragma once

#include <string>

#include "base/target.h"
#include "runtime/plan.h"

// A plan in a file, which runs without the compiler. The file holds a header, the weights, each
// aligned so that it can be used where it is mapped, and then the plan. It holds machine code too,
// so its checksum guards against damage, but not against malice.
namespace cinter::runtime {

struct SavedProgram {
  Target target;
  Plan plan;
};

// Whether the file begins as a saved program does. Throws Error if it cannot be read.
bool IsSavedProgram(const std::string& path);

// If this machine's CPU can run the plan, its weights are prepared now and stored so.
void SaveProgram(SavedProgram program, const std::string& path, int threads);

// The plan's constants lie in the mapped file. Throws Error, naming the path, if the file has
// an unknown format version, is cut off or is damaged.
SavedProgram LoadProgram(const std::string& path);

}  // namespace cinter::runtime
