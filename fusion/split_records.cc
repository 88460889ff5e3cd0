#include "fusion/split_records.h"

#include <algorithm>
#include <ranges>

#include "fusion/dataflow.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;
using ir::Buffer;

// Fewer fields are taken apart as they are loaded.
constexpr int64_t kMinFields = 5;
constexpr int64_t kMaxFields = 24;
constexpr double kMinRecords = 64;

bool ReducesShortRows(const Primitive& primitive) {
  const std::vector<Sym>& axes = primitive.computation.reduce_axes;
  return primitive.kind == Primitive::Kind::kReduce && axes.size() == 1 &&
         axes[0].extent().lower() >= kMinFields && axes[0].extent().upper() <= kMaxFields;
}

// Whether the load walks many whole records, with their fields along the last of `axes`.
bool WalksRecords(const ir::Expr& load, const std::vector<Sym>& axes) {
  const Sym& field = axes.back();
  return !load->args.empty() && AsSym(load->args.back()) == field &&
         load->buffer.shape().back() == field.extent() && ir::AxesUsedBy(load, axes) == axes &&
         ir::PointsOf(axes) >= kMinRecords * ir::Estimate(field.extent());
}

// The buffers whose records reach such a reduction, directly or through maps.
absl::flat_hash_set<Buffer> FindRecords(const graph::Graph& graph) {
  absl::flat_hash_set<Buffer> records;
  for (const Primitive& primitive : graph.primitives | std::views::reverse) {
    const ir::Computation& reader = primitive.computation;
    if (!ReducesShortRows(primitive) &&
        !(primitive.kind == Primitive::Kind::kMap && records.contains(reader.output())))
      continue;
    for (const ir::Expr& load : ir::LoadsOf(reader)) {
      if (WalksRecords(load, ir::AllAxesOf(reader))) records.insert(load->buffer);
    }
  }
  return records;
}

}  // namespace

graph::Graph SplitRecords(graph::Graph graph) {
  const Dataflow flow(graph);
  const absl::flat_hash_set<Buffer> records = FindRecords(graph);
  std::vector<Primitive> copies;
  for (const Buffer& input : graph.inputs) {
    if (!records.contains(input)) continue;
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
