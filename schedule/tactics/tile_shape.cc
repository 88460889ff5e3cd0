#include "schedule/tactics/tile_shape.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "cinn_ir/visit.h"

namespace cinter::schedule {
namespace {

constexpr int64_t kMaxVectors = 4;
constexpr int64_t kMaxRows = 14;
// Rows a multiple of a page apart fall in one set of the L1 cache, which has only so many ways. So
// may rows at a distance that is not a constant, and each of those takes a general register too.
constexpr int64_t kRowsPerSet = 8;

// Where there are many rows, every tile divides this many, so that the contractions of a chain can
// all work on the same rows without short tiles.
constexpr int64_t kCommonRows = 24;
constexpr int64_t kPage = 4096;

std::optional<int> RowAxisOf(const Stage& stage) {
  if (stage.contraction) {
    const std::vector<int>& rows = stage.contraction->rows;
    return rows.empty() ? std::nullopt : std::optional(rows.back());
  }
  const int rank = static_cast<int>(stage.computation.axes.size());
  return rank > 1 ? std::optional(rank - 2) : std::nullopt;
}

// Where a window also slides along the vectors, its loads straddle cache lines and cost double.
// Then it pays to share them between the rows of a tile.
std::optional<int> SlidingAxisOf(const Stage& stage, std::optional<int> row_axis) {
  const ir::Computation& computation = stage.computation;
  const ir::Expr load = ir::DominantLoad(computation);
  if (stage.contraction || !row_axis || !load) return std::nullopt;
  const auto moves_like = [&](const Sym& axis) {
    return std::ranges::find(computation.reduce_axes, ir::StrideOf(load, axis),
                             [&](const Sym& tap) { return ir::StrideOf(load, tap); });
  };
  const auto sliding = moves_like(computation.axes[*row_axis]);
  const auto none = computation.reduce_axes.end();
  if (sliding == none || moves_like(computation.axes.back()) == none ||
      sliding->extent().upper() > kMaxRows / 2)
    return std::nullopt;
  return sliding - computation.reduce_axes.begin();
}

// The sizes that an extent is judged at, with their weights: its value, or a short and a long one.
std::vector<std::pair<int64_t, double>> SamplesOf(const Sym& extent) {
  if (extent.is_constant()) return {{std::max<int64_t>(extent.value(), 1), 1}};
  return {{16, 0.25}, {128, 1}};
}

int CountDots(const ir::Expr& value) {
  int dots = 0;
  ir::ForEachExpr(value, [&](const ir::Expr& e) { dots += e.op() == ir::Op::kDot4 ? 1 : 0; });
  return dots;
}

// The instructions that turn one vector of stored weights into a factor.
int UnpackingCostOf(const Stage& stage) {
  const ir::Expr& value = stage.computation.values[0];
  const bool reads_weights = stage.contraction && stage.contraction->has_constant_panels;
  return reads_weights && value.op() == ir::Op::kMul && CountDots(value) == 0
             ? ir::CostOf(value.arg(1))
             : 0;
}

bool UnpacksOnce(const Stage& stage) {
  const std::optional<int> row_axis = RowAxisOf(stage);
  return UnpackingCostOf(stage) > 1 && row_axis && !stage.computation.where &&
         stage.computation.axes[*row_axis].extent().upper() > kMaxRows;
}

// The registers that a step needs beside its accumulators and its vector operands.
int64_t SpareRegistersFor(const Stage& stage) {
  // A maximum that keeps NaN takes a temporary for each accumulator in flight.
  if (stage.computation.reducer->builtin() != ir::Op::kAdd) return 6;
  return ir::CostOf(stage.computation.values[0]) > 1 && !UnpacksOnce(stage) ? 3 : 1;
}

// The registers that hold the operands of one column of accumulators.
int64_t OperandRegistersFor(const Stage& stage, const Target& target) {
  const int dots = CountDots(stage.computation.values[0]);
  // Without an instruction for it, a dot takes its even and its odd bytes apart.
  if (dots > 0 && stage.contraction) return dots == 1 && !target.has_byte_products ? 2 : dots;
  // Packed words and their scales stay while each step's weights come and go.
  return UnpackingCostOf(stage) > 1 && !UnpacksOnce(stage)
             ? std::ssize(stage.contraction->panels) + 1
             : 1;
}

class CostModel {
 public:
  CostModel(const Stage& stage, const Target& target)
      : row_axis_(RowAxisOf(stage)),
        height_(row_axis_ ? stage.computation.axes[*row_axis_].extent() : 1),
        width_(stage.computation.axes.back().extent()),
        lanes_(target.lanes()),
        is_padded_(stage.contraction.has_value()),
        most_rows_(std::min(kMaxRows, height_.upper())),
        products_(std::max(CountDots(stage.computation.values[0]), 1)),
        unpacking_(UnpacksOnce(stage) ? 0 : UnpackingCostOf(stage)) {
    for (const ir::Expr& load : ir::WalksOf(stage.computation)) Count(load, stage.computation);
    // Rows that share no load would only add streams, where the columns give enough chains.
    if (loads_per_vector_ == 0 && row_axis_ == 0 && width_.lower() >= kMaxVectors * lanes_)
      most_rows_ = 1;
  }

