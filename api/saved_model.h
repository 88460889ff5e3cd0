#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/script_runner.h"
#include "base/target.h"
#include "cinter/inspect.h"
#include "graph/control/outline.h"
#include "runtime/plan.h"

namespace cinter {

// What CompileToFile saves: a model's variants, or else its script with the variants of each piece.
struct SavedModel {
  struct Script {
    struct Piece {
      int position = 0;
      graph::Piece::Effects effects;
    };

    graph::Outline outline;
    std::vector<Piece> pieces;  // One for each plan.
  };

  // Throws Error as runtime::LoadProgram does.
  static SavedModel Load(const std::string& path);
  void Save(const std::string& path, int threads) &&;

  // These throw Error, naming a guard, if no variant serves the call.
  const runtime::Plan& PlanFor(std::span<const Argument> call) const;
  CompiledPiece PieceFor(int position, std::span<const graph::LiveValue> operands) const;

  Target target;
  ModelInfo info;
  std::vector<runtime::Plan> plans;
  std::optional<Script> script;
};

}  // namespace cinter
