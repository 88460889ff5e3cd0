#include "cinter/inspect.h"

#include <filesystem>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "api/model_info.h"
#include "api/node_graph.h"
#include "api/open_model.h"
#include "api/pipeline.h"
#include "api/write_file.h"
#include "base/error.h"
#include "base/gpu_kernel.h"
#include "runtime/launch.h"
#include "runtime/layout.h"
#include "runtime/saved_program.h"

namespace cinter {
namespace {

// A kernel's name may come from the model, so it must not be able to name another folder.
std::string SafeForFileName(const std::string& name) {
  constexpr size_t kLongest = 100;
  std::string safe = name.substr(0, kLongest);
  std::ranges::replace_if(safe, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return safe.empty() ? "_" : safe;
}

// Writes KERNEL.STAGE.cinn files, and a GPU's KERNEL.cu and KERNEL.log.
class DumpFolder {
 public:
  explicit DumpFolder(const std::string& path) : path_(path) { MakeFolder(path); }

  void Write(const std::string& kernel, const std::string& stage, const std::string& text) {
    const std::string ending =
        stage.starts_with('.') ? stage : Str(".", SafeForFileName(stage), ".cinn");
    WriteFile(path_ / (StemOf(kernel) + ending), {text});
  }

 private:
  // Kernels whose names differ only in what is unsafe still get files of their own.
  std::string StemOf(const std::string& kernel) {
    std::string& stem = stems_[kernel];
    if (stem.empty()) {
      stem = SafeForFileName(kernel);
      if (!taken_.insert(stem).second) stem += Str("-", stems_.size());
    }
    return stem;
  }

  const std::filesystem::path path_;
  absl::flat_hash_map<std::string, std::string> stems_;
  absl::flat_hash_set<std::string> taken_;
};

// Keeps the first two stages of a kernel's IR and the latest, and a GPU's source.
void KeepListing(const std::string& stage, const std::string& text,
                 std::vector<Explanation::Listing>& listings) {
  constexpr size_t kFirstStages = 2;
  if (stage == ".cu") {
    listings.push_back({"source", text});
  } else if (listings.size() < kFirstStages) {
    listings.push_back({stage.substr(stage.find('_') + 1), text});
  } else if (!stage.starts_with('.')) {
    listings.resize(kFirstStages);
    listings.push_back({"after the passes", text});
  }
}

std::vector<Explanation::Group> GroupsOf(const Compiled& compiled,
                                         const runtime::SymbolValues& symbols) {
  const runtime::Plan& plan = compiled.plan;
  absl::flat_hash_map<std::string, const runtime::Plan::Step*> steps;
  for (const runtime::Plan::Step& step : plan.steps) steps[step.name] = &step;

  std::vector<Explanation::Group> groups;
  for (const GroupReport& report : compiled.groups) {
    Explanation::Group& group = groups.emplace_back(Explanation::Group{
        report.name, report.kernel, report.tactic, report.nodes, report.reasons, report.at_load});
    if (report.at_load) continue;
    const runtime::Plan::Step& step = *steps.at(report.name);
    const Kernel& kernel = *plan.kernels[step.kernel];
    group.phases = static_cast<int>(kernel.phases.size());
    if (kernel.gpu) group.launches = static_cast<int>(kernel.gpu->launches.size());
    group.temp_space_bytes = runtime::TempSpaceBytes(kernel, symbols.Evaluate(step.sizes));
  }
  return groups;
}

}  // namespace

ModelInfo Inspect(const std::string& model_path) {
  if (!runtime::IsSavedProgram(model_path)) return InfoOf(*graph::Model::Open(model_path));
  return SavedModel::Load(model_path).info;
}

Explanation Explain(const std::string& model_path, const Inputs& inputs,
                    const SessionOptions& options, const ExplainOptions& wanted) {
  const OpenModel model(model_path, options);
  Call call;
  model.Arrange(inputs, call);
  graph::Graph graph = model.Import(call.arguments);
  Explanation explanation = {.nodes = NodesOf(graph)};

  std::optional<DumpFolder> folder;
  if (!wanted.dump_dir.empty()) folder.emplace(wanted.dump_dir);
  std::mutex dump_mutex;
  CompileOptions compile_options = model.options();
  if (folder || wanted.keep_listings) {
    compile_options.dump = [&](const auto& kernel, const auto& stage, const auto& text) {
      const std::scoped_lock lock(dump_mutex);
      if (folder) folder->Write(kernel, stage, text);
      if (wanted.keep_listings) KeepListing(stage, text, explanation.listings[kernel]);
    };
  }
  const Compiled compiled = Compile(std::move(graph), compile_options);

  const runtime::Plan& plan = compiled.plan;
  const runtime::SymbolValues symbols = runtime::SymbolsOfCall(plan.signature, call.arguments);
  explanation.groups = GroupsOf(compiled, symbols);
  explanation.guards = runtime::DescribeGuards(plan.signature);
  explanation.stats.arena_bytes = runtime::LayOut(plan, symbols).arena_bytes;
  CountSteps(plan, explanation.stats);
  return explanation;
}

}  // namespace cinter
