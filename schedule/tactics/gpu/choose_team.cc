#include <algorithm>
#include <bit>
#include <cmath>

#include "cinn_ir/loads.h"
#include "cinn_ir/locality.h"
#include "cinn_ir/visit.h"
#include "schedule/tactics/gpu/team.h"

namespace cinter::schedule::gpu {
namespace {

using ir::Computation;

constexpr int64_t kMostLanes = 8;
constexpr int64_t kMostThreads = 512;
constexpr int64_t kCacheLine = 128;
// What keeps a multiprocessor's memory requests in flight.
constexpr double kBlocksPerMultiprocessor = 4;
constexpr double kVectorsPerThread = 4;
// Below this many elements, a launch is all latency, and wide loads only make fewer threads.
constexpr double kLeastForVectors = 4096;
// A row of fewer elements is one thread's.
constexpr double kShortRow = 16;
constexpr double kShortColumn = 64;
// The turns that each thread of a lone block must have before a second trip to memory pays.
constexpr double kLeastTurnsToSplit = 16;
// What a size that varies counts as, in asking whether rows are few and whether they are long.
constexpr int64_t kFewRows = 8;
constexpr int64_t kLongRow = 1024;

constexpr int64_t kRegisterBytes = 256;  // Of a thread, for the maps that it keeps.
constexpr int64_t kSharedBytes = 24 << 10;
constexpr int64_t kMostInlinedNodes = 2000;

int64_t PowerOfTwo(double value, int64_t least, int64_t most) {
  const auto whole = static_cast<uint64_t>(std::ceil(std::min(value, static_cast<double>(most))));
  return std::max(least, static_cast<int64_t>(std::bit_ceil(whole)));
}

class TeamChooser {
 public:
  TeamChooser(const ir::Function& function, const Target& target, std::span<const Nest> nests,
              std::span<const Nest> later)
      : function_(function), target_(target), members_(ComputationsOf(nests)), later_(later) {
    team_.rows = ir::SharedAxesOf(members_);
    for (int m = 0; m < members_.size(); ++m) {
      std::vector<Sym>& own = own_axes_.emplace_back();
      const std::vector<Sym> axes = ir::AllAxesOf(*members_[m]);
      for (int a = 0; a < axes.size(); ++a) {
        if (!ir::IsShared(team_.rows, m, a)) own.push_back(axes[a]);
      }
      if (Weight(m) > Weight(lead_)) lead_ = m;
    }
    row_axes_ = ir::AxesOfMember(team_.rows, lead_, *members_[lead_]);
    rows_ = ir::PointsOf(row_axes_);
    length_ = ir::PointsOf(own_axes_[lead_]);
  }

  std::optional<Team> Choose() {
    if (!HaveOneShape()) return std::nullopt;
    team_.is_column = IsColumn();
    team_.lanes = Lanes();
    team_.is_column ? SizeColumnTeam() : SizeRowTeam();
    return PlaceMaps() ? std::optional(team_) : std::nullopt;
  }

 private:
  // The member with the longest row leads, and of equals a reduction.
  std::pair<double, bool> Weight(int m) const {
    return {ir::PointsOf(own_axes_[m], kLongRow), members_[m]->reducer.has_value()};
  }

  // Each reduction gives one value a row. Without any, rows of their own only cost parallelism.
  bool HaveOneShape() const {
    bool reduces = false;
    for (const Computation* member : members_) {
      if (member->reducer && member->axes.size() > team_.rows.size()) return false;
      reduces = reduces || member->reducer;
    }
    const double length = ir::PointsOf(own_axes_[lead_], kLongRow);
    return reduces || length < kLongRow ||
           (ir::PointsOf(row_axes_, 1) >= target_.multiprocessors && length < kLongRow * kShortRow);
  }

  bool IsColumn() const {
    if (row_axes_.empty()) return false;
    if (length_ < kShortRow) return true;
    const ir::Expr load = ir::DominantLoad(*members_[lead_]);
    const Sym& last = own_axes_[lead_].back();
    if (IsContiguous(load, last) && ir::Estimate(last.extent()) >= kShortRow) return false;
    return length_ < kShortColumn || IsContiguous(load, row_axes_.back());
  }

