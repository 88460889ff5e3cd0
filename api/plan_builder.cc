#include "api/plan_builder.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "api/count_operations.h"
#include "base/digest.h"
#include "base/error.h"

namespace cinter {
namespace {

using Value = runtime::Plan::Value;

}  // namespace

PlanBuilder::PlanBuilder(const graph::Graph& graph, const fusion::Dataflow& flow)
    : graph_(graph), flow_(flow), group_of_(graph.primitives.size()) {
  runtime::Plan& plan = compiled_.plan;
  plan.signature = graph.signature;
  for (int i = 0; i < graph.inputs.size(); ++i) {
    values_[graph.inputs[i]] = AddValue({Value::Kind::kInput, i, graph.inputs[i].bytes()});
  }
  for (int i = 0; i < graph.outputs.size(); ++i) {
    values_[graph.outputs[i]] = AddValue({Value::Kind::kOutput, i, graph.outputs[i].bytes()});
  }
  for (int i = 0; i < graph.constants.size(); ++i) {
    const auto& [buffer, data] = graph.constants[i];
    plan.constants.push_back(data);
    values_[buffer] = AddValue({Value::Kind::kConstant, i, buffer.bytes(), data.key});
  }
}

int PlanBuilder::AddValue(Value value) {
  compiled_.plan.values.push_back(std::move(value));
  return static_cast<int>(compiled_.plan.values.size()) - 1;
}

int PlanBuilder::KernelOf(const GroupKernels::Part& part) {
  const auto [entry, is_new] =
      kernels_.try_emplace(part.kernel.get(), compiled_.plan.kernels.size());
  if (is_new) compiled_.plan.kernels.push_back(part.kernel);
  return entry->second;
}

void PlanBuilder::Prepare(const GroupKernels::Part& part, runtime::Plan::Step step,
                          Values& values) {
  // The key is the computation with its inputs' keys. Lengths keep the parts apart.
  std::string key = part.identity;
  for (const ir::Param& param : part.params) {
    if (param.access == ir::Access::kOut) continue;
    const std::string& input = compiled_.plan.values[values.at(param.buffer)].key;
    key += Str(input.size(), ":", input);
  }
  bool is_needed = false;
  for (const ir::Param& param : part.params) {
    if (param.access == ir::Access::kOut) {
      const auto [entry, is_new] = prepared_.try_emplace(Digest(Str(step.values.size(), ":", key)));
      if (is_new) {
        entry->second = AddValue({Value::Kind::kPrepared, 0, param.buffer.bytes(), entry->first});
      }
      values[param.buffer] = entry->second;
      is_needed = is_new;
    }
    step.values.push_back(values.at(param.buffer));
  }
  step.kernel = KernelOf(part);
  if (is_needed) compiled_.plan.prepare.push_back(std::move(step));
}

GroupReport PlanBuilder::ReportOf(const fusion::Group& group, const GroupKernels& kernels) const {
  GroupReport report{Str("group_", compiled_.groups.size()), kernels.main.kernel->name,
                     kernels.tactic};
  absl::flat_hash_set<std::string_view> seen;
  for (const int p : group.members) {
    for (const std::string& node : graph_.primitives[p].nodes) {
      if (seen.insert(node).second) report.nodes.push_back(node);
    }
  }
  for (const auto& [buffer, verdict] : group.boundaries) {
    const int producer = group_of_[flow_.WriterOf(buffer)];
    std::string reason = Str("with ", compiled_.groups[producer].name, ": ", verdict.detail);
    if (std::ranges::count(report.reasons, reason) == 0) {
      report.reasons.push_back(std::move(reason));
    }
  }
  report.at_load = flow_.IsConstant(graph_.primitives[group.members.front()].computation.output());
  return report;
}

void PlanBuilder::Add(const fusion::Group& group, const fusion::LoweredGroup& lowered,
                      const GroupKernels& kernels) {
  for (const int p : group.members) group_of_[p] = static_cast<int>(compiled_.groups.size());
  const GroupReport& report = compiled_.groups.emplace_back(ReportOf(group, kernels));
  // The kernels may have been compiled for an equal group, so parameters match by position.
  Values values;
  for (size_t p = 0; p < kernels.params.size(); ++p) {
    const ir::Buffer& argument = lowered.arguments[p];
    if (!report.at_load && !values_.contains(argument)) {
      values_[argument] = AddValue({Value::Kind::kIntermediate, 0, argument.bytes()});
    }
    if (values_.contains(argument)) values[kernels.params[p].buffer] = values_.at(argument);
  }
  runtime::Plan::Step step{.name = report.name, .nodes = report.nodes};
  for (const GroupKernels::Part& part : kernels.at_load) Prepare(part, step, values);
  if (report.at_load) {
    Prepare(kernels.main, step, values);
    for (size_t p = 0; p < kernels.params.size(); ++p) {
      values_[lowered.arguments[p]] = values.at(kernels.params[p].buffer);
    }
    return;
  }
  step.kernel = KernelOf(kernels.main);
  for (const ir::Param& param : kernels.main.params) step.values.push_back(values.at(param.buffer));
  for (const ir::Expr& size : lowered.function.scalars) step.sizes.push_back(size->index);
  Sym& operations = step.operations.emplace();
  for (const int p : group.members) operations = operations + CountOperations(graph_.primitives[p]);
  compiled_.plan.steps.push_back(std::move(step));
}

}  // namespace cinter
