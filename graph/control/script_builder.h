#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/control/script.h"

namespace cinter::graph {

using Variables = std::vector<int>;

// Appends instructions to a script, and keeps track of where each variable matters.
class ScriptBuilder {
 public:
  struct Loop {
    int limit = kNoVariable;
    int condition = kNoVariable;
    Variables initial;
    std::vector<const onnx::ValueInfo*> ports;  // For each of `initial`.
  };
  // What one round of a loop takes and gives.
  struct Round {
    int counter = kNoVariable;
    int condition = kNoVariable;  // If the body gives none, the loop goes on to its limit.
    Variables carried;
    Variables collected;  // After the last round, each is the sequence of what all rounds gave.
  };

  Script& script() { return script_; }

  const onnx::Node& source() const { return source_; }
  // Says which node the next instructions come from.
  void SetSource(const onnx::Node& node) { source_ = {node.name, node.domain, node.op}; }

  // Those of the loops whose bodies are being written.
  const Variables& loop_counters() const { return loop_counters_; }

  int Add(Variable variable);
  // Adds the instruction with `count` new variables as its outputs, and returns them. Its operands
  // are first moved into variables if it is not traced and they are constants.
  Variables EmitInstruction(Instruction instruction, int count);
  Variables Emit(Action action, int count) { return EmitInstruction({std::move(action)}, count); }
  int Emit(Action::Kind kind, Variables inputs) {
    return Emit({.kind = kind, .inputs = std::move(inputs)}, 1).front();
  }

  // A standard operator with one output, and a constant of rank 0 or 1.
  int Apply(std::string_view op, Variables inputs, std::vector<onnx::Attribute> attributes = {});
  int Int(int64_t value) { return Apply("Constant", {}, {{.name = "value_int", .ints = {value}}}); }
  int List(int64_t value) {
    return Apply("Constant", {}, {{.name = "value_ints", .ints = {value}}});
  }

  Variables EmitIf(int condition, absl::FunctionRef<Variables(bool holds)> branch);
  Round EmitLoop(const Loop& loop, absl::FunctionRef<Round(const Round&)> body);

 private:
  int position() const { return static_cast<int>(script_.code.size()); }
  Variables NewVariables(size_t count);
  // Returns the instruction's position.
  int AppendInstruction(Instruction instruction);
  int Append(Action action) { return AppendInstruction({std::move(action)}); }
  int InVariable(int value);
  // What a loop's body reads from outside it must last until the last round.
  void KeepThroughLoop(int first, int last);

  Script script_;
  onnx::Node source_;
  Variables loop_counters_;
};

}  // namespace cinter::graph
