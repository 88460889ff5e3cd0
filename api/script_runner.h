#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "api/piece_runner.h"
#include "api/pipeline.h"
#include "api/script_values.h"
#include "graph/control/piece.h"
#include "runtime/program.h"

namespace cinter {

// Runs a model whose branches, loops or sizes depend on data, on the CPU. Each piece of its script
// is compiled when a run first comes to it, and has its own variants; all share their weights.
// Safe to use from many threads, each with its own Frame.
class ScriptRunner {
 public:
  class Frame;

  ScriptRunner(graph::Script script, CompileOptions options, int max_variants);

  // As PieceRunner::Run.
  void Run(std::span<const Tensor* const> inputs, FitOutputs fit_outputs, Frame& frame,
           runtime::Workspace& workspace, const PieceObserver& observer);

  int64_t compilations() const { return compilations_; }

 private:
  struct Variant {
    graph::Piece piece;                  // Without its graph.
    std::vector<SharedTensor> literals;  // For each of its results.
    std::shared_ptr<const runtime::Program> program;
  };
  using Variants = std::vector<std::shared_ptr<const Variant>>;  // The latest first.

  // One caller's memory of the piece at one position.
  struct Site {
    struct Recent {
      std::shared_ptr<const Variant> variant;
      std::unique_ptr<runtime::SizedProgram> sized;
    };

    std::vector<int> live;
    std::vector<Argument> call;
    std::vector<Recent> recent;  // The latest first.
    // Two for each output, since a loop reads the last round's while it writes this one's.
    std::vector<std::array<std::shared_ptr<Tensor>, 2>> spares;
    std::vector<SharedTensor> outputs;
    std::vector<void*> addresses;
  };

  Site& Arrive(int position, Frame& frame) const;
  Site::Recent& FindSized(int position, Site& site, const Frame& frame);
  std::shared_ptr<const Variant> FindCompiled(int position, std::vector<Argument>& call);
  std::shared_ptr<const Variant> FindOrCompile(int position, Site& site, const Frame& frame);
  std::shared_ptr<const Variant> CompilePiece(int position, const Site& site, const Frame& frame);
  static std::span<void* const> PlaceOutputs(const runtime::SizedProgram& program, Site& site);
  static void KeepResults(const Variant& variant, Site& site, Frame& frame);

  const graph::Script script_;
  const CompileOptions options_;
  const int max_variants_;
  std::vector<std::string> argument_names_;  // For each variable.
  std::atomic<int64_t> compilations_ = 0;

  std::mutex compile_mutex_;  // Guards weights_.
  runtime::WeightIndex weights_;
  std::mutex variants_mutex_;
  std::vector<Variants> variants_;  // By position.
};

// All that one run changes. Later runs reuse it.
class ScriptRunner::Frame {
 private:
  friend class ScriptRunner;

  std::vector<ScriptValue> values_;  // These two by variable.
  std::vector<graph::Hint> hints_;
  std::vector<std::unique_ptr<Site>> sites_;  // By position.
  std::vector<ScriptValue> results_;
};

}  // namespace cinter
