#include "cinter/inspect.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/report.h"

namespace cinter::cli {
namespace {

void PrintPorts(const char* heading, const std::vector<TensorInfo>& tensors) {
  Print("%s:\n", heading);
  for (const TensorInfo& tensor : tensors) {
    Print("  %s: %s%s\n", Printable(tensor.name), Printable(Describe(tensor)),
          tensor.has_default ? " (optional)" : "");
  }
}

}  // namespace

void CheckCommand(const Invocation& invocation) {
  if (!invocation.calls[0].files.empty()) throw UsageError("'cinter check' takes no inputs");
  const ModelInfo info = Inspect(invocation.model);
  PrintPorts("Inputs", info.inputs);
  PrintPorts("Outputs", info.outputs);
  // Opening it refuses a wrong option, and lists all that is unsupported.
  const Session session(invocation.model, invocation.options);
  Print("Every operator is supported.\n");
}

}  // namespace cinter::cli
