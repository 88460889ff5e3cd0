#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/control/script.h"
#include "graph/graph.h"

namespace cinter::graph {

// What the piece that wrote a tensor knew of it. It tells the next piece what to take as constant
// and what to give a symbol, and guards see to the rest.
struct Hint {
  uint32_t fixed_axes = 0;      // A bit for each.
  bool is_known = false;        // Its elements follow from sizes alone.
  uint64_t fixed_elements = 0;  // Those of them that are constants.
};

// A variable's value where a piece starts.
struct LiveValue {
  int variable = kNoVariable;
  const Argument* tensor = nullptr;  // Null for a sequence, an empty optional or a default.
  Hint hint;
};

// The instructions from one position up to where data must be looked at, as one graph. Its inputs
// are the operands that are tensors, and then the one of values_as_sizes.h.
struct Piece {
  // A variable that the piece sets, to one of three things.
  struct Result {
    int variable = kNoVariable;
    Hint hint;
    int output = -1;           // An output of the graph.
    int source = kNoVariable;  // What a variable held at the start.
    bool is_literal = false;   // These elements.
    DType dtype = DType::kFloat32;
    std::vector<int64_t> shape;
    std::vector<std::byte> bytes;
  };

  // All but the graph, as plain data.
  struct Effects {
    std::vector<int> read_inputs;  // The inputs whose values shape the graph.
    std::vector<Result> results;
    int next = 0;          // Where the script goes on.
    bool returns = false;  // The script ends here, and the graph's outputs are the model's.
  };

  Graph graph;
  Effects effects;
};

// The piece that starts at `position`, for these operands and all others that pass its guards.
// An Error names the node.
Piece Trace(const Script& script, int position, std::span<const LiveValue> operands);

}  // namespace cinter::graph
