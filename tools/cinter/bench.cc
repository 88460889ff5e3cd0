#include <gflags/gflags.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string_view>

#include "base/error.h"
#include "base/hash.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/inputs.h"
#include "tools/cinter/report.h"

DEFINE_double(seconds, 1, "how long to keep running the model");
DEFINE_validator(seconds, [](const char*, double s) { return std::isfinite(s) && s >= 0; });
DEFINE_bool(json, false, "print one JSON object");

namespace cinter::cli {
namespace {

constexpr size_t kWarmUpRuns = 2;
constexpr size_t kLeastRuns = 5;

// A copy of the results would add to the peak memory that is being measured.
uint64_t Fingerprint(const std::vector<Tensor>& tensors) {
  uint64_t hash = 0;
  for (const Tensor& anywhere : tensors) {
    const Tensor tensor = anywhere.To("cpu");
    const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.bytes());
    hash = HashCombine(hash, std::hash<std::string_view>()(bytes));
  }
  return hash;
}

// getrusage would also count the memory of the process that started this one.
int64_t PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

// A call's inputs and the buffers for its results.
struct Buffers {
  Inputs inputs;
  std::vector<Tensor> outputs;
};

// Copies of the call on the session's GPU: enough that none is still in its cache when its turn
// comes again. Small inputs stay on the CPU, since their values may shape the graph.
std::vector<Buffers> CopiesOnGpu(const Session& session, const Buffers& call) {
  constexpr int64_t kBeyondTheCache = int64_t{256} << 20;
  constexpr size_t kMostCopies = 64;
  constexpr int64_t kSmallInput = 64;
  std::vector<Buffers> copies;
  for (int64_t bytes = 0; bytes < kBeyondTheCache && copies.size() < kMostCopies;) {
    Buffers& copy = copies.emplace_back(Buffers{call.inputs});
    for (auto& [name, tensor] : copy.inputs) {
      if (tensor.size() > kSmallInput) tensor = tensor.To(session.device());
      bytes += tensor.bytes();
    }
    for (const Tensor& output : call.outputs) {
      bytes += copy.outputs.emplace_back(output.dtype(), output.shape(), session.device()).bytes();
    }
  }
  return copies;
}

// The seconds that each run took, sorted. The calls take turns, and the first has the last.
std::vector<float> TimeRuns(const Session& session, std::span<Buffers> calls) {
  const auto time_run = [&, is_cpu = session.device() == "cpu"](size_t turn) {
    auto& [inputs, outputs] = calls[turn % calls.size()];
    if (!is_cpu) return session.TimeRun(inputs, outputs);
    const Stopwatch one;
    session.Run(inputs, outputs);
    return one.seconds();
  };
  for (size_t i = 0; i < kWarmUpRuns; ++i) time_run(i);
  std::vector<float> times;
  const Stopwatch total;
  while (times.size() < kLeastRuns || total.seconds() < FLAGS_seconds) {
    times.push_back(static_cast<float>(time_run(kWarmUpRuns + times.size())));
  }
  time_run(0);
  std::ranges::sort(times);
  return times;
}

}  // namespace

void BenchCommand(const Invocation& invocation) {
  const Inputs inputs = LoadOrGenerateInputs(invocation);
  const Stopwatch since_opening;
  const Session session(invocation.model, invocation.options);
  std::vector<Buffers> calls = {{inputs, session.Run(inputs)}};
  const double compile_seconds = since_opening.seconds();

  ShowProgress("timing");
  const uint64_t first = Fingerprint(calls[0].outputs);
  if (session.device() != "cpu") calls = CopiesOnGpu(session, calls[0]);
  const std::vector<float> times = TimeRuns(session, calls);
  if (Fingerprint(calls[0].outputs) != first) {
    Fail("the last run's results differ from the first's");
  }

  const double median = times[times.size() / 2];
  const double p90 = times[times.size() * 9 / 10];
  const ProgramStats stats = session.Prepare(inputs);
  const int64_t peak_bytes = PeakResidentBytes();
  if (FLAGS_json) {
    Print(R"({"median_ms": %.6f, "min_ms": %.6f, "p90_ms": %.6f, "runs": %d, )"
          R"("compile_ms": %.1f, "kernels": %d, "distinct_kernels": %d, )"
          R"("peak_rss_mb": %.1f, "arena_mb": %.3f})"
          "\n",
          median * 1e3, times.front() * 1e3, p90 * 1e3, times.size(), compile_seconds * 1e3,
          stats.steps, stats.kernels, static_cast<double>(peak_bytes) / kMebibyte,
          static_cast<double>(stats.arena_bytes) / kMebibyte);
    return;
  }
  Print("median        %s (fastest %s, 90th percentile %s, of %d runs)\n", FormatTime(median),
        FormatTime(times.front()), FormatTime(p90), times.size());
  Print("first result  %s after opening the file\n", FormatTime(compile_seconds));
  Print("kernels       %d (%d distinct)\n", stats.steps, stats.kernels);
  Print("peak memory   %s (arena %s)\n", FormatBytes(peak_bytes), FormatBytes(stats.arena_bytes));
}

}  // namespace cinter::cli
