#include "graph/paddle/program.h"

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <ranges>

#include "base/error.h"
#include "graph/limits.h"
#include "graph/onnx/sort_nodes.h"
#include "graph/paddle/files.h"
#include "graph/paddle/json_fields.h"
#include "graph/paddle/operators.h"
#include "graph/paddle/value_names.h"
#include "graph/paddle/weights.h"

namespace cinter::graph::paddle {
namespace {

using onnx::Attribute;
using onnx::GraphProto;
using onnx::Node;

constexpr std::string_view kOtherDomain =
    "paddle";  // For the dialects that have no operators here.
// A Loop's inputs begin with a count and a condition, and its body's outputs with a condition.
constexpr int kFirstCarriedInput = 2;
constexpr int kFirstCarriedOutput = 1;

int64_t NumberOf(const Json& value) { return Integer(value.at("%")); }

absl::flat_hash_set<std::string_view> NamesUsedIn(const GraphProto& graph) {
  absl::flat_hash_set<std::string_view> used;
  for (const onnx::ValueInfo& output : graph.outputs) used.insert(output.name);
  for (const Node& node : graph.nodes) {
    for (const std::string_view name : onnx::NamesUsedBy(node)) used.insert(name);
  }
  return used;
}

std::shared_ptr<const GraphProto> AsSubgraph(GraphProto graph);

// Paddle carries each variable that a loop's body assigns, even if nothing reads it later. Kept,
// it would be stored in each round, and the body compiled again for its placeholder in the first.
void DropIdleVariables(Node& loop) {
  GraphProto body = *loop.attributes.front().graph;
  const auto used = NamesUsedIn(body);
  for (int k = static_cast<int>(loop.outputs.size()) - 1; k >= 0; --k) {
    if (!loop.outputs[k].empty() || used.contains(body.inputs[kFirstCarriedInput + k].name))
      continue;
    loop.inputs.erase(loop.inputs.begin() + kFirstCarriedInput + k);
    loop.outputs.erase(loop.outputs.begin() + k);
    body.inputs.erase(body.inputs.begin() + kFirstCarriedInput + k);
    body.outputs.erase(body.outputs.begin() + kFirstCarriedOutput + k);
  }
  loop.attributes.front().graph = AsSubgraph(std::move(body));
}

// Paddle numbers every result, even those that only training needs.
void DropUnused(GraphProto& graph) {
  onnx::SortNodes(graph);
  const auto used = NamesUsedIn(graph);
  for (Node& node : graph.nodes) {
    std::ranges::replace_if(node.outputs, [&](auto name) { return !used.contains(name); }, "");
    if (node.domain.empty() && node.op == "Loop") DropIdleVariables(node);
  }
}

std::shared_ptr<const GraphProto> AsSubgraph(GraphProto graph) {
  DropUnused(graph);
  return std::make_shared<const GraphProto>(std::move(graph));
}

void MakeStandard(std::string_view op, Node& node) {
  node.domain = "";
  node.op = op;
}

// Whether the position of a write is the length that the array has then.
bool IsAppend(const Node& write, const std::vector<Node>& earlier) {
  if (write.inputs.size() != 3) return false;
  return std::ranges::any_of(earlier | std::views::reverse, [&](const Node& node) {
    return node.op == "array_length" && node.inputs == std::vector{write.inputs[0]} &&
           node.outputs == std::vector{write.inputs[2]};
  });
}

// A Python list that grows in a loop is an array in Paddle, and a sequence in ONNX.
void TurnArrayIntoSequence(Node& node, const std::vector<Node>& earlier) {
  if (node.op == "create_array") {
    MakeStandard("SequenceEmpty", node);
  } else if (node.op == "array_read" || node.op == "slice_array_dense") {
    MakeStandard("SequenceAt", node);
  } else if (node.op == "array_to_tensor") {
    MakeStandard("ConcatFromSequence", node);
    node.attributes.push_back(
        {.name = "new_axis", .ints = {First(node.attributes, "use_stack", &Attribute::ints)}});
  } else if (node.op == "array_write" && IsAppend(node, earlier)) {
    MakeStandard("SequenceInsert", node);
    node.inputs.pop_back();
  }
}

// Of the operators that work in place, two change only their statistics or their random state.
bool ChangesFirstOperand(std::string_view kind) {
  return kind.ends_with('_') && !kind.ends_with("batch_norm_") && kind != "1.rnn_";
}

// A model, with the text that its names point into.
class Program {
 public:
  explicit Program(const Files& files) {
    const MappedFile file(files.program);
    try {
      json_ = Json::parse(file.text());
      if (!json_.contains("base_code")) Fail("this JSON file is no Paddle program");
      model_.graph = ReadRegion(json_.at("program").at("regions").at(0), 0);
      if (fetches_.empty()) Fail("the program has no outputs, so it is not for inference");
    } catch (const Json::exception& error) {
      Fail(files.program, ": the file is cut off or is no Paddle program: ", error.what());
    } catch (const Error& error) {
      Fail(files.program, ": ", error.what());
    }
    if (!parameters_.empty()) ReadWeights(files.weights, parameters_);
    for (const auto& [name, tensor] : parameters_) model_.graph.initializers.push_back(tensor);
    for (const auto& [column, port] : fetches_) model_.graph.outputs.push_back(port);
    model_.opsets = {{"", kStandardOpset}};
    DropUnused(model_.graph);
  }

