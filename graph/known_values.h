#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cinter/error.h"
#include "graph/tensor.h"

// Reads the small tensors whose values shape the graph: sizes, axes, scales.
namespace cinter::graph {

// Thrown where such a tensor is not known on import.
struct DependsOnData : Error {
  DependsOnData(std::vector<int> inputs, const std::string& message)
      : Error(message), inputs(std::move(inputs)) {}

  std::vector<int> inputs;  // The places of the graph's inputs that it depends on.
};

// The elements in row-major order, as expressions without loads.
std::vector<ir::Expr> KnownElements(Tensor tensor);
// The same as sizes. What the symbols leave open is decided by guards.
std::vector<Sym> KnownSizes(Tensor tensor);
// As above, but any symbol in them is fixed to its value in this call.
std::vector<int64_t> KnownInts(Tensor tensor);
std::vector<double> KnownFloats(Tensor tensor);

// Likewise, for a tensor of one element.
Sym KnownSize(Tensor tensor);
int64_t KnownInt(Tensor tensor);
double KnownFloat(Tensor tensor);

// The integer that an expression without loads gives when cast to int64.
Sym SizeFrom(const ir::Expr& e, ShapeEnv& shapes);

}  // namespace cinter::graph
