#include "runtime/program.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace cinter::runtime {
namespace {

using Clock = std::chrono::steady_clock;

class CpuWeights : public WeightStore {
 public:
  CpuWeights(std::span<const LoadedKernel> kernels, int threads)
      : kernels_(kernels), team_(threads) {}

  bool reads_host_memory() const override { return true; }
  std::shared_ptr<void> Allocate(int64_t bytes) override {
    const auto memory = std::make_shared<Memory>();
    memory->Reserve(bytes);
    return {memory, memory->data()};
  }
  void Write(void* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, static_cast<std::byte*>(to));
  }
  void RunKernel(int kernel, std::span<const void* const> buffers,
                 std::span<const int64_t> scalars) override {
    runtime::RunKernel(kernels_[kernel], buffers, scalars, team_);
  }

 private:
  std::span<const LoadedKernel> kernels_;
  Team team_;
};

class GpuWeights : public WeightStore {
 public:
  GpuWeights(std::span<const gpu::Module> modules, const gpu::Device& device)
      : modules_(modules), workspace_(device) {}

  bool reads_host_memory() const override { return false; }
  std::shared_ptr<void> Allocate(int64_t bytes) override {
    return workspace_.stream.device().Allocate(bytes);
  }
  void Write(void* to, std::span<const std::byte> from) override {
    workspace_.stream.Complete([&] { workspace_.stream.Upload(to, from.data(), from.size()); });
  }
  void RunKernel(int kernel, std::span<const void* const> buffers,
                 std::span<const int64_t> scalars) override {
    gpu::RunKernel(modules_[kernel], buffers, scalars, workspace_);
  }

 private:
  std::span<const gpu::Module> modules_;
  gpu::Workspace workspace_;
};

}  // namespace

Program::Program(Plan plan, WeightIndex& index, int threads, const gpu::Device* device)
    : plan_(std::move(plan)), device_(device) {
  if (device == nullptr) {
    for (const auto& kernel : plan_.kernels) kernels_.emplace_back(kernel);
    CpuWeights store(kernels_, threads);
    weights_ = LoadWeights(plan_, index, store);
  } else {
    for (const auto& kernel : plan_.kernels) modules_.emplace_back(*device, kernel);
    GpuWeights store(modules_, *device);
    weights_ = LoadWeights(plan_, index, store);
  }
  plan_.constants.clear();  // Those that were folded in memory would else stay beside their copies.
}

SizedProgram::SizedProgram(std::shared_ptr<const Program> program, std::span<const Argument> call)
    : program_(std::move(program)),
      call_(call.begin(), call.end()),
      symbols_(SymbolsOfCall(program_->plan().signature, call)),
      layout_(LayOut(program_->plan(), symbols_)),
      inputs_(call.size()),
      outputs_(program_->plan().signature.outputs.size()) {
  const Plan& plan = program_->plan();
  for (const Port& output : plan.signature.outputs) {
    output_shapes_.push_back(symbols_.Evaluate(output.shape));
  }
  if (program_->device() != nullptr) {
    sequence_.emplace(plan, layout_, program_->modules());
  } else {
    launches_.reserve(plan.steps.size());
  }
  for (int i = 0; i < plan.steps.size(); ++i) {
    const Plan::Step& step = plan.steps[i];
    const Layout::Step& sizes = layout_.steps[i];
    Bind(step, sizes,
         sequence_ ? sequence_->arguments(i)
                   : launches_.emplace_back(program_->kernel(step.kernel), sizes.scalars));
  }
}

void SizedProgram::Bind(const Plan::Step& step, const Layout::Step& sizes,
                        KernelArguments& arguments) {
  for (int i = 0; i < step.values.size(); ++i) {
    const int id = step.values[i];
    const Plan::Value& value = program_->plan().values[id];
    int64_t& word = arguments.buffer(i);
    switch (value.kind) {
      case Plan::Value::Kind::kInput:
        inputs_[value.index].uses.push_back({&word, 0});
        break;
      case Plan::Value::Kind::kOutput:
        outputs_[value.index].uses.push_back({&word, 0});
        break;
      case Plan::Value::Kind::kIntermediate:
        arena_.uses.push_back({&word, layout_.values[id].offset});
        break;
      case Plan::Value::Kind::kConstant:
      case Plan::Value::Kind::kPrepared:
        word = reinterpret_cast<int64_t>(program_->weight(id));
        break;
    }
  }
  for (int i = 0; i < sizes.temp_spaces.size(); ++i) {
    arena_.uses.push_back({&arguments.temp_space(i), sizes.temp_spaces[i].offset});
  }
}

bool SizedProgram::Serves(std::span<const Argument> call) const {
  const auto alike = [](const Argument& a, const Argument& b) {
    return a.shape == b.shape && a.dtype == b.dtype && a.name == b.name;
  };
  return std::ranges::equal(call, call_, alike) && HasFixedInputs(program_->plan().signature, call);
}

// Words that are left alone stay in the workers' caches.
void SizedProgram::Base::MoveTo(const void* new_address) {
  if (address == new_address) return;
  address = new_address;
  for (const Use& use : uses) *use.word = reinterpret_cast<int64_t>(address) + use.offset;
}

void SizedProgram::MoveTo(const void* arena, std::span<const Argument> call,
                          std::span<void* const> outputs) {
  arena_.MoveTo(arena);
  // An empty tensor may have no address, but kernels expect one.
  const auto valid = [&](const void* data) { return data != nullptr ? data : arena_.address; };
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].MoveTo(valid(call[i].data));
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].MoveTo(valid(outputs[i]));
}

void SizedProgram::Run(std::span<const Argument> call, std::span<void* const> outputs,
                       Workspace& workspace, const RunTimes& times) {
  if (sequence_) {
    workspace.StopIfAsked();
    MoveTo(sequence_->ReserveArena(*workspace.gpu), call, outputs);
    return sequence_->Run(*workspace.gpu, times.steps, times.whole);
  }
  workspace.arena.Reserve(layout_.arena_bytes);
  MoveTo(workspace.arena.data(), call, outputs);
  if (times.whole == nullptr) return RunOnCpu(workspace, times.steps);
  const auto start = Clock::now();
  RunOnCpu(workspace, times.steps);
  *times.whole = Clock::now() - start;
}

void SizedProgram::RunOnCpu(Workspace& workspace, std::span<std::chrono::nanoseconds> step_times) {
  const absl::Cleanup dismiss = [&] { workspace.team.Dismiss(); };
  for (size_t step = 0; step < launches_.size(); ++step) {
    workspace.StopIfAsked();
    const Clock::time_point start = step_times.empty() ? Clock::time_point() : Clock::now();
    try {
      launches_[step].Run(workspace.team);
    } catch (const Error& error) {
      FailInNodes(program_->plan().steps[step].nodes, error);
    }
    if (!step_times.empty()) step_times[step] = Clock::now() - start;
  }
}

}  // namespace cinter::runtime
