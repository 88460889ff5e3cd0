#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cinter/cancelled.h"
#include "runtime/gpu/sequence.h"
#include "runtime/guards.h"
#include "runtime/launch.h"
#include "runtime/layout.h"
#include "runtime/plan.h"
#include "runtime/team.h"
#include "runtime/weights.h"

namespace cinter::runtime {

// A plan with its kernels loaded and its weights prepared. It serves every call that passes its
// guards, and is safe to share between threads.
class Program {
 public:
  // Shares weights with the other programs that were made with `index`. It runs on `device`, or
  // on the CPU if that is null.
  Program(Plan plan, WeightIndex& index, int threads, const gpu::Device* device = nullptr);

  const Plan& plan() const { return plan_; }  // Without its constants.
  const LoadedKernel& kernel(int index) const { return kernels_[index]; }
  const gpu::Device* device() const { return device_; }
  std::span<const gpu::Module> modules() const { return modules_; }
  const void* weight(int value) const { return weights_[value].get(); }

 private:
  Plan plan_;
  const gpu::Device* device_;
  std::vector<LoadedKernel> kernels_;  // For the CPU.
  std::vector<gpu::Module> modules_;   // For a GPU.
  std::vector<Weight> weights_;
};

// What one run needs to itself. Runs of any program may use it in turn.
struct Workspace {
  explicit Workspace(int threads, const gpu::Device* device = nullptr) : team(threads) {
    if (device != nullptr) gpu.emplace(*device);
  }

  void StopIfAsked() const {
    if (should_stop != nullptr && (*should_stop)()) throw Cancelled();
  }

  Team team;
  Memory arena;
  std::optional<gpu::Workspace> gpu;
  const std::function<bool()>* should_stop = nullptr;  // Of the run at hand.
};

// Where a run leaves its times, each only if it is given. A GPU's are taken on the device.
struct RunTimes {
  std::span<std::chrono::nanoseconds> steps;
  std::chrono::nanoseconds* whole = nullptr;
};

// A program at the sizes of one call. All that depends on the sizes is worked out here, once, so a
// run allocates nothing and evaluates nothing. Only one thread at a time may run it.
class SizedProgram {
 public:
  // The call passes the program's guards. Throws Error if a size overflows or is absurd.
  SizedProgram(std::shared_ptr<const Program> program, std::span<const Argument> call);

  const std::shared_ptr<const Program>& program() const { return program_; }
  const SymbolValues& symbols() const { return symbols_; }
  const Layout& layout() const { return layout_; }
  const std::vector<int64_t>& output_shape(int output) const { return output_shapes_[output]; }

  // Whether `call` differs from the first only in its data.
  bool Serves(std::span<const Argument> call) const;

  // The outputs overlap neither the inputs nor each other. On a GPU, both lie in its memory,
  // aligned to 16 bytes. Throws Error if a kernel's check fails, or the run is cancelled.
  void Run(std::span<const Argument> call, std::span<void* const> outputs, Workspace& workspace,
           const RunTimes& times = {});

 private:
  // Memory whose address is known only when the run starts, and the words that point into it.
  struct Base {
    struct Use {
      int64_t* word;
      int64_t offset;
    };

    void MoveTo(const void* new_address);

    const void* address = nullptr;
    std::vector<Use> uses;
  };

  void Bind(const Plan::Step& step, const Layout::Step& sizes, KernelArguments& arguments);
  void MoveTo(const void* arena, std::span<const Argument> call, std::span<void* const> outputs);
  void RunOnCpu(Workspace& workspace, std::span<std::chrono::nanoseconds> step_times);

  std::shared_ptr<const Program> program_;
  std::vector<Argument> call_;
  SymbolValues symbols_;
  Layout layout_;
  std::vector<std::vector<int64_t>> output_shapes_;
  std::vector<Launch> launches_;           // For the CPU.
  std::optional<gpu::Sequence> sequence_;  // For a GPU.
  Base arena_;
  std::vector<Base> inputs_;
  std::vector<Base> outputs_;
};

}  // namespace cinter::runtime
