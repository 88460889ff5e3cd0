#include "graph/control/piece.h"

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "graph/control/values_as_sizes.h"
#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/onnx/narrow_types.h"
#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph {
namespace {

using Kind = Instruction::Kind;

bool IsSmall(Tensor tensor) {
  return std::ranges::all_of(tensor.shape(), &Sym::is_constant) &&
         tensor.elements().value() <= kMaxFixedElements;
}

Hint HintOf(Tensor tensor) {
  Hint hint{.is_known = tensor.is_known() && IsSmall(tensor)};
  for (int d = 0; d < tensor.rank(); ++d) {
    if (tensor.shape()[d].is_constant()) hint.fixed_axes |= uint32_t{1} << d;
  }
  for (int64_t k = 0; hint.is_known && k < tensor.elements().value(); ++k) {
    if (ir::AsConst(tensor.KnownElement(k))) hint.fixed_elements |= uint64_t{1} << k;
  }
  return hint;
}

// A port forgets where its value came from: else each round of a loop would be a new constant.
Hint HintOf(const onnx::ValueInfo& port, const Argument& tensor) {
  Hint hint;
  if (!port.shape || port.shape->size() != tensor.shape.size()) return hint;
  for (size_t d = 0; d < tensor.shape.size(); ++d) {
    if ((*port.shape)[d].size == tensor.shape[d]) hint.fixed_axes |= uint32_t{1} << d;
  }
  return hint;
}

// Fills in the elements of `result` if they are few and all constants.
bool MakeLiteral(Tensor tensor, Piece::Result& result) {
  if (!result.hint.is_known) return false;
  const int64_t count = tensor.elements().value();
  if (std::popcount(result.hint.fixed_elements) != count) return false;
  result.is_literal = true;
  result.dtype = tensor.dtype();
  for (const Sym& size : tensor.shape()) result.shape.push_back(size.value());
  const size_t width = SizeOf(tensor.dtype());
  result.bytes.resize(count * width);
  for (int64_t k = 0; k < count; ++k) {
    ir::AsConst(tensor.KnownElement(k))->Write(&result.bytes[k * width]);
  }
  return true;
}

// An operand that is a tensor.
struct Input {
  int variable;
  const Argument& argument;
  Hint hint;
  Shape shape;
  std::optional<Shape> spelling;  // Of its values, once they are found to shape the graph.
};

// One walk along the script, which builds what it passes.
class Walk {
 public:
  Walk(const Script& script, const ShapeEnv& shapes, std::span<const LiveValue> operands,
       std::span<const Input> inputs)
      : script_(script), builder_(shapes), inputs_(inputs) {
    for (const LiveValue& operand : operands) {
      const int variable = operand.variable;
      if (!script.variables[variable].initializer) slots_[variable].source = variable;
    }
    for (const Input& input : inputs) slots_[input.variable] = {{AddInput(input)}};
  }

  ShapeEnv& shapes() { return builder_.shapes(); }

  // Returns the next position.
  int Step(int position) {
    const Instruction& instruction = script_.code[position];
    for (const int input : instruction.inputs) Define(input);
    switch (instruction.kind) {
      case Kind::kOperator:
        Apply(instruction);
        break;
      case Kind::kMove:
        Move(instruction);
        break;
      case Kind::kBranch:
        builder_.SetSource(instruction.node.name, instruction.node.op);
        if (KnownInt(Cast(DType::kBool, CallWithOperands(instruction)[0])) != 0) break;
        return instruction.target;
      default:
        return instruction.target;
    }
    written_.insert(instruction.outputs.begin(), instruction.outputs.end());
    return position + 1;
  }

