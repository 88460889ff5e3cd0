#include "api/script_runner.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace cinter {
namespace {

constexpr size_t kRecentSizes = 16;

// Completes the call for one variant, by its last argument.
std::span<const Argument> CallFor(const graph::Piece& piece, std::vector<Argument>& call) {
  graph::ValuesAsSizes(std::span(call).first(call.size() - 1), piece.read_inputs, call.back());
  return call;
}

SharedTensor LiteralOf(const graph::Piece::Result& result) {
  if (!result.is_literal) return nullptr;
  const auto tensor = std::make_shared<Tensor>(result.dtype, result.shape);
  std::ranges::copy(result.bytes, static_cast<std::byte*>(tensor->mutable_data()));
  return tensor;
}

// Each piece numbers its groups and kernels from 0.
void PrefixNames(const std::string& prefix, runtime::Plan& plan) {
  for (runtime::Plan::Step& step : plan.steps) step.name.insert(0, prefix);
  for (std::shared_ptr<const Kernel>& kernel : plan.kernels) {
    auto renamed = std::make_shared<Kernel>(*kernel);
    renamed->name.insert(0, prefix);
    kernel = std::move(renamed);
  }
}

}  // namespace

ScriptRunner::ScriptRunner(graph::Script script, CompileOptions options, int max_variants)
    : script_(std::move(script)),
      options_(std::move(options)),
      max_variants_(max_variants),
      variants_(script_.code.size()) {
  for (size_t v = 0; v < script_.variables.size(); ++v) argument_names_.push_back(Str("v", v));
}

void ScriptRunner::Run(std::span<const Tensor* const> inputs, FitOutputs fit_outputs, Frame& frame,
                       runtime::Workspace& workspace, const PieceObserver& observer) {
  frame.values_.resize(script_.variables.size());
  frame.hints_.resize(script_.variables.size());
  frame.sites_.resize(script_.code.size());
  const absl::Cleanup forget = [&] { std::ranges::fill(frame.values_, ScriptValue()); };
  for (size_t i = 0; i < inputs.size(); ++i) {
    frame.values_[script_.inputs[i]].tensor = {SharedTensor(), inputs[i]};
  }

  for (int position = 0;;) {
    workspace.StopIfAsked();
    const graph::Instruction& instruction = script_.code[position];
    if (!instruction.is_traced()) {
      try {
        position = Perform(instruction, frame.values_) ? instruction.target : position + 1;
      } catch (const Error& error) {
        Fail(graph::Located(instruction.node, error.what()));
      }
      continue;
    }
    Site& site = Arrive(position, frame);
    const auto& [variant, sized] = FindSized(position, site, frame);
    const bool returns = variant->piece.returns;
    const std::span<void* const> outputs =
        returns ? fit_outputs(*sized) : PlaceOutputs(*sized, site);
    std::vector<std::chrono::nanoseconds> times(observer ? sized->layout().steps.size() : 0);
    sized->Run(site.call, outputs, workspace, {.steps = times});
    if (observer) observer(*sized, times);
    if (returns) return;
    KeepResults(*variant, site, frame);
    position = variant->piece.next;
  }
}

// Sets the call to the tensors that are live, with room for one more argument.
ScriptRunner::Site& ScriptRunner::Arrive(int position, Frame& frame) const {
  std::unique_ptr<Site>& site = frame.sites_[position];
  if (!site) site = std::make_unique<Site>(Site{.live = script_.LiveAt(position)});
  site->call.resize(1 + std::ranges::count_if(site->live, [&](int variable) {
                      return frame.values_[variable].tensor != nullptr;
                    }));
  auto argument = site->call.begin();
  for (const int variable : site->live) {
    const SharedTensor& tensor = frame.values_[variable].tensor;
    if (!tensor) continue;
    argument->name = argument_names_[variable];
    argument->dtype = tensor->dtype();
    argument->shape = tensor->shape();
    argument->data = tensor->data();
    ++argument;
  }
  return *site;
}

ScriptRunner::Site::Recent& ScriptRunner::FindSized(int position, Site& site, const Frame& frame) {
  const auto found = std::ranges::find_if(site.recent, [&](const Site::Recent& recent) {
    return recent.sized->Serves(CallFor(recent.variant->piece, site.call));
  });
  if (found != site.recent.end()) {
    std::rotate(site.recent.begin(), found, found + 1);
    return site.recent.front();
  }
  std::shared_ptr<const Variant> variant = FindOrCompile(position, site, frame);
  auto sized =
      std::make_unique<runtime::SizedProgram>(variant->program, CallFor(variant->piece, site.call));
  if (site.recent.size() >= kRecentSizes) site.recent.pop_back();
  return *site.recent.insert(site.recent.begin(), {std::move(variant), std::move(sized)});
}

std::shared_ptr<const ScriptRunner::Variant> ScriptRunner::FindCompiled(
    int position, std::vector<Argument>& call) {
  const std::scoped_lock lock(variants_mutex_);
  Variants& variants = variants_[position];
  const auto found = std::ranges::find_if(variants, [&](const auto& variant) {
    const Signature& signature = variant->program->plan().signature;
    return runtime::Match(signature, CallFor(variant->piece, call)).has_value();
  });
  if (found == variants.end()) return nullptr;
  std::rotate(variants.begin(), found, found + 1);
  return variants.front();
}

std::shared_ptr<const ScriptRunner::Variant> ScriptRunner::FindOrCompile(int position, Site& site,
                                                                         const Frame& frame) {
  if (auto found = FindCompiled(position, site.call)) return found;
  const std::scoped_lock compiling(compile_mutex_);
  if (auto found = FindCompiled(position, site.call)) return found;
  std::shared_ptr<const Variant> variant = CompilePiece(position, site, frame);

  const std::scoped_lock lock(variants_mutex_);
  Variants& variants = variants_[position];
  if (variants.size() >= max_variants_) variants.pop_back();
  variants.insert(variants.begin(), variant);
  return variant;
}

std::shared_ptr<const ScriptRunner::Variant> ScriptRunner::CompilePiece(int position,
                                                                        const Site& site,
                                                                        const Frame& frame) {
  std::vector<graph::LiveValue> operands;
  auto argument = site.call.begin();
  for (const int variable : site.live) {
    if (frame.values_[variable].tensor) {
      operands.push_back({variable, &*argument++, frame.hints_[variable]});
    } else if (script_.variables[variable].initializer == nullptr) {
      operands.push_back({variable});
    }
  }
  Variant variant{graph::Trace(script_, position, operands)};
  for (const auto& result : variant.piece.results) variant.literals.push_back(LiteralOf(result));
  runtime::Plan plan = Compile(std::exchange(variant.piece.graph, {}), options_).plan;
  PrefixNames(Str("piece_", position, "."), plan);
  variant.program =
      std::make_shared<const runtime::Program>(std::move(plan), weights_, options_.threads);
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
  const std::vector<graph::Piece::Result>& results = variant.piece.results;
  frame.results_.resize(results.size());
  for (size_t k = 0; k < results.size(); ++k) {
    if (results[k].source != graph::kNoVariable) {
      frame.results_[k] = frame.values_[results[k].source];
    } else {
      frame.results_[k] = {results[k].output >= 0 ? site.outputs[results[k].output]
                                                  : variant.literals[k]};
    }
  }
  for (size_t k = 0; k < results.size(); ++k) {
    frame.values_[results[k].variable] = std::move(frame.results_[k]);
    frame.hints_[results[k].variable] = results[k].hint;
  }
  site.outputs.clear();
}

}  // namespace cinter