  bool IsWrittenHere(const ir::Buffer& buffer) const {
    return std::ranges::any_of(members_,
                               [&](const Computation* member) { return Writes(*member, buffer); });
  }

  // The size of the widest element that streams to or from memory.
  int StreamedSize() const {
    int size = 1;
    const auto note = [&](const ir::Buffer& buffer, std::span<const Sym> axes) {
      if (2 * ir::PointsOf(axes) > rows_ * length_) size = std::max(size, SizeOf(buffer.dtype()));
    };
    for (const Computation* member : members_) {
      if (IsParam(function_, member->output())) note(member->output(), member->axes);
      for (const ir::Expr& load : ir::LoadsOf(*member)) {
        if (!IsWrittenHere(load->buffer))
          note(load->buffer, ir::AxesUsedBy(load, ir::AllAxesOf(*member)));
      }
    }
    return size;
  }

  // A vector must start at a multiple of its size, in every row.
  int64_t Lanes() const {
    const std::vector<Sym>& axes = team_.is_column ? row_axes_ : own_axes_[lead_];
    const std::vector<Sym> all = ir::AllAxesOf(*members_[lead_]);
    if (axes.empty() || ir::PointsOf(all, kLongRow * kShortRow) < kLeastForVectors) return 1;
    int64_t lanes = std::min<int64_t>(target_.vector_bytes / StreamedSize(), kMostLanes);
    while (all.size() > 1 && Mod(axes.back().extent(), lanes) != 0) lanes /= 2;
    return lanes;
  }

  double WantedBlocks() const { return target_.multiprocessors * kBlocksPerMultiprocessor; }

  // Splits each row across blocks if there are too few of those, and each has many turns.
  void SplitIfLong(double rows_per_block, double elements_per_turn) {
    const double blocks = std::ceil(ir::PointsOf(row_axes_, kFewRows) / rows_per_block);
    const bool may_be_endless = row_axes_.empty() && !ir::IsStatic(*members_[lead_]);
    const double turns = may_be_endless
                             ? WantedBlocks()
                             : ir::PointsOf(own_axes_[lead_], kLongRow) / elements_per_turn;
    if (blocks >= target_.multiprocessors || turns < kLeastTurnsToSplit) return;
    team_.blocks = static_cast<int64_t>(std::min(WantedBlocks() / blocks, turns / 2));
  }

  void SizeRowTeam() {
    const auto lanes = static_cast<double>(team_.lanes);
    SplitIfLong(1, kBlockThreads * lanes);
    if (team_.blocks > 1) {
      team_.threads = kBlockThreads;
      return;
    }
    const bool is_static = Product(ir::ExtentsOf(own_axes_[lead_])).is_constant();
    const double vectors = is_static ? length_ / lanes : std::max<double>(length_, kBlockThreads);
    const double to_fill = WantedBlocks() * kBlockThreads / rows_;
    const int64_t warp = target_.warp_size;
    int64_t threads = PowerOfTwo(vectors / kVectorsPerThread, 1, kMostThreads);
    // A warp alone needs no barrier, and fewer threads than a cache line has vectors waste it.
    if (threads == 2 * warp) threads = warp;
    const double least = std::max(to_fill, static_cast<double>(kCacheLine) / target_.vector_bytes);
    team_.threads = PowerOfTwo(std::min(least, vectors), threads, kBlockThreads);
    if (row_axes_.empty()) return;
    const int64_t whole_warp = std::max<int64_t>(warp / team_.threads, 1);
    team_.per_block = PowerOfTwo(rows_ / target_.multiprocessors, whole_warp,
                                 std::max<int64_t>(kBlockThreads / team_.threads, 1));
  }

