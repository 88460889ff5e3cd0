#pragma once

#include "graph/ops/loops.h"
#include "graph/ops/reductions.h"

namespace cinter::graph {

// An unsigned number that is smaller for a value that `ranking` puts earlier. The two zeros have
// the same, and so have all NaNs.
Expr SortKey(const Expr& value, const Ranking& ranking);

// Writes the statements that sort pairs of a key and an item by their keys, in linear time. Pairs
// with equal keys keep their order.
class Sorter {
 public:
  // It has room for `capacity` pairs. An item is an int64 below that.
  Sorter(Builder& builder, DType key_dtype, const Sym& capacity);

  // Gives `body`, which holds the statements below, their scratch.
  Stmt Around(Stmt body) const;

  // Between sorts, the pairs lie in the slots from 0 on.
  Stmt Put(const Expr& slot, const Expr& key, const Expr& item) const;
  Expr KeyAt(const Expr& slot) const { return Cell(keys_, {Sym(0), slot}).Get(); }
  Expr ItemAt(const Expr& slot) const;

  Stmt Sort(const Sym& size) const;
  // Sorts the items below the capacity that are `wanted`, and tells `then` their number.
  Stmt SortWhere(absl::FunctionRef<Expr(const Sym& item)> wanted,
                 absl::FunctionRef<Expr(const Sym& item)> key,
                 absl::FunctionRef<Stmt(const Sym& size)> then) const;

 private:
  Stmt Move(const Sym& from_half, const Expr& from, const Expr& to) const;
  Stmt ByRanks(const Sym& size) const;
  Stmt ByDigit(const Sym& size, const Sym& digit) const;

  // Each has two halves, and a step of a sort moves the pairs from one to the other.
  ir::Buffer keys_;
  ir::Buffer items_;
};

}  // namespace cinter::graph