  const onnx::ModelProto& model() const { return model_; }

 private:
  GraphProto ReadRegion(const Json& region, int depth) {
    if (depth >= kMaxNesting) Fail("regions nest past the limit of ", kMaxNesting);
    GraphProto graph;
    for (const Json& op : List(region.at("blocks").at(0).at("ops"))) {
      if (++op_count_ > kMaxNodes) Fail("the model is over the limit of ", kMaxNodes, " nodes");
      const std::string_view kind = Text(op.at("#"));
      if (kind == "p" && Integer(op.at("OA").at(0)) == 0) {
        Define(op.at("O"), "");  // It is not persistable, as the state of a dropout, so not saved.
      } else if (kind == "p") {
        AddParameter(Text(op.at("A").at(3)), op.at("O"));
      } else if (kind == "1.data" || kind == "1.feed") {
        AddInput(op, graph);
      } else if (kind == "2.yield") {
        for (const std::string_view name : Operands(op)) graph.outputs.push_back({name});
      } else if (kind == "1.fetch") {
        graph.nodes.push_back(ReadFetch(op));
      } else {
        Node node = ReadNode(op, depth);
        TurnArrayIntoSequence(node, graph.nodes);
        graph.nodes.push_back(std::move(node));
      }
    }
    return graph;
  }

  void AddParameter(std::string_view name, const Json& result) {
    const onnx::ValueInfo port = Declare(name, result);
    if (!port.is_tensor) Fail("parameter '", name, "' is not a dense tensor");
    onnx::TensorProto& tensor = parameters_[name] = {name, port.type};
    for (const DeclaredPort::Dim& dim : *port.shape) tensor.shape.push_back(dim.size.value_or(-1));
    Define(result, name);
  }

  void AddInput(const Json& op, GraphProto& graph) {
    const std::string_view name = First(AttributesOf(op, "A"), "name", &Attribute::strings);
    const Json& result = op.at("O").at(0);
    if (First(AttributesOf(op, "OA"), "persistable", &Attribute::ints) != 0) {
      return AddParameter(name, result);
    }
    graph.inputs.push_back(Declare(Define(result, name), result));
  }

  Node ReadFetch(const Json& op) {
    const std::vector<Attribute> attributes = AttributesOf(op, "A");
    const std::string_view name = First(attributes, "name", &Attribute::strings);
    fetches_.emplace(First(attributes, "col", &Attribute::ints), Declare(name, op.at("O").at(0)));
    return {.name = std::string(name), .op = "Identity", .inputs = Operands(op), .outputs = {name}};
  }

  Node ReadNode(const Json& op, int depth) {
    const std::string_view kind = Text(op.at("#"));
    Node node{.domain = kOtherDomain,
              .op = kind,
              .inputs = Operands(op),
              .attributes = AttributesOf(op, "A")};
    if (kind.starts_with("0.") || kind.starts_with("1.")) {
      node.domain = kind[0] == '0' ? kBuiltinDomain : kOperatorDomain;
      node.op.remove_prefix(2);
    }
    if (node.op.ends_with('_')) node.op.remove_suffix(1);
    node.name =
        Str(First(node.attributes, "struct_name", &Attribute::strings), node.op, "_", op_count_);
    for (const Json& result : List(op.at("O"))) node.outputs.push_back(Define(result, NewName()));
    if (kind == "1.if") MakeIf(op.at("regions"), depth, node);
    if (kind == "1.while") MakeLoop(op.at("regions").at(0), depth, node);
    if (ChangesFirstOperand(kind) && !node.outputs.empty() && !node.inputs.empty()) {
      values_.Overwrite(NumberOf(op.at("I").at(0)), NumberOf(op.at("O").at(0)));
    }
    return node;
  }

