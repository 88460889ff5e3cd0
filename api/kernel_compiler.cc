#include "api/kernel_compiler.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "api/kernel_cache.h"
#include "base/error.h"
#include "cinn_ir/printer.h"
#include "codegen/cpu.h"
#include "codegen/gpu/gpu.h"
#include "codegen/gpu/rtc.h"
#include "fusion/library_calls.h"
#include "fusion/shape_for_gpu.h"
#include "optim/hoist_constants.h"
#include "optim/passes.h"
#include "schedule/tactics/cpu.h"
#include "schedule/tactics/gpu/gpu.h"

namespace cinter {
namespace {

// Shows the stages of one function to CompileOptions::dump, numbered in order.
class Dumper {
 public:
  explicit Dumper(const CompileOptions& options) : options_(options) {}

  void operator()(std::string_view stage, const ir::Function& function) {
    if (options_.dump) {
      options_.dump(function.name, Str(count_ < 10 ? "0" : "", count_, "_", stage),
                    ToString(function));
    }
    ++count_;
  }

  // What is not IR goes by the ending of its file.
  void Text(const Kernel& kernel, const std::string& ending, const std::string& text) const {
    if (options_.dump) options_.dump(kernel.name, "." + ending, text);
  }

 private:
  const CompileOptions& options_;
  int count_ = 0;
};

Kernel CompileForGpu(const ir::Function& scheduled, const CompileOptions& options, Dumper& dump,
                     const fusion::LibraryCall& library_call) {
  const ir::Function lowered = optim::LowerForGpu(scheduled, options.target, std::ref(dump));
  auto [kernel, gpu] = codegen::EmitForGpu(lowered, options.target);
  dump.Text(kernel, "cu", gpu.source);
  if (!options.gpu_source_only) {
    codegen::GpuBinary binary = codegen::CompileGpuSource(gpu.source, options.target);
    dump.Text(kernel, "log", binary.log);
    gpu.binary = std::move(binary.bytes);
  }
  gpu.library_call = library_call;
  kernel.gpu = std::make_shared<const GpuKernel>(std::move(gpu));
  return kernel;
}

GroupKernels::Part CompilePart(const ir::Function& scheduled, const CompileOptions& options,
                               Dumper dump, const fusion::LibraryCall& library_call = {}) {
  if (options.target.is_gpu()) {
    return {std::make_shared<const Kernel>(CompileForGpu(scheduled, options, dump, library_call)),
            scheduled.params};
  }
  const ir::Function lowered = optim::LowerForCpu(scheduled, options.target, std::ref(dump));
  return {std::make_shared<const Kernel>(codegen::CompileForCpu(lowered, options.target)),
          scheduled.params};
}

GroupKernels CompileGroup(ir::Function function, const CompileOptions& options) {
  const Target& target = options.target;
  const fusion::LibraryCall library_call =
      target.is_gpu() ? fusion::LibraryCallOf(function, target) : fusion::LibraryCall();
  const bool is_call = !std::holds_alternative<std::monostate>(library_call);
  if (target.is_gpu()) function = fusion::ShapeForGpu(std::move(function));
  GroupKernels kernels{function.params};
  Dumper dump(options);
  dump("lowered", function);
  schedule::IRSchedule schedule(std::move(function));
  kernels.tactic = target.is_gpu() ? schedule::ScheduleForGpu(schedule, target,
                                                              is_call ? schedule::Weights::kAsStored
                                                                      : schedule::Weights::kPacked)
                                   : schedule::ScheduleForCpu(schedule, target);
  if (is_call) kernels.tactic = "library call, or else " + kernels.tactic;
  dump("scheduled", schedule.function());

  const optim::Hoisted hoisted = optim::HoistConstants(schedule.function());
  for (const ir::Function& packing : hoisted.at_load) {
    kernels.at_load.push_back(CompilePart(packing, options, dump));
    kernels.at_load.back().identity = CanonicalText(packing);
  }
  kernels.main = CompilePart(hoisted.main, options, dump, library_call);
  return kernels;
}

// Calls `work` for each of [0, count), and passes on what it throws.
void ForEachInParallel(size_t count, int threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  for (size_t t = 1; t < std::min<size_t>(threads, count); ++t) {
    helpers.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

std::vector<std::shared_ptr<const GroupKernels>> CompileGroups(
    std::span<const fusion::LoweredGroup> groups, const CompileOptions& options) {
  struct Job {
    ir::Function function;
    std::string identity;
    std::shared_ptr<GroupKernels> kernels = std::make_shared<GroupKernels>();
  };
  std::vector<Job> jobs;
  absl::flat_hash_map<std::string, size_t> job_of;
  std::vector<std::shared_ptr<const GroupKernels>> kernels;
  for (const fusion::LoweredGroup& group : groups) {
    const auto [entry, is_new] = job_of.try_emplace(CanonicalText(group.function), jobs.size());
    if (is_new) {
      jobs.push_back({group.function, entry->first});
      jobs.back().function.name = Str("kernel_", entry->second);
    }
    kernels.push_back(jobs[entry->second].kernels);
  }
  const KernelCache cache(options);
  std::mutex progress_mutex;
  int done = 0;
  ForEachInParallel(jobs.size(), options.threads, [&](size_t j) {
    *jobs[j].kernels = cache.LoadOr(jobs[j].function, jobs[j].identity,
                                    [&] { return CompileGroup(jobs[j].function, options); });
    jobs[j].kernels->main.identity = jobs[j].identity;
    const std::scoped_lock lock(progress_mutex);
    if (options.on_progress) options.on_progress(++done, static_cast<int>(jobs.size()));
  });
  return kernels;
}

}  // namespace cinter
