#include "optim/partition_loops.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <vector>

#include "cinn_ir/annotations.h"
#include "cinn_ir/approximate.h"
#include "cinn_ir/visit.h"
#include "optim/loops.h"
#include "optim/resolve.h"

namespace cinter::optim {
namespace {

using ir::For;
using ir::Stmt;

// Each fork costs two more copies of the body.
constexpr int kMaxForks = 16;

// The value of `e` in the middle of every loop, when sizes are large.
double Typical(const Sym& e) {
  constexpr double kLargeSize = 1 << 24;
  return ir::Approximate(e, [](const SymAtom& symbol) {
    return symbol.kind == SymAtom::Kind::kSize ? kLargeSize
                                               : std::floor((Typical(symbol.a) - 1) / 2);
  });
}

// The iterations from `at` on, or those before it.
struct HalfLine {
  Sym at;
  bool is_upper_part;
};

// Iterations [begin, end) of a loop, with a body that is right for them.
struct Piece {
  Sym begin;
  Sym end;
  Stmt body;
};

Sym Clamp(const Sym& e, const Sym& low, const Sym& high) { return Max(Min(e, high), low); }

// Finds the pieces of one loop.
class Cutter {
 public:
  // `outer` has the symbols that are in scope around the body.
  Cutter(const Sym& var, std::span<const Sym> outer) : var_(var), outer_(outer) {}

  std::vector<Piece> Cut(const Stmt& body) {
    Sym begin = 0;
    Sym end = var_.extent();
    const Stmt steady = ResolveChoices(body, [&](const Choice& choice) -> std::optional<bool> {
      if (choice.is_fork || !Uses(choice.first, var_)) return std::nullopt;
      const bool way = Typical(choice.first) >= Typical(choice.second);
      const auto part = Solve(way ? choice.first : choice.second);
      if (!part) return std::nullopt;
      const Sym new_begin = part->is_upper_part ? Max(begin, part->at) : begin;
      const Sym new_end = part->is_upper_part ? end : Min(end, part->at);
      if (ProveLessEqual(new_end, new_begin)) return std::nullopt;
      begin = new_begin;
      end = new_end;
      return way;
    });
    if (begin != 0) begin = Min(begin, var_.extent());
    if (end != var_.extent()) end = Max(end, begin);
    Add({0, begin, body});
    AddForks({begin, end, steady});
    Add({end, var_.extent(), body});
    return std::move(pieces_);
  }

 private:
  bool IsInner(const Sym& symbol) const {
    return symbol != var_ && std::ranges::find(outer_, symbol) == outer_.end();
  }

  bool UsesInner(const Sym& e) const {
    return std::ranges::any_of(SymbolsOf(e), [&](const Sym& symbol) { return IsInner(symbol); });
  }

  // A lower bound of `e` over the inner loops. They get ranges that are the same in every
  // iteration, or else the bound would have the very minimums that are to go.
  std::optional<Sym> Relax(const Sym& e) const {
    SymMap widened;
    for (const Sym& symbol : SymbolsOf(e)) {
      if (!IsInner(symbol)) continue;
      if (!symbol.is_index()) return std::nullopt;
      const auto extent =
          symbol.upper() != Sym::kInfinity
              ? Sym(symbol.upper() + 1)
              : UpperBound(symbol.extent(), [&](const Sym& s) { return s == var_ || IsInner(s); });
      if (!extent) return std::nullopt;
      widened.emplace_back(symbol, Sym::Index(symbol.name(), *extent));
    }
    return LowerBound(Substitute(e, widened), [&](const Sym& s) { return IsInner(s); });
  }

  // Iterations throughout which `e` is at least 0.
  std::optional<HalfLine> Solve(const Sym& e) const {
    const auto least = Relax(e);
    if (!least || UsesInner(*least)) return std::nullopt;
    const auto slope = CoefficientOf(*least, var_);
    if (!slope || !slope->is_constant() || slope->value() == 0) return std::nullopt;
    const Sym rest = *least - *slope * var_;
    if (slope->value() > 0) return HalfLine{CeilDiv(-rest, *slope), true};
    return HalfLine{FloorDiv(rest, -*slope) + 1, false};
  }

  // Cuts at the first fork: one way, then the iterations that go both ways, then the other way.
  void AddForks(const Piece& piece) {
    if (ProveLessEqual(piece.end, piece.begin)) return;
    std::optional<Choice> fork;
    bool early_way = false;
    Sym early_end;
    Sym late_begin;
    const Stmt early = ResolveChoices(piece.body, [&](const Choice& choice) -> std::optional<bool> {
      if (!choice.is_fork || forks_ == kMaxForks) return std::nullopt;
      if (!fork) {
        const auto first = Solve(choice.first);
        const auto second = Solve(choice.second);
        if (!first || !second || first->is_upper_part == second->is_upper_part) return std::nullopt;
        fork = choice;
        early_way = second->is_upper_part;
        early_end = Clamp((early_way ? first : second)->at, piece.begin, piece.end);
        late_begin = Clamp((early_way ? second : first)->at, early_end, piece.end);
      }
      return choice.first == fork->first ? std::optional(early_way) : std::nullopt;
    });
    if (!fork) return Add(piece);
    const Stmt late = ResolveChoices(piece.body, [&](const Choice& choice) {
      return choice.first == fork->first ? std::optional(!early_way) : std::nullopt;
    });
    ++forks_;
    AddForks({piece.begin, early_end, early});
    Add({early_end, late_begin, piece.body});
    AddForks({late_begin, piece.end, late});
  }

