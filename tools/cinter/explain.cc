#include <gflags/gflags.h>

#include "api/write_file.h"
#include "cinter/inspect.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/explain_facts.h"
#include "tools/cinter/explain_page.h"
#include "tools/cinter/inputs.h"
#include "tools/cinter/report.h"

DEFINE_string(dump_dir, "", "the folder that gets each kernel's IR, as KERNEL.STAGE.cinn");
DEFINE_string(html, "", "the file that gets a page with the graph and each kernel's IR");

namespace cinter::cli {

void ExplainCommand(const Invocation& invocation) {
  const Explanation explanation =
      Explain(invocation.model, LoadOrGenerateInputs(invocation), invocation.options,
              {.dump_dir = FLAGS_dump_dir, .keep_listings = !FLAGS_html.empty()});
  if (!FLAGS_html.empty()) WriteFile(FLAGS_html, {ExplainPage(invocation.model, explanation)});

  for (const Explanation::Group& group : explanation.groups) {
    if (group.at_load) continue;
    Print("%s\n", Printable(group.name));
    for (const auto& [label, text] : FactsOf(group)) Print("  %-12s%s\n", label, Printable(text));
  }
  Print("\n%s\n", std::string(kGuardsHeading));
  for (const std::string& guard : explanation.guards) Print("  %s\n", Printable(guard));
  Print("\n%s\n", Totals(explanation));
}

}  // namespace cinter::cli
