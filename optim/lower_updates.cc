#include "optim/lower_updates.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "cinn_ir/visit.h"
#include "optim/lets.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;

Expr CombineBuiltin(Op op, const Expr& old, const Expr& value) {
  if (op == Op::kAdd && value.op() == Op::kMul && IsFloat(value.dtype())) {
    return ir::Make(Op::kFma, {value.arg(0), value.arg(1), old});
  }
  if (op == Op::kAdd && value.op() == Op::kDot4)
    return WithArgs(value, {value.arg(0), value.arg(1), value.arg(2) + old});
  return ir::Make(op, {old, value});
}

// Combines the lanes of a tuple of vectors, one half with the other.
std::vector<Expr> CombineLanes(const ir::Reducer& reducer, std::vector<Expr> values, Lets& lets) {
  if (const std::optional<Op> op = reducer.builtin()) return {ir::ReduceLanes(*op, values[0])};
  for (int lanes = values[0].lanes(); lanes > 1; lanes = values[0].lanes()) {
    values = lets.Add("lanes", values);
    const int half = (lanes + 1) / 2;
    const auto halves_from = [&](int first) {
      std::vector<int> picks(half);
      std::iota(picks.begin(), picks.end(), first);
      std::vector<Expr> halves;
      for (size_t t = 0; t < values.size(); ++t) {
        // An odd number of lanes is made up with the identity.
        halves.push_back(first + half > lanes ? ir::Shuffle({values[t], reducer.identity[t]}, picks)
                                              : ir::Shuffle({values[t]}, picks));
      }
      return lets.Add("half", halves);
    };
    const std::vector<Expr> low = halves_from(0);
    values = reducer.Combine(low, halves_from(half));
    for (Expr& value : values) value = ir::Broadcast(value, half);
  }
  return values;
}

bool Reads(const Expr& e, const std::vector<ir::Buffer>& buffers) {
  return std::ranges::count(buffers, e->buffer) > 0 ||
         std::ranges::any_of(e->args, [&](const Expr& arg) { return Reads(arg, buffers); });
}

// Lanes that may have the same target take their steps one after another.
Stmt LowerAnyUpdate(const ir::Update& update) {
  const int lanes = update.values.front().lanes();
  const auto is_scalar = [](const Expr& index) { return index.lanes() == 1; };
  if (std::ranges::all_of(update.indices, is_scalar) || HasDistinctTargets(update)) {
    return LowerUpdate(update);
  }
  Lets lets;
  const ir::Update whole{update.reducer, update.targets, lets.Add("index", update.indices),
                         lets.Add("value", update.values)};
  std::vector<Stmt> steps;
  for (int lane = 0; lane < lanes; ++lane) {
    const Stmt step = ir::MapExprs(
        whole, [&](const Expr& e) { return e.lanes() == 1 ? e : ir::Shuffle({e}, {lane}); });
    steps.push_back(LowerUpdate(*step.As<ir::Update>()));
  }
  return lets.Around(ir::Sequence(steps));
}

}  // namespace

ir::Function LowerUpdates(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, [](const Stmt& stmt) {
                    return stmt.As<ir::Update>() ? LowerAnyUpdate(*stmt.As<ir::Update>()) : stmt;
                  }));
}

bool HasDistinctTargets(const ir::Update& update) {
  return std::ranges::any_of(update.indices, [](const Expr& index) {
    const std::optional<Sym> stride = index.op() == Op::kRamp ? AsSym(index.arg(1)) : std::nullopt;
    return stride && (stride->lower() > 0 || stride->upper() < 0);
  });
}

Stmt LowerUpdate(const ir::Update& update, const Expr& mask) {
  Lets lets;
  std::vector<Expr> indices = update.indices;
  for (Expr& index : indices) {
    if (Reads(index, update.targets)) index = lets.Add("index", index);
  }
  std::vector<Expr> old;
  for (const ir::Buffer& target : update.targets) old.push_back(ir::Load(target, indices, mask));
  std::vector<Expr> values = update.values;
  if (old.front().lanes() == 1) values = CombineLanes(update.reducer, values, lets);
  std::vector<Expr> results;
  if (const std::optional<Op> op = update.reducer.builtin()) {
    results = {CombineBuiltin(*op, old.front(), values.front())};
  } else {
    values = lets.Add("value", values);
    results = update.reducer.Combine(lets.Add("old", old), values);
  }
  // The results use only the lets, so no store can change a later one.
  std::vector<Stmt> stores;
  for (size_t t = 0; t < results.size(); ++t) {
    stores.emplace_back(
        ir::Store{update.targets[t], indices, ir::Broadcast(results[t], old[t].lanes()), mask});
  }
  return lets.Around(ir::Sequence(stores));
}

}  // namespace cinter::optim
