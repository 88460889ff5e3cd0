#include "fusion/legality.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "cinn_ir/loads.h"
#include "cinn_ir/matrix_product.h"
#include "cinn_ir/shared_axes.h"
#include "fusion/coalesce_axes.h"
#include "fusion/library_calls.h"

namespace cinter::fusion {
namespace {

using ir::Computation;

constexpr size_t kMaxMembers = 48;
constexpr int kMaxCost = 800;  // Of all their formulas, in instructions.
// Work is counted in elements of a simple map. This much takes a few microseconds, so there is
// nothing to gain from sharing it between threads.
constexpr double kSmallWork = 32 << 10;
constexpr double kMultiplyAddWork = 0.25;
constexpr double kEnoughTiles = 24;

// Roughly the share of the vector unit that the computation's innermost loops can keep busy.
double EfficiencyOf(const Computation& computation, const ir::ConstantTest& is_constant) {
  constexpr double kLanes = 16;
  constexpr double kRows = 6;
  const auto contraction = ir::MatchContraction(computation, is_constant);
  if (!contraction && computation.reducer) {
    const ir::Expr load = ir::DominantLoad(computation);
    if (!load || computation.axes.empty() || ir::StrideOf(load, computation.axes.back()) != Sym(1))
      return 1;
  }
  const double columns =
      computation.axes.empty() ? kLanes : ir::Estimate(computation.axes.back().extent());
  const bool has_rows = contraction && !contraction->rows.empty();
  const double rows =
      has_rows ? ir::Estimate(computation.axes[contraction->rows.back()].extent()) : kRows;
  return columns / (std::ceil(std::max(columns, 1.0) / kLanes) * kLanes) *
         std::min(rows / kRows, 1.0);
}

class Candidate {
 public:
  Candidate(const graph::Graph& graph, const Dataflow& flow, std::span<const int> members)
      : is_constant_(flow.constant_test()) {
    for (const int p : members) {
      members_.push_back(&graph.primitives[p].computation);
      contractions_.push_back(ir::MatchContraction(*members_.back(), is_constant_));
    }
    shared_ = ir::SharedAxesOf(members_);
    for (int m = 0; m < members_.size(); ++m) work_ += WorkOf(m);
  }

  Verdict CheckForGpu(const Target& target) {
    const auto is_product = [](const Computation* c) {
      return ir::MatchMatrixProduct(*c).has_value();
    };
    const auto product = std::ranges::find_if(members_, is_product);
    if (product == members_.end()) {
      std::ranges::fill(contractions_, std::nullopt);  // With few rows, they are plain reductions.
      return CheckTiles();
    }
    const std::string& name = (*product)->output().name();
    for (size_t count = 2; count <= members_.size(); ++count) {
      if (product != members_.begin() || !ir::EndsInEpilogue(std::span(members_).first(count)))
        return {Refusal::kNotEpilogue, Str(name, " takes only its epilogue")};
    }
    if (IsLibraryCall(std::span(members_).first(1), target) && !IsLibraryCall(members_, target))
      return {Refusal::kLibraryCall, Str(name, " is a library call")};
    return {};
  }

  Verdict Check() const {
    double reread_bytes = 0;
    double rows = std::numeric_limits<double>::infinity();
    for (int m = 0; m < members_.size(); ++m) {
      if (!contractions_[m]) continue;
      if (Verdict verdict = CheckContraction(m, reread_bytes); verdict.refusal) return verdict;
      double own_rows = 1;
      for (const int row : contractions_[m]->rows)
        own_rows *= ir::Estimate(members_[m]->axes[row].extent(), 1);
      rows = std::min(rows, own_rows);
    }
    if (reread_bytes > RereadableBytes(rows)) {
      return {Refusal::kRereadsWeights,
              Str("each tile of rows would read ", static_cast<int64_t>(reread_bytes) >> 10,
                  " KB of weights")};
    }
    if (Verdict verdict = CheckTiles(); verdict.refusal) return verdict;
    if (Verdict verdict = CheckStrips(); verdict.refusal) return verdict;
    return CheckLoops();
  }

