#include "api/open_model.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "api/model_info.h"
#include "base/error.h"
#include "graph/known_values.h"
#include "runtime/cpu_count.h"
#include "runtime/device_name.h"
#include "runtime/gpu/device.h"
#include "runtime/saved_program.h"

namespace cinter {
namespace {

constexpr int kMostThreads = 4096;

CompileOptions Checked(const SessionOptions& options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    Fail("threads is ", options.threads, ", but must be from 0 to ", kMostThreads);
  }
  if (options.max_variants < 1) {
    Fail("max_variants is ", options.max_variants, ", but must be at least 1");
  }
  // Threads beyond the affinity mask would only take turns. Those beyond a quota may burst.
  const int threads = options.threads > 0 ? std::min(options.threads, runtime::AllowedCpus())
                                          : runtime::UsableCpus();
  return {.threads = threads, .on_progress = options.on_progress};
}

void ChooseTarget(const SessionOptions& options, CompileOptions& chosen) {
  chosen.target = Target::Named(options.arch);
  if (options.device.empty()) return;
  const Target::Device device = runtime::DeviceNamed(options.device);
  if (device == chosen.target.device) return;
  if (options.arch != "host") {
    Fail("'", options.arch, "' is no architecture of the device '", options.device, "'");
  }
  const runtime::gpu::Device& gpu = runtime::gpu::Device::Open(device);
  chosen.target = Target::Named(gpu.Architecture());
  chosen.gpu_source_only = gpu.runs_source();
}

void RequireTarget(const std::string& path, const Target& saved, const SessionOptions& options) {
  const auto refuse = [&](const std::string& wanted) {
    Fail(path, " was compiled for ", runtime::NameOf(saved.device), " (", saved.name, "), not for ",
         wanted);
  };
  if (!options.device.empty() && runtime::DeviceNamed(options.device) != saved.device) {
    refuse(options.device);
  }
  if (options.arch != "host" && options.arch != saved.name) refuse(options.arch);
}

[[noreturn]] void FailOnOtherCalls(const std::string& path, const Error& error) {
  Fail(path, " was compiled for other calls: ", error.what());
}

std::string ListOfRequired(const std::vector<TensorInfo>& inputs) {
  std::vector<std::string> names;
  for (const TensorInfo& input : inputs) {
    if (!input.has_default) names.push_back(Str("'", input.name, "'"));
  }
  return names.empty() ? "no input" : absl::StrJoin(names, ", ");
}

void CheckAgainst(const TensorInfo& declared, const Tensor& tensor) {
  const auto refuse = [&](const auto&... fault) {
    Fail("input '", declared.name, "' has the wrong ", fault..., ": it is ", Describe(tensor),
         ", but the model takes ", Describe(declared));
  };
  if (tensor.dtype() != declared.dtype) refuse("type");
  if (!declared.shape) return;
  if (tensor.shape().size() != declared.shape->size()) refuse("rank");
  for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    const int64_t size = tensor.shape()[axis];
    if ((*declared.shape)[axis].size.value_or(size) != size) refuse("size on axis ", axis);
  }
}

}  // namespace

void CountSteps(const runtime::Plan& plan, ProgramStats& stats) {
  absl::flat_hash_set<int> kernels;
  for (const runtime::Plan::Step& step : plan.steps) kernels.insert(step.kernel);
  stats.steps += static_cast<int>(plan.steps.size());
  stats.kernels += static_cast<int>(kernels.size());
}

void RequireReachable(std::string_view role, const std::string& name, const Tensor& tensor,
                      Target::Device device) {
  if (!tensor.is_on_cpu() && tensor.device() != runtime::NameOf(device)) {
    Fail(role, " '", name, "' is on '", tensor.device(), "', but the model runs on '",
         runtime::NameOf(device), "'");
  }
}