  void Add(const Piece& piece) {
    if (!ProveLessEqual(piece.end, piece.begin)) pieces_.push_back(piece);
  }

  Sym var_;
  std::span<const Sym> outer_;
  std::vector<Piece> pieces_;
  int forks_ = 0;
};

// Whether the pieces are a steady part between a head and a tail that have the same body.
bool HasTwoBorders(const std::vector<Piece>& pieces) {
  return pieces.size() == 3 && pieces.front().body.SameAs(pieces.back().body);
}

// One body for the whole loop, which tests for the piece.
Stmt AsBranches(const Sym& var, const std::vector<Piece>& pieces) {
  if (pieces.empty()) return {};
  if (HasTwoBorders(pieces)) {
    const Piece& steady = pieces[1];
    return Branch(ir::And(ir::Le(steady.begin, var), ir::Lt(var, steady.end)), steady.body,
                  pieces.front().body);
  }
  Stmt body = pieces.back().body;
  for (const Piece& piece : pieces | std::views::reverse | std::views::drop(1)) {
    body = Branch(ir::Lt(var, piece.end), piece.body, body);
  }
  return body;
}

Stmt AsLoops(For loop, const std::vector<Piece>& pieces) {
  std::vector<Stmt> loops;
  for (const Piece& piece : pieces) {
    loop.body = piece.body;
    if (!loop.body) continue;
    const For slice = Slice(loop, piece.begin, piece.end - piece.begin);
    if (!slice.body) continue;
    loops.push_back(slice.extent() == 1 ? Iteration(slice, 0) : slice);
  }
  return ir::Sequence(loops);
}

// A test in each iteration costs little beside an inner loop, and saves a copy of the body. But
// borders at constant places are worth their copies, since their conditions fold.
bool SharesBorders(const std::vector<Piece>& pieces) {
  if (!HasTwoBorders(pieces)) return false;
  if (pieces[1].begin.is_constant() && pieces[1].end.is_constant()) return false;
  bool has_serial_loop = false;
  ir::ForEachStmt(pieces.front().body, [&](const Stmt& stmt) {
    const auto* loop = stmt.As<For>();
    has_serial_loop |= loop && loop->kind == ir::LoopKind::kSerial;
  });
  return has_serial_loop;
}

class Partitioner {
 public:
  explicit Partitioner(const ir::Function& function) {
    for (const ir::Expr& scalar : function.scalars) Enter(scalar);
  }

  Stmt Visit(const Stmt& stmt) {
    const auto* loop = stmt.As<For>();
    if (loop && ir::FindAnnotation(loop->annotations, ir::kPartitionAnnotation)) {
      const Stmt pieces = Partition(WithoutAnnotation(*loop, ir::kPartitionAnnotation));
      return pieces ? Visit(pieces) : pieces;
    }
    const size_t depth = scope_.size();
    if (loop) scope_.push_back(loop->var);
    if (const auto* let = stmt.As<ir::LetStmt>()) Enter(let->var);
    Stmt result = ir::MapChildren(stmt, [&](const Stmt& child) { return Visit(child); });
    scope_.resize(depth);
    return result;
  }

 private:
  void Enter(const ir::Expr& var) {
    if (var.op() == ir::Op::kIndex) scope_.push_back(var->index);
  }

  Stmt Partition(const For& loop) {
    if (loop.kind == ir::LoopKind::kParallel || loop.kind == ir::LoopKind::kBound) {
      return WithBody(loop, BranchInsideNest(loop.var, loop.body));
    }
    const std::vector<Piece> pieces = Cutter(loop.var, scope_).Cut(loop.body);
    return SharesBorders(pieces) ? WithBody(loop, AsBranches(loop.var, pieces))
                                 : AsLoops(loop, pieces);
  }

  // Branches below the parallel loops that start at `body`, so that they still form one nest.
  Stmt BranchInsideNest(const Sym& var, const Stmt& body) {
    const auto* inner = body.As<For>();
    if (!inner || inner->kind != ir::LoopKind::kParallel) {
      return AsBranches(var, Cutter(var, scope_).Cut(body));
    }
    // A cut must not depend on the variable, as it would through an inner loop's extent.
    const size_t depth = scope_.size();
    if (!Uses(inner->extent(), var)) scope_.push_back(inner->var);
    Stmt result = WithBody(*inner, BranchInsideNest(var, inner->body));
    scope_.resize(depth);
    return result;
  }

  std::vector<Sym> scope_;
};

}  // namespace

ir::Function PartitionLoops(const ir::Function& function) {
  return WithBody(function, function.body ? Partitioner(function).Visit(function.body) : Stmt());
}

}  // namespace cinter::optim
