#include "tools/cinter/graph_rows.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace cinter::cli {
namespace {

using Group = Explanation::Group;
using Node = Explanation::Node;

constexpr int kNoRow = -1;

class Arranger {
 public:
  explicit Arranger(const Explanation& explanation)
      : nodes_(explanation.nodes), latest_row_(nodes_.size(), kNoRow) {
    for (int n = 0; n < nodes_.size(); ++n) {
      if (nodes_[n].kind == Node::Kind::kOperator) operators_[nodes_[n].name] = n;
      if (nodes_[n].kind != Node::Kind::kOutput) continue;
      for (const int writer : nodes_[n].sources) outputs_of_[writer].push_back(n);
    }
    for (const Group& group : explanation.groups) {
      for (const int n : MembersOf(group)) last_group_[n] = &group;
    }
  }

  void Add(const Group& group) {
    AddRow({&group});
    for (const int n : MembersOf(group)) {
      for (const int source : nodes_[n].sources) {
        const bool is_input = nodes_[source].kind == Node::Kind::kInput;
        if (is_input && latest_row_[source] == kNoRow) AddNode(group, source);
      }
      AddNode(group, n);
      if (last_group_[n] != &group) continue;
      for (const int output : outputs_of_[n]) AddNode(group, output);
    }
  }

  // Gives each row the first lane that no line runs through.
  std::vector<GraphRow> Finish() && {
    std::vector<int> busy_until;  // For each lane.
    for (int r = 0; r < rows_.size(); ++r) {
      auto lane = std::ranges::find_if(busy_until, [r](int last) { return last <= r; });
      if (lane == busy_until.end()) lane = busy_until.insert(lane, 0);
      *lane = last_reader_[r];
      rows_[r].lane = static_cast<int>(lane - busy_until.begin());
    }
    return std::move(rows_);
  }

 private:
  std::set<int> MembersOf(const Group& group) const {
    std::set<int> members;
    for (const std::string& name : group.nodes) {
      if (operators_.contains(name)) members.insert(operators_.at(name));
    }
    return members;
  }

  void AddNode(const Group& group, int n) {
    GraphRow row = {&group, &nodes_[n]};
    const int earlier_part = latest_row_[n];
    if (earlier_part != kNoRow && last_reader_[earlier_part] == kNoRow) {
      row.sources.push_back(earlier_part);
    } else {
      for (const int source : nodes_[n].sources) {
        if (latest_row_[source] != kNoRow) row.sources.push_back(latest_row_[source]);
      }
    }
    latest_row_[n] = AddRow(std::move(row));
  }

  int AddRow(GraphRow row) {
    const int r = static_cast<int>(rows_.size());
    for (const int source : row.sources) last_reader_[source] = r;
    rows_.push_back(std::move(row));
    last_reader_.push_back(kNoRow);
    return r;
  }

  const std::vector<Node>& nodes_;
  absl::flat_hash_map<std::string_view, int> operators_;
  absl::flat_hash_map<int, std::vector<int>> outputs_of_;  // These three by node.
  absl::flat_hash_map<int, const Group*> last_group_;
  std::vector<int> latest_row_;
  std::vector<GraphRow> rows_;
  std::vector<int> last_reader_;  // By row.
};

}  // namespace

std::vector<GraphRow> ArrangeInRows(const Explanation& explanation) {
  Arranger arranger(explanation);
  for (const Group& group : explanation.groups) {
    if (!group.at_load) arranger.Add(group);
  }
  return std::move(arranger).Finish();
}

}  // namespace cinter::cli
