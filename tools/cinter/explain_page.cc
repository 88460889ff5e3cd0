#include "tools/cinter/explain_page.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "tools/cinter/explain_facts.h"
#include "tools/cinter/graph_rows.h"
#include "tools/cinter/report.h"

namespace cinter::cli {
namespace {

using Group = Explanation::Group;
using Node = Explanation::Node;

constexpr int kRowPixels = 22;  // As in kHead.
constexpr int kLanePixels = 14;

constexpr std::string_view kHead = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
  body { margin: 0; height: 100vh; display: grid; grid-template-columns: 1fr 1fr;
         font: 13px/22px system-ui, sans-serif; color: #1b1f24; background: white }
  nav, main { overflow: auto; position: relative }
  main { padding: 0 20px 20px; border-left: 1px solid #ccd; overflow-wrap: anywhere }
  svg { position: absolute; left: 0; top: 0; pointer-events: none }
  path { fill: none; stroke-width: 1.5 }
  path, circle { stroke: hsl(var(--hue) 60% 35%) }
  circle { fill: hsl(var(--hue) 60% 35%) }
  circle.port { fill: white }
  nav a { display: block; padding-left: var(--lanes); color: inherit; text-decoration: none;
          background: hsl(var(--hue) 70% 92%); box-shadow: inset 0 1px white; outline: none }
  nav a:hover, nav a:focus { background: hsl(var(--hue) 70% 82%) }
  nav div { height: 22px; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
  small { margin-left: 6px; color: #556 }
  section { scroll-margin-top: 40px }
  dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 16px }
  dt { color: #556 }
  dd { margin: 0 }
  summary { cursor: pointer; font-weight: bold }
  pre { margin: 4px 0 12px; padding: 8px; overflow: auto; background: #f5f6f8; font: 12px/16px monospace }
  article, section, main:has(:target) header { display: none }
  article:has(:target), section:target { display: block }
</style>
)html";

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Steps of the golden angle keep neighbours' colours far apart.
std::string HueOf(const Explanation& explanation, const Group* group) {
  return Str("--hue:", (210 + 137 * (group - explanation.groups.data())) % 360);
}

int XOf(const GraphRow& row) { return kLanePixels * (row.lane + 1); }
int YOf(size_t row) { return kRowPixels * static_cast<int>(row) + kRowPixels / 2; }

// A line runs down its writer's lane, and bends to its reader in the last row.
std::string Lines(const Explanation& explanation, std::span<const GraphRow> rows, int width) {
  std::string paths;
  std::string dots;
  for (size_t r = 0; r < rows.size(); ++r) {
    const GraphRow& row = rows[r];
    if (row.node == nullptr) continue;
    for (const int source : row.sources) {
      const GraphRow& from = rows[source];
      absl::StrAppendFormat(&paths, "<path style=\"%s\" d=\"M%d %dV%dQ%d %d %d %d\"/>\n",
                            HueOf(explanation, from.group), XOf(from), YOf(source), YOf(r - 1),
                            XOf(from), YOf(r), XOf(row), YOf(r));
    }
    absl::StrAppendFormat(&dots, "<circle style=\"%s\" cx=\"%d\" cy=\"%d\" r=\"4\"%s/>\n",
                          HueOf(explanation, row.group), XOf(row), YOf(r),
                          row.node->kind == Node::Kind::kOperator ? "" : " class=\"port\"");
  }
  return absl::StrFormat("<svg width=\"%d\" height=\"%d\">\n%s%s</svg>\n", width,
                         kRowPixels * rows.size(), paths, dots);
}

std::string Label(const GraphRow& row) {
  if (row.node == nullptr) {
    return absl::StrFormat("<b>%s</b><small>%s: %s</small>", Escaped(row.group->name),
                           Escaped(row.group->kernel), Escaped(row.group->tactic));
  }
  const char* role = "";
  if (row.node->kind == Node::Kind::kInput) role = "<i>input </i>";
  if (row.node->kind == Node::Kind::kOutput) role = "<i>output </i>";
  return Str(role, Escaped(row.node->name), "<small>", Escaped(row.node->type), "</small>");
}

std::string Graph(const Explanation& explanation) {
  const std::vector<GraphRow> rows = ArrangeInRows(explanation);
  int width = 0;
  for (const GraphRow& row : rows) width = std::max(width, XOf(row) + kLanePixels);
  std::string html = Str("<nav style=\"--lanes:", width, "px\">\n");
  for (size_t r = 0; r < rows.size(); ++r) {
    const Group* group = rows[r].group;
    if (rows[r].node == nullptr) {
      html +=
          Str("<a href=\"#", Escaped(group->name), "\" style=\"", HueOf(explanation, group), "\">");
    }
    html += Str("<div>", Label(rows[r]), "</div>\n");
    if (r + 1 == rows.size() || rows[r + 1].group != group) html += "</a>\n";
  }
  return html + Lines(explanation, rows, width) + "</nav>\n";
}

std::string Overview(const std::string& title, const Explanation& explanation) {
  std::string html = Str("<header><h2>", Escaped(title), "</h2>\n<p>", Totals(explanation),
                         " Click a group for its IR, and for why it ends where it does.</p>\n<p>",
                         kGuardsHeading, "</p>\n<ul>\n");
  for (const std::string& guard : explanation.guards)
    html += Str("<li>", Escaped(guard), "</li>\n");
  return html + "</ul></header>\n";
}

std::string Section(const Group& group) {
  std::string html = absl::StrFormat(
      R"(<section id="%1$s"><h2>%1$s<small><a href="#">overview</a></small></h2><dl>)",
      Escaped(group.name));
  for (const auto& [label, text] : FactsOf(group)) {
    html += Str("\n<dt>", label, "</dt><dd>", Escaped(text), "</dd>");
  }
  return html + "</dl></section>\n";
}

std::string Listings(std::span<const Explanation::Listing> listings) {
  std::string html;
  for (const auto& [stage, text] : listings) {
    html += Str(html.empty() ? "<details open>" : "<details>", "<summary>", Escaped(stage),
                "</summary><pre>", Escaped(text), "</pre></details>\n");
  }
  return html;
}

// Equal groups lie in one article, so the page holds their kernel's IR once.
std::string Articles(const Explanation& explanation) {
  std::map<std::string, std::string> sections;
  for (const Group& group : explanation.groups) {
    if (!group.at_load) sections[group.kernel] += Section(group);
  }
  std::string html;
  for (const auto& [kernel, groups] : sections) {
    html += Str("<article>\n", groups, Listings(explanation.listings.at(kernel)), "</article>\n");
  }
  return html;
}

}  // namespace

std::string ExplainPage(const std::string& title, const Explanation& explanation) {
  return Str(kHead, "<title>", Escaped(title), "</title>\n", Graph(explanation), "<main>\n",
             Overview(title, explanation), Articles(explanation), "</main>\n</html>\n");
}

}  // namespace cinter::cli
