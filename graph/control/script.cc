#include "graph/control/script.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "graph/control/script_builder.h"
#include "graph/onnx/operator.h"
#include "graph/onnx/operator_table.h"
#include "graph/onnx/operators/control.h"

namespace cinter::graph {
namespace {

using onnx::Attribute;
using onnx::Call;
using onnx::GraphProto;
using onnx::Node;
using Kind = Instruction::Kind;
using Round = ScriptBuilder::Round;

constexpr int64_t kFirstScanWithoutBatch = 9;

// The variables of one graph, and what it inherits from the node that holds or calls it.
struct Scope {
  int Lookup(std::string_view name) const {
    if (name.empty()) return kNoVariable;
    const auto found = variables.find(name);
    if (found != variables.end()) return found->second;
    if (!outer) Fail("nothing defines the value '", name, "'");
    return outer->Lookup(name);
  }

  Scope Inner() const { return {opsets, this, arguments, prefix}; }

  const onnx::Opsets& opsets;
  const Scope* outer = nullptr;
  std::span<const Attribute> arguments;  // In a function: its caller's attributes, then defaults.
  std::string prefix;                    // For the names of its nodes.
  absl::flat_hash_map<std::string_view, int> variables;
};

Node Bound(Node node, const Scope& scope) {
  node.name = scope.prefix + node.name;
  for (Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) continue;
    const auto given = std::ranges::find(scope.arguments, attribute.reference, &Attribute::name);
    if (given == scope.arguments.end()) continue;
    const std::string_view name = attribute.name;
    attribute = *given;
    attribute.name = name;
  }
  std::erase_if(node.attributes, [](const Attribute& a) { return !a.reference.empty(); });
  return node;
}

void RequirePorts(const GraphProto& body, size_t inputs, size_t least_outputs) {
  if (body.inputs.size() != inputs) {
    Fail("its subgraph has ", body.inputs.size(), " inputs, not ", inputs);
  }
  if (body.outputs.size() < least_outputs) {
    Fail("its subgraph has ", body.outputs.size(), " outputs, but needs ", least_outputs);
  }
}

int64_t Entry(const Ints& list, size_t k) { return k < list.size() ? list[k] : 0; }
int VariableAt(const Variables& list, size_t k) { return k < list.size() ? list[k] : kNoVariable; }
Variables Range(const Variables& list, size_t begin, size_t end) {
  return {list.begin() + begin, list.begin() + end};
}
Variables Joined(Variables a, const Variables& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::vector<const onnx::ValueInfo*> Ports(const GraphProto& body, size_t first, size_t count) {
  std::vector<const onnx::ValueInfo*> ports;
  for (const onnx::ValueInfo& port : std::span(body.inputs).subspan(first, count)) {
    ports.push_back(&port);
  }
  return ports;
}

bool IsRandom(std::string_view op) {
  return std::ranges::count(onnx::RandomOperators(), op, &onnx::Operator::name) > 0;
}

Action::Member MemberOf(const onnx::ValueInfo& port) {
  Action::Member member{std::string(port.name), port.type ? port.type->dtype : std::nullopt};
  if (port.shape) {
    for (const DeclaredPort::Dim& dim : *port.shape) member.shape.push_back(dim.size.value_or(0));
  }
  return member;
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const onnx::ModelProto& model) : model_(model) {}

  Script Write(const std::vector<DeclaredPort>& inputs) && {
    Scope scope{model_.opsets};
    Script& script = out_.script();
    auto port = model_.graph.inputs.begin();
    for (const DeclaredPort& input : inputs) {
      while (port->name != input.name) ++port;
      RequireWide(*port);
      script.inputs.push_back(out_.Add({.name = input.name, .port = &*port}));
      scope.variables[port->name] = script.inputs.back();
    }
    const Variables outputs = WriteNodes(model_.graph, scope);
    out_.SetSource({});
    out_.Emit({.kind = Kind::kReturn, .inputs = outputs}, 0);
    for (const onnx::ValueInfo& output : model_.graph.outputs) {
      RequireWide(output);
      script.output_names.emplace_back(output.name);
    }
    return std::move(script);
  }

 private:
  static void RequireWide(const onnx::ValueInfo& port) {
    if (!port.type || port.type->dtype) return;
    Fail("'", port.name, "' is ", port.type->name,
         ", which a model whose course depends on data cannot take or give");
  }

  Variables WriteNodes(const GraphProto& graph, Scope& scope) {
    for (const onnx::TensorProto& tensor : graph.initializers) {
      const auto [entry, is_new] = scope.variables.try_emplace(tensor.name);
      if (is_new) entry->second = out_.Add({std::string(tensor.name), /*is_constant=*/true});
      if (is_new || &graph == &model_.graph) {
        out_.script().variables[entry->second].initializer = &tensor;
      }
    }
    for (const Node& node : graph.nodes) WriteNamingFailure(node, scope);
    Variables outputs;
    for (const onnx::ValueInfo& output : graph.outputs) {
      outputs.push_back(scope.Lookup(output.name));
    }
    return outputs;
  }

  Variables WriteGraph(const GraphProto& graph, Scope scope, const Variables& inputs) {
    for (size_t k = 0; k < graph.inputs.size(); ++k) {
      scope.variables[graph.inputs[k].name] = VariableAt(inputs, k);
    }
    return WriteNodes(graph, scope);
  }

  void WriteNamingFailure(const Node& node, Scope& scope) {
    Instruction source{.node = Bound(node, scope), .opset = model_.OpsetOf(node, scope.opsets)};
    try {
      for (const std::string_view name : node.inputs) source.inputs.push_back(scope.Lookup(name));
      out_.SetSource(source.node);
      const Variables outputs = WriteNode(source, scope);
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        if (node.outputs[k].empty()) continue;
        if (k >= outputs.size()) Fail("output ", k, " is not supported");
        scope.variables[node.outputs[k]] = outputs[k];
      }
    } catch (const Error& error) {
      Fail(Located(OriginOf(source.node.name, source.node.op), error.what()));
    }
  }

