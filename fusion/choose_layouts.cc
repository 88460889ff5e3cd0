#include "fusion/choose_layouts.h"

#include <algorithm>
#include <cmath>

#include "cinn_ir/visit.h"
#include "fusion/dataflow.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Computation;
using ir::Expr;

// Too few for the lanes of a vector.
constexpr double kFewChannels = 4;
constexpr double kFewFilters = 8;
// Each operand that a map transposes takes a network of shuffles, to compile and to run.
constexpr size_t kMaxTransposes = 8;

// The distance in memory along an axis, or along the innermost dimension whose index uses it.
double DistanceAlong(const Expr& load, const Sym& axis) {
  if (const std::optional<Sym> stride = ir::StrideOf(load, axis))
    return std::abs(ir::Estimate(*stride));
  int d = load->buffer.rank() - 1;
  while (!Uses(load.arg(d), axis)) --d;
  return ir::Estimate(StridesOf(load->buffer.shape())[d]);
}

// Sorts the axes that the load uses into its order in memory. The others keep their places.
std::vector<Sym> InOrderOf(const Expr& load, std::vector<Sym> axes) {
  std::vector<Sym> used = ir::AxesUsedBy(load, axes);
  std::ranges::stable_sort(used, std::greater(),
                           [&](const Sym& axis) { return DistanceAlong(load, axis); });
  auto next = used.begin();
  for (Sym& axis : axes) {
    if (Uses(load, axis)) axis = *next++;
  }
  return axes;
}

int PositionOf(const Sym& axis, std::span<const Sym> axes) {
  return static_cast<int>(std::ranges::find(axes, axis) - axes.begin());
}

double ExtentOf(const Sym& axis) { return ir::Estimate(axis.extent()); }

// The order of a map's operands, if many of them lie across its result.
std::optional<std::vector<Sym>> OrderOfManyOperands(const Computation& map) {
  std::vector<Expr> across = ir::WalksOf(map);
  std::erase_if(across, [&](const Expr& load) {
    return map.axes.empty() || ir::AxesUsedBy(load, map.axes) != map.axes ||
           InOrderOf(load, map.axes).back() == map.axes.back();
  });
  return across.size() > kMaxTransposes ? std::optional(InOrderOf(across[0], map.axes))
                                        : std::nullopt;
}

