#include <algorithm>
#include <filesystem>
#include <utility>

#include "api/explore_script.h"
#include "api/open_model.h"
#include "api/saved_model.h"
#include "base/error.h"
#include "cinter/session.h"
#include "graph/known_values.h"
#include "runtime/layout.h"

namespace cinter {
namespace {

// Whether an input's values may have picked a branch, of which a script would hold both.
bool MayLackABranch(const OpenModel& model, const Signature& signature) try {
  return !model.options().target.is_gpu() && !signature.fixed_inputs.empty() &&
         std::ranges::count(model.compiler().OutlineOfScript().code, graph::Action::Kind::kBranch,
                            &graph::Action::kind) > 0;
} catch (const Error&) {
  return false;  // It cannot be a script.
}

// Adds a variant for each call that needs one, and returns the size of the largest arena. Throws
// graph::DependsOnData if the model is to be saved as a script.
int64_t CompileVariants(const OpenModel& model, std::span<const Call> calls,
                        std::vector<runtime::Plan>& plans) {
  int64_t arena_bytes = 0;
  for (const Call& call : calls) {
    const auto serves = [&](const runtime::Plan& plan) {
      return runtime::Match(plan.signature, call.arguments).has_value();
    };
    if (std::ranges::any_of(plans, serves)) continue;
    graph::Graph graph = model.Import(call.arguments, graph::Variants::kOnlyOne);
    if (MayLackABranch(model, graph.signature)) throw graph::DependsOnData({}, "it has a branch");
    const runtime::Plan& plan = plans.emplace_back(Compile(std::move(graph), model.options()).plan);
    const runtime::SymbolValues symbols = runtime::SymbolsOfCall(plan.signature, call.arguments);
    arena_bytes = std::max(arena_bytes, runtime::LayOut(plan, symbols).arena_bytes);
  }
  return arena_bytes;
}

}  // namespace

ProgramStats CompileToFile(const std::string& model_path, const std::vector<Inputs>& calls,
                           const std::string& output_path, const SessionOptions& options) {
  if (calls.empty()) Fail("there is no call to compile ", model_path, " for");
  if (std::error_code error; std::filesystem::equivalent(model_path, output_path, error)) {
    Fail("cannot write ", output_path, ": it is the model itself");
  }
  const OpenModel model(model_path, options);
  std::vector<Call> arranged(calls.size());
  for (size_t i = 0; i < calls.size(); ++i) model.Arrange(calls[i], arranged[i]);

  SavedModel saved = {model.options().target, model.info()};
  ProgramStats total;
  try {
    total.arena_bytes = CompileVariants(model, arranged, saved.plans);
  } catch (const graph::DependsOnData&) {
    if (saved.target.is_gpu()) throw;
    saved.plans.clear();
    total.arena_bytes = ExploreScript(model, arranged, saved);
  }
  for (const runtime::Plan& plan : saved.plans) CountSteps(plan, total);
  std::move(saved).Save(output_path, model.options().threads);
  return total;
}

}  // namespace cinter