OpenModel::OpenModel(const std::string& path, const SessionOptions& options)
    : path_(path), options_(Checked(options)), max_variants_(options.max_variants) {
  if (runtime::IsSavedProgram(path)) {
    saved_ = SavedModel::Load(path);
    RequireTarget(path, saved_->target, options);
    options_.target = saved_->target;
    info_ = saved_->info;
  } else {
    ChooseTarget(options, options_);
    compiler_ = ModelCompiler::Open(path);
    info_ = InfoOf(compiler_->model());
  }
  if (!info_.unsupported.empty()) {
    Fail(path, " uses what cinter does not support:\n  ", absl::StrJoin(info_.unsupported, "\n  "));
  }
  for (int i = 0; i < info_.inputs.size(); ++i) input_index_[info_.inputs[i].name] = i;
}

const runtime::gpu::Device* OpenModel::OpenDevice() {
  const Target& target = options_.target;
  if (!target.is_gpu()) {
    if (!target.RunsHere()) Fail("this processor cannot run code for '", target.name, "'");
    return nullptr;
  }
  const runtime::gpu::Device& gpu = runtime::gpu::Device::Open(target.device);
  gpu.RequireRuns(target);
  options_.gpu_source_only = gpu.runs_source();
  return &gpu;
}

const ModelCompiler& OpenModel::compiler() const {
  if (saved_) Fail(path_, " is a saved program, but this takes the model itself");
  return *compiler_;
}

graph::Graph OpenModel::Import(std::span<const Argument> call, graph::Variants variants) const {
  try {
    return compiler().model().Import(call, variants);
  } catch (const graph::DependsOnData& error) {
    throw graph::DependsOnData(error.inputs,
                               Str(error.what(), " on a GPU, by `explain` or by `verify`"));
  }
}

runtime::Plan OpenModel::PlanFor(std::span<const Argument> call) {
  if (!saved_) return compiler_->CompileVariant(Import(call), options_);
  if (saved_->script) throw graph::DependsOnData({}, "it was saved as a script");
  try {
    return saved_->PlanFor(call);
  } catch (const Error& error) {
    FailOnOtherCalls(path_, error);
  }
}

std::unique_ptr<ScriptRunner> OpenModel::NewScriptRunner() const {
  const auto compile = [this](int position, std::span<const graph::LiveValue> operands) {
    if (!saved_) return compiler_->CompilePiece(position, operands, options_);
    try {
      return saved_->PieceFor(position, operands);
    } catch (const Error& error) {
      FailOnOtherCalls(path_, error);
    }
  };
  return std::make_unique<ScriptRunner>(
      saved_ ? saved_->script->outline : compiler_->OutlineOfScript(), compile, max_variants_,
      options_.threads);
}

void OpenModel::Arrange(const Inputs& inputs, Call& call) const {
  call.given.assign(info_.inputs.size(), nullptr);
  for (const auto& [name, tensor] : inputs) {
    const auto found = input_index_.find(name);
    if (found == input_index_.end()) {
      Fail("the model has no input '", name, "': it needs ", ListOfRequired(info_.inputs));
    }
    if (call.given[found->second] != nullptr) Fail("input '", name, "' is given twice");
    call.given[found->second] = &tensor;
  }

  call.arguments.resize(inputs.size());
  auto argument = call.arguments.begin();
  for (size_t i = 0; i < info_.inputs.size(); ++i) {
    const TensorInfo& declared = info_.inputs[i];
    const Tensor* tensor = call.given[i];
    if (tensor == nullptr) {
      if (declared.has_default) continue;
      Fail("input '", declared.name, "' (", Describe(declared), ") is missing: the model needs ",
           ListOfRequired(info_.inputs));
    }
    CheckAgainst(declared, *tensor);
    RequireReachable("input", declared.name, *tensor, options_.target.device);
    argument->name = declared.name;
    argument->dtype = tensor->dtype();
    argument->shape = tensor->shape();
    argument->data = tensor->is_on_cpu() ? tensor->data() : nullptr;
    ++argument;
  }
}

}  // namespace cinter