  // Gives nothing if the shapes have become stale.
  std::optional<Piece> Finish(int position, bool returns) {
    Piece piece{.effects = {.next = position, .returns = returns}};
    if (returns) {
      AddModelOutputs();
    } else {
      for (const int variable : written_) {
        if (script_.variables[variable].last_read < position) continue;
        piece.effects.results.push_back(ResultOf(variable));
      }
    }
    if (shapes().is_stale()) return std::nullopt;
    piece.graph = builder_.Finish(outputs_);
    Port& sizes = piece.graph.signature.inputs.emplace_back(
        Port{std::string(kSizesName), DType::kInt64, {0}});
    for (int i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].spelling) continue;
      piece.effects.read_inputs.push_back(i);
      for (const Sym& size : *inputs_[i].spelling) sizes.shape.push_back(shapes().Resolve(size));
    }
    return piece;
  }

 private:
  // A tensor, or else what `source` held at the start.
  struct Slot {
    onnx::Value value;
    int source = kNoVariable;
  };

  Tensor AddInput(const Input& input) {
    const Argument& argument = input.argument;
    Shape shape = input.shape;
    for (Sym& size : shape) size = shapes().Resolve(size);
    if (!input.spelling) return builder_.Input(argument.name, argument.dtype, shape);
    for (Sym& size : shape) size = shapes().Fix(size);
    builder_.Input(argument.name, argument.dtype, shape);
    std::vector<Expr> elements;
    for (size_t k = 0; k < input.spelling->size(); k += 3) {
      const Sym value = shapes().Resolve((*input.spelling)[k] - (*input.spelling)[k + 1]);
      elements.push_back(value.is_constant() ? ir::Const(ElementOf(argument, k / 3))
                                             : Cast(argument.dtype, Expr(value)));
    }
    return builder_.FromElements(argument.dtype, shape, elements);
  }

  // Imports a constant or an input's default with all that it depends on, if it is not there yet.
  void Define(int root) {
    absl::btree_set<int> definitions;
    for (std::vector<int> pending = {root}; !pending.empty();) {
      const int id = pending.back();
      pending.pop_back();
      if (id == kNoVariable || slots_.contains(id)) continue;
      const Variable& variable = script_.variables[id];
      if (variable.initializer) {
        builder_.SetSource(variable.name, "weight");
        slots_[id] = {onnx::ReadConstant(builder_, *variable.initializer)};
      } else if (variable.is_constant && definitions.insert(variable.definition).second) {
        const std::vector<int>& inputs = script_.definitions[variable.definition].inputs;
        pending.insert(pending.end(), inputs.begin(), inputs.end());
      }
    }
    for (const int definition : definitions) {
      const Instruction& instruction = script_.definitions[definition];
      try {
        Apply(instruction);
      } catch (const Error& error) {
        Fail(Located(OriginOf(instruction.node.name, instruction.node.op), error.what()));
      }
    }
  }

  Slot Get(int variable) const {
    const auto found = slots_.find(variable);
    return found == slots_.end() ? Slot() : found->second;
  }

  onnx::Call CallWithOperands(const Instruction& instruction) {
    std::vector<onnx::Value> operands;
    operands.reserve(instruction.inputs.size());
    for (const int input : instruction.inputs) {
      const Slot slot = Get(input);
      if (slot.source != kNoVariable) Fail("input ", operands.size(), " is not a tensor");
      operands.push_back(slot.value);
    }
    return CallOf(instruction, builder_, std::move(operands));
  }

  void Apply(const Instruction& instruction) {
    builder_.SetSource(instruction.node.name, instruction.node.op);
    const onnx::Call call = CallWithOperands(instruction);
    const std::vector<onnx::Value> values = (*instruction.op)(call);
    for (int k = 0; k < call.output_count(); ++k) {
      if (!call.WantsOutput(k)) continue;
      if (k >= values.size()) Fail("output ", k, " is not supported");
      slots_[instruction.outputs[k]] = {values[k]};
    }
  }

  void Move(const Instruction& instruction) {
    std::vector<Slot> moved;
    moved.reserve(instruction.inputs.size());
    for (const int input : instruction.inputs) moved.push_back(Get(input));
    for (size_t k = 0; k < moved.size(); ++k) slots_[instruction.outputs[k]] = moved[k];
  }

  void AddModelOutputs() {
    const std::vector<int>& variables = script_.code.back().inputs;
    for (size_t k = 0; k < variables.size(); ++k) {
      Define(variables[k]);
      const Tensor tensor = Get(variables[k]).value.tensor;
      if (!tensor) Fail("output '", script_.output_names[k], "' is not a tensor");
      outputs_.emplace_back(script_.output_names[k], tensor);
    }
  }

  Piece::Result ResultOf(int variable) {
    const auto [value, source] = Get(variable);
    Piece::Result result{.variable = variable, .source = source};
    if (!value.tensor) return result;
    const std::string& name = script_.variables[variable].name;
    if (value.narrow_type) {
      Fail("node '", name, "': its ", value.narrow_type->name,
           " result cannot be kept past a branch, loop or size that depends on data");
    }
    result.hint = HintOf(value.tensor);
    if (const int input = value.tensor.info().input; input >= 0) {
      result.source = inputs_[input].variable;
    } else if (!MakeLiteral(value.tensor, result)) {
      const auto [entry, is_new] = places_.try_emplace(&value.tensor.info(), outputs_.size());
      if (is_new) outputs_.emplace_back(name, value.tensor);
      result.output = entry->second;
    }
    return result;
  }

  const Script& script_;
  Builder builder_;
  std::span<const Input> inputs_;
  absl::flat_hash_map<int, Slot> slots_;  // By variable.
  absl::btree_set<int> written_;
  std::vector<std::pair<std::string, Tensor>> outputs_;
  absl::flat_hash_map<const TensorInfo*, int> places_;  // Among the outputs.
};

