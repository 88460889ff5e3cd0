#include "graph/onnx/survey.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "graph/limits.h"
#include "graph/onnx/operator_table.h"

namespace cinter::graph::onnx {
namespace {

constexpr size_t kMaxPlacesListed = 5;

class Survey {
 public:
  explicit Survey(const ModelProto& model) : model_(model) {
    for (const ValueInfo& input : model.graph.inputs) VisitPort("input", input);
    for (const ValueInfo& output : model.graph.outputs) VisitPort("output", output);
    VisitGraph(model.graph, model.opsets, 0);
  }

  std::vector<std::string> Lines() const {
    std::vector<std::string> lines;
    for (const auto& [feature, places] : places_) {
      std::string& line = lines.emplace_back(feature);
      for (size_t k = 0; k < std::min(places.size(), kMaxPlacesListed); ++k) {
        line += (k == 0 ? ": " : ", ") + places[k];
      }
      if (places.size() > kMaxPlacesListed) {
        line += Str(" and ", places.size() - kMaxPlacesListed, " more");
      }
    }
    return lines;
  }

 private:
  void Note(const std::string& feature, std::string_view kind, std::string_view name) {
    places_[feature].push_back(Str(kind, " '", name, "'"));
  }

  void VisitPort(std::string_view kind, const ValueInfo& port) {
    if (!port.is_tensor) {
      Note("a sequence, map or optional as an input or output", kind, port.name);
    } else if (port.type && !port.type->is_supported()) {
      Note(Str(port.type->name, " as an input or output"), kind, port.name);
    } else if (!port.type && kind == "input") {
      Note("an input with no element type", kind, port.name);
    }
  }

  // These return the number of nodes, with function calls expanded.
  int64_t VisitGraph(const GraphProto& graph, const Opsets& opsets, int depth) {
    if (depth > kMaxNesting) Fail("subgraphs and functions nest past the limit of ", kMaxNesting);
    for (const TensorProto& tensor : graph.initializers) {
      if (!tensor.type->is_supported()) {
        Note(Str("element type ", tensor.type->name), "tensor", tensor.name);
      }
    }
    int64_t count = 0;
    for (const Node& node : graph.nodes) {
      count += 1 + VisitNode(node, opsets, depth);
      if (count > kMaxNodes) Fail("the model expands past the limit of ", kMaxNodes, " nodes");
    }
    return count;
  }

  int64_t VisitNode(const Node& node, const Opsets& opsets, int depth) {
    int64_t count = 0;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) count += VisitGraph(*attribute.graph, opsets, depth + 1);
    }
    if (const FunctionProto* function = model_.FunctionOf(node)) {
      if (!sizes_.contains(function)) {
        const int64_t size = VisitGraph(function->body, function->opsets, depth + 1);
        sizes_[function] = size;
      }
      return count + sizes_[function];
    }
    if (!IsIf(node) && !FindOperator(node.domain, node.op)) {
      Note(Str("operator ", node.domain, node.domain.empty() ? "" : ".", node.op), "node",
           node.name);
    } else if (node.domain.empty() && model_.OpsetOf(node, opsets) < 1) {
      Note("a standard operator with no opset version", "node", node.name);
    } else if (node.domain.empty() && model_.OpsetOf(node, opsets) > kNewestOpset) {
      Note(Str("an opset after ", kNewestOpset), "node", node.name);
    }
    return count;
  }

  const ModelProto& model_;
  std::map<std::string, std::vector<std::string>> places_;  // By feature.
  std::map<const FunctionProto*, int64_t> sizes_;
};

}  // namespace

std::vector<std::string> ListUnsupported(const ModelProto& model) { return Survey(model).Lines(); }

}  // namespace cinter::graph::onnx