 private:
  Verdict CheckTiles() const {
    if (KeepsParallelism() || SplitsAcrossBlocks()) return {};
    return {Refusal::kTooFewTiles,
            Str("they share only the axes ", ToString(ir::ExtentsOf(SharedAxes())))};
  }

  double WorkOf(int m) const {
    return ir::PointsOf(*members_[m]) * (contractions_[m] ? kMultiplyAddWork : 1);
  }

  std::vector<Sym> SharedAxes() const { return ir::AxesOfMember(shared_, 0, *members_[0]); }

  bool IsWrittenInside(const ir::Buffer& buffer) const {
    return std::ranges::any_of(members_,
                               [&](const Computation* member) { return Writes(*member, buffer); });
  }

  Verdict CheckContraction(int m, double& reread_bytes) const {
    const ir::Contraction& contraction = *contractions_[m];
    const std::string& name = members_[m]->output().name();
    if (std::ranges::any_of(contraction.panels, [&](const ir::Expr& panel) {
          return IsWrittenInside(panel->buffer);
        })) {
      return {Refusal::kWholeOperand, Str(name, " packs its whole right operand first")};
    }
    const auto is_shared = [&](int axis) { return ir::IsShared(shared_, m, axis); };
    // A tile may hold inner rows whole, as it does a band of an image, if outer ones are shared.
    if (!contraction.rows.empty() &&
        !(contraction.has_constant_panels ? is_shared(contraction.rows.front())
                                          : std::ranges::all_of(contraction.rows, is_shared))) {
      return {Refusal::kSplitsTiles, Str("the rows of ", name, " are not shared")};
    }
    const auto shared_columns = std::ranges::count_if(contraction.columns, is_shared);
    const bool has_whole_batch =
        shared_.size() - shared_columns + contraction.columns.size() == members_[m]->axes.size();
    if (has_whole_batch && shared_columns == contraction.columns.size()) return {};
    if (shared_columns > 0 || (!has_whole_batch && !contraction.has_constant_panels)) {
      return {Refusal::kSplitsTiles,
              Str("only some axes of the right operand of ", name, " are shared")};
    }
    // A right operand that is not a weight is packed once for many tiles of rows.
    if (contraction.has_constant_panels) {
      for (const ir::Expr& panel : contraction.panels) {
        reread_bytes += ir::PointsOf(ir::AxesUsedBy(panel, ir::AllAxesOf(*members_[m]))) *
                        SizeOf(panel.dtype());
      }
    }
    return {};
  }

  // A member with short axes counts on their coalescing, which the others may stand in the way of.
  Verdict CheckLoops() const {
    constexpr double kTolerated = 0.75;
    std::vector<Computation> together;
    for (int m = 0; m < members_.size() && work_ > kSmallWork; ++m) {
      if (WorkOf(m) * 8 < work_ || EfficiencyOf(*members_[m], is_constant_) > kTolerated) continue;
      if (together.empty()) {
        for (const Computation* member : members_) together.push_back(*member);
        together = CoalesceAxes(std::move(together), is_constant_);
      }
      const double alone =
          EfficiencyOf(CoalesceAxes({*members_[m]}, is_constant_)[0], is_constant_);
      if (EfficiencyOf(together[m], is_constant_) < kTolerated * alone) {
        return {Refusal::kShortLoops,
                Str(members_[m]->output().name(), " would be left with the loops ",
                    ToString(ir::ExtentsOf(together[m].axes)))};
      }
    }
    return {};
  }