  Variables WriteNode(const Instruction& source, const Scope& scope) {
    const Node& node = source.node;
    if (const onnx::FunctionProto* function = model_.FunctionOf(node)) {
      std::vector<Attribute> arguments = node.attributes;
      arguments.insert(arguments.end(), function->defaults.begin(), function->defaults.end());
      return WriteGraph(function->body, {function->opsets, nullptr, arguments, node.name + "/"},
                        source.inputs);
    }
    if (node.domain.empty()) {
      const Call call = CallOf(source, attribute_reader_);
      const Variables& in = source.inputs;
      if (node.op == "Identity" || node.op == "Optional") return {VariableAt(in, 0)};
      if (node.op == "If") return WriteIf(call, in, scope);
      if (node.op == "Loop") return WriteLoop(call, in, scope);
      if (node.op == "Scan") return WriteScan(call, in, scope);
      if (node.op == "SequenceMap") return WriteSequenceMap(call, in, scope);
      if (node.op == "Compress") return {WriteCompress(call, in)};
      if (node.op == "NonZero") return {Selected(source, 1, 1).front()};
      if (node.op == "NonMaxSuppression") return {Selected(source, 1, 0).front()};
      if (node.op == "Unique") return WriteUnique(call, source);
      if (const Variables outputs = WriteOnSequence(call, source); !outputs.empty()) return outputs;
    }
    Instruction instruction = source;
    instruction.op = onnx::FindOperator(node.domain, node.op);
    if (node.domain.empty() && IsRandom(node.op)) {
      instruction.inputs = Joined({VariableAt(source.inputs, 0)}, out_.loop_counters());
    }
    return out_.EmitInstruction(std::move(instruction), node.outputs.size());
  }

  // Gives nothing for any other operator.
  Variables WriteOnSequence(const Call& call, const Instruction& source) {
    static const std::map<std::string_view, Kind> kKinds = {
        {"ConcatFromSequence", Kind::kConcat},     {"OptionalGetElement", Kind::kGetElement},
        {"OptionalHasElement", Kind::kHasElement}, {"SequenceAt", Kind::kAt},
        {"SequenceConstruct", Kind::kConstruct},   {"SequenceEmpty", Kind::kConstruct},
        {"SequenceErase", Kind::kErase},           {"SequenceInsert", Kind::kInsert},
        {"SequenceLength", Kind::kLength},         {"SplitToSequence", Kind::kSplit}};
    const auto found = kKinds.find(source.node.op);
    if (found == kKinds.end()) return {};
    const bool drops_axis =
        VariableAt(source.inputs, 1) == kNoVariable && !call.Flag("keepdims", true);
    return out_.Emit({.kind = found->second,
                      .inputs = source.inputs,
                      .axis = call.Int("axis", 0),
                      .is_stacked = call.Flag("new_axis") || drops_axis},
                     1);
  }

