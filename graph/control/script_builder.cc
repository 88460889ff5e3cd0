#include "graph/control/script_builder.h"

#include <algorithm>

#include "graph/onnx/operator_table.h"

namespace cinter::graph {
namespace {

using Kind = Instruction::Kind;

constexpr int64_t kOwnOpset = 18;  // Of the operators that Apply makes.

}  // namespace

int ScriptBuilder::Add(Variable variable) {
  script_.variables.push_back(std::move(variable));
  return static_cast<int>(script_.variables.size()) - 1;
}

Variables ScriptBuilder::NewVariables(size_t count) {
  Variables variables(count);
  for (int& variable : variables) variable = Add({source_.name});
  return variables;
}

int ScriptBuilder::AppendInstruction(Instruction instruction) {
  if (instruction.node.op.empty()) instruction.node = source_;
  instruction.origin = OriginOf(instruction.node.name, instruction.node.op);
  for (const int input : instruction.inputs) {
    if (input != kNoVariable) script_.variables[input].last_read = position();
  }
  for (const int output : instruction.outputs) {
    int& written = script_.variables[output].written;
    if (written < 0) written = position();
  }
  script_.code.push_back(std::move(instruction));
  return position() - 1;
}

int ScriptBuilder::InVariable(int value) {
  if (value == kNoVariable) return value;
  const Variable& variable = script_.variables[value];
  return variable.is_constant || variable.initializer ? Emit(Kind::kMove, {value}) : value;
}

Variables ScriptBuilder::EmitInstruction(Instruction instruction, int count) {
  if (!instruction.is_traced()) {
    for (int& input : instruction.inputs) input = InVariable(input);
  }
  const Variables outputs = instruction.outputs = NewVariables(count);
  // An operator from outside the table gives a count, which must come from a run.
  const bool is_constant =
      instruction.kind == Kind::kOperator &&
      instruction.op == onnx::FindOperator(instruction.node.domain, instruction.node.op) &&
      std::ranges::all_of(instruction.inputs, [&](int input) {
        return input == kNoVariable || script_.variables[input].is_constant;
      });
  if (!is_constant) {
    AppendInstruction(std::move(instruction));
    return outputs;
  }
  for (const int output : outputs) {
    script_.variables[output].is_constant = true;
    script_.variables[output].definition = static_cast<int>(script_.definitions.size());
  }
  script_.definitions.push_back(std::move(instruction));
  return outputs;
}

int ScriptBuilder::Apply(std::string_view op, Variables inputs,
                         std::vector<onnx::Attribute> attributes) {
  Instruction instruction{.node = {.name = source_.name,
                                   .op = op,
                                   .outputs = {op},
                                   .attributes = std::move(attributes)},
                          .op = onnx::FindOperator("", op),
                          .opset = kOwnOpset};
  instruction.inputs = std::move(inputs);
  return EmitInstruction(std::move(instruction), 1).front();
}

Variables ScriptBuilder::EmitIf(int condition, absl::FunctionRef<Variables(bool)> branch) {
  const onnx::Node source = source_;
  const int test = Append({.kind = Kind::kBranch, .inputs = {condition}});
  const Variables then_values = branch(true);
  source_ = source;
  Variables results = Emit({.kind = Kind::kMove, .inputs = then_values}, then_values.size());
  const int jump = Append({.kind = Kind::kJump});
  script_.code[test].target = position();
  const Variables else_values = branch(false);
  source_ = source;
  if (else_values.size() != results.size()) {
    Fail("one branch has ", results.size(), " outputs, and the other ", else_values.size());
  }
  // Until here they hold at most what an earlier round of a loop left.
  for (const int result : results) script_.variables[result].written = position();
  Append({.kind = Kind::kMove, .inputs = else_values, .outputs = results});
  script_.code[jump].target = position();
  return results;
}

ScriptBuilder::Round ScriptBuilder::EmitLoop(const Loop& loop,
                                             absl::FunctionRef<Round(const Round&)> body) {
  const onnx::Node source = source_;
  Round round{.counter = NewVariables(1).front()};
  round.carried = Emit({.kind = Kind::kMove, .inputs = loop.initial}, loop.initial.size());
  for (size_t k = 0; k < loop.ports.size(); ++k) {
    script_.variables[round.carried[k]].port = loop.ports[k];
  }
  const int limit = InVariable(loop.limit);
  round.condition =
      Emit(Kind::kMove,
           {loop.condition != kNoVariable ? loop.condition : Apply("Equal", {Int(0), Int(0)})});
  // The sequences are known only once the body is written, so this gets its outputs then.
  const int construct = Append({.kind = Kind::kConstruct});
  const Variables state = {limit, round.condition, round.counter};
  const int enter = Append(
      {.kind = Kind::kEnterLoop, .inputs = {limit, round.condition}, .outputs = {round.counter}});

  loop_counters_.push_back(round.counter);
  const Round next = body(round);
  loop_counters_.pop_back();
  source_ = source;
  Action move{.kind = Kind::kMove, .inputs = next.carried, .outputs = round.carried};
  if (next.condition != kNoVariable) {
    move.inputs.push_back(next.condition);
    move.outputs.push_back(round.condition);
  }
  const Variables members = NewVariables(next.collected.size());
  move.inputs.insert(move.inputs.end(), next.collected.begin(), next.collected.end());
  move.outputs.insert(move.outputs.end(), members.begin(), members.end());
  Append(std::move(move));
  round.collected = script_.code[construct].outputs = NewVariables(members.size());
  for (size_t k = 0; k < members.size(); ++k) {
    const int sequence = round.collected[k];
    script_.variables[sequence].written = construct;
    Append({.kind = Kind::kInsert, .inputs = {sequence, members[k]}, .outputs = {sequence}});
  }
  const int repeat = Append({.kind = Kind::kRepeatLoop, .inputs = state, .target = enter + 1});
  script_.code[enter].target = position();
  KeepThroughLoop(enter + 1, repeat);
  return round;
}

void ScriptBuilder::KeepThroughLoop(int first, int last) {
  for (int p = first; p <= last; ++p) {
    for (const int input : script_.code[p].inputs) {
      if (input != kNoVariable && script_.variables[input].written < first) {
        script_.variables[input].last_read = last;
      }
    }
  }
}

}  // namespace cinter::graph
