#pragma once

#include <string>

#include "cinter/inspect.h"

namespace cinter::cli {

// An HTML page that needs no other file and runs no script: the graph coloured by group, and beside
// it the facts and the IR of the group that was clicked.
std::string ExplainPage(const std::string& title, const Explanation& explanation);

}  // namespace cinter::cli
