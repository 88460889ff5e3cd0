#pragma once

#include <vector>

#include "cinter/inspect.h"

namespace cinter::cli {

// One line of a drawing of the graph, which runs downwards like a log of commits.
struct GraphRow {
  const Explanation::Group* group = nullptr;
  const Explanation::Node* node = nullptr;  // Null in the line that heads a group.
  std::vector<int> sources;                 // The earlier rows that it reads.
  int lane = 0;  // The column of its dot, which is its own down to its last reader.
};

// The groups of a run in order, each with its nodes. An input stands before its first reader, and
// an output after its writer. A node has a row in each group that computes a part of it.
std::vector<GraphRow> ArrangeInRows(const Explanation& explanation);

}  // namespace cinter::cli
