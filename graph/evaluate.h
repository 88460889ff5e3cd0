#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "cinn_ir/function.h"
#include "graph/graph.h"

namespace cinter::graph {

// The primitives one after the other, unscheduled. Its parameters are the outputs, the inputs and
// the constants, and it has no scalars yet for the graph's symbols.
ir::Function AsFunction(const Graph& graph);

// The bytes of the graph's only output, by the interpreter. Gives nothing if they depend on an
// input or a size, or would take long.
std::optional<std::vector<std::byte>> EvaluateConstant(const Graph& graph);

}  // namespace cinter::graph
