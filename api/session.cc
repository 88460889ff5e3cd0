#include "cinter/session.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "api/open_model.h"
#include "api/output_buffers.h"
#include "api/script_runner.h"
#include "api/staging.h"
#include "base/error.h"
#include "graph/known_values.h"
#include "runtime/device_name.h"
#include "runtime/variants.h"

namespace cinter {
namespace {

// All that a call changes. Calls at the same time have one each, and later calls reuse them.
struct Context {
  Context(const CompileOptions& options, const runtime::gpu::Device* device)
      : workspace(options.threads, device), buffers(options.target.device) {
    if (device != nullptr) staging.emplace(workspace.gpu->stream);
  }

  void Run(runtime::SizedProgram& program, const Inputs& inputs, std::vector<Tensor>& outputs,
           const runtime::RunTimes& times = {}) {
    const std::span<void* const> addresses = buffers.Fit(program, inputs, outputs);
    if (!staging) return program.Run(call.arguments, addresses, workspace, times);
    staging->CopyIn(call, outputs);
    program.Run(staging->arguments(), staging->outputs(), workspace, times);
    staging->CopyOut(outputs);
  }

  void Run(ScriptRunner& pieces, const Inputs& inputs, std::vector<Tensor>& outputs,
           const PieceObserver& observer = {}) {
    const auto fit = [&](const auto& program) { return buffers.Fit(program, inputs, outputs); };
    pieces.Run(call.given, fit, frame, workspace, observer);
  }

