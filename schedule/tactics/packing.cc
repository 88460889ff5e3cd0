#include "schedule/tactics/packing.h"

#include <algorithm>

#include "cinn_ir/access.h"
#include "cinn_ir/loads.h"
#include "cinn_ir/lookup.h"
#include "cinn_ir/visit.h"
#include "schedule/tactics/prefetch.h"
#include "schedule/tactics/vector_loops.h"

namespace cinter::schedule {
namespace {

using ir::Expr;
using ir::Op;

bool ReadsOnlyConstants(const Context& context, const Expr& e) {
  if (e.op() == Op::kLoad && !context.IsConstant(e->buffer)) return false;
  if (!std::ranges::all_of(SymbolsOf(e->index),
                           [](const Sym& s) { return s.is_index() && s.extent().is_constant(); }))
    return false;
  return std::ranges::all_of(e->args,
                             [&](const Expr& arg) { return ReadsOnlyConstants(context, arg); });
}

bool IsAlwaysInBounds(const Expr& e) {
  if (e.op() != Op::kLoad)
    return e.op() != Op::kCheck && std::ranges::all_of(e->args, IsAlwaysInBounds);
  const std::optional<Sym> offset = AsSym(ir::FlatIndex(e->buffer.shape(), e->indices()));
  return offset && ProveNonNegative(*offset) && ProveLess(*offset, e->buffer.elements());
}

bool CanFail(const Expr& node) {
  return node.op() == Op::kCheck || (node.op() == Op::kLoad && !ir::IsLookup(node));
}

// Finds the parts of a stage's value that are worth copying.
class OperandFinder {
 public:
  OperandFinder(const Context& context, const Stage& stage) : context_(context), stage_(stage) {
    const ir::Computation& computation = stage.computation;
    can_pad_ = stage.contraction && !Uses(computation.where, computation.axes.back()) &&
               computation.init.empty();
    Search(computation.values[0]);
  }

  std::vector<Expr> operands() const { return Distinct(operands_); }
  bool can_pad() const { return can_pad_ && !operands_.empty(); }

 private:
  static bool HasFreeVariables(const Expr& e) {
    std::vector<Expr> bound;
    bool found = false;
    ir::ForEachExpr(e, [&](const Expr& node) {
      if (node.op() == Op::kLet) bound.push_back(node.arg(0));
      found = found || (node.op() == Op::kVar && std::ranges::none_of(bound, [&](const Expr& var) {
                          return var.SameAs(node);
                        }));
    });
    return found;
  }

  bool UsesRows(const Expr& e) const {
    return std::ranges::any_of(stage_.contraction->rows,
                               [&](int row) { return Uses(e, stage_.computation.axes[row]); });
  }

  // Weights are copied as they are stored, so that one which is dequantised stays small. Of any
  // other operand, the copy does the arithmetic too.
  bool IsOperand(const Expr& e) const {
    if (HasFreeVariables(e)) return false;
    if (!stage_.contraction) {
      return e.op() == Op::kLoad && ReadsOnlyConstants(context_, e) &&
             ir::StrideOf(e, stage_.computation.axes.back()) != Sym(1);
    }
    if (e.op() == Op::kLoad) return !IsReadOnce(e);
    if (UsesRows(e)) return false;
    return e.op() == Op::kIf ||
           (!ReadsOnlyConstants(context_, e) && !stage_.contraction->has_constant_panels);
  }

  void Search(const Expr& e) {
    if (e.op() == Op::kIndex) return;
    if (!Uses(e, stage_.computation.axes.back())) {
      // A variable may hold what was loaded along the axis.
      ir::ForEachExpr(e, [&](const Expr& node) {
        if (CanFail(node) && HasFreeVariables(node) && HasFreeVariables(e)) can_pad_ = false;
      });
    } else if (ir::IsLookup(e)) {
      Search(e.arg(0));
    } else if (IsOperand(e) && (!stage_.computation.where || IsAlwaysInBounds(e))) {
      operands_.push_back(e);
    } else if (e.op() == Op::kIf || CanFail(e)) {
      // A guard keeps loads in bounds, which a copy made ahead would not be. Nor may padding reach
      // a check.
      can_pad_ = false;
    } else {
      for (const Expr& arg : e->args) Search(arg);
    }
  }

