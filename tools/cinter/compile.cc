#include <gflags/gflags.h>

#include "tools/cinter/commands.h"
#include "tools/cinter/inputs.h"
#include "tools/cinter/report.h"

DEFINE_string(output, "", "the file that gets the program");

namespace cinter::cli {

void CompileCommand(const Invocation& invocation) {
  if (FLAGS_output.empty()) throw UsageError("'cinter compile' needs --output=FILE");
  std::vector<Inputs> calls(invocation.calls.size());
  for (size_t i = 0; i < calls.size(); ++i) calls[i] = LoadOrGenerateInputs(invocation, i);
  const Stopwatch since_opening;
  const ProgramStats stats =
      CompileToFile(invocation.model, calls, FLAGS_output, invocation.options);
  Print("Saved %s of %s to %s in %s.\n", Count(stats.steps, "step"),
        Count(stats.kernels, "distinct kernel"), Printable(FLAGS_output),
        FormatTime(since_opening.seconds()));
}

}  // namespace cinter::cli