  runtime::Workspace workspace;
  ScriptRunner::Frame frame;
  runtime::RecentSizes recent;
  Call call;
  OutputBuffers buffers;
  std::optional<Staging> staging;
};

std::vector<StepProfile> DescribeSteps(const runtime::SizedProgram& program) {
  const runtime::Plan& plan = program.program()->plan();
  std::vector<StepProfile> steps;
  for (const runtime::Plan::Step& step : plan.steps) {
    int64_t bytes = 0;
    for (const int value : step.values) bytes += program.layout().values[value].bytes;
    steps.push_back({step.name, plan.kernels[step.kernel]->name, step.nodes, bytes,
                     program.symbols().Evaluate(step.operations.value_or(0))});
  }
  return steps;
}

ProgramStats StatsOfRun(const runtime::SizedProgram& program, const Inputs& /*inputs*/,
                        Context& /*context*/) {
  ProgramStats stats{.arena_bytes = program.layout().arena_bytes};
  CountSteps(program.program()->plan(), stats);
  return stats;
}

// Only a run tells which pieces the call needs.
ProgramStats StatsOfRun(ScriptRunner& pieces, const Inputs& inputs, Context& context) {
  ProgramStats total;
  std::set<std::shared_ptr<const runtime::Program>> seen;
  std::vector<Tensor> outputs;
  context.Run(pieces, inputs, outputs, [&](const runtime::SizedProgram& piece, auto /*times*/) {
    total.arena_bytes = std::max(total.arena_bytes, piece.layout().arena_bytes);
    if (seen.insert(piece.program()).second) CountSteps(piece.program()->plan(), total);
  });
  return total;
}

using Times = std::vector<std::chrono::nanoseconds>;  // Of each step in one run.

std::vector<StepProfile> WithMedians(std::vector<StepProfile> steps, std::vector<Times> runs) {
  const auto middle = runs.begin() + std::ssize(runs) / 2;
  for (size_t i = 0; i < steps.size(); ++i) {
    std::ranges::nth_element(runs, middle, {}, [i](const Times& run) { return run[i]; });
    steps[i].median_seconds = std::chrono::duration<double>((*middle)[i]).count();
  }
  return steps;
}

std::vector<StepProfile> ProfileOf(runtime::SizedProgram& program, const Inputs& inputs, int runs,
                                   Context& context) {
  std::vector<StepProfile> steps = DescribeSteps(program);
  std::vector<Tensor> outputs;
  context.Run(program, inputs, outputs);
  std::vector<Times> times(runs, Times(steps.size()));
  for (Times& run : times) context.Run(program, inputs, outputs, {.steps = run});
  return WithMedians(std::move(steps), std::move(times));
}

// A step in a loop has the time, bytes and operations of all its rounds.
std::vector<StepProfile> ProfileOf(ScriptRunner& pieces, const Inputs& inputs, int runs,
                                   Context& context) {
  std::vector<StepProfile> steps;
  absl::flat_hash_map<std::string, size_t> places;
  std::vector<Tensor> outputs;
  context.Run(pieces, inputs, outputs, [&](const runtime::SizedProgram& piece, auto /*times*/) {
    for (const StepProfile& step : DescribeSteps(piece)) {
      const auto [place, is_new] = places.try_emplace(step.name, steps.size());
      if (is_new) steps.push_back({step.name, step.kernel, step.nodes});
      steps[place->second].bytes += step.bytes;
      steps[place->second].operations += step.operations;
    }
  });
  std::vector<Times> times(runs, Times(steps.size()));
  for (Times& run : times) {
    context.Run(pieces, inputs, outputs, [&](const runtime::SizedProgram& piece, auto step_times) {
      for (size_t i = 0; i < step_times.size(); ++i) {
        const auto place = places.find(piece.program()->plan().steps[i].name);
        if (place != places.end()) run[place->second] += step_times[i];
      }
    });
  }
  return WithMedians(std::move(steps), std::move(times));
}

double SecondsOf(runtime::SizedProgram& program, const Inputs& inputs, std::vector<Tensor>& outputs,
                 Context& context) {
  std::chrono::nanoseconds time{};
  context.Run(program, inputs, outputs, {.whole = &time});
  return std::chrono::duration<double>(time).count();
}

double SecondsOf(ScriptRunner& pieces, const Inputs& inputs, std::vector<Tensor>& outputs,
                 Context& context) {
  const auto start = std::chrono::steady_clock::now();
  context.Run(pieces, inputs, outputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

class Session::Impl {
 public:
  Impl(const std::string& path, const SessionOptions& options)
      : model_(path, options),
        device_(model_.OpenDevice()),
        variants_([this](std::span<const Argument> call) { return model_.PlanFor(call); },
                  options.max_variants, model_.options().threads, device_) {}

  const ModelInfo& info() const { return model_.info(); }
  std::string_view device() const { return runtime::NameOf(model_.options().target.device); }
  int64_t compilations() const {
    return variants_.compilations() + (runs_in_pieces_ ? script_->compilations() : 0);
  }

  // Calls `use` with the program for these inputs or else a ScriptRunner, and with a context that
  // no other thread has.
  template <class Use>
  auto With(const Inputs& inputs, const RunOptions& options, const Use& use) {
    std::unique_ptr<Context> context = TakeContext();
    const absl::Cleanup give_back = [&] {
      const std::scoped_lock lock(mutex_);
      idle_.push_back(std::move(context));
    };
    context->workspace.should_stop = options.should_stop ? &options.should_stop : nullptr;
    model_.Arrange(inputs, context->call);
    if (runtime::SizedProgram* program = FindProgram(*context)) return use(*program, *context);
    return use(*script_, *context);
  }

 private:
  // Null from the first call on that one program cannot serve.
  runtime::SizedProgram* FindProgram(Context& context) {
    if (runs_in_pieces_) return nullptr;
    try {
      return &context.recent.Find(context.call.arguments, variants_);
    } catch (const graph::DependsOnData&) {
      if (device_ != nullptr) throw;
    }
    const std::scoped_lock lock(mutex_);
    if (!script_) script_ = model_.NewScriptRunner();
    runs_in_pieces_ = true;
    return nullptr;
  }

  std::unique_ptr<Context> TakeContext() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Context>(model_.options(), device_);
    std::unique_ptr<Context> context = std::move(idle_.back());
    idle_.pop_back();
    return context;
  }

  OpenModel model_;
  const runtime::gpu::Device* const device_;
  runtime::Variants variants_;
  std::unique_ptr<ScriptRunner> script_;
  std::atomic<bool> runs_in_pieces_ = false;  // Once it holds, script_ is set.
  std::mutex mutex_;
  std::vector<std::unique_ptr<Context>> idle_;
};

Session::Session(const std::string& model_path, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(model_path, options)) {}
Session::~Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;

const std::vector<TensorInfo>& Session::inputs() const { return impl_->info().inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return impl_->info().outputs; }
std::string_view Session::device() const { return impl_->device(); }
int64_t Session::compilations() const { return impl_->compilations(); }

std::vector<Tensor> Session::Run(const Inputs& inputs) const {
  std::vector<Tensor> outputs;
  Run(inputs, outputs);
  return outputs;
}

void Session::Run(const Inputs& inputs, std::vector<Tensor>& outputs,
                  const RunOptions& options) const {
  impl_->With(inputs, options,
              [&](auto& code, Context& context) { context.Run(code, inputs, outputs); });
}

double Session::TimeRun(const Inputs& inputs, std::vector<Tensor>& outputs) const {
  return impl_->With(inputs, {}, [&](auto& code, Context& context) {
    return SecondsOf(code, inputs, outputs, context);
  });
}

ProgramStats Session::Prepare(const Inputs& inputs, const RunOptions& options) const {
  return impl_->With(inputs, options, [&](auto& code, Context& context) {
    return StatsOfRun(code, inputs, context);
  });
}

std::vector<StepProfile> Session::Profile(const Inputs& inputs, int runs) const {
  if (runs < 1) Fail("a profile needs at least 1 run, not ", runs);
  return impl_->With(inputs, {}, [&](auto& code, Context& context) {
    return ProfileOf(code, inputs, runs, context);
  });
}

}  // namespace cinter
