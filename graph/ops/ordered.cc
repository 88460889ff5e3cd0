#include "graph/ops/ordered.h"

#include "base/error.h"
#include "graph/ops/gather.h"
#include "graph/ops/sorter.h"

namespace cinter::graph {
namespace {

// Finds a key that at least `count` of a line's reach, and seldom twice as many: it deals the line
// out to twice as many groups, and takes that of the `count`th among their winners.
Stmt FindBar(absl::FunctionRef<Expr(const Sym&)> key, const Sym& size, const Sym& count,
             const Sorter& sorter, const Cell& bar) {
  const Sym groups = CeilDiv(2 * count, 16) * 16;
  const auto deal = [&](const Sym& round) {
    return VectorLoop(groups, [&](const Sym& g) {
      return sorter.Put(g, Min(sorter.KeyAt(g), key((round + 1) * groups + g)), g);
    });
  };
  const Stmt find = ir::Sequence({
      VectorLoop(groups, [&](const Sym& g) { return sorter.Put(g, key(g), g); }),
      Loop(FloorDiv(size, groups) - 1, deal),
      sorter.Sort(groups),
      bar.Set(sorter.KeyAt(count - 1)),
  });
  return When(ir::Le(2 * groups, size), find);
}

// The positions of the `count` smallest keys in each line, which is the last axis.
Tensor FirstPositions(Tensor keys, const Sym& count) {
  Builder& builder = keys.builder();
  const Shape lines = Head(keys.shape(), keys.rank() - 1);
  const ir::Buffer positions = builder.NewBuffer(DType::kInt64, Join({lines, Shape{count}}));
  const Sorter sorter(builder, keys.dtype(), keys.dim(-1));
  const Stmt body = ParallelTasks(lines, [&](const Index& line) {
    const auto key = [&](const Sym& j) { return keys.At(Join({line, Index{j}})); };
    const auto write = [&](const Sym& /*size*/) {
      return VectorLoop(count, [&](const Sym& k) {
        return Cell(positions, AsExprs(Join({line, Index{k}}))).Set(sorter.ItemAt(k));
      });
    };
    return sorter.Around(WithVariable(ir::Int(keys.dtype(), -1), [&](const Cell& bar) {
      const auto reaches_bar = [&](const Sym& j) { return Le(key(j), bar.Get()); };
      return ir::Sequence({FindBar(key, keys.dim(-1), count, sorter, bar),
                           sorter.SortWhere(reaches_bar, key, write)});
    }));
  });
  return builder.Function({positions}, body).front();
}

struct Scanner {
  // Along an axis with nothing after it. Each step waits for the one before, so several lines take
  // their steps in turn. A last group that is short repeats its last line.
  Stmt AlongRows() const {
    constexpr int64_t kLines = 4;
    const Shape lines = Head(x.shape(), axis);
    const int64_t count = axis == 0 ? 1 : std::min(kLines, lines.back().upper());
    const Shape groups =
        axis == 0 ? lines : Replaced(lines, axis - 1, CeilDiv(lines.back(), count));
    const ir::Buffer totals = x.builder().NewBuffer(x.dtype(), {count}, ir::Scope::kLocal);
    return ParallelLoops(groups, [&](Index outer) {
      const Sym first = axis == 0 ? 0 : outer.back() * count;
      const auto take_step = [&](const Sym& step, bool is_first) {
        std::vector<Stmt> stmts;
        for (int64_t l = 0; l < count; ++l) {
          if (axis > 0) outer.back() = Min(first + l, lines.back() - 1);
          const Index inner(x.rank() - axis - 1);
          const Cell total(totals, {Sym(l)});
          stmts.push_back(total.Set(ValueAt(outer, step, inner, is_first ? Expr() : total.Get())));
          stmts.push_back(Cell(result, AsExprs(At(outer, step, inner))).Set(total.Get()));
        }
        return ir::Sequence(stmts);
      };
      return ir::Allocate{totals, Steps(take_step)};
    });
  }

  // Along any other axis, with vectors across it.
  Stmt AlongColumns() const {
    return ParallelLoops(Head(x.shape(), axis), [&](const Index& outer) {
      return Steps([&](const Sym& step, bool is_first) {
        return Loops(Part(x.shape(), axis + 1, x.rank() - 1), [&](const Index& middle) {
          return VectorLoop(x.dim(-1), [&](const Sym& column) {
            const Index inner = Join({middle, Index{column}});
            const Expr before = is_first ? Expr() : ir::Load(result, At(outer, step - 1, inner));
            return Cell(result, AsExprs(At(outer, step, inner)))
                .Set(ValueAt(outer, step, inner, before));
          });
        });
      });
    });
  }

  Stmt Steps(absl::FunctionRef<Stmt(const Sym& step, bool is_first)> take) const {
    return ir::Sequence(
        {take(0, true), Loop(x.dim(axis) - 1, [&](const Sym& k) { return take(k + 1, false); })});
  }

  Index At(const Index& outer, const Sym& step, const Index& inner) const {
    return Join({outer, Index{options.reverse ? x.dim(axis) - 1 - step : step}, inner});
  }

  // `before` is the result of the step before, and null in the first.
  Expr ValueAt(const Index& outer, const Sym& step, const Index& inner, const Expr& before) const {
    if (before) {
      return ir::Make(op, {before, x.At(At(outer, options.exclusive ? step - 1 : step, inner))});
    }
    return options.exclusive ? ir::Reducer::Builtin(op, x.dtype()).identity[0]
                             : x.At(At(outer, 0, inner));
  }

  Op op;
  Tensor x;
  int axis;
  ScanOptions options;
  ir::Buffer result;
};

}  // namespace

Tensor Scan(Op op, Tensor x, int64_t any_axis, ScanOptions options) {
  const int axis = x.Axis(any_axis);
  if (x.shapes().Less(x.elements(), 1)) return x;
  const Tensor wide = Widen(x);
  const ir::Buffer result = x.builder().NewBuffer(wide.dtype(), x.shape());
  const Scanner scanner{op, wide, axis, options, result};
  const Stmt body =
      Product(From(x.shape(), axis + 1)) == 1 ? scanner.AlongRows() : scanner.AlongColumns();
  return Cast(x.dtype(), x.builder().Function({result}, body).front());
}

Ranked TopK(Tensor x, int64_t any_axis, const Sym& count, const Ranking& ranking) {
  const int axis = x.Axis(any_axis);
  const Tensor leading = Slice(x, axis, 0, count);
  if (x.shapes().Less(leading.elements(), 1)) return {leading, Cast(DType::kInt64, leading)};
  Ints swap = AxisRange(0, x.rank());
  std::swap(swap[axis], swap.back());
  const Tensor keys = Map(Transpose(x, swap), [&](const Expr& e) { return SortKey(e, ranking); });
  const Tensor positions =
      count == 1 ? ArgFirst(x, axis, ranking) : Transpose(FirstPositions(keys, count), swap);
  return {GatherElements(x, positions, axis), positions};
}

}  // namespace cinter::graph
