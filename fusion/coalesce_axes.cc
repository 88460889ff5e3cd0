#include "fusion/coalesce_axes.h"

#include <algorithm>
#include <optional>

#include "cinn_ir/loads.h"
#include "cinn_ir/substitute.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using ir::Computation;
using ir::Expr;

// Two neighbouring axes of one computation.
struct Pair {
  friend bool operator==(const Pair&, const Pair&) = default;

  int member;
  bool is_reduce;
  int outer;  // The first one's position.
};

class Coalescer {
 public:
  Coalescer(std::vector<Computation> members, ir::ConstantTest is_constant)
      : members_(std::move(members)), is_constant_(std::move(is_constant)) {}

  std::vector<Computation> Run() && {
    for (int m = 0; m < members_.size(); ++m) {
      for (const bool is_reduce : {false, true}) {
        for (Pair pair{m, is_reduce, 0}; pair.outer + 1 < AxesOf(pair).size();) {
          if (!TryToCoalesce(pair)) ++pair.outer;
        }
      }
    }
    return std::move(members_);
  }

 private:
  std::vector<Sym>& AxesOf(const Pair& pair) {
    return pair.is_reduce ? members_[pair.member].reduce_axes : members_[pair.member].axes;
  }

  std::optional<int> WriterOf(const ir::Buffer& buffer) const {
    for (int m = 0; m < members_.size(); ++m) {
      if (Writes(members_[m], buffer)) return m;
    }
    return std::nullopt;
  }

  void Require(const Pair& pair) {
    if (std::ranges::count(pairs_, pair) == 0) pairs_.push_back(pair);
  }

  // The member's weights that a short last axis would leave in short vectors. They are packed at
  // load, so any index will do.
  std::vector<Expr> FreeLoadsOf(const Pair& pair) {
    const Computation& member = members_[pair.member];
    if (pair.is_reduce || pair.outer + 2 != member.axes.size() ||
        member.axes.back().extent().upper() >= kFewColumns)
      return {};
    const std::optional<ir::Contraction> contraction = ir::MatchContraction(member, is_constant_);
    return contraction && contraction->has_constant_panels ? contraction->panels
                                                           : std::vector<Expr>();
  }

  // Whether `e` depends on the pair only through outer * extent + inner. A load of a member's
  // result may have them as neighbouring indices, if the member's axes coalesce too.
  bool WalksAsOne(const Expr& e, const Sym& outer, const Sym& inner) {
    if (e.op() == ir::Op::kIndex) {
      const std::optional<Sym> step = CoefficientOf(e->index, inner);
      return step && !Uses(*step, outer) &&
             CoefficientOf(e->index, outer) == *step * inner.extent();
    }
    const std::optional<int> writer = e.op() == ir::Op::kLoad ? WriterOf(e->buffer) : std::nullopt;
    if (e.op() == ir::Op::kLoad && !writer)
      return WalksAsOne(ir::FlatIndex(e->buffer.shape(), e->indices()), outer, inner);
    for (int d = 0; d < e->args.size(); ++d) {
      if (writer && d + 1 < e->args.size() && AsSym(e.arg(d)) == outer &&
          AsSym(e.arg(d + 1)) == inner && e->buffer.shape()[d + 1] == inner.extent()) {
        Require({*writer, false, d++});
      } else if (!WalksAsOne(e.arg(d), outer, inner)) {
        return false;
      }
    }
    return true;
  }

  // Whether each reader has neighbouring axes of its own for a pair of spatial axes.
  bool ReadersFollow(const Pair& pair) {
    for (int m = pair.member + 1; m < members_.size(); ++m) {
      for (const Expr& load : ir::LoadsOf(members_[m])) {
        if (WriterOf(load->buffer) != pair.member) continue;
        const auto is_indexed_by = [&](const Sym& outer, const Sym& inner) {
          return AsSym(load.arg(pair.outer)) == outer && AsSym(load.arg(pair.outer + 1)) == inner;
        };
        bool found = false;
        for (const bool is_reduce : {false, true}) {
          const std::vector<Sym>& axes = AxesOf({m, is_reduce});
          const auto outer = std::ranges::adjacent_find(axes, is_indexed_by);
          if (outer == axes.end()) continue;
          Require({m, is_reduce, static_cast<int>(outer - axes.begin())});
          found = true;
        }
        if (!found) return false;
      }
    }
    return true;
  }

  bool TryToCoalesce(const Pair& first) {
    pairs_ = {first};
    for (size_t next = 0; next < pairs_.size(); ++next) {
      const Pair pair = pairs_[next];
      // Two pairs of one member could overlap.
      bool fits = std::ranges::count(pairs_, pair.member, &Pair::member) == 1;
      const std::vector<Expr> free_loads = FreeLoadsOf(pair);
      ir::ForEachRoot(members_[pair.member], [&](Expr root) {
        for (const Expr& load : free_loads)
          root = ReplaceAll(root, load, ir::Var("weight", load.dtype()));
        fits = fits && WalksAsOne(root, AxesOf(pair)[pair.outer], AxesOf(pair)[pair.outer + 1]);
      });
      if (!fits || (!pair.is_reduce && !ReadersFollow(pair))) return false;
    }
    for (const Pair& pair : pairs_) {
      if (!pair.is_reduce) CoalesceDimensions(pair);
    }
    for (const Pair& pair : pairs_) CoalesceLoops(pair);
    return true;
  }

  void CoalesceDimensions(const Pair& pair) {
    for (ir::Buffer& output : members_[pair.member].outputs) {
      Shape shape = output.shape();
      const Sym inner = shape[pair.outer + 1];
      shape[pair.outer] = shape[pair.outer] * inner;
      shape.erase(shape.begin() + pair.outer + 1);
      const ir::Buffer coalesced(output.name(), output.dtype(), shape);
      const auto rewrite = [&](std::span<const Expr> old_indices) {
        std::vector<Expr> indices(old_indices.begin(), old_indices.end());
        indices[pair.outer] = indices[pair.outer] * inner + indices[pair.outer + 1];
        indices.erase(indices.begin() + pair.outer + 1);
        return indices;
      };
      for (Computation& reader : members_) {
        ir::MapRoots(reader, [&](const Expr& root) {
          return ir::ReplaceBuffer(root, output, coalesced, rewrite);
        });
      }
      output = coalesced;
    }
  }

  void CoalesceLoops(const Pair& pair) {
    std::vector<Sym>& axes = AxesOf(pair);
    const Sym outer = axes[pair.outer];
    const Sym inner = axes[pair.outer + 1];
    const Sym both = Sym::Index(outer.name(), outer.extent() * inner.extent());
    const std::vector<Expr> free_loads = FreeLoadsOf(pair);
    const SymMap digits = {{outer, FloorDiv(both, inner.extent())},
                           {inner, Mod(both, inner.extent())}};
    ir::MapRoots(members_[pair.member], [&](Expr root) {
      for (const Expr& load : free_loads)
        root = ReplaceAll(root, load, ir::Substitute(load, digits));
      return ir::Substitute(root, SymMap{{outer, 0}, {inner, both}});
    });
    axes[pair.outer] = both;
    axes.erase(axes.begin() + pair.outer + 1);
  }

  std::vector<Computation> members_;
  ir::ConstantTest is_constant_;
  std::vector<Pair> pairs_;  // Those that must coalesce together.
};

}  // namespace

std::vector<Computation> CoalesceAxes(std::vector<Computation> computations,
                                      const ir::ConstantTest& is_constant) {
  return Coalescer(std::move(computations), is_constant).Run();
}

}  // namespace cinter::fusion
