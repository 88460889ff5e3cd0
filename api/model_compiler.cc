#include "api/model_compiler.h"

#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "api/script_runner.h"
#include "graph/known_values.h"

namespace cinter {
namespace {

// Inputs that have shaped the graph with more sets of values than this are data, not settings.
constexpr size_t kMostSettings = 4;

class ScriptCaller : public PieceRunner {
 public:
  explicit ScriptCaller(ScriptRunner& script) : script_(script) {}

  void Run(std::span<const Tensor* const> inputs, FitOutputs fit_outputs,
           runtime::Workspace& workspace, const PieceObserver& observer) override {
    script_.Run(inputs, fit_outputs, frame_, workspace, observer);
  }

 private:
  ScriptRunner& script_;
  ScriptRunner::Frame frame_;
};

class FullCompiler : public ModelCompiler {
 public:
  explicit FullCompiler(const std::string& path) : model_(graph::Model::Open(path)) {}

  const graph::Model& model() const override { return *model_; }

  runtime::Plan CompileVariant(graph::Graph graph, const CompileOptions& options) override {
    if (!options.target.is_gpu()) NoteSetting(graph.signature);
    return Compile(std::move(graph), options).plan;
  }

  std::unique_ptr<PieceRunner> NewPieceRunner(const CompileOptions& options,
                                              int max_variants) override {
    const std::scoped_lock lock(script_mutex_);
    if (!script_) script_.emplace(graph::ScriptOf(*model_), options, max_variants);
    return std::make_unique<ScriptCaller>(*script_);
  }

  int64_t pieces_compiled() const override {
    const std::scoped_lock lock(script_mutex_);
    return script_ ? script_->compilations() : 0;
  }

 private:
  using Setting = std::vector<std::vector<std::byte>>;  // The values of the fixed inputs.

  void NoteSetting(const Signature& signature) {
    Setting setting;
    for (const auto& fixed : signature.fixed_inputs) setting.push_back(fixed.bytes);
    settings_.insert(std::move(setting));
    if (settings_.size() > kMostSettings) throw graph::DependsOnData({}, "an input keeps changing");
  }

  const std::unique_ptr<graph::Model> model_;
  std::set<Setting> settings_;
  mutable std::mutex script_mutex_;
  std::optional<ScriptRunner> script_;
};

}  // namespace

std::unique_ptr<ModelCompiler> ModelCompiler::Open(const std::string& path) {
  return std::make_unique<FullCompiler>(path);
}

}  // namespace cinter
