#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "api/script_values.h"
#include "graph/control/piece.h"
#include "runtime/program.h"

namespace cinter {

struct CompiledPiece {
  graph::Piece::Effects effects;
  runtime::Plan plan;
};

// Gives the piece at a position whose guards these operands pass, or throws Error.
using PieceCompiler =
    std::function<CompiledPiece(int position, std::span<const graph::LiveValue> operands)>;

// Gives the addresses of the model's outputs, for the piece that writes them.
using FitOutputs = absl::FunctionRef<std::span<void* const>(const runtime::SizedProgram&)>;

// Is shown each piece after it has run, with the times of its steps.
using PieceObserver = std::function<void(const runtime::SizedProgram& program,
                                         std::span<const std::chrono::nanoseconds> step_times)>;

// Runs a model whose branches, loops or sizes depend on data, on the CPU. It asks for each piece of
// its script when a run first comes to it. Each has its own variants, and all share their weights.
// Safe to use from many threads, each with its own Frame.
class ScriptRunner {
 public:
  class Frame;

  // Where a run stands. A copy can be run on by itself.
  struct State {
    bool has_returned() const { return position < 0; }

    int position = 0;
    std::vector<ScriptValue> values;  // These two by variable.
    std::vector<graph::Hint> hints;
  };

  // `compile` is called by one thread at a time.
  ScriptRunner(graph::Outline outline, PieceCompiler compile, int max_variants, int threads);

  // `inputs` has one tensor for each of the model's, or null for a default.
  void Run(std::span<const Tensor* const> inputs, FitOutputs fit_outputs, Frame& frame,
           runtime::Workspace& workspace, const PieceObserver& observer);

  // The same in parts. A step is one piece, or one action that is not traced.
  void Start(std::span<const Tensor* const> inputs, Frame& frame) const;
  void Step(FitOutputs fit_outputs, Frame& frame, runtime::Workspace& workspace,
            const PieceObserver& observer);

  const graph::Outline& outline() const { return outline_; }
  int64_t compilations() const { return compilations_; }

 private:
  struct Variant {
    graph::Piece::Effects effects;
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

  Site& Arrive(Frame& frame) const;
  Site::Recent& FindSized(Site& site, const State& state);
  std::shared_ptr<const Variant> FindCompiled(int position, std::vector<Argument>& call);
  std::shared_ptr<const Variant> FindOrCompile(Site& site, const State& state);
  std::shared_ptr<const Variant> CompilePiece(const Site& site, const State& state);
  static std::span<void* const> PlaceOutputs(const runtime::SizedProgram& program, Site& site);
  static void KeepResults(const Variant& variant, Site& site, Frame& frame);

  const graph::Outline outline_;
  const PieceCompiler compile_;
  const int max_variants_;
  const int threads_;
  std::atomic<int64_t> compilations_ = 0;

  std::mutex compile_mutex_;  // Guards weights_.
  runtime::WeightIndex weights_;
  std::mutex variants_mutex_;
  std::vector<Variants> variants_;  // By position.
};

// All that one run changes. Later runs reuse it.
class ScriptRunner::Frame {
 public:
  State state;

 private:
  friend class ScriptRunner;

  std::vector<std::unique_ptr<Site>> sites_;  // By position.
  std::vector<ScriptValue> results_;
};

}  // namespace cinter
