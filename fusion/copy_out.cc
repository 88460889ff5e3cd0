#include "fusion/copy_out.h"

#include <algorithm>

#include "fusion/dataflow.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using graph::Primitive;

// With an input of its size, such an output fills any core's share of the last cache.
constexpr int64_t kHugeBytes = 16 << 20;

// Where the size varies, a long formula would lose more in small calls than it gains in huge ones.
bool IsBoundByMemory(const ir::Computation& map) {
  constexpr int kShortFormula = 10;
  const Sym bytes = map.output().bytes();
  return (ir::CostOf(map.values[0]) < kShortFormula ? bytes.upper() : bytes.lower()) >= kHugeBytes;
}

// Only a reader that walks the same points will share the writer's kernel. For any other the twin
// would go to memory too.
bool WalksAlong(const Primitive& reader, const ir::Buffer& result) {
  return !IsContract(reader) && ir::ExtentsOf(ir::AllAxesOf(reader.computation)) == result.shape();
}

}  // namespace

graph::Graph CopyOutHugeOutputs(graph::Graph graph) {
  const Dataflow flow(graph);
  std::vector<Primitive> primitives;
  for (Primitive& primitive : graph.primitives) {
    ir::Computation& map = primitive.computation;
    const ir::Buffer result = map.output();
    const std::span<const int> readers = flow.ReadersOf(result);
    const auto walks_along = [&](int r) { return WalksAlong(graph.primitives[r], result); };
    if (HasOwnLoops(primitive) || map.reducer || !flow.IsOutput(result) || !IsBoundByMemory(map) ||
        readers.empty() || !std::ranges::all_of(readers, walks_along)) {
      primitives.push_back(std::move(primitive));
      continue;
    }
    const ir::Buffer twin(result.name() + "_tile", result.dtype(), result.shape());
    for (const int r : readers) Redirect(graph.primitives[r], result, twin, {});
    map.outputs = {twin};
    primitives.push_back(primitive);
    primitives.push_back({Primitive::Kind::kView,
                          WithOwnAxes({{result}, map.axes, {ir::Load(twin, map.axes)}}),
                          {},
                          primitive.nodes});
  }
  graph.primitives = std::move(primitives);
  return graph;
}

}  // namespace cinter::fusion
