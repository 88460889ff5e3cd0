#include "graph/ops/loops.h"

#include <utility>

#include "graph/share_repeats.h"

namespace cinter::graph {
namespace {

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
  constexpr int64_t kLanes = 16;  // Code generation cuts these to fit the target's registers.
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

Stmt CopyInto(const ir::Buffer& target, Tensor source) {
  return ParallelLoops(target.shape(),
                       [&](const Index& i) { return Cell(target, AsExprs(i)).Set(source.At(i)); });
}

}  // namespace cinter::graph
