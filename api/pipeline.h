#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/target.h"
#include "graph/graph.h"
#include "runtime/plan.h"

namespace cinter {

// What `explain` tells of one fusion group.
struct GroupReport {
  std::string name;    // Its step's name.
  std::string kernel;  // Equal groups share one.
  std::string tactic;
  std::vector<std::string> nodes;
  std::vector<std::string> reasons;  // Why it did not merge with each producer.
  bool at_load = false;
};

struct CompileOptions {
  Target target;
  int threads = 1;  // For the compiler itself.
  // If set, gets the text form of each kernel at each stage, perhaps from several threads.
  std::function<void(const std::string& kernel, const std::string& stage, const std::string& text)>
      dump;
  // Leaves each GpuKernel's binary empty, for a device that runs the source.
  bool gpu_source_only = false;
  std::function<void(int done, int total)> on_progress;  // As in SessionOptions.
};

struct Compiled {
  runtime::Plan plan;
  std::vector<GroupReport> groups;
};

// The whole compiler: fusion, lowering, scheduling, passes and code generation.
Compiled Compile(graph::Graph graph, const CompileOptions& options);

}  // namespace cinter
