#include "fusion/partition.h"

#include <algorithm>
#include <utility>

namespace cinter::fusion {
namespace {

// A group is known by its place in the running order, which is the position of one of its members.
class Partitioner {
 public:
  Partitioner(const graph::Graph& graph, const Dataflow& flow, const Target& target)
      : graph_(graph), flow_(flow), target_(target), groups_(graph.primitives.size()) {}

  std::vector<Group> Run() && {
    for (int p = 0; p < graph_.primitives.size(); ++p) Add(p);
    std::erase_if(groups_, [](const Group& group) { return group.members.empty(); });
    return std::move(groups_);
  }

 private:
  void Add(int p) {
    place_of_.push_back(p);
    inputs_.push_back(InputsOf(graph_.primitives[p]));
    groups_[p].members = {p};
    // The largest input has the most to gain, and of equals the newest is the least read by others.
    std::vector<ir::Buffer> inputs = inputs_[p];
    std::ranges::stable_sort(inputs, std::greater(), [&](const ir::Buffer& input) {
      return std::pair(ir::Estimate(input.bytes()), flow_.WriterOf(input));
    });
    for (const ir::Buffer& input : inputs) {
      const int writer = flow_.WriterOf(input);
      if (writer == Dataflow::kNone || place_of_[writer] == place_of_[p]) continue;
      Verdict verdict = TryToMerge(place_of_[writer], place_of_[p]);
      if (verdict.refusal) groups_[place_of_[p]].boundaries.push_back({input, std::move(verdict)});
    }
  }

  // Whether a group with these members can run at `place`: after its writers, before its readers.
  bool CanRunAt(int place, std::span<const int> members) const {
    const auto is_member = [&](int p) { return std::ranges::binary_search(members, p); };
    for (const int p : members) {
      for (const ir::Buffer& input : inputs_[p]) {
        const int writer = flow_.WriterOf(input);
        if (writer != Dataflow::kNone && !is_member(writer) && place_of_[writer] > place)
          return false;
      }
      // Its readers run after its present place, so only a later one can pass them.
      if (place <= place_of_[p]) continue;
      for (const ir::Buffer& output : graph_.primitives[p].computation.outputs) {
        for (const int reader : flow_.ReadersOf(output)) {
          if (reader >= place_of_.size()) break;
          if (!is_member(reader) && place_of_[reader] < place) return false;
        }
      }
    }
    return true;
  }

  Verdict TryToMerge(int a, int b) {
    Group merged;
    std::ranges::merge(groups_[a].members, groups_[b].members, std::back_inserter(merged.members));
    int place = std::max(a, b);
    if (!CanRunAt(place, merged.members)) place = std::min(a, b);
    if (!CanRunAt(place, merged.members))
      return {Refusal::kCycle, "another group has to run between them"};
    if (Verdict verdict = CheckMerge(graph_, flow_, merged.members, target_); verdict.refusal)
      return verdict;

    for (const int p : merged.members) place_of_[p] = place;
    for (const int part : {a, b}) {
      for (Group::Boundary& boundary : std::exchange(groups_[part].boundaries, {})) {
        if (place_of_[flow_.WriterOf(boundary.buffer)] != place)
          merged.boundaries.push_back(std::move(boundary));
      }
      groups_[part].members.clear();
    }
    groups_[place] = std::move(merged);
    return {};
  }

  const graph::Graph& graph_;
  const Dataflow& flow_;
  const Target& target_;
  std::vector<Group> groups_;  // By place.
  // Of each primitive so far.
  std::vector<int> place_of_;
  std::vector<std::vector<ir::Buffer>> inputs_;
};

}  // namespace

std::vector<Group> Partition(const graph::Graph& graph, const Dataflow& flow,
                             const Target& target) {
  return Partitioner(graph, flow, target).Run();
}

}  // namespace cinter::fusion
