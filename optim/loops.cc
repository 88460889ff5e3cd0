#include "optim/loops.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"

namespace cinter::optim {
namespace {

constexpr int64_t kMaxLanes = 1024;

}  // namespace

std::vector<const ir::For*> BoundLoopsIn(const ir::Stmt& stmt) {
  std::vector<const ir::For*> loops;
  ir::ForEachStmt(stmt, [&](const ir::Stmt& inner) {
    const auto* loop = inner.As<ir::For>();
    if (loop && loop->kind == ir::LoopKind::kBound) loops.push_back(loop);
  });
  return loops;
}

bool HasBlockLoop(const ir::Stmt& stmt) {
  return std::ranges::any_of(BoundLoopsIn(stmt), [](auto* loop) { return IsBlockBound(*loop); });
}

bool Contains(const ir::Stmt& stmt, ir::Op op) {
  bool found = false;
  ir::ForEachExpr(stmt, [&](const ir::Expr& e) { found |= e.op() == op; });
  return found;
}

std::optional<Sym> ScalarBound(const Sym& size, const ir::Function& function) {
  const auto varies = [&](const Sym& symbol) {
    return std::ranges::none_of(
        function.scalars, [&](const ir::Expr& scalar) { return ir::AsSym(scalar) == symbol; });
  };
  const std::optional<Sym> bound = UpperBound(size, varies);
  return bound ? std::optional(Max(*bound, 0)) : std::nullopt;
}

std::optional<Sym> InvariantBound(const Sym& size, const ir::Function& function) {
  std::optional<Sym> bound = ScalarBound(size, function);
  const int64_t constant = std::min(size.upper(), bound ? bound->upper() : Sym::kInfinity);
  if (constant != Sym::kInfinity) return std::max<int64_t>(constant, 0);
  return bound;
}

std::optional<int64_t> ConstantBound(const ir::For& loop) {
  const Sym& extent = loop.extent();
  // A tail's extent, such as n - n / 8 * 8, shows its true bound only to the prover.
  const int64_t known = std::max<int64_t>(extent.upper(), 0);
  const int64_t tighter = std::min(known - 1, kMaxLanes);
  if (tighter < 0 || !ProveLessEqual(extent, tighter)) {
    return known == Sym::kInfinity ? std::nullopt : std::optional(known);
  }
  return *std::ranges::partition_point(std::views::iota(int64_t{0}, tighter + 1),
                                       [&](int64_t n) { return !ProveLessEqual(extent, n); });
}

int LanesFor(const ir::For& loop) {
  const std::optional<int64_t> bound = ConstantBound(loop);
  return bound && *bound <= kMaxLanes ? static_cast<int>(std::bit_ceil<uint64_t>(*bound)) : 0;
}

std::vector<const ir::For*> ParallelNest(const ir::Stmt& stmt) {
  std::vector<const ir::For*> nest;
  for (const auto* loop = stmt.As<ir::For>(); loop && loop->kind == ir::LoopKind::kParallel;
       loop = loop->body.As<ir::For>()) {
    nest.push_back(loop);
  }
  return nest;
}

ir::For Serial(ir::For loop) {
  loop.kind = ir::LoopKind::kSerial;
  loop.thread.clear();
  return loop;
}

ir::For WithoutAnnotation(ir::For loop, std::string_view key) {
  std::erase_if(loop.annotations, [&](const auto& entry) { return entry.first == key; });
  return loop;
}

ir::Stmt WithBody(ir::For loop, ir::Stmt body) {
  if (!body) return {};
  loop.body = std::move(body);
  return loop;
}

ir::For Slice(ir::For loop, const Sym& begin, const Sym& extent) {
  const Sym var = Sym::Index(loop.var.name(), extent);
  loop.body = Iteration(loop, begin + var);
  loop.var = var;
  loop.id = ir::NewStmtId();
  return loop;
}

ir::Stmt Iteration(const ir::For& loop, const Sym& value) {
  return ir::Substitute(loop.body, SymMap{{loop.var, value}});
}

ir::Stmt Branch(const ir::Expr& condition, ir::Stmt then, ir::Stmt otherwise) {
  if (const auto known = ir::AsConst(condition)) return known->AsInt() ? then : otherwise;
  if (then) return ir::If{condition, std::move(then), std::move(otherwise)};
  if (otherwise) return ir::If{ir::Not(condition), std::move(otherwise)};
  return {};
}

ir::Function WithBody(ir::Function function, ir::Stmt body) {
  function.body = std::move(body);
  return function;
}

}  // namespace cinter::optim
