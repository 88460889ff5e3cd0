#include "fusion/split_records.h"

#include <algorithm>

#include "fusion/dataflow.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Buffer;

// Fewer fields are taken apart as they are loaded.
constexpr int64_t kMinFields = 5;
constexpr int64_t kMaxFields = 24;
constexpr double kMinRecords = 64;

class RecordFinder {
 public:
  RecordFinder(const graph::Graph& graph, const Dataflow& flow) : graph_(graph), flow_(flow) {
    for (const Primitive& primitive : graph.primitives) {
      const ir::Computation& reduction = primitive.computation;
      if (primitive.kind != Primitive::Kind::kReduce || reduction.reduce_axes.size() != 1) continue;
      const Sym& fields = reduction.reduce_axes[0].extent();
      if (fields.lower() >= kMinFields && fields.upper() <= kMaxFields)
        Search(reduction, reduction.reduce_axes[0]);
    }
  }

  bool Found(const Buffer& buffer) const { return seen_.contains(buffer); }

 private:
  // Goes back through maps, to the buffers that have a record for each point of the computation.
  void Search(const ir::Computation& reader, const Sym& field) {
    const std::vector<Sym> axes = ir::AllAxesOf(reader);
    for (const ir::Expr& load : ir::LoadsOf(reader)) {
      if (load->args.empty() || AsSym(load->args.back()) != field ||
          load->buffer.shape().back() != field.extent() || ir::AxesUsedBy(load, axes) != axes ||
          ir::PointsOf(axes) < kMinRecords * ir::Estimate(field.extent()) ||
          !seen_.insert(load->buffer).second)
        continue;
      const int writer = flow_.WriterOf(load->buffer);
      if (writer != Dataflow::kNone && graph_.primitives[writer].kind == Primitive::Kind::kMap) {
        const ir::Computation& map = graph_.primitives[writer].computation;
        Search(map, map.axes.back());
      }
    }
  }

  const graph::Graph& graph_;
  const Dataflow& flow_;
  absl::flat_hash_set<Buffer> seen_;
};

}  // namespace

graph::Graph SplitRecords(graph::Graph graph) {
  const Dataflow flow(graph);
  const RecordFinder finder(graph, flow);
  std::vector<Primitive> copies;
  for (const Buffer& input : graph.inputs) {
    if (!finder.Found(input)) continue;
    // Axes of extent 1 are gone from every other primitive.
    Shape axes = ir::AxesFor(input.shape());
    std::ranges::replace_if(axes, [](const Sym& axis) { return axis.extent() == 1; }, Sym(0));
    const ir::Expr element = ir::Load(input, axes);
    const auto by_field = [&]<class T>(std::span<const T> indices) {
      std::vector<T> kept;
      for (size_t d = 0; d < axes.size(); ++d) {
        if (axes[d] != 0) kept.push_back(indices[d]);
      }
      std::ranges::rotate(kept, kept.end() - 1);
      return kept;
    };
    const Buffer copy(input.name() + "_fields", input.dtype(), by_field(std::span(input.shape())));
    const std::span<const int> readers = flow.ReadersOf(input);
    for (const int r : readers) {
      if (!IsContract(graph.primitives[r]) && !HasOwnLoops(graph.primitives[r]))
        Redirect(graph.primitives[r], input, copy, by_field);
    }
    copies.push_back({Primitive::Kind::kView,
                      {{copy}, by_field(std::span<const Sym>(axes)), {element}},
                      {},
                      graph.primitives[readers.front()].nodes,
                      /*keeps_layout=*/true});
  }
  graph.primitives.insert(graph.primitives.begin(), copies.begin(), copies.end());
  return graph;
}

}  // namespace cinter::fusion
