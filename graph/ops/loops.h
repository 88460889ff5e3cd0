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
// Likewise for iterations that are long: each is a task, and not only those of the outermost loop.
Stmt ParallelTasks(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body);
// A loop whose extent may depend on data, and that ends early once `go_on` fails.
Stmt Repeat(const ir::Expr& extent, absl::FunctionRef<Stmt(const ir::Expr&)> body,
            const ir::Expr& go_on = ir::Bool(true));

// Makes a symbol of an int64 from data, which is at least 0, so that it can be a loop's extent.
Stmt WithSize(const ir::Expr& size, absl::FunctionRef<Stmt(const Sym&)> body);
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
Stmt Increment(const Cell& cell);
// Gives `body` a counter from 0, whose last value goes into `count`.
Stmt Counting(const ir::Buffer& count, absl::FunctionRef<Stmt(const Cell&)> body);

// Tells `body` whether `holds` for a position below `extent`. It tests vectors of positions.
Stmt WithAny(const Sym& extent, absl::FunctionRef<ir::Expr(const Sym&)> holds,
             absl::FunctionRef<Stmt(const ir::Expr&)> body);
// Appends each position that is `wanted` to a list of `count` entries. `write` fills the entry
// after the last, perhaps for an unwanted position too: that spares a branch that is hard to
// predict.
Stmt Collect(const Sym& extent, absl::FunctionRef<ir::Expr(const Sym&)> wanted, const Cell& count,
             absl::FunctionRef<Stmt(const Sym&)> write);

// Fills `target` with the elements of `source`, at the top of a function.
Stmt CopyInto(const ir::Buffer& target, Tensor source);

}  // namespace cinter::graph
