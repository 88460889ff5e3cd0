#include "graph/ops/selections.h"

#include <algorithm>

#include "graph/ops/elementwise.h"
#include "graph/ops/sorter.h"
#include "graph/ops/views.h"

namespace cinter::graph {
namespace {

using ir::Sequence;

Cell At(const ir::Buffer& list, const Expr& position) { return {list, {position}}; }
ir::Buffer NewList(Builder& builder, const Sym& size) {
  return builder.NewBuffer(DType::kInt64, {size});
}

// Sorts by one column after another, from the last. Each sort keeps the order of the one before.
Stmt SortRows(Tensor keys, const Sorter& sorter) {
  const auto by_column = [&](const Sym& from_end) {
    const Stmt fetch = Loop(keys.dim(0), [&](const Sym& k) {
      return Given(sorter.ItemAt(k), [&](const Expr& row) {
        return sorter.Put(k, keys.Load({row, keys.dim(1) - 1 - from_end}), row);
      });
    });
    return Sequence({fetch, sorter.Sort(keys.dim(0))});
  };
  const auto start = [&](const Sym& k) { return sorter.Put(k, ir::Int(keys.dtype(), 0), k); };
  return Sequence({VectorLoop(keys.dim(0), start), Loop(keys.dim(1), by_column)});
}

// Gives each of the sorted rows the first that equals it as its leader.
Stmt FindLeaders(Tensor keys, const Sorter& sorter, const ir::Buffer& leaders) {
  return WithVariable(sorter.ItemAt(Sym(0)), [&](const Cell& leader) {
    return Loop(keys.dim(0), [&](const Sym& k) {
      const Expr row = sorter.ItemAt(k);
      const auto differs = [&](const Sym& j) {
        return Ne(keys.Load({leader.Get(), j}), keys.Load({row, j}));
      };
      return WithAny(keys.dim(1), differs, [&](const Expr& is_new) {
        return Sequence({When(is_new, leader.Set(row)), At(leaders, row).Set(leader.Get())});
      });
    });
  });
}

}  // namespace

Selection NothingSelected(Builder& builder, const Shape& room) {
  return {builder.Full(room, Sym(0)), builder.Full({1}, Sym(0))};
}

Selection NonZero(Tensor x) {
  Builder& builder = x.builder();
  const Shape shape = {x.rank(), x.elements()};
  const Selection none = NothingSelected(builder, shape);
  if (x.shapes().Less(x.elements(), 1)) return none;
  const Tensor mask = Cast(DType::kBool, x);
  if (x.rank() == 0) return {none.positions, Cast(DType::kInt64, Reshape(mask, {1}))};
  const ir::Buffer positions = builder.NewBuffer(DType::kInt64, shape);
  const ir::Buffer count = NewList(builder, 1);
  const Stmt body = Counting(count, [&](const Cell& next) {
    return Loops(Head(x.shape(), x.rank() - 1), [&](const Index& row) {
      const auto at = [&](const Sym& column) { return Join({row, Index{column}}); };
      const auto write = [&](const Sym& column) {
        std::vector<Stmt> steps;
        for (const Sym& position : at(column)) {
          steps.push_back(Cell(positions, {Sym(std::ssize(steps)), next.Get()}).Set(position));
        }
        return Sequence(steps);
      };
      return Collect(
          x.dim(-1), [&](const Sym& column) { return mask.At(at(column)); }, next, write);
    });
  });
  const std::vector<Tensor> results = builder.Function({positions, count}, body);
  return {results[0], results[1]};
}

Distinct Unique(Tensor x, int64_t any_axis, bool sorted) {
  Builder& builder = x.builder();
  const int axis = x.Axis(any_axis);
  const Sym& size = x.dim(axis);
  if (x.shapes().Less(size, 1)) {
    const auto [none, count] = NothingSelected(builder, {0});
    return {none, none, none, count};
  }
  Ints permutation = AxisRange(0, x.rank());
  std::rotate(permutation.begin(), permutation.begin() + axis, permutation.begin() + axis + 1);
  const Tensor rows = Reshape(Transpose(x, permutation), {size, Product(Erased(x.shape(), axis))});
  const Tensor keys = Map(
      rows, [](const Expr& e) { return SortKey(e, {.largest_first = false, .nan_first = false}); });
  const Sorter sorter(builder, keys.dtype(), size);
  const ir::Buffer leaders = NewList(builder, size);
  const ir::Buffer positions = NewList(builder, size);
  const ir::Buffer inverse = NewList(builder, size);
  const ir::Buffer repeats = NewList(builder, size);
  const ir::Buffer count = NewList(builder, 1);
  // In either order, a leader comes before the rows that equal it.
  const Stmt number = Counting(count, [&](const Cell& next) {
    const auto visit = [&](const Expr& row) {
      const Expr leader = At(leaders, row).Get();
      const Expr place = At(inverse, leader).Get();
      const Stmt open =
          Sequence({At(positions, next.Get()).Set(row), At(repeats, next.Get()).Set(Sym(0)),
                    At(inverse, row).Set(next.Get()), Increment(next)});
      return Sequence({When(Eq(leader, row), open), At(inverse, row).Set(place),
                       Increment(At(repeats, place))});
    };
    return Loop(size,
                [&](const Sym& k) { return Given(sorted ? sorter.ItemAt(k) : Expr(k), visit); });
  });
  const std::vector<Tensor> results = builder.Function(
      {positions, inverse, repeats, count, leaders},
      sorter.Around(
          Sequence({SortRows(keys, sorter), FindLeaders(keys, sorter, leaders), number})));
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace cinter::graph