  // What a branch changes in place becomes one more result.
  void MakeIf(const Json& regions, int depth, Node& node) {
    GraphProto branches[2];
    ValueNames::Changes changes[2];
    for (int k = 0; k < 2; ++k) {
      // An `if` that only asserts has no second block, and no results.
      if (List(regions.at(k).at("blocks")).empty()) continue;
      changes[k] = values_.Within([&] { branches[k] = ReadRegion(regions.at(k), depth + 1); });
    }
    for (int k = 0; k < 2; ++k) {
      for (const auto& [storage, name] : changes[k]) {
        changes[1 - k].try_emplace(storage, values_.Content(storage));
      }
    }
    for (const auto& [storage, name] : changes[0]) {
      branches[0].outputs.push_back({name});
      branches[1].outputs.push_back({changes[1].at(storage)});
      values_.Change(storage, node.outputs.emplace_back(NewName()));
    }
    MakeStandard("If", node);
    node.attributes = {{.name = "then_branch", .graph = AsSubgraph(std::move(branches[0]))},
                       {.name = "else_branch", .graph = AsSubgraph(std::move(branches[1]))}};
  }

  GraphProto ReadBody(const Json& region, int depth) {
    std::vector<onnx::ValueInfo> ports = {{NewName()}, {NewName()}};
    for (const Json& argument : List(region.at("blocks").at(0).at("args"))) {
      ports.push_back(Declare(values_.Define(Integer(argument.at("#")), NewName()), argument));
    }
    GraphProto body = ReadRegion(region, depth);
    body.inputs = std::move(ports);
    return body;
  }

  // A Loop with no count. What its body changes in place is carried too, under the name by which
  // the body has read it.
  void MakeLoop(const Json& region, int depth, Node& node) {
    GraphProto body;
    const ValueNames::Changes changes = values_.Within([&] { body = ReadBody(region, depth + 1); });
    node.inputs.insert(node.inputs.begin(), "");
    for (const auto& [storage, name] : changes) {
      body.inputs.push_back({node.inputs.emplace_back(values_.Content(storage))});
      body.outputs.push_back({name});
      values_.Change(storage, node.outputs.emplace_back(NewName()));
    }
    const size_t carried = node.outputs.size();
    if (node.inputs.size() != kFirstCarriedInput + carried ||
        body.inputs.size() != node.inputs.size() ||
        body.outputs.size() != kFirstCarriedOutput + carried) {
      Fail("the body of '", node.name, "' does not fit its operands and results");
    }
    MakeStandard("Loop", node);
    node.attributes = {{.name = "body", .graph = AsSubgraph(std::move(body))}};
  }

  std::string_view NewName() { return names_.emplace_back(Str("%", names_.size())); }

  std::string_view Define(const Json& value, std::string_view name) {
    return values_.Define(NumberOf(value), name);
  }

  std::vector<std::string_view> Operands(const Json& op) const {
    std::vector<std::string_view> names;
    for (const Json& operand : List(op.at("I"))) {
      const int64_t number = NumberOf(operand);  // 0 for one that is left out.
      names.push_back(number == 0 ? "" : values_.NameOf(number));
    }
    return names;
  }

  Json json_;
  std::deque<std::string> names_;  // For the values that have none in the file.
  ValueNames values_;
  Parameters parameters_;
  std::multimap<int64_t, onnx::ValueInfo> fetches_;  // By their place among the outputs.
  int64_t op_count_ = 0;
  onnx::ModelProto model_;
};

}  // namespace

std::shared_ptr<const onnx::ModelProto> ReadProgram(const std::string& path) {
  const auto program = std::make_shared<const Program>(FindFiles(path));
  return {program, &program->model()};
}

}  // namespace cinter::graph::paddle
