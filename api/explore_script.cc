#include "api/explore_script.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "api/output_buffers.h"
#include "base/error.h"
#include "cinn_ir/scalar.h"

namespace cinter {
namespace {

using Kind = graph::Action::Kind;
using State = ScriptRunner::State;

// By then a loop's counter and its carried sizes have left 0 and 1, so later rounds are alike.
constexpr int kRoundsOfSideRun = 3;

// For a condition or a count. No guess at another fraction would hit.
std::vector<int64_t> ValuesToTry(const ir::Scalar& given) {
  if (given.dtype() == DType::kBool) return {0, 1};
  if (given != ir::Scalar::OfInt(given.dtype(), given.AsInt())) return {};
  return {0, 1, 2};
}

class Explorer {
 public:
  Explorer(const OpenModel& model, SavedModel& saved)
      : model_(model),
        saved_(saved),
        runner_(saved.script.emplace(model.compiler().OutlineOfScript()).outline,
                std::bind_front(&Explorer::CompileAndKeep, this), model.max_variants(),
                model.options().threads),
        workspace_(model.options().threads) {}

  int64_t Explore(std::span<const Call> calls) {
    for (const Call& call : calls) {
      runner_.Start(call.given, frame_);
      RunOn(/*is_side_run=*/false);
    }
    for (; !side_runs_.empty(); side_runs_.pop_front()) {
      frame_.state = std::move(side_runs_.front());
      try {
        RunOn(/*is_side_run=*/true);
      } catch (const Error&) {
        continue;
      }
    }
    return arena_bytes_;
  }

 private:
  void RunOn(bool is_side_run) {
    State& state = frame_.state;
    std::map<int, int> rounds;  // By the position of the loop's end.
    while (!state.has_returned()) {
      const int position = state.position;
      const graph::Action& action = runner_.outline().code[position];
      Step();
      if (action.kind != Kind::kEnterLoop && action.kind != Kind::kRepeatLoop) continue;
      if (is_side_run && action.kind == Kind::kRepeatLoop &&
          ++rounds[position] >= kRoundsOfSideRun) {
        state.position = position + 1;
      }
      edges_.emplace(position, state.position);
      const int other = state.position == action.target ? position + 1 : action.target;
      if (edges_.emplace(position, other).second) side_runs_.emplace_back(state).position = other;
    }
  }

  void Step() {
    runner_.Step([&](const auto& program) { return buffers_.Fit(program, {}, outputs_); }, frame_,
                 workspace_,
                 [&](const runtime::SizedProgram& piece, auto /*times*/) {
                   arena_bytes_ = std::max(arena_bytes_, piece.layout().arena_bytes);
                 });
  }

  CompiledPiece CompileAndKeep(int position, std::span<const graph::LiveValue> operands) {
    std::vector<SavedModel::Script::Piece>& pieces = saved_.script->pieces;
    if (std::ranges::count(pieces, position, &SavedModel::Script::Piece::position) >=
        model_.max_variants()) {
      Fail(graph::Located(runner_.outline().code[position].origin,
                          Str("it needs more than ", model_.max_variants(), " variants")));
    }
    CompileOptions options = model_.options();
    CompiledPiece piece = model_.compiler().CompilePiece(position, operands, options);
    pieces.push_back({position, piece.effects});
    saved_.plans.push_back(piece.plan);
    PlanSideRuns(operands, piece.effects.read_inputs);
    if (options.target.RunsHere()) return piece;
    options.target = Target::Host();
    return model_.compiler().CompilePiece(position, operands, options);
  }

  void PlanSideRuns(std::span<const graph::LiveValue> operands, std::span<const int> read_inputs) {
    int input = 0;
    for (const auto& [variable, tensor, hint] : operands) {
      if (tensor == nullptr || std::ranges::count(read_inputs, input++) == 0) continue;
      const Tensor& read = *frame_.state.values[variable].tensor;
      if (read.size() != 1 || hint.fixed_elements != 0) continue;
      const ir::Scalar given = ir::Scalar::Read(read.dtype(), read.data());
      for (const int64_t number : ValuesToTry(given)) {
        const ir::Scalar value = ir::Scalar::OfInt(read.dtype(), number);
        if (value == given) continue;
        const auto changed = std::make_shared<Tensor>(read.dtype(), read.shape());
        value.Write(changed->mutable_data());
        side_runs_.emplace_back(frame_.state).values[variable] = {changed};
      }
    }
  }

  const OpenModel& model_;
  SavedModel& saved_;
  ScriptRunner runner_;
  ScriptRunner::Frame frame_;
  runtime::Workspace workspace_;
  OutputBuffers buffers_{Target::Device::kCpu};
  std::vector<Tensor> outputs_;

  std::deque<State> side_runs_;          // Those nearest to a given call first.
  std::set<std::pair<int, int>> edges_;  // The ways out of loops' edges that are taken or planned.
  int64_t arena_bytes_ = 0;
};

}  // namespace

int64_t ExploreScript(const OpenModel& model, std::span<const Call> calls, SavedModel& saved) {
  return Explorer(model, saved).Explore(calls);
}

}  // namespace cinter
