#include "optim/lower_cross_thread_reductions.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

#include "base/error.h"
#include "cinn_ir/annotations.h"
#include "cinn_ir/visit.h"
#include "optim/all_reduce.h"
#include "optim/footprint.h"
#include "optim/loops.h"
#include "optim/lower_blocks.h"
#include "optim/unify_thread_binding.h"

namespace cinter::optim {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::For;
using ir::LoopKind;
using ir::Stmt;

bool IsBound(const For& loop) { return loop.kind == LoopKind::kBound; }

// The path's first statement with its last replaced, and with or without all that is off it.
Stmt Replace(std::span<const Stmt> path, const Stmt& last, bool keeps_others) {
  if (path.size() == 1) return last;
  return ir::MapChildren(path[0], [&](const Stmt& child) {
    if (child.SameAs(path[1])) return Replace(path.subspan(1), last, keeps_others);
    return keeps_others ? child : Stmt();
  });
}

// An update, with the statements from some loop down to it.
struct Site {
  const ir::Update& update() const { return *path.back().As<ir::Update>(); }

  bool Indexes(const Sym& var) const {
    return std::ranges::any_of(update().indices, [&](const Expr& e) { return ir::Uses(e, var); });
  }

  // The loops on the path that choose the target, or those that do not.
  std::vector<For> Loops(bool spatial) const {
    std::vector<For> loops;
    for (const Stmt& stmt : path) {
      const auto* loop = stmt.As<For>();
      if (loop && Indexes(loop->var) == spatial) loops.push_back(*loop);
    }
    return loops;
  }

  ir::BufferAccess Access() const {
    return AccessesOf(Replace(path, path.back(), /*keeps_others=*/false), update().targets).back();
  }

  // Whether `e` is the same at every step of one target's reduction.
  bool IsSpatial(const Sym& e) const {
    const ir::BufferAccess access = Access();
    return std::ranges::all_of(SymbolsOf(e), [&](const Sym& symbol) {
      return !access.IsInner(symbol) || Indexes(symbol);
    });
  }

  std::vector<Stmt> path;
};

// Runs `body` for each element that the site updates.
Stmt ForEachTarget(const Site& site, Stmt body) {
  for (const Sym& fact : site.Access().facts) {
    if (site.IsSpatial(fact)) body = Branch(ir::Le(Sym(0), fact), body);
  }
  const std::vector<For> spatial = site.Loops(/*spatial=*/true);
  for (For loop : spatial | std::views::reverse) {
    loop.id = ir::NewStmtId();
    body = WithBody(IsBound(loop) ? loop : Serial(loop), body);
  }
  return body;
}

// Steps of different reducers do not commute, so neither can be put off.
bool MixesReducers(const Site& site) {
  bool mixes = false;
  ir::ForEachStmt(site.path.front(), [&](const Stmt& stmt) {
    const auto* other = stmt.As<ir::Update>();
    mixes |= other && other->reducer.name != site.update().reducer.name &&
             Touches(stmt, site.update().targets);
  });
  return mixes;
}

// Whether the loop at the top only ever adds to the site's targets, at places that loops choose.
bool OnlyAccumulates(const Site& site) {
  const ir::Update& update = site.update();
  const auto is_sym = [](const Expr& index) { return ir::AsSym(index).has_value(); };
  const auto hides_target = [&](const Stmt& stmt) {
    const auto* allocate = stmt.As<ir::Allocate>();
    const auto* let = stmt.As<ir::LetStmt>();
    return (allocate && std::ranges::count(update.targets, allocate->buffer) > 0) ||
           (let && let->var.op() == ir::Op::kIndex && site.Indexes(let->var->index));
  };
  return std::ranges::all_of(update.indices, is_sym) &&
         std::ranges::none_of(site.path, hides_target) && !MixesReducers(site) &&
         ir::WidestMeeting(site.path.front()) == ir::Level::kNone &&
         std::ranges::all_of(AccessesOf(site.path.front(), update.targets),
                             [](const ir::BufferAccess& a) { return a.reads && a.writes; });
}

// The first update under the path's end that reduces over the loop at its top, and over a bound
// one.
std::optional<Site> FindSite(std::vector<Stmt>& path, std::span<const Buffer> staged) {
  if (path.back().As<ir::Update>()) {
    const Site site{path};
    const bool is_found = std::ranges::count(staged, site.update().targets.front()) == 0 &&
                          !site.Indexes(path.front().As<For>()->var) &&
                          std::ranges::any_of(site.Loops(/*spatial=*/false), IsBound) &&
                          OnlyAccumulates(site);
    return is_found ? std::optional(site) : std::nullopt;
  }
  std::optional<Site> found;
  ir::ForEachChild(Stmt(path.back()), [&](const Stmt& child) {
    path.push_back(child);
    if (!found) found = FindSite(path, staged);
    path.pop_back();
  });
  return found;
}

class Lowering {
 public:
  Lowering(const ir::Function& function, int warp_size)
      : function_(function), warp_size_(warp_size) {}

