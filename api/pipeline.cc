#include "api/pipeline.h"

#include "api/kernel_compiler.h"
#include "api/plan_builder.h"
#include "api/unfused.h"
#include "fusion/byte_products.h"
#include "fusion/choose_layouts.h"
#include "fusion/copy_out.h"
#include "fusion/hoist_reciprocals.h"
#include "fusion/inline_maps.h"
#include "fusion/lower.h"
#include "fusion/packed_weights.h"
#include "fusion/pool_bytes.h"
#include "fusion/refine_axes.h"
#include "fusion/share_equals.h"
#include "fusion/skip_padding.h"
#include "fusion/split_depth.h"
#include "fusion/split_records.h"
#include "fusion/widen_operands.h"
#include "fusion/widen_rows.h"
#include "fusion/winograd.h"

namespace cinter {
namespace {

graph::Graph RewriteForCpu(graph::Graph graph, const Target& target) {
  graph = fusion::ShareEquals(std::move(graph));
  // These find contractions and windows as their operators define them.
  graph = fusion::UseByteProducts(std::move(graph));
  graph = fusion::PackNarrowWeights(std::move(graph));
  graph = fusion::UseWinograd(std::move(graph), target);
  graph = fusion::SplitDepth(std::move(graph));
  graph = fusion::SkipPadding(std::move(graph));
  graph = fusion::PoolBytes(std::move(graph));
  graph = fusion::WidenOperands(std::move(graph));

  graph = fusion::HoistReciprocals(std::move(graph));
  graph = fusion::InlineMaps(std::move(graph), fusion::Padding::kStored);
  graph = fusion::RefineAxes(std::move(graph), fusion::Refinement::kReshapes);
  graph = fusion::ShareEquals(std::move(graph));  // Again, now that axes of extent 1 are gone.
  graph = fusion::SplitRecords(std::move(graph));
  graph = fusion::ChooseLayouts(std::move(graph));

  // These need to know which axis the vectors run along.
  graph = fusion::SkipZeroWeights(std::move(graph));
  graph = fusion::WidenRows(std::move(graph), target);
  return fusion::CopyOutHugeOutputs(std::move(graph));
}

graph::Graph RewriteForGpu(graph::Graph graph) {
  graph = fusion::ShareEquals(std::move(graph));
  graph = fusion::HoistReciprocals(std::move(graph));
  graph = fusion::InlineMaps(std::move(graph), fusion::Padding::kInlined);
  graph = fusion::RefineAxes(std::move(graph), fusion::Refinement::kReshapes);
  return fusion::ChooseLayouts(std::move(graph));
}

Compiled CompilePlan(const graph::Graph& graph, const fusion::Dataflow& flow,
                     const std::vector<fusion::Group>& groups, const CompileOptions& options) {
  std::vector<fusion::LoweredGroup> lowered;
  lowered.reserve(groups.size());
  for (const fusion::Group& group : groups) lowered.push_back(fusion::Lower(graph, flow, group));

  const std::vector<std::shared_ptr<const GroupKernels>> kernels = CompileGroups(lowered, options);

  PlanBuilder builder(graph, flow);
  for (size_t g = 0; g < groups.size(); ++g) builder.Add(groups[g], lowered[g], *kernels[g]);
  return std::move(builder).Finish();
}

}  // namespace

Compiled Compile(graph::Graph graph, const CompileOptions& options) {
  graph = options.target.is_gpu() ? RewriteForGpu(std::move(graph))
                                  : RewriteForCpu(std::move(graph), options.target);
  const fusion::Dataflow flow(graph);
  const std::vector<fusion::Group> groups = fusion::Partition(graph, flow, options.target);
  return CompilePlan(graph, flow, groups, options);
}

Compiled CompileUnfused(const graph::Graph& graph, const CompileOptions& options) {
  std::vector<fusion::Group> groups(graph.primitives.size());
  for (int p = 0; p < groups.size(); ++p) groups[p].members = {p};
  return CompilePlan(graph, fusion::Dataflow(graph), groups, options);
}

}  // namespace cinter