// Computes such a map in its operands' order, and transposes the result alone.
graph::Graph TransposeOnce(graph::Graph graph) {
  std::vector<Primitive> primitives;
  for (Primitive& primitive : graph.primitives) {
    Computation& map = primitive.computation;
    const auto axes =
        primitive.kind == Primitive::Kind::kMap ? OrderOfManyOperands(map) : std::nullopt;
    if (axes) {
      const ir::Buffer twin(map.output().name() + "_across", map.output().dtype(),
                            ir::ExtentsOf(*axes));
      primitives.push_back(
          {primitive.kind, WithOwnAxes({{twin}, *axes, map.values}), {}, primitive.nodes});
      map.values = {ir::Load(twin, *axes)};
    }
    primitives.push_back(std::move(primitive));
  }
  graph.primitives = std::move(primitives);
  return graph;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(graph::Graph graph) : graph_(std::move(graph)), flow_(graph_) {}

  graph::Graph Run() && {
    for (int p = 0; p < graph_.primitives.size(); ++p) {
      if (IsContract(graph_.primitives[p])) {
        ArrangeContraction(p);
      } else {
        FollowOperand(p);
      }
    }
    return std::move(graph_);
  }

 private:
  Computation& ComputationAt(int p) { return graph_.primitives[p].computation; }

  // A primitive with its own loops has chosen the order in which it reads a map.
  bool IsPinned(int p) {
    const auto has_own_loops = [&](int q) { return HasOwnLoops(graph_.primitives[q]); };
    const auto is_pinned = [&](const ir::Buffer& output) {
      return flow_.IsOutput(output) ||
             (!ComputationAt(p).reducer &&
              std::ranges::any_of(flow_.ReadersOf(output), has_own_loops));
    };
    return has_own_loops(p) || graph_.primitives[p].keeps_layout ||
           std::ranges::any_of(ComputationAt(p).outputs, is_pinned);
  }

  void Reorder(int p, const std::vector<Sym>& axes) {
    const std::vector<Sym> old_axes = ComputationAt(p).axes;
    if (axes == old_axes || IsPinned(p)) return;
    flow_.SetAxes(graph_, p, axes, [&](std::span<const Expr> old_indices) {
      std::vector<Expr> indices;
      indices.reserve(axes.size());
      for (const Sym& axis : axes) indices.push_back(old_indices[PositionOf(axis, old_axes)]);
      return indices;
    });
  }

  // The largest operand; of equals, one whose layout was chosen here.
  Expr LeadingLoad(int p) {
    const std::vector<Sym> axes = ir::AllAxesOf(ComputationAt(p));
    const std::vector<Expr> loads = ir::WalksOf(ComputationAt(p));
    const auto best = std::ranges::max_element(loads, {}, [&](const Expr& load) {
      const bool is_computed = flow_.WriterOf(load->buffer) != Dataflow::kNone && !IsWeight(load);
      return std::pair(ir::PointsOf(ir::AxesUsedBy(load, axes)), is_computed);
    });
    return best == loads.end() ? Expr() : *best;
  }

  void FollowOperand(int p) {
    const Expr load = LeadingLoad(p);
    Computation& computation = ComputationAt(p);
    if (!load) return;
    computation.reduce_axes = InOrderOf(load, computation.reduce_axes);
    // An output that repeats its operand had better have that transposed.
    if (IsPinned(p) && !computation.reducer &&
        ir::PointsOf(computation) >= 2 * ir::Estimate(load->buffer.elements()))
      return ArrangeActivation(p, load);
    std::vector<Sym> axes = InOrderOf(load, computation.axes);
    // A short axis along which the operand is only repeated would leave the vectors none.
    const auto is_repeat = [&](const Sym& axis) {
      return !Uses(load, axis) && ExtentOf(axis) <= kFewChannels;
    };
    const auto repeats = std::find_if_not(axes.rbegin(), axes.rend(), is_repeat).base();
    if (repeats != axes.begin()) std::rotate(repeats - 1, repeats, axes.end());
    Reorder(p, axes);
  }

  bool IsWeight(const Expr& load) const { return flow_.IsConstant(load->buffer); }

  // A contraction's first load that is not of a weight.
  Expr ActivationOf(int p) {
    const std::vector<Expr> loads = ir::LoadsOf(ComputationAt(p));
    const auto load = std::ranges::find_if_not(loads, [&](const Expr& e) { return IsWeight(e); });
    return load == loads.end() ? Expr() : *load;
  }

  // Whether a convolution does better with vectors along its channels than along the rows of its
  // image. Only an input of the graph is bound to keep the rows contiguous.
  bool SuitsChannelVectors(const Expr& activation, const Computation& sum,
                           const Sym& channel) const {
    const Sym& column = sum.axes.back();
    const bool has_rows =
        flow_.WriterOf(activation->buffer) == Dataflow::kNone && Uses(activation, column);
    if (!Uses(activation, channel)) {
      const double filters =
          ir::PointsOf(sum.axes) / ir::PointsOf(ir::AxesUsedBy(activation, sum.axes));
      return filters >= kFewFilters || !has_rows || DistanceAlong(activation, column) != 1 ||
             ExtentOf(column) < 4 * filters;
    }
    return ExtentOf(channel) >= kFewChannels &&
           !(has_rows && DistanceAlong(activation, column) < DistanceAlong(activation, channel));
  }

  void ArrangeContraction(int p) {
    const std::vector<Expr> loads = ir::LoadsOf(ComputationAt(p));
    const Expr activation = ActivationOf(p);
    if (!activation) return;
    const auto weights_use = [&](const Sym& axis) {
      return std::ranges::any_of(
          loads, [&](const Expr& load) { return IsWeight(load) && Uses(load, axis); });
    };
    // A matmul has its columns last already. A convolution gets its rows first, then the axes of
    // both operands (its groups), then the columns.
    std::vector<Sym> axes = ComputationAt(p).axes;
    const auto rank_of = [&](const Sym& axis) {
      return static_cast<int>(weights_use(axis)) + static_cast<int>(!Uses(activation, axis));
    };
    if (!axes.empty() && rank_of(axes.back()) < 2) std::ranges::stable_sort(axes, {}, rank_of);
    if (!axes.empty() && weights_use(axes.back())) {
      // A few columns with many groups, as in a depthwise convolution with a multiplier.
      if (ExtentOf(axes.back()) < kFewChannels) {
        std::ranges::stable_sort(std::find_if_not(axes.rbegin(), axes.rend(), weights_use).base(),
                                 axes.end(), {}, ExtentOf);
      }
      if (SuitsChannelVectors(activation, ComputationAt(p), axes.back())) {
        Reorder(p, axes);
        ArrangeActivation(p, activation);
      }
    }
    Computation& computation = ComputationAt(p);
    computation.reduce_axes = InOrderOf(ActivationOf(p), computation.reduce_axes);
  }

  // Lays out what only this primitive reads in the order in which it reads.
  void ArrangeActivation(int p, const Expr& load) {
    const int writer = flow_.WriterOf(load->buffer);
    if (writer == Dataflow::kNone || flow_.ReadersOf(load->buffer).size() != 1 ||
        IsPinned(writer) || load->buffer.rank() == 0 || ComputationAt(p).axes.empty()) {
      return;
    }
    const std::vector<Sym> old_axes = ComputationAt(writer).axes;
    const std::vector<Sym>& reader_axes = ComputationAt(p).axes;
    std::vector<Sym> axes = old_axes;
    std::ranges::stable_sort(axes, {}, [&](const Sym& axis) {
      const Expr& index = load.arg(PositionOf(axis, old_axes));
      return std::ranges::find_if(reader_axes,
                                  [&](const Sym& spatial) { return Uses(index, spatial); });
    });
    // Scalars are broadcast from any layout, so changing the writer's vector axis, which takes a
    // transpose, pays only where the reader loads vectors, or words of bytes.
    const bool loads_vectors =
        Uses(load, reader_axes.back()) || ComputationAt(p).values[0].op() == ir::Op::kDot4;
    if (axes.back() == old_axes.back() || (loads_vectors && !ComputationAt(writer).reducer))
      Reorder(writer, axes);
  }

  graph::Graph graph_;
  Dataflow flow_;
};

}  // namespace

graph::Graph ChooseLayouts(graph::Graph graph) {
  return TransposeOnce(LayoutChooser(std::move(graph)).Run());
}

}  // namespace cinter::fusion