  // Outer loops go first, so that the threads meet once, after all reduce loops.
  Stmt Visit(const Stmt& stmt) {
    std::vector<Stmt> path = {stmt};
    const std::optional<Site> site = stmt.As<For>() ? FindSite(path, staged_) : std::nullopt;
    if (!site) return ir::MapChildren(stmt, [&](const Stmt& child) { return Visit(child); });
    const std::vector<For> reduce_loops = site->Loops(/*spatial=*/false);
    const bool fits = std::ranges::all_of(site->Loops(/*spatial=*/true), [&](const For& loop) {
      return site->IsSpatial(loop.extent()) && (IsBound(loop) || CountOf(loop));
    });
    const auto unfit = std::ranges::find_if(reduce_loops, [&](const For& loop) {
      return IsBound(loop) && (!fits || IsBlockBound(loop) || !CountOf(loop));
    });
    if (unfit == reduce_loops.end()) return Stage(*site);
    return Visit(ir::RewriteStmts(stmt, [&](const Stmt& inner) -> Stmt {
      const auto* loop = inner.As<For>();
      return loop && loop->var == unfit->var ? Serial(*loop) : inner;
    }));
  }

 private:
  std::optional<int64_t> CountOf(const For& loop) const {
    const std::optional<Sym> bound = InvariantBound(loop.extent(), function_);
    return bound && bound->is_constant() ? std::optional(bound->value()) : std::nullopt;
  }

  // Each thread's results, with one dimension for each spatial loop that it runs itself.
  Partials PartialsOf(const Site& site) const {
    Partials partials{site.update().reducer};
    Shape shape;
    for (const For& loop : site.Loops(/*spatial=*/true)) {
      if (IsBound(loop)) continue;
      shape.emplace_back(*CountOf(loop));
      partials.indices.emplace_back(loop.var);
    }
    for (const Buffer& target : site.update().targets) {
      partials.buffers.emplace_back(target.name() + "_part", target.dtype(), shape,
                                    ir::Scope::kLocal);
    }
    return partials;
  }

  Stmt Stage(const Site& site) {
    const Partials partials = PartialsOf(site);
    std::vector<ThreadAxis> axes;
    for (const For& loop : site.Loops(/*spatial=*/false)) {
      if (IsBound(loop) && std::ranges::count(axes, loop.thread, &ThreadAxis::thread) == 0) {
        axes.push_back({loop.thread, *CountOf(loop)});
      }
    }
    std::vector<Stmt> starts;
    ir::Update total = site.update();
    for (size_t t = 0; t < partials.buffers.size(); ++t) {
      const Buffer& part = partials.buffers[t];
      starts.emplace_back(ir::Store{part, partials.indices, partials.reducer.identity[t]});
      total.values[t] = ir::Load(part, partials.indices);
    }
    staged_.insert(staged_.end(), partials.buffers.begin(), partials.buffers.end());
    const ir::Update own{partials.reducer, partials.buffers, partials.indices,
                         site.update().values};
    Stmt result = ir::Sequence(
        {ForEachTarget(site, ir::Sequence(starts)),
         Visit(Replace(site.path, own, /*keeps_others=*/true)),
         ForEachTarget(site, ir::Sequence({AllReduce(partials, axes, warp_size_), total}))});
    for (const Buffer& part : partials.buffers) result = ir::Allocate{part, result};
    return result;
  }

  const ir::Function& function_;
  int warp_size_;
  std::vector<Buffer> staged_;  // Each thread has its own, so their updates are done with.
};

}  // namespace

ir::Function LowerCrossThreadReductions(const ir::Function& function, int warp_size) {
  if (warp_size != 32 && warp_size != 64) Fail("a warp has 32 or 64 threads, not ", warp_size);
  if (ir::FindAnnotation(function.annotations, ir::kUnloweredAnnotation)) return function;
  const ir::Function lowered = LowerBlocks(function);
  const Stmt body = Lowering(lowered, warp_size).Visit(lowered.body);
  return body.SameAs(lowered.body) ? function : UnifyThreadBinding(WithBody(lowered, body));
}

}  // namespace cinter::optim
