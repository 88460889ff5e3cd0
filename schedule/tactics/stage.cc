#include "schedule/tactics/stage.h"

#include <algorithm>

#include "cinn_ir/visit.h"

namespace cinter::schedule {
namespace {

// The most points of a reduction that count as a window, as a pooling's do.
constexpr double kMaxWindow = 128;
// The widest record, such as a pixel's channels, that is taken apart by shuffles.
constexpr int64_t kMaxInterleave = 4;
constexpr int64_t kMaxSelector = 8;

bool IsContiguous(const ir::Expr& load, const Sym& axis) {
  const std::optional<Sym> stride = ir::StrideOf(load, axis);
  return stride == Sym(1) || stride == Sym(-1);
}

bool IsNarrow(const Sym& axis) {
  return axis.extent().is_constant() && axis.extent().value() <= kMaxInterleave;
}

std::optional<int> TransposedAxisOf(const ir::Computation& map, const Target& target) {
  const std::vector<Sym>& axes = map.axes;
  // Of several large operands, any may be the one that lies across.
  const double most = ir::PointsOf(ir::AxesUsedBy(ir::DominantLoad(map), axes));
  for (const ir::Expr& load : ir::WalksOf(map)) {
    const std::optional<Sym> stride = ir::StrideOf(load, axes.back());
    if (!stride || *stride == 0 || IsContiguous(load, axes.back()) ||
        ir::PointsOf(ir::AxesUsedBy(load, axes)) < most)
      continue;
    for (int a = 0; a + 1 < axes.size(); ++a) {
      const bool fills_vectors = axes[a].extent().upper() >= target.lanes() / 2;
      if (ir::StrideOf(load, axes[a]) == Sym(1) && (fills_vectors || axes[a].extent() == *stride))
        return a;
    }
  }
  return std::nullopt;
}

bool ChoosesFormulas(const ir::Computation& map, const Sym& axis) {
  bool chooses = false;
  ir::ForEachExpr(map.values[0],
                  [&](const ir::Expr& e) { chooses = chooses || ir::SelectorOf(e) == axis; });
  return chooses && axis.extent().upper() <= kMaxSelector;
}

void ChooseMapAxes(Stage& stage, const Target& target) {
  const std::vector<Sym>& axes = stage.computation.axes;
  const int last = static_cast<int>(axes.size()) - 1;
  const bool has_records = last > 0 && IsNarrow(axes[last]) && !IsNarrow(axes[last - 1]);
  stage.vector_axis = has_records ? last - 1 : last;
  for (int a = 0; a <= last; ++a) {
    if (a > stage.vector_axis ||
        (a < stage.vector_axis && ChoosesFormulas(stage.computation, axes[a])))
      stage.unrolled_axes.push_back(a);
  }
  if (last > 0 && !has_records) stage.transposed_axis = TransposedAxisOf(stage.computation, target);
}

// Whether a few results along the last axis read the same rows, as a convolution's filters do.
bool SharesRows(const ir::Computation& sum) {
  return !sum.axes.empty() && IsNarrow(sum.axes.back()) &&
         std::ranges::any_of(ir::LoadsOf(sum), [&](const ir::Expr& load) {
           return Uses(load, sum.reduce_axes.back()) && !Uses(load, sum.axes.back());
         });
}

Stage::Kind KindOf(const Stage& stage, const Target& target) {
  const ir::Computation& computation = stage.computation;
  if (computation.reduce_axes.empty()) return Stage::Kind::kMap;
  if (computation.axes.empty()) return Stage::Kind::kRowReduce;
  const ir::Expr load = ir::DominantLoad(computation);
  const double columns = ir::Estimate(computation.axes.back().extent());
  const double row = ir::Estimate(computation.reduce_axes.back().extent());
  // Records of a few fields are taken apart by shuffles, so each field counts as a row.
  const bool has_records =
      load && IsNarrow(computation.axes.back()) &&
      ir::StrideOf(load, computation.reduce_axes.back()) == computation.axes.back().extent();
  const bool has_long_rows = load &&
                             (has_records || IsContiguous(load, computation.reduce_axes.back())) &&
                             row >= std::min<double>(target.lanes() / 2.0, columns);
  // A contraction with a few columns would leave most lanes idle.
  if (stage.contraction &&
      (columns >= target.lanes() / 4.0 || !has_long_rows || row < target.lanes() / 2.0))
    return Stage::Kind::kRegisterTile;
  // Where a window slides along the rows, vectors of results need no combining of lanes.
  const bool slides = has_long_rows && IsContiguous(load, computation.axes.back()) &&
                      columns >= target.lanes() / 2.0;
  if (has_long_rows && !slides) return Stage::Kind::kRowReduce;
  const bool is_window =
      computation.outputs.size() == 1 &&
      (slides || ir::PointsOf(computation.reduce_axes, 2 * kMaxWindow) <= kMaxWindow);
  return is_window ? Stage::Kind::kRegisterTile : Stage::Kind::kColumnReduce;
}

const ir::Param* FindParam(const ir::Function& function, const ir::Buffer& buffer) {
  const auto param = std::ranges::find(function.params, buffer, &ir::Param::buffer);
  return param == function.params.end() ? nullptr : &*param;
}

}  // namespace

bool Context::IsConstant(const ir::Buffer& buffer) const {
  const ir::Param* param = FindParam(schedule.function(), buffer);
  return param != nullptr && param->access == ir::Access::kConstant;
}

bool Context::IsOutput(const ir::Buffer& buffer) const {
  const ir::Param* param = FindParam(schedule.function(), buffer);
  return param != nullptr && param->access == ir::Access::kOut;
}

bool Context::IsParam(const ir::Buffer& buffer) const {
  return FindParam(schedule.function(), buffer) != nullptr;
}

std::vector<LoopRef> Stage::Loops() const {
  std::vector<LoopRef> loops;
  for (const std::optional<LoopRef>& loop : spatial) {
    if (loop) loops.push_back(*loop);
  }
  loops.insert(loops.end(), reduce.begin(), reduce.end());
  return loops;
}

Stage StageOf(const Context& context, BlockRef block) {
  Stage stage{block, ir::ComputationOf(context.schedule.Get(block)).value()};
  const ir::Computation& computation = stage.computation;
  const std::vector<LoopRef> loops = context.schedule.GetLoops(block);
  const auto first_reduce = loops.end() - std::ssize(computation.reduce_axes);
  stage.spatial.assign(first_reduce - std::ssize(computation.axes), first_reduce);
  stage.reduce.assign(first_reduce, loops.end());
  stage.contraction = ir::MatchContraction(
      computation, [&](const ir::Buffer& buffer) { return context.IsConstant(buffer); });
  stage.kind = KindOf(stage, context.target);
  if (stage.kind != Stage::Kind::kRegisterTile) stage.contraction.reset();
  if (stage.kind == Stage::Kind::kMap) ChooseMapAxes(stage, context.target);
  if (stage.kind == Stage::Kind::kRowReduce && SharesRows(computation))
    stage.unrolled_axes = {static_cast<int>(computation.axes.size()) - 1};
  return stage;
}

std::vector<const ir::Computation*> ComputationsOf(std::span<const Stage> stages) {
  std::vector<const ir::Computation*> computations;
  for (const Stage& stage : stages) computations.push_back(&stage.computation);
  return computations;
}

}  // namespace cinter::schedule
