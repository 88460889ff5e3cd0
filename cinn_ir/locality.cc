#include "cinn_ir/locality.h"

#include <algorithm>

#include "cinn_ir/approximate.h"
#include "cinn_ir/loads.h"
#include "cinn_ir/lookup.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"

namespace cinter::ir {
namespace {

bool AnyUses(std::span<const Expr> loads, const Sym& axis) {
  return std::ranges::any_of(loads, [&](const Expr& load) { return Uses(load, axis); });
}

}  // namespace

double Estimate(const Sym& e, int64_t size) {
  return Approximate(e, [size](const SymAtom& symbol) {
    if (symbol.kind == SymAtom::Kind::kIndex) return 0.0;
    const int64_t guess = size < kTypicalSize ? size : std::max(size, symbol.typical);
    return static_cast<double>(std::max(guess, symbol.lower));
  });
}

double PointsOf(std::span<const Sym> axes, int64_t size) {
  double points = 1;
  for (const Sym& axis : axes) points *= std::max(1.0, Estimate(axis.extent(), size));
  return points;
}

double PointsOf(const Computation& computation) {
  return PointsOf(computation.axes) * PointsOf(computation.reduce_axes);
}

bool IsStatic(const Computation& computation) {
  return std::ranges::all_of(ExtentsOf(AllAxesOf(computation)), &Sym::is_constant);
}

int CostOf(const Expr& value) {
  constexpr int kSlowCost = 10;
  int cost = 0;
  ForEachExpr(value, [&](const Expr& e) {
    const bool is_slow = (e.op() >= Op::kDiv && e.op() <= Op::kFloorMod) || e.op() >= Op::kSqrt;
    if (e.op() >= Op::kIf) cost += is_slow ? kSlowCost : 1;
  });
  return cost;
}

std::optional<Sym> SelectorOf(const Expr& e) {
  return e.op() == Op::kIf && e.arg(0).op() == Op::kEq ? AsSym(e.arg(0).arg(0)) : std::nullopt;
}

std::vector<Sym> AllAxesOf(const Computation& computation) {
  std::vector<Sym> axes = computation.axes;
  axes.insert(axes.end(), computation.reduce_axes.begin(), computation.reduce_axes.end());
  return axes;
}

std::vector<Sym> AxesUsedBy(const Expr& e, std::span<const Sym> axes) {
  std::vector<Sym> used;
  std::ranges::copy_if(axes, std::back_inserter(used),
                       [&](const Sym& axis) { return Uses(e, axis); });
  return used;
}

std::optional<Sym> StrideOf(const Expr& load, const Sym& axis) {
  if (!Uses(load, axis)) return 0;
  std::vector<Expr> indices(load->indices().begin(), load->indices().end());
  for (Expr& index : indices) {
    // What depends on data but not on the axis, as a gathered row does, is a fixed offset.
    while (!AsSym(index) && index.op() == Op::kAdd && !Uses(index.arg(0), axis))
      index = Expr(index.arg(1));
    if (AsSym(index)) continue;
    if (Uses(index, axis)) return std::nullopt;
    index = Sym(0);
  }
  const std::optional<Sym> offset = AsSym(FlatIndex(load->buffer.shape(), indices));
  return offset ? CoefficientOf(*offset, axis) : std::nullopt;
}

std::vector<Expr> WalksOf(const Computation& computation) {
  const std::vector<Sym> axes = AllAxesOf(computation);
  ExprMap stand_ins;
  std::vector<Expr> loads;
  const std::function<void(const Expr&)> visit = [&](const Expr& e) {
    if (e.op() == Op::kLoad) loads.push_back(Substitute(e, stand_ins));
    for (size_t a = 0; a < e->args.size(); ++a) {
      if (e.op() == Op::kLet && a == 2 && !IsFloat(e.arg(0).dtype())) {
        Sym used = 0;
        for (const Sym& axis : AxesUsedBy(Substitute(e.arg(1), stand_ins), axes))
          used = used + axis;
        stand_ins.emplace_back(e.arg(0), Cast(e.arg(0).dtype(), Cast(DType::kFloat64, used)));
      }
      visit(e->args[a]);
    }
  };
  ForEachRoot(computation, visit);
  return loads;
}

Expr DominantLoad(const Computation& computation) {
  const std::vector<Sym> axes = AllAxesOf(computation);
  const std::vector<Expr> loads = WalksOf(computation);
  const auto best = std::ranges::max_element(
      loads, {}, [&](const Expr& load) { return PointsOf(AxesUsedBy(load, axes)); });
  return best == loads.end() ? Expr() : *best;
}

std::optional<Contraction> MatchContraction(const Computation& computation,
                                            const ConstantTest& is_constant) {
  if (computation.outputs.size() != 1 || computation.axes.empty() ||
      computation.reduce_axes.empty())
    return std::nullopt;
  Contraction contraction;
  std::vector<Expr> others;
  for (const Expr& load : WalksOf(computation)) {
    if (AxesUsedBy(load, computation.reduce_axes).empty() || IsLookup(load)) continue;
    (Uses(load, computation.axes.back()) ? contraction.panels : others).push_back(load);
  }
  if (contraction.panels.empty() || others.empty()) return std::nullopt;
  for (int a = 0; a < computation.axes.size(); ++a) {
    if (!AnyUses(contraction.panels, computation.axes[a])) {
      contraction.rows.push_back(a);
    } else if (!AnyUses(others, computation.axes[a])) {
      contraction.columns.push_back(a);
    }
  }
  contraction.has_constant_panels = std::ranges::all_of(contraction.panels, [&](const Expr& load) {
    return is_constant(load->buffer) && IsDirectLoad(load);
  });
  if (contraction.rows.empty() && !contraction.has_constant_panels) return std::nullopt;
  return contraction;
}

}  // namespace cinter::ir
