#include "graph/onnx/sort_nodes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <utility>

#include "base/error.h"

namespace cinter::graph::onnx {
namespace {

using Names = absl::flat_hash_set<std::string_view>;

// What a graph's outputs depend on.
struct Dependencies {
  explicit Dependencies(const GraphProto& graph);

  std::vector<bool> is_live;                // For each node.
  std::vector<std::vector<int>> producers;  // For each live node.
  std::vector<std::string_view> leaves;     // The values that no node defines, each once.
};

Dependencies::Dependencies(const GraphProto& graph)
    : is_live(graph.nodes.size()), producers(graph.nodes.size()) {
  absl::flat_hash_map<std::string_view, int> producer_of;
  for (int n = 0; n < graph.nodes.size(); ++n) {
    for (const std::string_view name : graph.nodes[n].outputs) {
      if (!name.empty() && !producer_of.emplace(name, n).second) {
        Fail("the value '", name, "' is defined twice");
      }
    }
  }
  Names seen_leaves;
  std::vector<int> pending;
  const auto use = [&](std::string_view name, std::vector<int>& uses) {
    const auto found = producer_of.find(name);
    if (found == producer_of.end()) {
      if (seen_leaves.insert(name).second) leaves.push_back(name);
      return;
    }
    uses.push_back(found->second);
    if (!is_live[found->second]) pending.push_back(found->second);
    is_live[found->second] = true;
  };
  std::vector<int> roots;
  for (const ValueInfo& output : graph.outputs) use(output.name, roots);
  while (!pending.empty()) {
    const int n = pending.back();
    pending.pop_back();
    for (const std::string_view name : NamesUsedBy(graph.nodes[n])) use(name, producers[n]);
  }
}

// A depth-first search with its own stack, since a chain of nodes may be very long.
std::vector<Node> InOrder(std::vector<Node> nodes, Dependencies& dependencies) {
  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(nodes.size());
  std::vector<Node> sorted;
  std::vector<int> stack;
  for (int root = 0; root < nodes.size(); ++root) {
    if (dependencies.is_live[root] && states[root] == State::kNew) stack.push_back(root);
    while (!stack.empty()) {
      const int n = stack.back();
      states[n] = State::kOpen;
      std::vector<int>& waiting_for = dependencies.producers[n];
      while (!waiting_for.empty() && states[waiting_for.back()] == State::kDone) {
        waiting_for.pop_back();
      }
      if (waiting_for.empty()) {
        states[n] = State::kDone;
        sorted.push_back(std::move(nodes[n]));
        stack.pop_back();
      } else if (states[waiting_for.back()] == State::kOpen) {
        Fail("node '", nodes[n].name, "' depends on its own output");
      } else {
        stack.push_back(waiting_for.back());
      }
    }
  }
  return sorted;
}

}  // namespace

std::vector<std::string_view> NamesUsedBy(const Node& node) {
  std::vector<std::string_view> names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  std::erase(names, "");
  return names;
}

void SortNodes(GraphProto& graph) {
  Dependencies dependencies(graph);
  graph.nodes = InOrder(std::move(graph.nodes), dependencies);

  Names wanted(dependencies.leaves.begin(), dependencies.leaves.end());
  Names defined;
  for (const ValueInfo& input : graph.inputs) {
    if (!defined.insert(input.name).second) Fail("the input '", input.name, "' is listed twice");
    wanted.insert(input.name);
  }
  std::erase_if(graph.initializers, [&](const TensorProto& t) { return !wanted.contains(t.name); });
  for (const TensorProto& initializer : graph.initializers) defined.insert(initializer.name);
  graph.captures = std::move(dependencies.leaves);
  std::erase_if(graph.captures, [&](std::string_view name) { return defined.contains(name); });
}

}  // namespace cinter::graph::onnx
