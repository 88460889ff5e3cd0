#include "graph/onnx/import_nodes.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/onnx/narrow_types.h"
#include "graph/onnx/operator_table.h"
#include "graph/ops/elementwise.h"
#include "graph/origin.h"

namespace cinter::graph::onnx {
namespace {

// The values of one graph, and what it inherits from the node that holds or calls it.
struct Scope {
  const Value& Lookup(std::string_view name) const {
    const auto found = values.find(name);
    if (found != values.end()) return found->second;
    if (!outer) Fail("nothing defines the value '", name, "'");
    return outer->Lookup(name);
  }

  const Opsets& opsets;
  const Scope* outer = nullptr;             // Around a branch.
  const FunctionProto* function = nullptr;  // The function that is being expanded, and its call.
  const Call* caller = nullptr;
  std::string prefix;  // For the names of its nodes.
  int depth = 0;
  absl::flat_hash_map<std::string_view, Value> values;
};

// Null for a reference to an attribute that the caller leaves out.
const Attribute* Bind(const Attribute& attribute, const Scope& scope) {
  if (attribute.reference.empty()) return &attribute;
  if (!scope.caller) return nullptr;
  if (const Attribute* given = scope.caller->Find(attribute.reference)) return given;
  const std::vector<Attribute>& defaults = scope.function->defaults;
  const auto found = std::ranges::find(defaults, attribute.reference, &Attribute::name);
  return found == defaults.end() ? nullptr : &*found;
}

class Importer {
 public:
  Importer(const ModelProto& model, Builder& builder) : model_(model), builder_(builder) {}

  // An initializer serves only where the scope has no value of its name yet.
  std::vector<Value> ImportGraph(const GraphProto& graph, Scope scope) {
    if (scope.depth > kMaxNesting) {
      Fail("subgraphs and functions nest past the limit of ", kMaxNesting);
    }
    for (const TensorProto& tensor : graph.initializers) {
      if (scope.values.contains(tensor.name)) continue;
      builder_.SetSource(std::string(tensor.name), "weight");
      scope.values[tensor.name] = ReadConstant(builder_, tensor);
    }
    for (const Node& node : graph.nodes) ImportNamingFailure(node, scope);
    std::vector<Value> outputs;
    for (const ValueInfo& output : graph.outputs) outputs.push_back(scope.Lookup(output.name));
    return outputs;
  }

 private:
  void ImportNamingFailure(const Node& node, Scope& scope) {
    const std::string name = scope.prefix + node.name;
    try {
      ImportNode(node, name, scope);
    } catch (const DependsOnData& error) {
      throw DependsOnData(error.inputs, Located(OriginOf(name, node.op), error.what()));
    } catch (const Error& error) {
      Fail(Located(OriginOf(name, node.op), error.what()));
    }
  }

  void ImportNode(const Node& node, const std::string& name, Scope& scope) {
    builder_.SetSource(name, node.op);
    const Call call = MakeCall(node, scope);
    std::vector<Value> outputs;
    if (const FunctionProto* function = model_.FunctionOf(node)) {
      outputs = Expand(*function, call, name, scope);
    } else if (IsIf(node)) {
      outputs = TakeBranch(call, scope);
    } else {
      outputs = (*FindOperator(node.domain, node.op))(call);
    }
    for (int i = 0; i < call.output_count(); ++i) {
      if (!call.WantsOutput(i)) continue;
      if (i >= outputs.size()) Fail("output ", i, " is not supported");
      scope.values[node.outputs[i]] = std::move(outputs[i]);
    }
  }

  Call MakeCall(const Node& node, const Scope& scope) const {
    std::vector<Value> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) {
      inputs.push_back(name.empty() ? Value() : scope.Lookup(name));
    }
    std::vector<std::pair<std::string_view, const Attribute*>> attributes;
    for (const Attribute& attribute : node.attributes) {
      if (const Attribute* bound = Bind(attribute, scope)) {
        attributes.emplace_back(attribute.name, bound);
      }
    }
    return {builder_, model_.OpsetOf(node, scope.opsets), std::move(inputs), std::move(attributes),
            node};
  }

  std::vector<Value> Expand(const FunctionProto& function, const Call& call,
                            const std::string& name, const Scope& scope) {
    Scope inner{function.opsets, nullptr, &function, &call, name + "/", scope.depth + 1};
    for (int i = 0; i < function.body.inputs.size(); ++i) {
      inner.values[function.body.inputs[i].name] = call.value(i);
    }
    return ImportGraph(function.body, std::move(inner));
  }

  std::vector<Value> TakeBranch(const Call& call, const Scope& scope) {
    const bool holds = KnownInt(Cast(DType::kBool, call[0])) != 0;
    return ImportGraph(
        call.Subgraph(holds ? "then_branch" : "else_branch"),
        {scope.opsets, &scope, scope.function, scope.caller, scope.prefix, scope.depth + 1});
  }

  const ModelProto& model_;
  Builder& builder_;
};

}  // namespace

std::vector<Value> ImportNodes(const ModelProto& model, const NamedValues& inputs,
                               Builder& builder) {
  Scope scope{.opsets = model.opsets, .values = {inputs.begin(), inputs.end()}};
  return Importer(model, builder).ImportGraph(model.graph, std::move(scope));
}

}  // namespace cinter::graph::onnx
