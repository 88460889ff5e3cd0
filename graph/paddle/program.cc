#include "graph/paddle/program.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "graph/limits.h"
#include "graph/onnx/sort_nodes.h"
#include "graph/paddle/files.h"
#include "graph/paddle/operators.h"
#include "graph/paddle/weights.h"

// The keys are those of Paddle's pir/serialize_deserialize/include/schema.h: "#" is a kind, "%" a
// value's number and "D" data. An operation has attributes "A", operands "I" and results "O".
namespace cinter::graph::paddle {
namespace {

using Json = nlohmann::json;
using onnx::Attribute;
using onnx::ElementType;
using onnx::GraphProto;
using onnx::Node;

std::string_view Text(const Json& json) { return json.get_ref<const std::string&>(); }
const Json::array_t& List(const Json& json) { return json.get_ref<const Json::array_t&>(); }

int64_t Integer(const Json& json) {
  if (!json.is_number_integer()) Fail("a ", json.type_name(), " stands where an integer belongs");
  return json.get<int64_t>();
}

const ElementType& ElementTypeOf(std::string_view kind) {
  static const std::map<std::string_view, std::string_view> kNames = {
      {"0.t_bool", "bool"},     {"0.t_i8", "int8"},       {"0.t_ui8", "uint8"},
      {"0.t_i16", "int16"},     {"0.t_i32", "int32"},     {"0.t_i64", "int64"},
      {"0.t_f16", "float16"},   {"0.t_f32", "float32"},   {"0.t_f64", "float64"},
      {"0.t_bf16", "bfloat16"}, {"0.t_c64", "complex64"}, {"0.t_c128", "complex128"}};
  if (!kNames.contains(kind)) Fail("element type '", kind, "' is unknown");
  return ElementType::FromName(kNames.at(kind));
}

onnx::ValueInfo Declare(std::string_view name, const Json& result) {
  const Json& type = result.at("TT");
  if (Text(type.at("#")) != "0.t_dtensor") return {.name = name, .is_tensor = false};
  onnx::ValueInfo port{.name = name, .type = &ElementTypeOf(Text(type.at("D").at(0).at("#")))};
  port.shape.emplace();
  for (const Json& size : List(type.at("D").at(1))) {
    port.shape->push_back({Integer(size) >= 0 ? std::optional(Integer(size)) : std::nullopt});
  }
  return port;
}

void AppendPlain(const Json& value, Attribute& attribute) {
  if (value.is_boolean()) attribute.ints.push_back(value.get<bool>());
  if (value.is_number_integer()) attribute.ints.push_back(Integer(value));
  if (value.is_number_float()) attribute.floats.push_back(value.get<double>());
  if (value.is_string()) attribute.strings.push_back(Text(value));
}

// An element type becomes its code in ONNX.
void AppendTagged(const Json& value, Attribute& attribute) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::string_view kind = Text(value.at("#"));
  if (value.contains("VD")) {
    const std::string_view word = Text(value.at("VD"));
    attribute.floats.push_back(word == "INF" ? kInfinity : word == "-INF" ? -kInfinity : NAN);
  } else if (kind == "1.a_dtype") {
    const std::string_view name = Text(value.at("D"));
    attribute.ints.push_back(name.starts_with("Undefined") ? 0
                                                           : ElementType::FromName(name).code());
  } else if (kind == "1.a_scalar") {
    AppendPlain(value.at("D").at(1), attribute);
  } else if (kind == "1.a_intarray") {
    for (const Json& element : List(value.at("D"))) AppendPlain(element, attribute);
  } else if (value.contains("D")) {
    AppendPlain(value.at("D"), attribute);
  }
}

std::vector<Attribute> AttributesOf(const Json& op, const char* key) {
  std::vector<Attribute> attributes;
  if (!op.contains(key)) return attributes;
  for (const Json& entry : List(op.at(key))) {
    Attribute& attribute = attributes.emplace_back(Attribute{Text(entry.at("N"))});
    const Json& value = entry.at("AT");
    if (Text(value.at("#")) == "0.a_array") {
      for (const Json& element : List(value.at("D"))) AppendTagged(element, attribute);
    } else {
      AppendTagged(value, attribute);
    }
  }
  return attributes;
}

// The first value of the attribute of this name, or `otherwise`.
template <class T>
T First(const std::vector<Attribute>& attributes, std::string_view name,
        std::vector<T> Attribute::* values, T otherwise = {}) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() || ((*found).*values).empty() ? otherwise
                                                                 : ((*found).*values).front();
}

// Paddle numbers every result, even those that only training needs.
void DropUnusedResults(GraphProto& graph) {
  absl::flat_hash_set<std::string_view> used;
  for (const onnx::ValueInfo& output : graph.outputs) used.insert(output.name);
  for (const Node& node : graph.nodes) {
    for (const std::string_view name : onnx::NamesUsedBy(node)) used.insert(name);
  }
  for (Node& node : graph.nodes) {
    std::ranges::replace_if(node.outputs, [&](auto name) { return !used.contains(name); }, "");
  }
}

void Finish(GraphProto& graph) {
  onnx::SortNodes(graph);
  DropUnusedResults(graph);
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
    Finish(model_.graph);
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
      } else {
        graph.nodes.push_back(kind == "1.fetch" ? ReadFetch(op) : ReadNode(op, depth));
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
    Node node{.op = kind, .inputs = Operands(op), .attributes = AttributesOf(op, "A")};
    if (kind.starts_with("0.") || kind.starts_with("1.")) {
      node.domain = kind[0] == '0' ? kBuiltinDomain : kOperatorDomain;
      node.op.remove_prefix(2);
    }
    const bool is_in_place = node.op.ends_with('_');
    if (is_in_place) node.op.remove_suffix(1);
    node.name =
        Str(First(node.attributes, "struct_name", &Attribute::strings), node.op, "_", op_count_);
    if (kind == "1.if") MakeIf(op.at("regions"), depth, node);
    for (const Json& result : List(op.at("O"))) {
      node.outputs.push_back(Define(result, names_.emplace_back(Str("%", names_.size()))));
    }
    // Later readers of the operand see the change. A batch norm changes only its statistics.
    if (is_in_place && !node.op.ends_with("batch_norm") && !node.outputs.empty() &&
        !node.inputs.empty()) {
      Define(op.at("I").at(0), node.outputs.front());
    }
    return node;
  }

  void MakeIf(const Json& regions, int depth, Node& node) {
    node.domain = "";
    node.op = "If";
    node.attributes = {{"then_branch"}, {"else_branch"}};
    for (size_t k = 0; k < 2; ++k) {
      // An `if` that only asserts has no second block, and no results.
      if (List(regions.at(k).at("blocks")).empty()) continue;
      auto branch = std::make_shared<GraphProto>(ReadRegion(regions.at(k), depth + 1));
      Finish(*branch);
      node.attributes[k].graph = std::move(branch);
    }
  }

  std::string_view Define(const Json& value, std::string_view name) {
    return name_of_[Integer(value.at("%"))] = name;
  }

  std::vector<std::string_view> Operands(const Json& op) const {
    std::vector<std::string_view> names;
    for (const Json& operand : List(op.at("I"))) {
      const int64_t number = Integer(operand.at("%"));  // 0 for one that is left out.
      if (number != 0 && !name_of_.contains(number)) Fail("nothing defines value ", number);
      names.push_back(number == 0 ? "" : name_of_.at(number));
    }
    return names;
  }

  Json json_;
  std::deque<std::string> names_;  // For the values that have none in the file.
  absl::flat_hash_map<int64_t, std::string_view> name_of_;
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
