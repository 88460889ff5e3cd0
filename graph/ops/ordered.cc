#include "graph/ops/ordered.h"

#include "base/error.h"
#include "graph/ops/gather.h"
#include "graph/ops/loops.h"

namespace cinter::graph {
namespace {

// A binary heap of (value, position) pairs along one line of two buffers. Its root is the pair
// that ranks last.
struct Heap {
  Cell At(const ir::Buffer& buffer, const Expr& slot) const {
    std::vector<Expr> index = AsExprs(line);
    index[axis] = slot;
    return {buffer, index};
  }

  Stmt Put(const Expr& slot, const Expr& value, const Expr& position) const {
    return ir::Sequence({At(values, slot).Set(value), At(positions, slot).Set(position)});
  }

  Stmt Exchange(const Expr& a, const Expr& b) const {
    return ir::Sequence(
        {Swap(At(values, a), At(values, b)), Swap(At(positions, a), At(positions, b))});
  }

  Expr Precedes(const Expr& value, const Expr& position, const Expr& slot) const {
    return ranking.Precedes(value, position, At(values, slot).Get(), At(positions, slot).Get());
  }

  Expr Precedes(const Expr& a, const Expr& b) const {
    return Precedes(At(values, a).Get(), At(positions, a).Get(), b);
  }

  // Moves the pair in slot `start` down to its place among the first `size` slots.
  Stmt Sink(const Sym& start, const Sym& size) const {
    return WithVariable(start, [&](const Cell& parent) {
      const Expr left = parent.Get() * 2 + 1;
      const Expr right = Min(left + 1, Expr(size - 1));
      const Stmt step = Given(Select(Precedes(left, right), right, left), [&](const Expr& child) {
        return When(Precedes(parent.Get(), child),
                    ir::Sequence({Exchange(parent.Get(), child), parent.Set(child)}),
                    parent.Set(size));
      });
      return ir::While{Lt(left, size), step};
    });
  }

  ir::Buffer values;
  ir::Buffer positions;
  Index line;
  int axis;
  Ranking ranking;
};

Stmt SelectInOrder(const Heap& heap, Tensor x, const Sym& count) {
  const auto element = [&](const Sym& j) { return x.At(Replaced(heap.line, heap.axis, j)); };
  const Expr root = Sym(0);
  const Sym parents = FloorDiv(count, 2);
  const auto offer = [&](const Sym& j) {
    const Expr value = element(count + j);
    return When(heap.Precedes(value, count + j, root),
                ir::Sequence({heap.Put(root, value, count + j), heap.Sink(0, count)}));
  };
  // Soon hardly any element displaces the root, so whole runs of them are tested first.
  constexpr int64_t kRun = 16;
  const Sym rest = x.dim(heap.axis) - count;
  const Sym runs = FloorDiv(rest, kRun);
  const auto offer_run = [&](const Sym& run) {
    return WithVariable(ir::Bool(false), [&](const Cell& found) {
      const Stmt test = VectorLoop(kRun, [&](const Sym& j) {
        const Expr wins = heap.ranking.Precedes(element(count + run * kRun + j), Sym(1),
                                                heap.At(heap.values, root).Get(), Sym(0));
        return ir::Update{
            ir::Reducer::Builtin(Op::kOr, DType::kBool), {found.buffer}, found.index, {wins}};
      });
      const Stmt offers = Loop(kRun, [&](const Sym& j) { return offer(run * kRun + j); });
      return ir::Sequence({test, When(found.Get(), offers)});
    });
  };
  const auto retire = [&](const Sym& j) {
    return ir::Sequence({heap.Exchange(root, count - 1 - j), heap.Sink(0, count - 1 - j)});
  };
  return ir::Sequence({
      Loop(count, [&](const Sym& j) { return heap.Put(j, element(j), j); }),
      Loop(parents, [&](const Sym& j) { return heap.Sink(parents - 1 - j, count); }),
      Loop(runs, offer_run),
      Loop(Mod(rest, kRun), [&](const Sym& j) { return offer(runs * kRun + j); }),
      Loop(count - 1, retire),
  });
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
  Builder& builder = x.builder();
  const int axis = x.Axis(any_axis);
  const Tensor leading = Slice(x, axis, 0, count);
  if (x.shapes().Less(leading.elements(), 1)) return {leading, Cast(DType::kInt64, leading)};
  if (count == 1) {
    const Tensor positions = ArgFirst(x, axis, ranking);
    return {GatherElements(x, positions, axis), positions};
  }
  const ir::Buffer values = builder.NewBuffer(x.dtype(), leading.shape());
  const ir::Buffer positions = builder.NewBuffer(DType::kInt64, leading.shape());
  const Stmt body = ParallelLoops(Replaced(x.shape(), axis, 1), [&](const Index& line) {
    return SelectInOrder({values, positions, line, axis, ranking}, x, count);
  });
  const std::vector<Tensor> results = builder.Function({values, positions}, body);
  return {results[0], results[1]};
}

}  // namespace cinter::graph
