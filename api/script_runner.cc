#include "api/script_runner.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/control/values_as_sizes.h"

namespace cinter {
namespace {

constexpr size_t kRecentSizes = 16;

SharedTensor LiteralOf(const graph::Piece::Result& result) {
  if (!result.is_literal) return nullptr;
  const auto tensor = std::make_shared<Tensor>(result.dtype, result.shape);
  std::ranges::copy(result.bytes, static_cast<std::byte*>(tensor->mutable_data()));
  return tensor;
}

}  // namespace

ScriptRunner::ScriptRunner(graph::Outline outline, PieceCompiler compile, int max_variants,
                           int threads)
    : outline_(std::move(outline)),
      compile_(std::move(compile)),
      max_variants_(max_variants),
      threads_(threads),
      variants_(outline_.code.size()) {}

void ScriptRunner::Run(std::span<const Tensor* const> inputs, FitOutputs fit_outputs, Frame& frame,
                       runtime::Workspace& workspace, const PieceObserver& observer) {
  const absl::Cleanup forget = [&] { frame.state.values.clear(); };
  Start(inputs, frame);
  while (!frame.state.has_returned()) Step(fit_outputs, frame, workspace, observer);
}

void ScriptRunner::Start(std::span<const Tensor* const> inputs, Frame& frame) const {
  frame.sites_.resize(outline_.code.size());
  State& state = frame.state;
  state.position = 0;
  state.values.assign(outline_.variables.size(), {});
  state.hints.resize(outline_.variables.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    state.values[outline_.inputs[i]].tensor = {SharedTensor(), inputs[i]};
  }
}

void ScriptRunner::Step(FitOutputs fit_outputs, Frame& frame, runtime::Workspace& workspace,
                        const PieceObserver& observer) {
  workspace.StopIfAsked();
  State& state = frame.state;
  if (const graph::Action& action = outline_.code[state.position]; !action.is_traced()) {
    try {
      state.position = Perform(action, state.values) ? action.target : state.position + 1;
    } catch (const Error& error) {
      Fail(graph::Located(action.origin, error.what()));
    }
    return;
  }
  Site& site = Arrive(frame);
  const auto& [variant, sized] = FindSized(site, state);
  const bool returns = variant->effects.returns;
  const std::span<void* const> outputs = returns ? fit_outputs(*sized) : PlaceOutputs(*sized, site);
  std::vector<std::chrono::nanoseconds> times(observer ? sized->layout().steps.size() : 0);
  sized->Run(site.call, outputs, workspace, {.steps = times});
  if (observer) observer(*sized, times);
  KeepResults(*variant, site, frame);
  state.position = returns ? -1 : variant->effects.next;
}

// Sets the call to the tensors that are live, with room for one more argument.
ScriptRunner::Site& ScriptRunner::Arrive(Frame& frame) const {
  const auto& [position, values, hints] = frame.state;
  std::unique_ptr<Site>& site = frame.sites_[position];
  if (!site) site = std::make_unique<Site>(Site{.live = outline_.LiveAt(position)});
  site->call.resize(1 + std::ranges::count_if(site->live, [&](int variable) {
                      return values[variable].tensor != nullptr;
                    }));
  auto argument = site->call.begin();
  for (const int variable : site->live) {
    const SharedTensor& tensor = values[variable].tensor;
    if (!tensor) continue;
    argument->name = outline_.variables[variable].name;
    argument->dtype = tensor->dtype();
    argument->shape = tensor->shape();
    argument->data = tensor->data();
    ++argument;
  }
  return *site;
}

ScriptRunner::Site::Recent& ScriptRunner::FindSized(Site& site, const State& state) {
  const auto call_for = [&](const Variant& variant) {
    return graph::WithValuesAsSizes(site.call, variant.effects.read_inputs);
  };
  const auto found = std::ranges::find_if(site.recent, [&](const Site::Recent& recent) {
    return recent.sized->Serves(call_for(*recent.variant));
  });
  if (found != site.recent.end()) {
    std::rotate(site.recent.begin(), found, found + 1);
    return site.recent.front();
  }
  std::shared_ptr<const Variant> variant = FindOrCompile(site, state);
  auto sized = std::make_unique<runtime::SizedProgram>(variant->program, call_for(*variant));
  if (site.recent.size() >= kRecentSizes) site.recent.pop_back();
  return *site.recent.insert(site.recent.begin(), {std::move(variant), std::move(sized)});
}

std::shared_ptr<const ScriptRunner::Variant> ScriptRunner::FindCompiled(
    int position, std::vector<Argument>& call) {
  const std::scoped_lock lock(variants_mutex_);
  Variants& variants = variants_[position];
  const auto found = std::ranges::find_if(variants, [&](const auto& variant) {
    return runtime::Match(variant->program->plan().signature,
                          graph::WithValuesAsSizes(call, variant->effects.read_inputs))
        .has_value();
  });
  if (found == variants.end()) return nullptr;
  std::rotate(variants.begin(), found, found + 1);
  return variants.front();
}

std::shared_ptr<const ScriptRunner::Variant> ScriptRunner::FindOrCompile(Site& site,
                                                                         const State& state) {
  if (auto found = FindCompiled(state.position, site.call)) return found;
  const std::scoped_lock compiling(compile_mutex_);
  if (auto found = FindCompiled(state.position, site.call)) return found;
  std::shared_ptr<const Variant> variant = CompilePiece(site, state);

  const std::scoped_lock lock(variants_mutex_);
  Variants& variants = variants_[state.position];
  if (variants.size() >= max_variants_) variants.pop_back();
  variants.insert(variants.begin(), variant);
  return variant;
}

std::shared_ptr<const ScriptRunner::Variant> ScriptRunner::CompilePiece(const Site& site,
                                                                        const State& state) {
  std::vector<graph::LiveValue> operands;
  auto argument = site.call.begin();
  for (const int variable : site.live) {
    const bool is_tensor = state.values[variable].tensor != nullptr;
    operands.push_back({variable, is_tensor ? &*argument++ : nullptr, state.hints[variable]});
  }
  auto [effects, plan] = compile_(state.position, operands);
  Variant variant{std::move(effects)};
  for (const auto& result : variant.effects.results) variant.literals.push_back(LiteralOf(result));
  variant.program = std::make_shared<const runtime::Program>(std::move(plan), weights_, threads_);
  ++compilations_;
  return std::make_shared<const Variant>(std::move(variant));
}

std::span<void* const> ScriptRunner::PlaceOutputs(const runtime::SizedProgram& program,
                                                  Site& site) {
  const std::vector<Port>& ports = program.program()->plan().signature.outputs;
  site.spares.resize(std::max(site.spares.size(), ports.size()));
  site.outputs.clear();
  site.addresses.clear();
  for (int i = 0; i < ports.size(); ++i) {
    auto& [tensor, other] = site.spares[i];
    if (tensor.use_count() > 1) std::swap(tensor, other);
    if (tensor.use_count() != 1) tensor = std::make_shared<Tensor>();
    tensor->Reset(ports[i].dtype, program.output_shape(i));
    site.outputs.push_back(tensor);
    site.addresses.push_back(tensor->mutable_data());
  }
  return site.addresses;
}

// All results are read before any is set, for a loop may swap two variables.
void ScriptRunner::KeepResults(const Variant& variant, Site& site, Frame& frame) {
  const std::vector<graph::Piece::Result>& results = variant.effects.results;
  frame.results_.resize(results.size());
  for (size_t k = 0; k < results.size(); ++k) {
    if (results[k].source != graph::kNoVariable) {
      frame.results_[k] = frame.state.values[results[k].source];
    } else {
      frame.results_[k] = {results[k].output >= 0 ? site.outputs[results[k].output]
                                                  : variant.literals[k]};
    }
  }
  for (size_t k = 0; k < results.size(); ++k) {
    frame.state.values[results[k].variable] = std::move(frame.results_[k]);
    frame.state.hints[results[k].variable] = results[k].hint;
  }
  site.outputs.clear();
}

}  // namespace cinter
