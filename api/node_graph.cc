#include "api/node_graph.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string>

#include "base/error.h"
#include "fusion/dataflow.h"

namespace cinter {
namespace {

using Node = Explanation::Node;

std::string TypeOf(const ir::Buffer& buffer) {
  return Str(buffer.dtype(), ToString(buffer.shape()));
}

}  // namespace

std::vector<Node> NodesOf(const graph::Graph& graph) {
  std::vector<Node> nodes;
  absl::flat_hash_map<ir::Buffer, int> writers;
  const auto add_source = [&](int reader, const ir::Buffer& buffer) {
    const auto writer = writers.find(buffer);
    if (writer == writers.end() || writer->second == reader) return;
    std::vector<int>& sources = nodes[reader].sources;
    if (std::ranges::count(sources, writer->second) == 0) sources.push_back(writer->second);
  };

  for (int i = 0; i < graph.inputs.size(); ++i) {
    nodes.push_back({Node::Kind::kInput, graph.signature.inputs[i].name, TypeOf(graph.inputs[i])});
    writers[graph.inputs[i]] = i;
  }
  absl::flat_hash_map<std::string, int> places;
  for (const graph::Primitive& primitive : graph.primitives) {
    const std::string name = primitive.nodes.empty() ? "" : primitive.nodes.back();
    const auto [place, is_new] = places.try_emplace(name, nodes.size());
    if (is_new) nodes.push_back({Node::Kind::kOperator, name});
    const int node = place->second;
    nodes[node].type = TypeOf(primitive.computation.output());
    for (const ir::Buffer& input : fusion::InputsOf(primitive)) add_source(node, input);
    for (const ir::Buffer& output : primitive.computation.outputs) writers[output] = node;
  }
  for (int i = 0; i < graph.outputs.size(); ++i) {
    const ir::Buffer& output = graph.outputs[i];
    nodes.push_back({Node::Kind::kOutput, graph.signature.outputs[i].name, TypeOf(output)});
    add_source(static_cast<int>(nodes.size()) - 1, output);
  }
  return nodes;
}

}  // namespace cinter
