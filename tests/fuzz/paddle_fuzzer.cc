#include <algorithm>

#include "tests/fuzz/files.h"
#include "tests/fuzz/import.h"

namespace cinter {

// The input's first line is the program, and the rest its weights.
void fuzz::Try(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  WriteFile("model.pdiparams", input.substr(std::min(end + 1, input.size())));
  OpenAndImport(WriteFile("model.json", input.substr(0, end)));
}

}  // namespace cinter
