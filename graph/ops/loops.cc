#include "graph/ops/loops.h"

#include <utility>

#include "graph/share_repeats.h"

namespace cinter::graph {
namespace {

constexpr int64_t kLanes = 16;  // Code generation cuts these to fit the target's registers.

Stmt Nest(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body, bool parallel) {
  Index axes = ir::AxesFor(shape);
  // A size of 1 gets no loop, so that the outermost one has work to share.
  for (Sym& axis : axes) {
    if (axis.extent() == 1) axis = 0;
  }
  Stmt nest = body(axes);
  std::erase(axes, Sym(0));
  for (size_t d = axes.size(); d-- > 0;) {
    nest = ir::For{axes[d], nest,
                   parallel && d == 0 ? ir::LoopKind::kParallel : ir::LoopKind::kSerial};
  }
  return nest;
}

}  // namespace

Stmt Loop(const Sym& extent, absl::FunctionRef<Stmt(const Sym&)> body, ir::LoopKind kind) {
  if (extent.upper() <= 0) return {};
  const Sym var = Sym::Index("j", extent);
  return ir::For{var, body(var), kind};
}

Stmt VectorLoop(const Sym& extent, absl::FunctionRef<Stmt(const Sym&)> body, ir::LoopKind kind) {
  const auto vector = [&](const Sym& v, const Sym& lanes) {
    return Loop(
        lanes, [&](const Sym& lane) { return body(v * kLanes + lane); }, ir::LoopKind::kVectorized);
  };
  const Sym vectors = FloorDiv(extent, kLanes);
  const auto whole_vector = [&](const Sym& v) { return vector(v, kLanes); };
  return ir::Sequence({Loop(vectors, whole_vector, kind), vector(vectors, Mod(extent, kLanes))});
}

Stmt Loops(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body) {
  return Product(shape) == 0 ? Stmt() : Nest(shape, body, false);
}

Stmt ParallelLoops(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body) {
  return Product(shape) == 0 ? Stmt() : Nest(shape, body, true);
}

Stmt ParallelTasks(const Shape& shape, absl::FunctionRef<Stmt(const Index&)> body) {
  return ParallelLoops({Product(shape)},
                       [&](const Index& i) { return body(IndexOf(i[0], shape)); });
}

Stmt Repeat(const ir::Expr& extent, absl::FunctionRef<Stmt(const ir::Expr&)> body,
            const ir::Expr& go_on) {
  return WithVariable(Sym(0), [&](const Cell& k) {
    return ir::While{And(Lt(k.Get(), extent), go_on),
                     ir::Sequence({Given(k.Get(), body), Increment(k)})};
  });
}

Stmt WithSize(const ir::Expr& size, absl::FunctionRef<Stmt(const Sym&)> body) {
  if (const std::optional<Sym> known = AsSym(size)) return body(*known);
  const Sym symbol = Sym::Size("size");
  return ir::LetStmt{symbol, ShareRepeats(size), body(symbol)};
}

Stmt Given(const ir::Expr& value, absl::FunctionRef<Stmt(const ir::Expr&)> body) {
  if (value->args.empty() && value.op() != ir::Op::kLoad) return body(value);
  const ir::Expr var = ir::Var("t", value.dtype());
  return ir::LetStmt{var, ShareRepeats(value), body(var)};
}

Stmt When(const ir::Expr& condition, Stmt then, Stmt otherwise) {
  if (const std::optional<ir::Scalar> known = AsConst(condition)) {
    return known->AsInt() != 0 ? then : otherwise;
  }
  return ir::If{ShareRepeats(condition), std::move(then), std::move(otherwise)};
}

Stmt Cell::Set(const ir::Expr& value) const {
  ir::Store store{buffer, index, ShareRepeats(value)};
  for (ir::Expr& position : store.indices) position = ShareRepeats(position);
  return store;
}

Stmt WithVariable(const ir::Expr& initial, absl::FunctionRef<Stmt(const Cell&)> body) {
  const Cell cell(ir::Buffer("variable", initial.dtype(), {1}, ir::Scope::kLocal), {Sym(0)});
  return ir::Allocate{cell.buffer, ir::Sequence({cell.Set(initial), body(cell)})};
}

Stmt Swap(const Cell& a, const Cell& b) {
  return Given(a.Get(),
               [&](const ir::Expr& old) { return ir::Sequence({a.Set(b.Get()), b.Set(old)}); });
}

Stmt Increment(const Cell& cell) { return cell.Set(cell.Get() + ir::Int(cell.buffer.dtype(), 1)); }

Stmt Counting(const ir::Buffer& count, absl::FunctionRef<Stmt(const Cell&)> body) {
  return WithVariable(Sym(0), [&](const Cell& counter) {
    return ir::Sequence({body(counter), Cell(count, {Sym(0)}).Set(counter.Get())});
  });
}

Stmt WithAny(const Sym& extent, absl::FunctionRef<ir::Expr(const Sym&)> holds,
             absl::FunctionRef<Stmt(const ir::Expr&)> body) {
  return WithVariable(ir::Bool(false), [&](const Cell& found) {
    const Stmt test = VectorLoop(extent, [&](const Sym& j) {
      return ir::Update{ir::Reducer::Builtin(ir::Op::kOr, DType::kBool),
                        {found.buffer},
                        found.index,
                        {ShareRepeats(holds(j))}};
    });
    return ir::Sequence({test, body(found.Get())});
  });
}

Stmt Collect(const Sym& extent, absl::FunctionRef<ir::Expr(const Sym&)> wanted, const Cell& count,
             absl::FunctionRef<Stmt(const Sym&)> write) {
  const auto one_by_one = [&](const Sym& first, const Sym& size) {
    return Loop(size, [&](const Sym& j) {
      return ir::Sequence(
          {write(first + j), count.Set(count.Get() + Cast(DType::kInt64, wanted(first + j)))});
    });
  };
  const auto whole_vector = [&](const Sym& v) {
    return WithAny(
        kLanes, [&](const Sym& j) { return wanted(v * kLanes + j); },
        [&](const ir::Expr& any) { return When(any, one_by_one(v * kLanes, kLanes)); });
  };
  const Sym vectors = FloorDiv(extent, kLanes);
  return ir::Sequence(
      {Loop(vectors, whole_vector), one_by_one(vectors * kLanes, Mod(extent, kLanes))});
}

Stmt CopyInto(const ir::Buffer& target, Tensor source) {
  const auto copy = [&](const Sym& offset) {
    const Index i = IndexOf(offset, target.shape());
    return Cell(target, AsExprs(i)).Set(source.At(i));
  };
  return VectorLoop(target.elements(), copy, ir::LoopKind::kParallel);
}

}  // namespace cinter::graph