  std::optional<int> row_axis() const { return row_axis_; }
  bool is_tall() const { return height_.upper() > 2 * kCommonRows + kMaxRows; }
  int64_t most_rows() const { return most_rows_; }

  // The time for the whole stage, relative to its work.
  double CostOf(int64_t rows, int64_t vectors) const {
    double cost = 0;
    for (const auto& [m, m_weight] : SamplesOf(height_)) {
      for (const auto& [n, n_weight] : SamplesOf(width_)) {
        // A contraction's last panel is padded, and a window's is narrower.
        const int64_t count = RoundUp(CeilDiv(n, lanes_).value(), is_padded_ ? vectors : 1);
        // With few rows the panels are the tasks, and an odd one out leaves a core idle.
        const int64_t whole_panels =
            RoundUp(count / vectors, is_padded_ && !is_tall() && count > kMaxVectors ? 2 : 1);
        const double cycles = static_cast<double>(whole_panels) * PanelCycles(m, rows, vectors) +
                              PanelCycles(m, rows, count % vectors);
        cost += cycles / static_cast<double>(m * n) * m_weight * n_weight;
      }
    }
    return cost;
  }

 private:
  void Count(const ir::Expr& load, const ir::Computation& computation) {
    const bool by_vector = Uses(load, computation.axes.back());
    if (!row_axis_ || !Uses(load, computation.axes[*row_axis_])) {
      loads_per_vector_ += by_vector ? 1 : 0;
      return;
    }
    // Four bytes of a row come as one word.
    (by_vector ? loads_per_accumulator_ : loads_per_row_) +=
        !by_vector && SizeOf(load.dtype()) == 1 ? 0.25 : 1;
    const Sym stride =
        ir::StrideOf(load, computation.axes[*row_axis_]).value_or(0) * SizeOf(load.dtype());
    const int64_t sets =
        stride.is_constant() && stride != 0 ? kPage / std::gcd(stride.value(), kPage) : 1;
    most_rows_ = std::min(most_rows_, sets * kRowsPerSet);
  }

  double PanelCycles(int64_t height, int64_t rows, int64_t vectors) const {
    const int64_t whole_tiles = height / rows;
    return static_cast<double>(whole_tiles) * StepCycles(rows, vectors) +
           StepCycles(height % rows, vectors);
  }

  // For a core that does two operations and two loads a cycle, with a latency of four. A load costs
  // a little even when it is hidden, since some miss the cache; a panel's miss most.
  double StepCycles(int64_t rows, int64_t vectors) const {
    if (rows == 0 || vectors == 0) return 0;
    const auto panel_loads = static_cast<double>(vectors * loads_per_vector_);
    const double loads =
        static_cast<double>(rows) *
            (loads_per_row_ + static_cast<double>(vectors) * loads_per_accumulator_) +
        panel_loads;
    const int64_t per_vector = rows * products_ + unpacking_ / 2;
    const auto operations = static_cast<double>(per_vector * vectors);
    return std::max({operations / 2, loads / 2, 4.0}) + 0.5 + loads * 0.1 + panel_loads * 0.1;
  }

  std::optional<int> row_axis_;
  Sym height_;
  Sym width_;
  int64_t lanes_;
  bool is_padded_;
  int64_t most_rows_;
  int64_t products_;   // For each accumulator.
  int64_t unpacking_;  // For each vector. About half of it takes the multipliers' time.
  double loads_per_row_ = 0;
  int64_t loads_per_vector_ = 0;
  double loads_per_accumulator_ = 0;
};

}  // namespace

RegisterTile ChooseRegisterTile(const Context& context, const Stage& stage) {
  const CostModel model(stage, context.target);
  const int64_t lanes = context.target.lanes();
  // A wider type takes two registers for the same lanes, and a longer formula some for its steps.
  const int64_t registers = context.target.vector_registers /
                                std::max(SizeOf(stage.computation.output().dtype()) / 4, 1) -
                            SpareRegistersFor(stage);
  if (const std::optional<int> sliding = SlidingAxisOf(stage, model.row_axis())) {
    // Two vectors wide. The loads that are shared take as many registers as the accumulators.
    return {model.row_axis(), std::max<int64_t>(registers / 4 - 1, 1), 2 * lanes, sliding};
  }
  RegisterTile best{model.row_axis(), 1, lanes};
  double least = std::numeric_limits<double>::infinity();
  const int64_t operands = OperandRegistersFor(stage, context.target);
  for (int64_t vectors = 1; vectors <= kMaxVectors; ++vectors) {
    for (int64_t rows = 1; rows <= model.most_rows() && (rows + operands) * vectors <= registers;
         ++rows) {
      if (model.is_tall() && kCommonRows % rows != 0) continue;
      const double cost = model.CostOf(rows, vectors);
      if (cost < least) best = {model.row_axis(), rows, vectors * lanes};
      least = std::min(least, cost);
    }
  }
  best.unpacks_once = UnpacksOnce(stage);
  return best;
}

}  // namespace cinter::schedule
