#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/control/outline.h"
#include "graph/model.h"
#include "graph/onnx/call.h"

// A model whose branches, loops or sizes depend on data, as a flat list of instructions over
// numbered variables. Runs of them are traced into graphs (piece.h), and the rest are done by
// whoever runs the script.
namespace cinter::graph {

namespace onnx {
struct Operator;
}

struct Instruction : Action {
  onnx::Node node;  // Its source, with a function's attributes filled in.
  const onnx::Operator* op = nullptr;
  int64_t opset = 0;
};

struct Variable {
  std::string name;
  // It is the same in every run, so each piece that reads it imports it anew.
  bool is_constant = false;
  int definition = -1;                             // Of a constant: its place in `definitions`.
  const onnx::TensorProto* initializer = nullptr;  // Of a constant, or an input's default.
  // Of a model's input or a value carried round a loop. Only the sizes that it states are fixed.
  const onnx::ValueInfo* port = nullptr;
  int written = -1;  // These two as in the Outline.
  int last_read = -1;
};

// It refers to its model, which must outlive it.
struct Script {
  std::vector<Instruction> code;         // Ends with the only kReturn.
  std::vector<Instruction> definitions;  // The operators on constants alone, producers first.
  std::vector<Variable> variables;
  std::vector<int> inputs;  // In the order of Model::inputs().
  std::vector<std::string> output_names;
};

// Throws Error for a node whose subgraphs do not fit it.
Script ScriptOf(const Model& model);
Script WriteScript(const onnx::ModelProto& model, const std::vector<DeclaredPort>& inputs);

Outline OutlineOf(const Script& script);

// The instruction's node with these operands.
onnx::Call CallOf(const Instruction& instruction, Builder& builder,
                  std::vector<onnx::Value> operands = {});

}  // namespace cinter::graph
