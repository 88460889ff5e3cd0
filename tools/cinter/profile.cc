#include <gflags/gflags.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/write_file.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/inputs.h"
#include "tools/cinter/report.h"

DEFINE_int32(runs, 21, "how many runs each median is taken over, from 1 to 100000");
DEFINE_validator(runs, [](const char*, int32_t runs) { return runs >= 1 && runs <= 100'000; });
DEFINE_string(trace, "", "the JSON file that gets the steps as a Chrome trace");

namespace cinter::cli {
namespace {

constexpr size_t kNodesShown = 4;

struct Cost {
  void Add(const StepProfile& step) {
    seconds += step.median_seconds;
    bytes += step.bytes;
    operations += step.operations;
    ++steps;
  }

  double seconds = 0;
  int64_t bytes = 0;
  int64_t operations = 0;
  int steps = 0;
};

void PrintHeading(const char* label) {
  Print("%11s %6s %11s %8s %8s  %s\n", "time", "share", "touched", "GB/s", "GFLOP/s", label);
}

void PrintRow(const Cost& cost, const Cost& total, const std::string& label) {
  const auto per = [](double amount, double time) { return time > 0 ? amount / time : 0; };
  Print("%11s %5.1f%% %11s %8.1f %8.1f  %s\n", FormatTime(cost.seconds),
        per(100 * cost.seconds, total.seconds), FormatBytes(cost.bytes),
        per(static_cast<double>(cost.bytes) / 1e9, cost.seconds),
        per(static_cast<double>(cost.operations) / 1e9, cost.seconds), Printable(label));
}

std::vector<std::pair<std::string, Cost>> SlowestKernels(const std::vector<StepProfile>& steps) {
  std::map<std::string, Cost> by_name;
  for (const StepProfile& step : steps) by_name[step.kernel].Add(step);
  std::vector<std::pair<std::string, Cost>> kernels(by_name.begin(), by_name.end());
  std::ranges::sort(kernels, {}, [](const auto& kernel) { return -kernel.second.seconds; });
  return kernels;
}

std::string JsonString(const std::string& text) {
  std::string json = "\"";
  for (const char c : text) {
    const bool is_special = absl::ascii_iscntrl(c) || c == '"' || c == '\\';
    json += is_special ? absl::StrFormat("\\u%04x", c) : std::string(1, c);
  }
  return json + '"';
}

// One complete event of the Trace Event Format for each step, end to end, in microseconds.
std::string ChromeTrace(const std::vector<StepProfile>& steps) {
  std::vector<std::string> events;
  int64_t start_ns = 0;
  for (const StepProfile& step : steps) {
    const int64_t ns = std::llround(step.median_seconds * 1e9);
    events.push_back(absl::StrFormat(
        R"({"name": %s, "ph": "X", "pid": 1, "tid": 1, "ts": %.3f, "dur": %.3f, )"
        R"("args": {"step": %s, "kernel": %s, "bytes": %d, "operations": %d}})",
        JsonString(step.nodes.empty() ? step.name : absl::StrJoin(step.nodes, ", ")),
        static_cast<double>(start_ns) / 1e3, static_cast<double>(ns) / 1e3, JsonString(step.name),
        JsonString(step.kernel), step.bytes, step.operations));
    start_ns += ns;
  }
  return Str("{\"traceEvents\": [\n", absl::StrJoin(events, ",\n"), "\n]}\n");
}

}  // namespace

void ProfileCommand(const Invocation& invocation) {
  const Inputs inputs = LoadOrGenerateInputs(invocation);
  const std::vector<StepProfile> steps =
      Session(invocation.model, invocation.options).Profile(inputs, FLAGS_runs);
  if (!FLAGS_trace.empty()) WriteFile(FLAGS_trace, {ChromeTrace(steps)});
  Cost total;
  for (const StepProfile& step : steps) total.Add(step);

  PrintHeading("step [kernel]: nodes");
  for (const StepProfile& step : steps) {
    Cost cost;
    cost.Add(step);
    PrintRow(
        cost, total,
        absl::StrFormat("%s [%s]: %s", step.name, step.kernel, JoinNames(step.nodes, kNodesShown)));
  }
  Print("\n");
  PrintHeading("kernel");
  for (const auto& [name, cost] : SlowestKernels(steps)) {
    PrintRow(cost, total, name + ", " + Count(cost.steps, "step"));
  }
  PrintRow(total, total, "all, " + Count(total.steps, "step"));
}

}  // namespace cinter::cli
