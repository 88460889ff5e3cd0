#include "api/npy.h"
#include "tests/fuzz/files.h"

namespace cinter {

void fuzz::Try(std::string_view input) { ReadNpy(WriteFile("tensor.npy", input)); }

}  // namespace cinter
