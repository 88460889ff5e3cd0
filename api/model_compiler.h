#pragma once

#include <memory>
#include <span>
#include <string>

#include "api/pipeline.h"
#include "api/script_runner.h"
#include "graph/model.h"

namespace cinter {

// A model file with the compiler behind it. A Session reaches the importers and the compiler
// through this alone, so the runtime-only library is the same code with another Open.
class ModelCompiler {
 public:
  // Throws Error for a file that is missing, cut off or malformed.
  static std::unique_ptr<ModelCompiler> Open(const std::string& path);

  virtual ~ModelCompiler() = default;

  virtual const graph::Model& model() const = 0;

  // Compiles one more variant, from one thread at a time. Throws graph::DependsOnData if so many
  // values of its inputs have shaped the graph that the model had better run in pieces.
  virtual runtime::Plan CompileVariant(graph::Graph graph, const CompileOptions& options) = 0;

  // These two are safe to call from many threads.
  virtual graph::Outline OutlineOfScript() const = 0;
  virtual CompiledPiece CompilePiece(int position, std::span<const graph::LiveValue> operands,
                                     const CompileOptions& options) const = 0;
};

}  // namespace cinter