  // A small table along a map's last axis, such as a resize's positions, would have the map walk
  // down narrow strips. Only a reduction over the rows makes up for that.
  Verdict CheckStrips() const {
    constexpr double kManyRows = 16;
    const auto reduces = [](const Computation* member) { return member->reducer.has_value(); };
    if (work_ <= kSmallWork || std::ranges::any_of(members_, reduces)) return {};
    const auto points = [](const Computation* member) { return ir::PointsOf(*member); };
    const double table_points = points(std::ranges::min(members_, {}, points));
    for (int m = 0; m < members_.size(); ++m) {
      const Computation& map = *members_[m];
      if (ir::PointsOf(map) >= kManyRows * std::max(table_points, 1.0) &&
          ir::IsShared(shared_, m, map.axes.size() - 1)) {
        return {Refusal::kShortLoops, Str(map.output().name(), " would be walked in strips")};
      }
    }
    return {};
  }

  bool HasContraction() const {
    return std::ranges::any_of(contractions_, [](const auto& c) { return c.has_value(); });
  }
  bool IsLongReduction(int m) const { return ir::PointsOf(members_[m]->reduce_axes) > kSmallWork; }

  bool KeepsParallelism() const {
    const std::vector<Sym> axes = SharedAxes();
    // A size that varies may be 1 in a call, so it is not counted on.
    if (ir::PointsOf(axes, 1) >= kEnoughTiles) return true;
    if (ir::HasStaticTiles(members_, shared_) && work_ / ir::PointsOf(axes) <= kSmallWork)
      return true;
    // Nothing is lost if a member that does a fair share of the work has no other axes anyway.
    const double fair_share = work_ / kEnoughTiles / static_cast<double>(members_.size());
    for (int m = 0; m < members_.size(); ++m) {
      // Left alone, a long reduction would be split across blocks, which contractions prevent.
      const bool loses_its_split = HasContraction() && !contractions_[m] && IsLongReduction(m);
      if (members_[m]->axes.size() == axes.size() && WorkOf(m) >= fair_share && !loses_its_split)
        return true;
    }
    return false;
  }

  // Whether the group has a reduction with too few results to share out, and no contraction. Such a
  // kernel has several phases anyway, and what follows the reduction can be one more.
  bool SplitsAcrossBlocks() const {
    return !HasContraction() && std::ranges::any_of(members_, [](const Computation* member) {
      return member->reducer && ir::PointsOf(member->axes) < kEnoughTiles &&
             ir::PointsOf(*member) > kSmallWork;
    });
  }

  ir::ConstantTest is_constant_;
  std::vector<const Computation*> members_;
  std::vector<std::optional<ir::Contraction>> contractions_;
  std::vector<ir::SharedAxis> shared_;
  double work_ = 0;
};

}  // namespace

double RereadableBytes(double rows) {
  // Small weights stay in any core's L2 cache. Larger ones come from the next cache for each tile,
  // and at first from memory with every core waiting, which only many rows make up for.
  constexpr double kManyRows = 512;
  return rows < kManyRows ? 256 << 10 : 2560 << 10;
}

Verdict CheckMerge(const graph::Graph& graph, const Dataflow& flow, std::span<const int> members,
                   const Target& target) {
  if (members.size() > kMaxMembers) {
    return {Refusal::kTooLarge, Str("a kernel holds at most ", kMaxMembers, " stored values")};
  }
  int cost = 0;
  for (const int p : members) {
    ir::ForEachRoot(graph.primitives[p].computation,
                    [&](const ir::Expr& root) { cost += ir::CostOf(root); });
  }
  if (cost > kMaxCost) return {Refusal::kTooLarge, "their formulas are too long for one kernel"};
  const auto runs_at_load = [&](int p) {
    return flow.IsConstant(graph.primitives[p].computation.output());
  };
  for (const int p : members) {
    if (HasOwnLoops(graph.primitives[p])) {
      return {Refusal::kOwnLoops,
              Str(graph.primitives[p].computation.output().name(), " has its own loops")};
    }
    if (runs_at_load(p) != runs_at_load(members.front()))
      return {Refusal::kLoadTime, "one of them runs once, at load"};
  }
  Candidate candidate(graph, flow, members);
  return target.is_gpu() ? candidate.CheckForGpu(target) : candidate.Check();
}

}  // namespace cinter::fusion