// Walks again each time it learns that two sizes are equal, or that an input's values are needed.
class Tracer {
 public:
  Tracer(const Script& script, int start, std::span<const LiveValue> operands)
      : script_(script), start_(start), operands_(operands) {
    for (const auto& [variable, tensor, hint] : operands) {
      if (tensor == nullptr) continue;
      CountElements(tensor->shape);
      const onnx::ValueInfo* port = script.variables[variable].port;
      Input& input =
          inputs_.emplace_back(Input{variable, *tensor, port ? HintOf(*port, *tensor) : hint});
      for (size_t d = 0; d < tensor->shape.size(); ++d) {
        input.shape.push_back(
            SizeOrSymbol(tensor->shape[d], (input.hint.fixed_axes >> d & 1) != 0));
      }
    }
  }

  Piece Run() {
    while (true) {
      Walk walk(script_, shapes_, operands_, inputs_);
      std::vector<int> to_read;
      try {
        if (std::optional<Piece> piece = Follow(walk, to_read)) return *std::move(piece);
      } catch (const Error&) {
        if (!walk.shapes().is_stale()) throw;
      }
      shapes_ = walk.shapes();
      shapes_.Restart();
      for (const int input : to_read) ReadValues(inputs_[input]);
    }
  }

 private:
  Sym SizeOrSymbol(int64_t size, bool is_fixed) {
    return is_fixed || size == 0 ? Sym(size) : shapes_.NewSize(Str("n", symbols_++), size);
  }

  std::optional<Piece> Follow(Walk& walk, std::vector<int>& to_read) const {
    int position = start_;
    while (script_.code[position].kind < Kind::kReturn) {
      try {
        position = walk.Step(position);
      } catch (const DependsOnData& error) {
        if (CanRead(error.inputs, position)) {
          to_read = error.inputs;
          return std::nullopt;
        }
        if (position != start_) break;
        Fail(Located(script_.code[position].origin,
                     Str("what shapes it must come from constants or from tensors of at most ",
                         kMaxFixedElements, " elements")));
      } catch (const Error& error) {
        Fail(Located(script_.code[position].origin, error.what()));
      }
    }
    return walk.Finish(position, script_.code[position].kind == Kind::kReturn);
  }

  // Data are read only by the instruction that needs them. Work on them before that is compiled,
  // for guards would follow it value by value.
  bool CanRead(const std::vector<int>& inputs, int position) const {
    return !inputs.empty() && std::ranges::all_of(inputs, [&](int i) {
      return (position == start_ || inputs_[i].hint.is_known) && !inputs_[i].spelling &&
             CountElements(inputs_[i].argument.shape) <= kMaxFixedElements;
    });
  }

  void ReadValues(Input& input) {
    Shape& spelling = input.spelling.emplace();
    for (int64_t k = 0; k < CountElements(input.argument.shape); ++k) {
      const bool is_fixed = (input.hint.fixed_elements >> k & 1) != 0;
      const auto [positive, negative, bits] = Spell(ElementOf(input.argument, k));
      spelling.insert(spelling.end(),
                      {SizeOrSymbol(positive, is_fixed), SizeOrSymbol(negative, is_fixed), bits});
    }
  }

  const Script& script_;
  const int start_;
  std::span<const LiveValue> operands_;
  ShapeEnv shapes_;
  int symbols_ = 0;
  std::vector<Input> inputs_;
};

}  // namespace

Piece Trace(const Script& script, int position, std::span<const LiveValue> operands) {
  return Tracer(script, position, operands).Run();
}

}  // namespace cinter::graph
