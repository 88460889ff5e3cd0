#include "fusion/inline_maps.h"

#include <algorithm>

#include "cinn_ir/loads.h"
#include "cinn_ir/recompute.h"
#include "cinn_ir/visit.h"
#include "fusion/dataflow.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Computation;
using ir::Expr;
using ir::Op;

// Bounds compile time and the depth of recursion, however long a chain of maps is.
constexpr int kMaxNodes = 400;
// The operations that one reader may repeat to save a round trip through memory.
constexpr int kMaxRepeatedCost = 3;
constexpr int kMaxRepeats = 4;

int NodesOf(const Computation& computation) {
  int nodes = 0;
  ir::ForEachRoot(computation,
                  [&](const Expr& root) { ir::ForEachExpr(root, [&](const Expr&) { ++nodes; }); });
  return nodes;
}

// A plain view, or a value that comes from indices alone.
bool IsFree(const Computation& map) {
  const Expr& value = map.values.front();
  return value->args.empty() || IsDirectLoad(value);
}

// Whether each point of a map loads another element. The map may still have more points than there
// are elements, if the load is under a guard, as the parts of a concat are.
bool IsOneToOne(const Expr& load, const Computation& reader) {
  const Expr& value = reader.values.front();
  return reader.reduce_axes.empty() && std::ranges::all_of(reader.axes, [&](const Sym& axis) {
           return axis.extent() == 1 || ir::StrideOf(load, axis).value_or(0) != 0 ||
                  (value.op() == Op::kIf && Uses(value.arg(0), axis));
         });
}

// Whether a remainder chooses between formulas, as it does in a Winograd transform. Vectors must
// not run along that axis.
bool ChoosesByRemainder(const Computation& map) {
  bool found = false;
  ir::ForEachExpr(map.values.front(), [&](const Expr& e) {
    const std::optional<Sym> selector = ir::SelectorOf(e);
    found = found || (selector && !selector->is_symbol() && ir::CostOf(e.arg(1)) > 0);
  });
  return found;
}

class Inliner {
 public:
  Inliner(graph::Graph graph, Padding padding)
      : graph_(std::move(graph)),
        flow_(graph_),
        padding_(padding),
        repeated_cost_(graph_.primitives.size()),
        decoding_cost_(graph_.primitives.size()) {
    for (const Primitive& primitive : graph_.primitives) {
      from_weights_.push_back(std::ranges::all_of(
          InputsOf(primitive), [&](const ir::Buffer& input) { return IsFromWeights(input); }));
    }
  }

  // Goes from the outputs back, so that a primitive's readers have their final form.
  graph::Graph Run() && {
    std::vector<int> kept;
    for (int p = static_cast<int>(graph_.primitives.size()) - 1; p >= 0; --p) {
      if (TryToInline(p)) continue;
      kept.push_back(p);
      for (const ir::Buffer& input : InputsOf(graph_.primitives[p])) readers_[input].push_back(p);
    }
    std::vector<Primitive> primitives;
    for (auto p = kept.rbegin(); p != kept.rend(); ++p) {
      std::ranges::reverse(graph_.primitives[*p].nodes);
      primitives.push_back(std::move(graph_.primitives[*p]));
    }
    graph_.primitives = std::move(primitives);
    return std::move(graph_);
  }

 private:
  bool IsFromWeights(const ir::Buffer& buffer) const {
    const int writer = flow_.WriterOf(buffer);
    return writer == Dataflow::kNone ? flow_.IsConstant(buffer) : from_weights_[writer];
  }

  // The different elements of `buffer` that one point of `reader` loads.
  std::vector<Expr> LoadsBy(int reader, const ir::Buffer& buffer) const {
    std::vector<Expr> loads = ir::LoadsOf(graph_.primitives[reader].computation);
    std::erase_if(loads, [&](const Expr& load) { return load->buffer != buffer; });
    return Distinct(loads);
  }

  // Returns whether nothing reads the primitive's result any more.
  bool TryToInline(int p) {
    const Primitive& producer = graph_.primitives[p];
    const Computation& computation = producer.computation;
    const auto is_used = [&](const ir::Buffer& b) {
      return flow_.IsOutput(b) || readers_.contains(b);
    };
    if (std::ranges::none_of(computation.outputs, is_used)) return true;
    if (HasOwnLoops(producer) || computation.reducer || flow_.IsOutput(computation.output()))
      return false;

    std::vector<int> readers = readers_[computation.output()];
    std::ranges::sort(readers);
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    if (!std::ranges::all_of(readers, [&](int reader) { return Fits(p, reader); })) return false;
    if (!IsFree(computation) && !IsWorthInlining(p, readers)) return false;

    const std::vector<ir::Buffer> inputs = InputsOf(producer);
    for (const int r : readers) {
      Primitive& reader = graph_.primitives[r];
      ir::MapRoots(reader.computation,
                   [&](const Expr& root) { return ReplaceLoads(root, computation); });
      reader.nodes.insert(reader.nodes.end(), producer.nodes.begin(), producer.nodes.end());
      for (const ir::Buffer& input : inputs) readers_[input].push_back(r);
      if (from_weights_[p]) decoding_cost_[r] += ir::CostOf(computation.values.front());
    }
    return true;
  }

