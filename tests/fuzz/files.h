#pragma once

#include <string>
#include <string_view>

namespace cinter::fuzz {

// Defined by each fuzzer. It may throw Error, but must not crash, leak or hang.
void Try(std::string_view input);

// Writes a file in a folder that is this process's own, and returns its path.
std::string WriteFile(std::string_view name, std::string_view bytes);

}  // namespace cinter::fuzz
