#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "cinter/inspect.h"
#include "tools/cinter/report.h"

// What `explain` says both on the terminal and on its page.
namespace cinter::cli {

inline constexpr std::string_view kGuardsHeading = "These kernels serve every call in which";

struct Fact {
  std::string label;
  std::string text;
};

inline std::vector<Fact> FactsOf(const Explanation::Group& group) {
  const std::string parts =
      group.launches > 0 ? Count(group.launches, "grid") : Count(group.phases, "phase");
  std::vector<Fact> facts = {{"kernel", Str(group.kernel, ", ", parts)}};
  if (!group.tactic.empty()) facts.push_back({"tactic", group.tactic});
  if (!group.nodes.empty()) facts.push_back({"nodes", absl::StrJoin(group.nodes, ", ")});
  for (const int64_t bytes : group.temp_space_bytes) {
    facts.push_back({"temp space", FormatBytes(bytes)});
  }
  for (const std::string& reason : group.reasons) facts.push_back({"not fused", reason});
  return facts;
}

inline std::string Totals(const Explanation& explanation) {
  const ProgramStats& stats = explanation.stats;
  return Str(Count(stats.steps, "group"), ", ", Count(stats.kernels, "distinct kernel"),
             ", and an arena of ", FormatBytes(stats.arena_bytes), ".");
}

}  // namespace cinter::cli
