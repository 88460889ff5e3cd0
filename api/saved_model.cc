#include "api/saved_model.h"

#include <utility>

#include "api/model_info.h"
#include "base/error.h"
#include "graph/control/values_as_sizes.h"
#include "runtime/guards.h"
#include "runtime/saved_program.h"
#include "runtime/serialize.h"

namespace cinter {
namespace {

// A single variant needs none, for its signature tells more than the model's declarations.
struct Directions {
  ModelInfo info;
  std::optional<SavedModel::Script> script;
};

}  // namespace

SavedModel SavedModel::Load(const std::string& path) {
  auto [target, plans, directions] = runtime::LoadProgram(path);
  try {
    if (plans.empty()) Fail("it is damaged: it has no plan");
    auto [info, script] = directions.empty() ? Directions{InfoOf(plans[0].signature)}
                                             : runtime::Deserialize<Directions>(directions);
    if (script && script->pieces.size() != plans.size()) Fail("it is damaged: it lacks a piece");
    return {std::move(target), std::move(info), std::move(plans), std::move(script)};
  } catch (const Error& error) {
    Fail("cannot load ", path, ": ", error.what());
  }
}

void SavedModel::Save(const std::string& path, int threads) && {
  std::string directions;
  if (script || plans.size() > 1) {
    directions = runtime::Serialize(Directions{std::move(info), std::move(script)}).message;
  }
  runtime::SaveProgram({target, std::move(plans), std::move(directions)}, path, threads);
}

const runtime::Plan& SavedModel::PlanFor(std::span<const Argument> call) const {
  for (const runtime::Plan& plan : plans) {
    if (runtime::Match(plan.signature, call)) return plan;
  }
  Fail(runtime::WhyNoMatch(plans.front().signature, call));
}

CompiledPiece SavedModel::PieceFor(int position, std::span<const graph::LiveValue> operands) const {
  std::vector<Argument> call;
  for (const graph::LiveValue& operand : operands) {
    if (operand.tensor != nullptr) call.push_back(*operand.tensor);
  }
  call.emplace_back();
  std::string fault;
  for (size_t i = 0; i < plans.size(); ++i) {
    const Script::Piece& piece = script->pieces[i];
    if (piece.position != position) continue;
    graph::WithValuesAsSizes(call, piece.effects.read_inputs);
    if (runtime::Match(plans[i].signature, call)) return {piece.effects, plans[i]};
    if (fault.empty()) fault = runtime::WhyNoMatch(plans[i].signature, call);
  }
  Fail(graph::Located(script->outline.code[position].origin,
                      fault.empty() ? "none of them came this far" : fault));
}

}  // namespace cinter