  bool Fits(int p, int r) const {
    const Computation& producer = graph_.primitives[p].computation;
    const Primitive& reader = graph_.primitives[r];
    const std::vector<Expr> loads = LoadsBy(r, producer.output());
    const auto stays_short = [&](const Expr& load) { return KeepsIndicesShort(load, producer); };
    if (HasOwnLoops(reader) || !std::ranges::all_of(loads, stays_short)) return false;
    if (IsFree(producer)) return true;
    // An output's layout is not free to choose.
    if (flow_.IsOutput(reader.computation.output()) && ChoosesByRemainder(producer)) return false;
    if (flow_.IsConstant(producer.output()) && !flow_.IsConstant(reader.computation.output()))
      return false;
    return NodesOf(reader.computation) + std::ssize(loads) * NodesOf(producer) <= kMaxNodes;
  }

  // A weight that is widened or dequantised stays small in memory, and the right operand of a
  // contraction without weights is evaluated once, as it is packed.
  bool BelongsInOperand(int p, int r, const Expr& load) const {
    if (!IsContract(graph_.primitives[r])) return false;
    const Computation& producer = graph_.primitives[p].computation;
    const Computation& reader = graph_.primitives[r].computation;
    if (from_weights_[p]) {
      return ir::IsStatic(producer) && !ir::LoadsOf(producer).empty() &&
             decoding_cost_[r] + ir::CostOf(producer.values.front()) <= kMaxDecodingCost;
    }
    const auto contraction = ir::MatchContraction(reader, flow_.constant_test());
    const auto is_the_load = [&](const Expr& panel) { return Identical(panel, load); };
    const auto is_weight = [&](const Expr& other) { return IsFromWeights(other->buffer); };
    return contraction && std::ranges::any_of(contraction->panels, is_the_load) &&
           std::ranges::none_of(ir::LoadsOf(reader), is_weight) &&
           ir::PointsOf(ir::AxesUsedBy(load, ir::AllAxesOf(reader))) <= ir::PointsOf(producer);
  }

  // How many times over the readers together would evaluate the producer.
  double RepeatsOf(int p, std::span<const int> readers) const {
    const Computation& producer = graph_.primitives[p].computation;
    double repeats = 0;
    for (const int r : readers) {
      const Computation& reader = graph_.primitives[r].computation;
      const double share = ir::PointsOf(reader) / ir::PointsOf(producer);
      for (const Expr& load : LoadsBy(r, producer.output())) {
        repeats +=
            share > 1 && (BelongsInOperand(p, r, load) || IsOneToOne(load, reader)) ? 1 : share;
      }
    }
    return repeats;
  }

  // Recomputing beats storing only for a map of one large tensor, such as x - mean. A map of a
  // contraction's result is stored, because as an epilogue it costs nothing.
  bool ReadsLittle(const Computation& producer) const {
    int large_inputs = 0;
    for (const Expr& load : ir::LoadsOf(producer)) {
      const int writer = flow_.WriterOf(load->buffer);
      if (writer != Dataflow::kNone && IsContract(graph_.primitives[writer])) return false;
      if (ir::PointsOf(ir::AxesUsedBy(load, producer.axes)) == ir::PointsOf(producer))
        ++large_inputs;
    }
    return large_inputs <= 1;
  }

  bool IsWorthInlining(int p, std::span<const int> readers) {
    const Computation& producer = graph_.primitives[p].computation;
    const double repeats = RepeatsOf(p, readers);
    if (repeats <= 1) return true;
    const auto reduces = [&](int r) {
      return graph_.primitives[r].computation.reducer.has_value();
    };
    if (padding_ == Padding::kInlined && graph_.primitives[p].kind == Primitive::Kind::kView &&
        ir::LoadsOf(producer).size() == 1 && producer.values.front().op() == Op::kIf &&
        std::ranges::all_of(readers, reduces)) {
      return true;
    }
    const int cost = ir::CostOf(producer.values.front());
    const auto can_repeat = [&](int r) {
      return !IsContract(graph_.primitives[r]) && repeated_cost_[r] + cost <= kMaxRepeatedCost;
    };
    if (repeats > kMaxRepeats || !ReadsLittle(producer) ||
        !ir::IsSafeToRecompute(producer.values.front()) ||
        !std::ranges::all_of(readers, can_repeat))
      return false;
    for (const int r : readers) repeated_cost_[r] += cost;
    return true;
  }

  graph::Graph graph_;
  Dataflow flow_;  // Of the graph as it was.
  Padding padding_;
  absl::flat_hash_map<ir::Buffer, std::vector<int>> readers_;  // Among the primitives kept so far.
  // What each reader has taken on: work that others do too, and work on weights.
  std::vector<int> repeated_cost_;
  std::vector<int> decoding_cost_;
  std::vector<bool> from_weights_;
};

}  // namespace

graph::Graph InlineMaps(graph::Graph graph, Padding padding) {
  return Inliner(std::move(graph), padding).Run();
}

}  // namespace cinter::fusion
