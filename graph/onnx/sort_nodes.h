#pragma once

#include <string_view>
#include <vector>

#include "graph/onnx/proto.h"

namespace cinter::graph::onnx {

// The node's inputs, and what its subgraphs capture.
std::vector<std::string_view> NamesUsedBy(const Node& node);

// Puts each node after its producers, keeping the file's order where that allows. Drops the nodes
// that lead to no output and the initializers that nothing uses, and fills in the captures. Throws
// Error for a cycle, or a value that two nodes define.
void SortNodes(GraphProto& graph);

}  // namespace cinter::graph::onnx
