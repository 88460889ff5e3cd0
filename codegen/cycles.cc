#include "codegen/cycles.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cinn_ir/locality.h"
#include "cinn_ir/visit.h"

namespace cinter::codegen {
namespace {

using ir::Expr;
using ir::Op;

// Work is counted in slots. A core fills this many in a cycle, so that two multiplications, two
// additions and their loads take about one.
constexpr int64_t kSlotsPerCycle = 6;
constexpr int64_t kDivisionSlots = 5 * kSlotsPerCycle;
constexpr int64_t kHelperCallSlots = 40 * kSlotsPerCycle;
// What one core draws from the outer caches.
constexpr int64_t kBytesPerCycle = 24;
// Stands in for a number of iterations that only the data tells.
constexpr int64_t kUnknownTrips = 16;

// The cost of running a statement once.
struct Cost {
  Sym slots;
  std::vector<Sym> bytes;  // That it reads or writes, for each parameter.

  void Add(const Cost& other, const Sym& times = 1) {
    slots = slots + other.slots * times;
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = bytes[i] + other.bytes[i] * times;
  }
};

class Estimator {
 public:
  Estimator(const ir::Function& function, const Target& target)
      : function_(function), target_(target) {}

  Cost CostOf(const ir::Stmt& stmt) const {
    Cost cost{0, std::vector<Sym>(function_.params.size())};
    if (!stmt) return cost;
    ir::ForEachOwnExpr(stmt, [&](const Expr& e) { AddExpr(e, cost); });
    if (const auto* store = stmt.As<ir::Store>()) {
      AddAccess(store->buffer, store->indices[0], cost);
    } else if (const auto* branch = stmt.As<ir::If>()) {
      const Cost then = CostOf(branch->then);
      const Cost otherwise = CostOf(branch->otherwise);
      cost.Add(ir::Estimate(then.slots) >= ir::Estimate(otherwise.slots) ? then : otherwise);
    } else {
      const Sym trips = TripsOf(stmt);
      ir::ForEachChild(stmt, [&](const ir::Stmt& child) { cost.Add(CostOf(child), trips); });
    }
    return cost;
  }

 private:
  bool IsInner(const Sym& symbol) const {
    return std::ranges::none_of(function_.scalars,
                                [&](const Expr& scalar) { return ir::AsSym(scalar) == symbol; });
  }

  Sym TripsOf(const ir::Stmt& stmt) const {
    if (stmt.As<ir::While>() != nullptr) return kUnknownTrips;
    const auto* loop = stmt.As<ir::For>();
    if (loop == nullptr) return 1;
    const auto is_inner = [&](const Sym& symbol) { return IsInner(symbol); };
    const std::optional<Sym> most = UpperBound(loop->extent(), is_inner);
    if (!most || std::ranges::any_of(SymbolsOf(*most), is_inner)) return kUnknownTrips;
    return Max(*most, 0);
  }

  int64_t RegistersOf(DType dtype, int lanes) const {
    return (SizeOf(dtype) * lanes + target_.vector_bytes - 1) / target_.vector_bytes;
  }

  void AddExpr(const Expr& e, Cost& cost) const {
    const Op op = e.op();
    if (IsRareFallback(e)) return AddExpr(e.arg(2), cost);
    for (const Expr& arg : e->args) AddExpr(arg, cost);
    if (op == Op::kLoad) {
      AddAccess(e->buffer, e.arg(0), cost);
    } else if (op >= Op::kExp && op <= Op::kCall) {
      cost.slots = cost.slots + kHelperCallSlots * e.lanes();
    } else if (ir::IsElementwise(op)) {
      const bool divides = (op >= Op::kDiv && op <= Op::kFloorMod) || op == Op::kSqrt;
      cost.slots = cost.slots + (divides ? kDivisionSlots : 1) * RegistersOf(e.dtype(), e.lanes());
    }
  }

  void AddAccess(const ir::Buffer& buffer, const Expr& index, Cost& cost) const {
    if (buffer.scope() == ir::Scope::kLocal) return;
    const bool is_contiguous = index.op() == Op::kRamp && ir::AsSym(index.arg(1)) == Sym(1);
    cost.slots =
        cost.slots + (is_contiguous ? RegistersOf(buffer.dtype(), index.lanes()) : index.lanes());
    const auto param = std::ranges::find(function_.params, buffer, &ir::Param::buffer);
    if (param == function_.params.end()) return;
    Sym& bytes = cost.bytes[param - function_.params.begin()];
    bytes = bytes + SizeOf(buffer.dtype()) * index.lanes();
  }

  const ir::Function& function_;
  const Target& target_;
};

bool CallsHelper(const Expr& e) {
  return e.op() == Op::kCall || std::ranges::any_of(e->args, CallsHelper);
}

}  // namespace

bool IsRareFallback(const Expr& e) {
  return e.op() == Op::kIf && CallsHelper(e.arg(1)) && !CallsHelper(e.arg(2));
}

Sym EstimateCycles(const ir::Function& function, const ir::Stmt& phase, const Target& target) {
  const Cost cost = Estimator(function, target).CostOf(phase);
  // What is read again is taken to come from a near cache.
  Sym bytes;
  for (size_t i = 0; i < cost.bytes.size(); ++i) {
    bytes = bytes + Min(cost.bytes[i], function.params[i].buffer.bytes());
  }
  return FloorDiv(cost.slots, kSlotsPerCycle) + FloorDiv(bytes, kBytesPerCycle);
}

}  // namespace cinter::codegen
