#pragma once

#include <vector>

#include "cinter/inspect.h"
#include "graph/graph.h"

namespace cinter {

// The model's inputs, nodes and outputs, as far as the primitives of a graph that is not yet
// rewritten tell of them.
std::vector<Explanation::Node> NodesOf(const graph::Graph& graph);

}  // namespace cinter
