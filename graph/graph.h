#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/signature.h"
#include "cinn_ir/computation.h"

namespace cinter::graph {

// One step of a graph. Its inputs are the buffers that its expressions load.
struct Primitive {
  enum class Kind : uint8_t {
    kMap,       // Elementwise, with broadcasting.
    kView,      // Moves elements without arithmetic on them: loads, perhaps under kIf.
    kReduce,    // Any reducer.
    kContract,  // A sum of the product of two operands: matmul and convolution.
    kFunction,  // Has its own loops, in `body`.
  };

  Kind kind = Kind::kMap;
  // A map or view has one output. Of a function's computation, only `outputs` is set.
  ir::Computation computation;
  // A function's statements. They write all of each output, and may read them back. Top-level
  // loops may be marked parallel, and scratch is declared with Allocate.
  ir::Stmt body;
  std::vector<std::string> nodes;  // The model's nodes that it comes from.
  bool keeps_layout = false;       // It is a copy that a rewrite made for the order of its axes.
};

struct Constant {
  ir::Buffer buffer;
  ConstantData data;
};

// A model as primitives, for the calls that pass `signature`. Sizes known to be equal are the same
// Sym, and the only free symbols are the signature's.
struct Graph {
  Signature signature;
  std::vector<ir::Buffer> inputs;   // In the signature's order.
  std::vector<ir::Buffer> outputs;  // Likewise. They differ, and a primitive writes each.
  std::vector<Constant> constants;
  std::vector<Primitive> primitives;  // Producers first. Each leads to an output.
};

}  // namespace cinter::graph