  Variables WriteIf(const Call& call, const Variables& in, const Scope& scope) {
    return out_.EmitIf(VariableAt(in, 0), [&](bool holds) {
      return WriteGraph(call.Subgraph(holds ? "then_branch" : "else_branch"), scope.Inner(), {});
    });
  }

  int Stack(int sequence, const onnx::ValueInfo& member, int64_t axis = 0, bool reversed = false) {
    const Action stack{.kind = Kind::kConcat,
                       .inputs = {sequence},
                       .axis = axis,
                       .is_stacked = true,
                       .is_reversed = reversed,
                       .member = MemberOf(member)};
    return out_.Emit(stack, 1).front();
  }

  Variables WriteLoop(const Call& call, const Variables& in, const Scope& scope) {
    const GraphProto& body = call.Subgraph("body");
    const size_t carried = std::max<size_t>(in.size(), 2) - 2;
    RequirePorts(body, 2 + carried, 1 + carried);
    const ScriptBuilder::Loop loop{VariableAt(in, 0), VariableAt(in, 1),
                                   Range(in, in.size() - carried, in.size()),
                                   Ports(body, 2, carried)};
    Round last = out_.EmitLoop(loop, [&](const Round& round) {
      const bool is_list = body.inputs[0].shape && body.inputs[0].shape->size() == 1;
      const int counter =
          is_list ? out_.Apply("Reshape", {round.counter, out_.List(1)}) : round.counter;
      const Variables out =
          WriteGraph(body, scope.Inner(), Joined({counter, round.condition}, round.carried));
      return Round{.condition = out[0],
                   .carried = Range(out, 1, 1 + carried),
                   .collected = Range(out, 1 + carried, out.size())};
    });
    for (size_t k = 0; k < last.collected.size(); ++k) {
      last.carried.push_back(Stack(last.collected[k], body.outputs[1 + carried + k]));
    }
    return last.carried;
  }

  int SizeOf(int tensor, int64_t axis) {
    return out_.Apply("Gather", {out_.Apply("Shape", {tensor}), out_.Int(axis)});
  }
  int Pick(int tensor, int position, int64_t axis) {
    return out_.Apply("Gather", {tensor, position}, {{.name = "axis", .ints = {axis}}});
  }

  Variables WriteScan(const Call& call, const Variables& in, const Scope& scope) {
    if (call.opset() >= kFirstScanWithoutBatch) return WriteOneScan(call, in, scope);
    if (in.size() < 2) Fail("input 1 is missing");
    if (in[0] != kNoVariable) Fail("input 0 is not supported");
    Round last = out_.EmitLoop({.limit = SizeOf(in[1], 0)}, [&](const Round& round) {
      Variables rows = Range(in, 1, in.size());
      for (int& row : rows) row = Pick(row, round.counter, 0);
      return Round{.collected = WriteOneScan(call, rows, scope)};
    });
    for (size_t k = 0; k < last.collected.size(); ++k) {
      last.collected[k] = Stack(last.collected[k], call.Subgraph("body").outputs[k]);
    }
    return last.collected;
  }

  Variables WriteOneScan(const Call& call, const Variables& in, const Scope& scope) {
    const GraphProto& body = call.Subgraph("body");
    const size_t scanned = call.Count("num_scan_inputs");
    if (scanned > in.size()) Fail("num_scan_inputs is ", scanned, ", of ", in.size(), " inputs");
    const size_t carried = in.size() - scanned;
    RequirePorts(body, in.size(), carried);
    const Ints axes = call.IntList("scan_input_axes");
    const Ints directions = call.IntList("scan_input_directions", call.IntList("directions"));
    // With the longest as the limit, a shorter input fails the run.
    Variables lengths;
    for (size_t k = 0; k < scanned; ++k) lengths.push_back(SizeOf(in[carried + k], Entry(axes, k)));
    const ScriptBuilder::Loop loop{out_.Apply("Max", lengths), kNoVariable, Range(in, 0, carried),
                                   Ports(body, 0, carried)};
    Round last = out_.EmitLoop(loop, [&](const Round& round) {
      Variables inputs = round.carried;
      for (size_t k = 0; k < scanned; ++k) {
        const int position = Entry(directions, k) == 0
                                 ? round.counter
                                 : out_.Apply("Sub", {out_.Int(-1), round.counter});
        inputs.push_back(Pick(in[carried + k], position, Entry(axes, k)));
      }
      const Variables out = WriteGraph(body, scope.Inner(), inputs);
      return Round{.carried = Range(out, 0, carried), .collected = Range(out, carried, out.size())};
    });
    for (size_t k = 0; k < last.collected.size(); ++k) {
      last.carried.push_back(Stack(last.collected[k], body.outputs[carried + k],
                                   Entry(call.IntList("scan_output_axes"), k),
                                   Entry(call.IntList("scan_output_directions"), k) != 0));
    }
    return last.carried;
  }

