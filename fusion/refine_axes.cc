#include "fusion/refine_axes.h"

#include <algorithm>
#include <deque>

#include "cinn_ir/loads.h"
#include "fusion/coalesce_axes.h"
#include "fusion/dataflow.h"

namespace cinter::fusion {
namespace {

using ir::Computation;
using ir::Expr;

// Each split adds a loop to a kernel, and real models need few.
constexpr size_t kMaxAxes = 12;

// An axis of a primitive, and the extent of the inner one of the two that replace it.
struct Split {
  int primitive;
  Sym axis;
  Sym inner;
};

bool HasDivision(const Sym& e) {
  return std::ranges::any_of(e.terms(), [](const SymTerm& term) {
    return std::ranges::any_of(term.factors, [](const auto& atom) { return !atom->is_symbol(); });
  });
}

// Whether an index can be divided by `inner` at no cost: it is made of digits that divide evenly,
// or is a whole axis of the reader, which can be split in turn. A window's index cannot.
bool DividesCleanly(const Expr& index, const Sym& inner) {
  const std::optional<Sym> sym = AsSym(index);
  return sym && (sym->atom() != nullptr || !HasDivision(Mod(*sym, inner)));
}

void SubstituteAxes(Computation& computation, const SymMap& map) {
  ir::MapRoots(computation, [&](const Expr& root) { return ir::Substitute(root, map); });
}

class Refiner {
 public:
  Refiner(graph::Graph graph, Refinement refinement)
      : graph_(std::move(graph)), flow_(graph_), refinement_(refinement) {}

  graph::Graph Run() && {
    is_queued_.resize(graph_.primitives.size());
    for (int p = 0; p < graph_.primitives.size(); ++p) {
      DropUnitAxes(p);
      Enqueue(p);
    }
    while (!queue_.empty()) {
      const int p = queue_.front();
      queue_.pop_front();
      is_queued_[p] = false;
      if (const std::optional<Split> split = FindSplit(p)) {
        Apply(*split);
        Enqueue(p);
      }
    }
    return std::move(graph_);
  }

 private:
  Computation& ComputationAt(int p) { return graph_.primitives[p].computation; }

  // Whether it is a map of a contraction that has been split further than it has.
  bool IsEpilogue(const Computation& map) const {
    return !map.reducer && std::ranges::any_of(ir::LoadsOf(map), [&](const Expr& load) {
      const int writer = flow_.WriterOf(load->buffer);
      return writer != Dataflow::kNone && IsContract(graph_.primitives[writer]) &&
             load->buffer.elements() == map.output().elements() &&
             load->buffer.rank() > map.axes.size();
    });
  }

  bool CanSplit(int p, const Sym& axis, const Sym& inner) {
    const Computation& computation = ComputationAt(p);
    const std::vector<Sym> axes = ir::AllAxesOf(computation);
    const size_t position = std::ranges::find(axes, axis) - axes.begin();
    if (axes.size() >= kMaxAxes || position == axes.size() || inner.lower() < 1 || inner == 1 ||
        inner == axis.extent() || !ExactDiv(axis.extent(), inner)) {
      return false;
    }
    // Once layouts are chosen, a contraction cannot turn its vectors to another axis.
    if (refinement_ == Refinement::kReshapesAndChoices && IsContract(graph_.primitives[p]) &&
        position + 1 == computation.axes.size() && inner.upper() < kFewColumns)
      return false;
    // An epilogue gains more from sharing its contraction's axes than a window loses by dividing.
    return IsEpilogue(computation) || position >= computation.axes.size() ||
           ReadersDivideCleanly(computation, position, inner);
  }

  bool ReadersDivideCleanly(const Computation& writer, size_t position, const Sym& inner) {
    const auto objects = [&](int reader) {
      return std::ranges::any_of(ir::LoadsOf(ComputationAt(reader)), [&](const Expr& load) {
        return Writes(writer, load->buffer) && !DividesCleanly(load->args[position], inner);
      });
    };
    // Each of many readers may ask the same, so the one that objected last is heard first.
    const std::pair split(writer.axes[position], inner);
    if (objectors_.contains(split) && objects(objectors_[split])) return false;
    for (const ir::Buffer& output : writer.outputs) {
      const std::span<const int> readers = flow_.ReadersOf(output);
      if (const auto objector = std::ranges::find_if(readers, objects); objector != readers.end()) {
        objectors_[split] = *objector;
        return false;
      }
    }
    return true;
  }

  void Enqueue(int p) {
    if (!is_queued_[p]) queue_.push_back(p);
    is_queued_[p] = true;
  }

  void DropUnitAxes(int p) {
    Computation& computation = ComputationAt(p);
    const auto is_unit = [](const Sym& axis) { return axis.extent() == 1; };
    SymMap zeros;
    for (const Sym& axis : ir::AllAxesOf(computation)) {
      if (is_unit(axis)) zeros.emplace_back(axis, 0);
    }
    if (zeros.empty()) return;
    SubstituteAxes(computation, zeros);
    std::erase_if(computation.reduce_axes, is_unit);
    const std::vector<Sym> old_axes = computation.axes;
    std::vector<Sym> axes = old_axes;
    std::erase_if(axes, is_unit);
    flow_.SetAxes(graph_, p, axes, [&](std::span<const Expr> indices) {
      std::vector<Expr> kept;
      for (size_t d = 0; d < indices.size(); ++d) {
        if (!is_unit(old_axes[d])) kept.push_back(indices[d]);
      }
      return kept;
    });
  }

