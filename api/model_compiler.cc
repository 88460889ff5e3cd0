#include "api/model_compiler.h"

#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/known_values.h"

namespace cinter {
namespace {

// Inputs that have shaped the graph with more sets of values than this are data, not settings.
constexpr size_t kMostSettings = 4;

// Each piece numbers its groups and kernels from 0.
void PrefixNames(const std::string& prefix, runtime::Plan& plan) {
  for (runtime::Plan::Step& step : plan.steps) step.name.insert(0, prefix);
  for (std::shared_ptr<const Kernel>& kernel : plan.kernels) {
    auto renamed = std::make_shared<Kernel>(*kernel);
    renamed->name.insert(0, prefix);
    kernel = std::move(renamed);
  }
}

class FullCompiler : public ModelCompiler {
 public:
  explicit FullCompiler(const std::string& path) : model_(graph::Model::Open(path)) {}

  const graph::Model& model() const override { return *model_; }

  runtime::Plan CompileVariant(graph::Graph graph, const CompileOptions& options) override {
    if (!options.target.is_gpu()) NoteSetting(graph.signature);
    return Compile(std::move(graph), options).plan;
  }

  graph::Outline OutlineOfScript() const override { return graph::OutlineOf(script()); }

  CompiledPiece CompilePiece(int position, std::span<const graph::LiveValue> operands,
                             const CompileOptions& options) const override {
    auto [graph, effects] = graph::Trace(script(), position, operands);
    runtime::Plan plan = Compile(std::move(graph), options).plan;
    PrefixNames(Str("piece_", position, "."), plan);
    return {std::move(effects), std::move(plan)};
  }

 private:
  using Setting = std::vector<std::vector<std::byte>>;  // The values of the fixed inputs.

  const graph::Script& script() const {
    const std::scoped_lock lock(script_mutex_);
    if (!script_) script_ = graph::ScriptOf(*model_);
    return *script_;
  }

  void NoteSetting(const Signature& signature) {
    Setting setting;
    for (const auto& fixed : signature.fixed_inputs) setting.push_back(fixed.bytes);
    settings_.insert(std::move(setting));
    if (settings_.size() > kMostSettings) throw graph::DependsOnData({}, "an input keeps changing");
  }

  const std::unique_ptr<graph::Model> model_;
  std::set<Setting> settings_;
  mutable std::mutex script_mutex_;
  mutable std::optional<graph::Script> script_;
};

}  // namespace

std::unique_ptr<ModelCompiler> ModelCompiler::Open(const std::string& path) {
  return std::make_unique<FullCompiler>(path);
}

}  // namespace cinter
