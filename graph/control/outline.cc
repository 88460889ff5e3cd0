#include "graph/control/outline.h"

namespace cinter::graph {

std::vector<int> Outline::LiveAt(int position) const {
  std::vector<int> live;
  for (int v = 0; v < variables.size(); ++v) {
    if (variables[v].written < position && position <= variables[v].last_read) live.push_back(v);
  }
  return live;
}

}  // namespace cinter::graph
