#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "api/kernel_compiler.h"
#include "api/pipeline.h"

namespace cinter {

// Turns compiled groups, given in running order, into the steps and values of a runtime::Plan.
class PlanBuilder {
 public:
  PlanBuilder(const graph::Graph& graph, const fusion::Dataflow& flow);

  void Add(const fusion::Group& group, const fusion::LoweredGroup& lowered,
           const GroupKernels& kernels);
  Compiled Finish() && { return std::move(compiled_); }

 private:
  using Values = absl::flat_hash_map<ir::Buffer, int>;

  int AddValue(runtime::Plan::Value value);
  int KernelOf(const GroupKernels::Part& part);
  // Adds a step that runs at load, unless an earlier one computes the same, and enters the values
  // that it writes in `values`.
  void Prepare(const GroupKernels::Part& part, runtime::Plan::Step step, Values& values);
  GroupReport ReportOf(const fusion::Group& group, const GroupKernels& kernels) const;

  const graph::Graph& graph_;
  const fusion::Dataflow& flow_;
  std::vector<int> group_of_;  // For each primitive that has been added.
  Compiled compiled_;
  Values values_;  // Of the graph's buffers.
  absl::flat_hash_map<const Kernel*, int> kernels_;
  absl::flat_hash_map<std::string, int> prepared_;  // By key.
};

}  // namespace cinter
