#pragma once

#include <span>
#include <vector>

#include "graph/builder.h"

// The statements of function primitives, written as nested lambdas.
namespace cinter::graph {

using ir::Stmt;

Stmt Loop(const Sym& extent, absl::FunctionRef<Stmt(const Sym&)> body,
          ir::LoopKind kind = ir::LoopKind::kSerial);
// A loop whose iterations are independent, and touch neighbouring elements. `kind` is that of the
// loop over whole vectors.
Stmt VectorLoop(const Sym& extent, absl::FunctionRef<Stmt(const Sym&)> body,
                ir::LoopKind kind = ir::LoopKind::kSerial);
// One loop for each size.
Stmt Loops(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body);
// The same at the top of a function, where the iterations are independent.
Stmt ParallelLoops(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body);

// Computes `value` once for `body`.
Stmt Given(const ir::Expr& value, absl::FunctionRef<Stmt(const ir::Expr&)> body);
Stmt When(const ir::Expr& condition, Stmt then, Stmt otherwise = {});

// One element of a buffer.
struct Cell {
  Cell(ir::Buffer buffer, std::vector<ir::Expr> index)
      : buffer(std::move(buffer)), index(std::move(index)) {}

  ir::Expr Get() const { return ir::Load(buffer, index); }
  Stmt Set(const ir::Expr& value) const;

  ir::Buffer buffer;
  std::vector<ir::Expr> index;
};

// Gives `body` a variable that it may change.
Stmt WithVariable(const ir::Expr& initial, absl::FunctionRef<Stmt(const Cell&)> body);
Stmt Swap(const Cell& a, const Cell& b);
// Fills `target` with the elements of `source`, at the top of a function.
Stmt CopyInto(const ir::Buffer& target, Tensor source);

}  // namespace cinter::graph
