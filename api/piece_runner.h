#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <functional>
#include <span>

#include "cinter/tensor.h"
#include "runtime/program.h"

namespace cinter {

// Gives the addresses of the model's outputs, for the piece that writes them.
using FitOutputs = absl::FunctionRef<std::span<void* const>(const runtime::SizedProgram&)>;

// Is shown each piece after it has run, with the times of its steps.
using PieceObserver = std::function<void(const runtime::SizedProgram& program,
                                         std::span<const std::chrono::nanoseconds> step_times)>;

// One caller's means to run a model whose branches, loops or sizes depend on data.
class PieceRunner {
 public:
  virtual ~PieceRunner() = default;

  // `inputs` has one tensor for each of the model's, or null for a default.
  virtual void Run(std::span<const Tensor* const> inputs, FitOutputs fit_outputs,
                   runtime::Workspace& workspace, const PieceObserver& observer) = 0;
};

}  // namespace cinter