  Variables WriteSequenceMap(const Call& call, const Variables& in, const Scope& scope) {
    const GraphProto& body = call.Subgraph("body");
    RequirePorts(body, in.size(), 0);
    const auto map = [&](const Round& round) {
      Variables members = in;
      for (int& member : members) {
        member = out_.Emit(
            {.kind = Kind::kAt, .inputs = {member, round.counter}, .takes_tensor = true}, 1)[0];
      }
      return Round{.collected = WriteGraph(body, scope.Inner(), members)};
    };
    return out_.EmitLoop({.limit = out_.Emit(Kind::kLength, {VariableAt(in, 0)})}, map).collected;
  }

  int Leading(int tensor, int count, int64_t axis) {
    return out_.Apply("Slice", {tensor, out_.List(0), count, out_.List(axis)});
  }

  // The outputs of the operator's padded form, with the first of them cut to size along `axis`,
  // and then the count.
  Variables Selected(Instruction instruction, int outputs, int64_t axis) {
    instruction.op = &onnx::PaddedOperator(instruction.node.op);
    instruction.node.outputs.assign(outputs + 1, instruction.node.op);
    Variables results = out_.EmitInstruction(std::move(instruction), outputs + 1);
    results.front() = Leading(results.front(), results.back(), axis);
    return results;
  }

  int Flat(int tensor) { return out_.Apply("Reshape", {tensor, out_.List(-1)}); }
  int PickAlongAxis(const Call& call, int tensor, int positions) {
    return Pick(call.Find("axis") ? tensor : Flat(tensor), positions, call.Int("axis", 0));
  }

  int WriteCompress(const Call& call, const Variables& in) {
    Instruction non_zero{{.inputs = {Flat(VariableAt(in, 1))}},
                         {.name = out_.source().name, .op = "NonZero"}};
    const int positions = Selected(std::move(non_zero), 1, 1).front();
    return PickAlongAxis(call, VariableAt(in, 0), Pick(positions, out_.Int(0), 0));
  }

  Variables WriteUnique(const Call& call, const Instruction& source) {
    const Variables out = Selected(source, 3, 0);
    return {PickAlongAxis(call, VariableAt(source.inputs, 0), out[0]), out[0], out[1],
            Leading(out[2], out[3], 0)};
  }

  const onnx::ModelProto& model_;
  ScriptBuilder out_;
  Builder attribute_reader_;  // A Call needs one, though nothing is built.
};

}  // namespace

Outline OutlineOf(const Script& script) {
  Outline outline{.code = {script.code.begin(), script.code.end()}, .inputs = script.inputs};
  for (const Variable& variable : script.variables) {
    outline.variables.push_back({Str("v", outline.variables.size()), variable.written,
                                 variable.is_constant ? -1 : variable.last_read});
  }
  // The quotes keep a model's names apart from the numbered ones.
  for (const int v : script.inputs)
    outline.variables[v].name = Str("'", script.variables[v].name, "'");
  return outline;
}

Script WriteScript(const onnx::ModelProto& model, const std::vector<DeclaredPort>& inputs) {
  return ScriptWriter(model).Write(inputs);
}

Call CallOf(const Instruction& instruction, Builder& builder, std::vector<onnx::Value> operands) {
  std::vector<std::pair<std::string_view, const Attribute*>> attributes;
  for (const Attribute& attribute : instruction.node.attributes) {
    attributes.emplace_back(attribute.name, &attribute);
  }
  return {builder, instruction.opset, std::move(operands), std::move(attributes), instruction.node};
}

}  // namespace cinter::graph
