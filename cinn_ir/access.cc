#include "cinn_ir/access.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cinn_ir/fold.h"
#include "cinn_ir/visit.h"

namespace cinter::ir {
namespace {

template <class Range, class T>
bool Contains(const Range& range, const T& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

void AddOnce(std::vector<Buffer>& buffers, const Buffer& buffer) {
  if (!Contains(buffers, buffer)) buffers.push_back(buffer);
}

// As AddFactsOf, for where the condition has the given value.
bool AddFacts(const Expr& condition, bool holds, std::vector<Sym>& facts) {
  const Op op = condition.op();
  if (op == Op::kNot) return AddFacts(condition.arg(0), !holds, facts);
  if (op == (holds ? Op::kAnd : Op::kOr)) {
    const bool first = AddFacts(condition.arg(0), holds, facts);
    return AddFacts(condition.arg(1), holds, facts) && first;
  }
  if (op != Op::kLt && op != Op::kLe) return false;
  const std::optional<Sym> a = AsSmallSym(condition.arg(0));
  const std::optional<Sym> b = AsSmallSym(condition.arg(1));
  if (!a || !b) return false;
  const Sym slack = *b - *a - (op == Op::kLt ? 1 : 0);
  facts.push_back(holds ? slack : -slack - 1);
  return true;
}

// The value of an index in the given lane, unless it depends on data.
std::optional<Sym> IndexInLane(const Expr& index, const Sym& lane) {
  if (index.op() == Op::kBroadcast) return AsSym(index.arg(0));
  if (index.op() != Op::kRamp) return AsSym(index);
  const std::optional<Sym> base = AsSym(index.arg(0));
  const std::optional<Sym> stride = AsSym(index.arg(1));
  if (!base || !stride) return std::nullopt;
  return *base + lane * *stride;
}

class AccessCollector {
 public:
  explicit AccessCollector(const BufferFilter& wanted) : wanted_(wanted) {}

  std::vector<BufferAccess> Collect(const Stmt& stmt) && {
    Visit(stmt);
    return std::move(accesses_);
  }

 private:
  enum Kind { kRead = 1, kWrite = 2 };
  struct Guard {
    Expr condition;
    bool holds;
  };

  void Visit(const Stmt& stmt) {
    if (!stmt) return;
    if (const auto* block = stmt.As<Block>()) return VisitBlock(*block);
    ForEachOwnExpr(stmt, [&](const Expr& e) { Visit(e); });
    if (const auto* store = stmt.As<Store>()) {
      Record(store->buffer, store->indices, store->mask, kWrite);
    } else if (const auto* update = stmt.As<Update>()) {
      for (const Buffer& target : update->targets) {
        Record(target, update->indices, {}, kRead | kWrite);
      }
    } else if (const auto* branch = stmt.As<If>()) {
      VisitWhere({branch->condition, true}, branch->then);
      VisitWhere({branch->condition, false}, branch->otherwise);
    } else if (const auto* repeat = stmt.As<While>()) {
      VisitWhere({repeat->condition, true}, repeat->body);
    } else if (const auto* loop = stmt.As<For>()) {
      VisitWith(loop->var, loop->body);
    } else if (const auto* let = stmt.As<LetStmt>(); let && let->var.op() == Op::kIndex) {
      VisitWith(let->var->index, let->body);
    } else {
      ForEachChild(stmt, [&](const Stmt& child) { Visit(child); });
    }
  }

  void VisitBlock(const Block& block) {
    if (block.predicate) {
      Visit(block.predicate);
      guards_.push_back({block.predicate, true});
    }
    const size_t outer_axes = bindings_.size();
    for (const BlockAxis& axis : block.axes) {
      bindings_.emplace_back(axis.var, outer_axes == 0 ? axis.binding : Bound(axis.binding));
    }
    const Block* const outer_block = std::exchange(block_, &block);
    const bool outer_in_init = std::exchange(in_init_, true);
    Visit(block.init);
    in_init_ = false;
    Visit(block.body);
    in_init_ = outer_in_init;
    block_ = outer_block;
    bindings_.resize(outer_axes);
    if (block.predicate) guards_.pop_back();
  }

  void Visit(const Expr& e) {
    if (e.op() == Op::kIf) {
      Visit(e.arg(0));
      VisitWhere({e.arg(0), true}, e.arg(1));
      VisitWhere({e.arg(0), false}, e.arg(2));
      return;
    }
    for (const Expr& arg : e->args) Visit(arg);
    if (e.op() == Op::kLoad) Record(e->buffer, e->indices(), e->mask(), kRead);
    if (e.op() == Op::kGridReduce) Record(e->buffer, {}, {}, kRead);
    if (e.op() == Op::kTicket) Record(e->buffer, std::span(e->args).first(1), {}, kRead | kWrite);
  }

  template <class Node>
  void VisitWhere(Guard guard, const Node& node) {
    guards_.push_back(std::move(guard));
    Visit(node);
    guards_.pop_back();
  }

  void VisitWith(const Sym& symbol, const Stmt& body) {
    inner_.push_back(symbol);
    Visit(body);
    inner_.pop_back();
  }

  // Dimensions that `indices` leaves out are touched anywhere.
  void Record(const Buffer& buffer, std::span<const Expr> indices, const Expr& mask, int kind) {
    if (wanted_ && !wanted_(buffer)) return;
    BufferAccess access{.buffer = buffer,
                        .reads = (kind & kRead) != 0,
                        .writes = (kind & kWrite) != 0,
                        .inner = inner_,
                        .exact = !mask,
                        .block = block_,
                        .in_init = in_init_};
    int lanes = 1;
    for (const Expr& index : indices) lanes = std::max(lanes, index.lanes());
    const Sym lane = lanes > 1 ? access.inner.emplace_back(Sym::Index("lane", lanes)) : Sym(0);
    for (int d = 0; d < buffer.rank(); ++d) {
      if (const auto index = d < indices.size() ? IndexInLane(indices[d], lane) : std::nullopt) {
        access.indices.push_back(Bound(*index));
      } else {
        access.indices.push_back(access.inner.emplace_back(Sym::Index("any", buffer.shape()[d])));
        access.exact = false;
      }
    }
    for (const Guard& guard : guards_) {
      if (!AddFacts(guard.condition, guard.holds, access.facts)) access.exact = false;
    }
    for (Sym& fact : access.facts) fact = Bound(fact);
    accesses_.push_back(std::move(access));
  }

  Sym Bound(const Sym& e) const { return cinter::Substitute(e, bindings_); }

  const BufferFilter& wanted_;
  std::vector<BufferAccess> accesses_;
  std::vector<Sym> inner_;
  std::vector<Guard> guards_;
  SymMap bindings_;
  const Block* block_ = nullptr;
  bool in_init_ = false;
};

struct Interval {
  Sym min;
  Sym extent;
};

std::optional<Interval> IntervalOf(const BufferAccess& access, int d, const SymbolFilter& varies) {
  const auto is_fixed = [&](const Sym& e) { return std::ranges::none_of(SymbolsOf(e), varies); };
  const Sym& index = access.indices[d];
  if (is_fixed(index)) return Interval{index, 1};
  const std::optional<Sym> lower = LowerBound(index, varies);
  const std::optional<Sym> upper = UpperBound(index, varies);
  if (!lower || !upper || !is_fixed(*lower) || !is_fixed(*upper)) return std::nullopt;
  Sym extent = *upper - *lower + 1;
  for (const Sym& fact : access.facts) {
    if (const Sym limit = index + fact; is_fixed(limit)) extent = Min(extent, limit - *lower + 1);
  }
  return Interval{*lower, extent};
}

Interval Hull(const Interval& a, const Interval& b) {
  if (a.min == b.min) return {a.min, a.extent == b.extent ? a.extent : Max(a.extent, b.extent)};
  const Sym min = Min(a.min, b.min);
  return {min, Max(a.min - min + a.extent, b.min - min + b.extent)};
}

}  // namespace

bool BufferAccess::IsInner(const Sym& symbol) const { return Contains(inner, symbol); }

std::vector<BufferAccess> AccessesOf(const Stmt& stmt, const BufferFilter& wanted) {
  return AccessCollector(wanted).Collect(stmt);
}

std::vector<BufferAccess> AccessesOf(const Stmt& stmt, const Buffer& buffer) {
  return AccessesOf(stmt, [&](const Buffer& other) { return other == buffer; });
}

bool BufferUses::Reads(const Buffer& buffer) const { return Contains(reads, buffer); }
bool BufferUses::Writes(const Buffer& buffer) const { return Contains(writes, buffer); }

bool BufferUses::ConflictsWith(const BufferUses& other) const {
  return std::ranges::any_of(writes, [&](const Buffer& b) { return other.Touches(b); }) ||
         std::ranges::any_of(other.writes, [&](const Buffer& b) { return Reads(b); });
}

BufferUses UsesOf(const Stmt& stmt) {
  BufferUses uses;
  if (!stmt) return uses;
  ForEachExpr(stmt, [&](const Expr& e) {
    if (e->buffer) AddOnce(uses.reads, e->buffer);
    if (e.op() == Op::kTicket) AddOnce(uses.writes, e->buffer);
  });
  ForEachStmt(stmt, [&](const Stmt& s) {
    if (const auto* store = s.As<Store>()) AddOnce(uses.writes, store->buffer);
    if (const auto* update = s.As<Update>()) {
      for (const Buffer& target : update->targets) {
        AddOnce(uses.reads, target);
        AddOnce(uses.writes, target);
      }
    }
  });
  return uses;
}

Region BoxOf(std::span<const BufferAccess> accesses, std::span<const Sym> also_varying) {
  Region box{.buffer = accesses.front().buffer};
  for (int d = 0; d < box.buffer.rank(); ++d) {
    std::optional<Interval> hull;
    for (const BufferAccess& access : accesses) {
      const std::optional<Interval> interval = IntervalOf(access, d, [&](const Sym& symbol) {
        return access.IsInner(symbol) || Contains(also_varying, symbol);
      });
      if (!interval) {
        hull = {0, box.buffer.shape()[d]};
        break;
      }
      hull = hull ? Hull(*hull, *interval) : *interval;
    }
    box.min.push_back(hull->min);
    box.extent.push_back(hull->extent);
  }
  return box;
}

bool AddFactsOf(const Expr& condition, std::vector<Sym>& facts) {
  return AddFacts(condition, true, facts);
}

}  // namespace cinter::ir
