#include <filesystem>
#include <utility>

#include "api/open_model.h"
#include "base/error.h"
#include "cinter/session.h"
#include "runtime/layout.h"
#include "runtime/saved_program.h"

namespace cinter {

ProgramStats CompileToFile(const std::string& model_path, const Inputs& inputs,
                           const std::string& output_path, const SessionOptions& options) {
  if (std::error_code error; std::filesystem::equivalent(model_path, output_path, error)) {
    Fail("cannot write ", output_path, ": it is the model itself");
  }
  const OpenModel model(model_path, options);
  Call call;
  model.Arrange(inputs, call);
  runtime::Plan plan =
      Compile(model.Import(call.arguments, graph::Variants::kOnlyOne), model.options()).plan;
  const runtime::SymbolValues symbols = runtime::SymbolsOfCall(plan.signature, call.arguments);
  const ProgramStats stats = StatsOf(plan, runtime::LayOut(plan, symbols).arena_bytes);
  runtime::SaveProgram({model.options().target, std::move(plan)}, output_path,
                       model.options().threads);
  return stats;
}

}  // namespace cinter