  // A copy that one tile reads once gains nothing, if the operand has whole vectors as it is.
  bool IsReadOnce(const Expr& load) const {
    const ir::Computation& computation = stage_.computation;
    double rows = 1;
    for (const int row : stage_.contraction->rows)
      rows *= ir::Estimate(computation.axes[row].extent());
    return !ReadsOnlyConstants(context_, load) && rows <= static_cast<double>(stage_.tile.rows) &&
           ir::StrideOf(load, computation.axes.back()) == Sym(1) &&
           ir::Estimate(computation.axes.back().extent()) >= 2 * context_.target.lanes();
  }

  const Context& context_;
  const Stage& stage_;
  std::vector<Expr> operands_;
  bool can_pad_ = false;
};

}  // namespace

std::vector<Pack> CacheOperands(const Context& context, const Stage& stage) {
  const OperandFinder finder(context, stage);
  const std::vector<Sym> axes = ir::AllAxesOf(stage.computation);
  const int last = static_cast<int>(stage.spatial.size()) - 1;
  std::vector<Pack> packs;
  for (const Expr& operand : finder.operands()) {
    Pack pack{.is_constant = ReadsOnlyConstants(context, operand),
              .is_padded = finder.can_pad(),
              .columns = stage.tile.columns};
    std::vector<int> used;
    for (int a = 0; a < axes.size(); ++a) {
      if (a == last || !Uses(operand, axes[a])) continue;
      used.push_back(a);
      if (a > last) ++pack.reduce_rank;
    }
    used.push_back(last);
    pack.block = context.schedule.CacheOperand(stage.block, operand, used);
    packs.push_back(pack);
  }
  if (finder.can_pad()) context.schedule.PadAxis(stage.block, last, stage.tile.columns);
  return packs;
}

void PackAlongRows(const Context& context, const Stage& stage) {
  const std::vector<Sym> axes = ir::AllAxesOf(stage.computation);
  for (const Expr& load : Distinct(LoadsOf(stage.computation))) {
    if (!ReadsOnlyConstants(context, load) || !Uses(load, axes.back()) || !IsAlwaysInBounds(load) ||
        ir::StrideOf(load, axes.back()) == Sym(1))
      continue;
    std::vector<int> used;
    for (int a = 0; a < axes.size(); ++a) {
      if (Uses(load, axes[a])) used.push_back(a);
    }
    context.schedule.CacheOperand(stage.block, load, used);
  }
}

void SchedulePack(const Context& context, const Pack& pack) {
  IRSchedule& schedule = context.schedule;
  Stage stage = StageOf(context, pack.block);
  const int last = static_cast<int>(stage.spatial.size()) - 1;
  const int outer_rank = last - pack.reduce_rank;

  // From (outer…, reduce…, column) to (outer…, panel, reduce…, column in the panel).
  std::vector<IRSchedule::LayoutPart> layout(last);
  for (int d = 0; d < last; ++d) layout[d].dimension = d;
  layout.insert(layout.begin() + outer_rank, {last, pack.columns});
  layout.push_back({last, 1, pack.columns});
  schedule.TransformLayout(pack.block, layout);

  const std::vector<LoopRef> parts = schedule.Split(*stage.spatial.back(), {-1, pack.columns});
  stage.spatial.back() = parts[1];
  std::vector<LoopRef> order = stage.Loops();
  order.insert(order.begin() + outer_rank, parts[0]);
  schedule.Reorder(order);
  if (pack.is_constant) {
    for (int l = 0; l <= outer_rank; ++l) schedule.Parallel(order[l]);
    // It runs once, so the shortest code is the quickest.
    schedule.Vectorize(schedule.Split(parts[1], {-1, context.target.lanes()})[1]);
  } else {
    if (stage.transposed_axis < outer_rank) stage.transposed_axis.reset();
    std::fill_n(stage.spatial.begin(), outer_rank, std::nullopt);
    VectorizeMap(context, stage);
    if (IsPlain(stage) && pack.reduce_rank > 0) PrefetchRowsAhead(context, stage);
  }
}

bool IsPadded(std::span<const Pack> packs) { return !packs.empty() && packs[0].is_padded; }

ir::Buffer PackedBufferOf(const Context& context, const Pack& pack) {
  return ir::UsesOf(context.schedule.Get(pack.block).body).writes.at(0);
}

}  // namespace cinter::schedule
