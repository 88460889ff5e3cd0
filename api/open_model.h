#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "api/model_compiler.h"
#include "api/pipeline.h"
#include "api/saved_model.h"
#include "cinter/inspect.h"
#include "cinter/session.h"
#include "graph/model.h"

namespace cinter {

// Adds the plan's steps and kernels to `stats`.
void CountSteps(const runtime::Plan& plan, ProgramStats& stats);

// Throws Error unless the tensor is on the CPU or on `device`. `role` is "input" or "output".
void RequireReachable(std::string_view role, const std::string& name, const Tensor& tensor,
                      Target::Device device);

// A call's inputs in the model's order. Its vectors are kept from call to call, to spare
// allocations.
struct Call {
  std::vector<const Tensor*> given;  // For each of the model's inputs, or null.
  std::vector<Argument> arguments;   // Those on a GPU have no data.
};

// A model that cinter supports, or a saved program, with options that are valid. Safe to use from
// many threads.
class OpenModel {
 public:
  OpenModel(const std::string& path, const SessionOptions& options);

  const ModelInfo& info() const { return info_; }
  const CompileOptions& options() const { return options_; }
  int max_variants() const { return max_variants_; }
  const ModelCompiler& compiler() const;  // Throws Error if this is a saved program.

  // Returns the GPU that is to run the model, or null for the CPU. Throws Error if it is missing or
  // cannot run the target's code. Call it before the model is shared between threads.
  const runtime::gpu::Device* OpenDevice();

  // Throws Error for an input that is unknown, repeated, missing or unlike its declaration.
  void Arrange(const Inputs& inputs, Call& call) const;

  // Throws Error if this is a saved program, and graph::DependsOnData if it needs a script.
  graph::Graph Import(std::span<const Argument> call,
                      graph::Variants variants = graph::Variants::kMany) const;

  // Compiles a model. A saved program gives a plan that serves the call, or throws Error.
  // Call it from one thread at a time.
  runtime::Plan PlanFor(std::span<const Argument> call);

  // For the calls after one at which PlanFor threw graph::DependsOnData. It refers to this model.
  std::unique_ptr<ScriptRunner> NewScriptRunner() const;

 private:
  std::string path_;
  CompileOptions options_;
  int max_variants_;
  std::unique_ptr<ModelCompiler> compiler_;  // One of these two is set.
  std::optional<SavedModel> saved_;
  ModelInfo info_;
  absl::flat_hash_map<std::string, int> input_index_;
};

}  // namespace cinter