  void SizeColumnTeam() {
    const auto teams = [&] { return rows_ / static_cast<double>(team_.lanes); };
    const double to_fill = WantedBlocks() * kBlockThreads / teams();
    if (length_ < kShortColumn || to_fill <= 2) {
      if (length_ > 1 && to_fill > 2 * kBlocksPerMultiprocessor) team_.lanes = 1;
      const bool is_static = Product(ir::ExtentsOf(row_axes_)).is_constant();
      team_.per_block = is_static ? PowerOfTwo(teams(), 1, kBlockThreads) : kBlockThreads;
      return;
    }
    // Narrow blocks are many, and leave few partial results to combine.
    const int64_t line = std::min<int64_t>(kCacheLine / (team_.lanes * StreamedSize()), 32);
    team_.per_block = PowerOfTwo(teams(), 1, line);
    team_.threads = PowerOfTwo(length_ / 2, 1, kBlockThreads / team_.per_block);
    team_.per_block = PowerOfTwo(teams(), 1, kBlockThreads / team_.threads);
    SplitIfLong(static_cast<double>(team_.per_block * team_.lanes),
                static_cast<double>(team_.threads));
  }

  // Whether each element of the map is read by the thread that computes it, and by no other.
  bool StaysInThread(int map) const {
    if (team_.threads == 1) return true;
    if (own_axes_[map].size() != 1) return false;
    const Sym& axis = own_axes_[map][0];
    const auto dimension =
        std::ranges::find(members_[map]->axes, axis) - members_[map]->axes.begin();
    for (int m = map + 1; m < members_.size(); ++m) {
      for (const ir::Expr& load : ir::LoadsOf(*members_[m])) {
        if (load->buffer != members_[map]->output()) continue;
        if (own_axes_[m].size() != 1 || own_axes_[m][0].extent() != axis.extent() ||
            AsSym(load->args[dimension]) != own_axes_[m][0]) {
          return false;
        }
      }
    }
    return true;
  }

  // Takes room for the map's row, in registers or else in shared memory, if there is enough left.
  bool Reserve(int map) {
    const Sym length = Product(ir::ExtentsOf(own_axes_[map]));
    if (team_.blocks > 1 || !length.is_constant()) return false;
    const int64_t bytes = length.value() * (team_.is_column ? team_.lanes : 1) *
                          SizeOf(members_[map]->output().dtype());
    const bool is_private = StaysInThread(map);
    int64_t& room = is_private ? register_room_ : shared_room_;
    const int64_t needed = is_private ? bytes / team_.threads : bytes * team_.per_block;
    if (needed > room) return false;
    room -= needed;
    return true;
  }

  // Returns false if inlining would make too much code.
  bool PlaceMaps() {
    std::vector<int64_t> nodes(members_.size());
    for (int m = 0; m < members_.size(); ++m) {
      const Computation& member = *members_[m];
      ir::ForEachRoot(member, [&](const ir::Expr& root) {
        ir::ForEachExpr(root, [&](const ir::Expr& e) {
          for (const int i : team_.inlined)
            nodes[m] += e->buffer == members_[i]->output() ? nodes[i] : 0;
          ++nodes[m];
        });
      });
      if (nodes[m] > kMostInlinedNodes && !team_.inlined.empty()) return false;
      const bool leaves =
          IsParam(function_, member.output()) || std::ranges::any_of(later_, [&](const Nest& nest) {
            return Reads(nest.computation, member);
          });
      team_.leaves.push_back(leaves);
      if (!member.reducer && !own_axes_[m].empty() && !leaves && !Reserve(m))
        team_.inlined.push_back(m);
    }
    return true;
  }

  const ir::Function& function_;
  const Target& target_;
  std::vector<const Computation*> members_;
  std::span<const Nest> later_;
  Team team_;
  std::vector<std::vector<Sym>> own_axes_;  // Of each member: those that are not shared.
  int lead_ = 0;
  std::vector<Sym> row_axes_;  // The lead's shared ones.
  double rows_ = 1;
  double length_ = 1;
  int64_t register_room_ = kRegisterBytes;
  int64_t shared_room_ = kSharedBytes;
};

}  // namespace

std::optional<Team> ChooseTeam(const ir::Function& function, const Target& target,
                               std::span<const Nest> nests, std::span<const Nest> later) {
  return TeamChooser(function, target, nests, later).Choose();
}

}  // namespace cinter::schedule::gpu
