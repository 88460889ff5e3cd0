#include "graph/control/outline.h"

#include "base/error.h"

namespace cinter::graph {

std::vector<int> Outline::LiveAt(int position) const {
  std::vector<int> live;
  for (int v = 0; v < variables.size(); ++v) {
    if (variables[v].written < position && position <= variables[v].last_read) live.push_back(v);
  }
  return live;
}

std::string Located(std::string_view origin, std::string_view message) {
  if (origin.empty() || message.starts_with("node '")) return std::string(message);
  return Str(origin, ": ", message);
}

}  // namespace cinter::graph