  // An axis of `p` that `index` divides.
  std::optional<Split> FindDivision(int p, const Sym& index) {
    for (const SymTerm& term : index.terms()) {
      for (const auto& atom : term.factors) {
        if (atom->kind != SymAtom::Kind::kFloorDiv && atom->kind != SymAtom::Kind::kMod) continue;
        // In (c * axis + …) / divisor, the axis changes the quotient every divisor / c steps.
        for (const Sym& axis : SymbolsOf(atom->a)) {
          const std::optional<Sym> inner =
              ExactDiv(atom->b, CoefficientOf(atom->a, axis).value_or(0));
          if (inner && CanSplit(p, axis, *inner)) return Split{p, axis, *inner};
        }
        if (std::optional<Split> split = FindDivision(p, atom->a)) return split;
      }
    }
    return std::nullopt;
  }

  // An axis of the load's writer whose index is made of several of the reader's axes.
  std::optional<Split> FindMergedAxis(int p, const Expr& load) {
    const int writer = flow_.WriterOf(load->buffer);
    for (int d = 0; d < load->buffer.rank(); ++d) {
      const Sym index = AsSym(load.arg(d)).value_or(0);
      const Sym& axis = ComputationAt(writer).axes[d];
      // A contraction that sums in blocks could share none of the parts.
      const bool is_summed =
          IsContract(graph_.primitives[p]) && ir::AxesUsedBy(index, ComputationAt(p).axes).empty();
      if (index.terms().size() < 2 || is_summed) continue;
      for (const Sym& digit : SymbolsOf(index)) {
        if (digit.is_index() && ExactDiv(index - digit, digit.extent()) &&
            CanSplit(writer, axis, digit.extent())) {
          return Split{writer, axis, digit.extent()};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Split> FindSplit(int p, const Expr& e) {
    if (e.op() == ir::Op::kIndex) return FindDivision(p, e->index);
    if (refinement_ == Refinement::kReshapes && ir::SelectorOf(e)) return std::nullopt;
    if (e.op() == ir::Op::kLoad) {
      // A contraction's weights are packed at load, whatever their indices.
      if (IsContract(graph_.primitives[p]) && flow_.IsConstant(e->buffer)) return std::nullopt;
      const int writer = flow_.WriterOf(e->buffer);
      // Only the offset matters in a buffer whose shape no one here chooses.
      if (writer == Dataflow::kNone || HasOwnLoops(graph_.primitives[writer])) {
        return FindSplit(p, ir::FlatIndex(e->buffer.shape(), e->indices()));
      }
      if (std::optional<Split> split = FindMergedAxis(p, e)) return split;
    }
    for (const Expr& arg : e->args) {
      if (std::optional<Split> split = FindSplit(p, arg)) return split;
    }
    return std::nullopt;
  }

  std::optional<Split> FindSplit(int p) {
    std::optional<Split> split;
    ir::ForEachRoot(ComputationAt(p), [&](const Expr& root) {
      if (!split) split = FindSplit(p, root);
    });
    return split;
  }

  void Apply(const Split& split) {
    Computation& computation = ComputationAt(split.primitive);
    const Sym outer = Sym::Index(split.axis.name(), FloorDiv(split.axis.extent(), split.inner));
    const Sym inner = Sym::Index(split.axis.name(), split.inner);
    SubstituteAxes(computation, {{split.axis, outer * split.inner + inner}});
    Enqueue(split.primitive);

    const bool is_spatial = std::ranges::count(computation.axes, split.axis) > 0;
    std::vector<Sym> axes = is_spatial ? computation.axes : computation.reduce_axes;
    const auto position = std::ranges::find(axes, split.axis) - axes.begin();
    axes[position] = inner;
    axes.insert(axes.begin() + position, outer);
    if (!is_spatial) {
      computation.reduce_axes = axes;
      return;
    }
    flow_.SetAxes(graph_, split.primitive, axes, [&](std::span<const Expr> old_indices) {
      std::vector<Expr> indices(old_indices.begin(), old_indices.end());
      const Expr index = indices[position];
      indices[position] = ir::Make(ir::Op::kFloorMod, {index, split.inner});
      indices.insert(indices.begin() + position, ir::Make(ir::Op::kFloorDiv, {index, split.inner}));
      return indices;
    });
    for (const ir::Buffer& output : computation.outputs) {
      for (const int reader : flow_.ReadersOf(output)) Enqueue(reader);
    }
  }

  graph::Graph graph_;
  Dataflow flow_;
  Refinement refinement_;
  std::deque<int> queue_;
  std::vector<bool> is_queued_;
  absl::flat_hash_map<std::pair<Sym, Sym>, int> objectors_;  // By axis and inner extent.
};

}  // namespace

graph::Graph RefineAxes(graph::Graph graph, Refinement refinement) {
  return Refiner(std::move(graph), refinement).Run();
}

}  // namespace cinter::fusion
