#include "cinter/verify.h"

#include <gflags/gflags.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/error.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/inputs.h"
#include "tools/cinter/report.h"

DEFINE_string(tolerance, "",
              "the relative error allowed; if empty, 1e-4, or 0.05 with 16-bit floats");

namespace cinter::cli {

void VerifyCommand(const Invocation& invocation) {
  std::optional<double> tolerance;
  if (!FLAGS_tolerance.empty() &&
      !(absl::SimpleAtod(FLAGS_tolerance, &tolerance.emplace()) && *tolerance >= 0)) {
    throw UsageError(Str("--tolerance takes a number from 0 up, not '", FLAGS_tolerance, "'"));
  }
  const Verification verification =
      Verify(invocation.model, LoadOrGenerateInputs(invocation), invocation.options, tolerance);
  for (const auto& [name, error, agrees] : verification.outputs) {
    Print("%s: %s, with a relative error of %.2g\n", Printable(name), agrees ? "agrees" : "differs",
          error);
  }
  if (const auto& node = verification.first_node) {
    Fail(absl::StrFormat("the results first differ at node '%s', with a relative error of %.2g",
                         node->name, node->error));
  }
}

}  // namespace cinter::cli
