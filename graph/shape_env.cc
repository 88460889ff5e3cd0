#include "graph/shape_env.h"

#include <glog/logging.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/sym_rewrite.h"
#include "cinn_ir/locality.h"

namespace cinter::graph {
namespace {

bool IsStrided(const SymAtom& atom) {
  return atom.kind == SymAtom::Kind::kFloorDiv && atom.b.is_constant() && atom.b.value() > 0;
}

// Whether the size never falls as its symbols grow.
bool Rises(const Sym& size) {
  return std::ranges::all_of(size.terms(), [](const SymTerm& term) {
    const SymAtom& atom = *term.factors.front();
    return term.coefficient > 0 && term.factors.size() == 1 &&
           (atom.is_symbol() || (IsStrided(atom) && Rises(atom.a)));
  });
}

}  // namespace

Sym ShapeEnv::NewSize(std::string name, int64_t value) {
  CHECK_GE(value, 1);
  return Keep(Sym::Size(std::move(name), 1), value);
}

Sym ShapeEnv::Keep(const Sym& symbol, int64_t value) {
  values_[symbol.atom()] = value;
  return symbols_.emplace_back(symbol);
}

void ShapeEnv::NoteSize(const Sym& size) {
  if (size.is_constant()) return;
  NoteStrides(size, 1);
  if (size.lower() >= 1 || !guard_set_.contains(size - 1) || !Rises(size)) return;
  const std::vector<Sym> symbols = SymbolsOf(size);
  if (symbols.size() != 1) return;
  const auto leaves_it_empty = [&](int64_t value) {
    return Evaluate(size, [&](const SymAtom& /*symbol*/) { return value; }) < 1;
  };
  const auto values = std::views::iota(int64_t{1}, ValueOf(symbols[0]) + 1);
  Raise(symbols[0], *std::ranges::partition_point(values, leaves_it_empty), 0);
}

void ShapeEnv::NoteStrides(const Sym& size, int64_t stride) {
  constexpr int64_t kLeastQuotient = 16;
  constexpr int64_t kLongestStride = 1 << 16;
  for (const SymTerm& term : size.terms()) {
    for (const auto& atom : term.factors) {
      const int64_t by = IsStrided(*atom) ? std::min(atom->b.value(), kLongestStride) : 1;
      const int64_t total = std::min(stride * by / std::abs(term.coefficient), kLongestStride);
      if (IsStrided(*atom)) {
        NoteStrides(atom->a, total);
      } else if (atom->is_symbol() && total * kLeastQuotient > ir::kTypicalSize) {
        Raise(Sym::Of(atom), 1, total * kLeastQuotient);
      }
    }
  }
}

void ShapeEnv::Raise(const Sym& size, int64_t least, int64_t typical) {
  const Sym symbol = Resolve(size);
  if (!symbol.is_symbol() || (least <= symbol.lower() && typical <= symbol.atom()->typical)) return;
  const Sym raised = Keep(Sym::Size(symbol.name(), std::max(least, symbol.lower()),
                                    std::max(typical, symbol.atom()->typical)),
                          ValueOf(symbol));
  solutions_[symbol] = raised;
  for (DerivedSize& derived : derived_) {
    if (derived.size == symbol) derived.size = raised;
  }
  is_stale_ = true;
}

std::optional<Sym> ShapeEnv::Derive(const Formula& formula) {
  for (const DerivedSize& known : ResolvedDerivations()) {
    if (known.formula == formula) return known.size;
  }
  const auto value = formula.Evaluate([&](const Sym& size) { return ValueOf(size); });
  if (!value) return std::nullopt;
  derived_.push_back({NewSize(Str("derived", derived_.size()), *value), formula});
  return derived_.back().size;
}

std::vector<DerivedSize> ShapeEnv::ResolvedDerivations() {
  std::vector<DerivedSize> resolved = derived_;
  for (auto& [size, formula] : resolved) {
    size = Resolve(size);
    for (Formula::Step& step : formula.steps) step.size = Resolve(step.size);
  }
  return resolved;
}

int64_t ShapeEnv::ValueOf(const Sym& size) const {
  if (size.is_constant()) return size.value();
  return Evaluate(size, [&](const SymAtom& symbol) {
    const auto found = values_.find(&symbol);
    CHECK(found != values_.end()) << symbol.name << " was not made by NewSize";
    return found->second;
  });
}

bool ShapeEnv::LessEqual(const Sym& a, const Sym& b) {
  const bool holds = ValueOf(a) <= ValueOf(b);
  if (!a.is_constant() || !b.is_constant()) GuardNonNegative(holds ? b - a : a - b - 1);
  return holds;
}

bool ShapeEnv::Equal(const Sym& a, const Sym& b) {
  if (a == b) return true;
  if (ValueOf(a) != ValueOf(b)) return LessEqual(a, b) && LessEqual(b, a);
  const Sym zero = Resolve(a - b);
  if (!ProveEqual(zero, 0) && !EliminateSymbol(zero)) {
    GuardNonNegative(zero);
    GuardNonNegative(-zero);
  }
  return true;
}

Sym ShapeEnv::Min(const Sym& a, const Sym& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  if (ProveLessEqual(a, b)) return a;
  if (ProveLessEqual(b, a)) return b;
  // On a tie, a constant is taken for a bound that the other size usually stays within.
  const bool take_a = ValueOf(a) == ValueOf(b) ? !a.is_constant() : ValueOf(a) < ValueOf(b);
  GuardNonNegative(take_a ? b - a : a - b);
  return take_a ? a : b;
}

Sym ShapeEnv::WithoutMinMax(const Sym& size) {
  const auto decide = [&](const std::shared_ptr<const SymAtom>& atom) {
    if (atom->is_symbol()) return Sym::Of(atom);
    const Sym a = WithoutMinMax(atom->a);
    const Sym b = WithoutMinMax(atom->b);
    if (atom->kind == SymAtom::Kind::kMin) return Min(a, b);
    if (atom->kind == SymAtom::Kind::kMax) return Max(a, b);
    return atom->kind == SymAtom::Kind::kMod ? Mod(a, b) : FloorDiv(a, b);
  };
  return MapAtoms(size, decide);
}

int64_t ShapeEnv::Fix(const Sym& size) {
  const int64_t value = ValueOf(size);
  Equal(size, value);
  return value;
}

void ShapeEnv::SetApartOne(const Sym& size) {
  if (variants_ == Variants::kMany && size.is_symbol()) Equal(size, 1);
}

Sym ShapeEnv::Unify(const Sym& a, const Sym& b) {
  if (!Equal(a, b)) Fail("sizes ", Describe(a), " and ", Describe(b), " differ");
  return b.is_constant() || (b.is_symbol() && !a.is_constant()) ? b : a;
}

Shape ShapeEnv::Unify(const Shape& a, const Shape& b) {
  if (!std::ranges::equal(a, b, [&](const Sym& x, const Sym& y) { return Equal(x, y); })) {
    Fail("shapes ", Describe(a), " and ", Describe(b), " differ");
  }
  Shape common;
  for (size_t d = 0; d < a.size(); ++d) common.push_back(Unify(a[d], b[d]));
  return common;
}

Shape ShapeEnv::Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape result = a;
  for (size_t d = 0; d < b.size(); ++d) {
    Sym& size = result[a.size() - b.size() + d];
    if (b[d] == 1 || b[d] == size) continue;
    if (size != 1 && ValueOf(size) == ValueOf(b[d])) {
      size = Unify(size, b[d]);
    } else if (ValueOf(size) == 1) {
      Fix(size);
      size = b[d];
    } else if (ValueOf(b[d]) == 1) {
      Fix(b[d]);
    } else {
      Fail("shapes ", Describe(a), " and ", Describe(b), " do not broadcast");
    }
  }
  return result;
}

std::string ShapeEnv::Describe(const Sym& size) const {
  return size.is_constant() ? Str(size) : Str(size, "=", ValueOf(size));
}

std::string ShapeEnv::Describe(const Shape& shape) const {
  std::string text;
  for (const Sym& size : shape) text += (text.empty() ? "" : ", ") + Describe(size);
  return "[" + text + "]";
}

bool ShapeEnv::Restart() {
  guards_.clear();
  guard_set_.clear();
  return std::exchange(is_stale_, false);
}

SymMap ShapeEnv::SolutionsIn(const Sym& size) const {
  SymMap solutions;
  for (const Sym& symbol : SymbolsOf(size)) {
    if (const auto found = solutions_.find(symbol); found != solutions_.end())
      solutions.emplace_back(*found);
  }
  return solutions;
}

Sym ShapeEnv::Resolve(Sym size) {
  for (SymMap steps; !(steps = SolutionsIn(size)).empty(); size = Substitute(size, steps)) {
    // Halves each chain of solutions on the way, so that none is walked often.
    for (auto& [symbol, solution] : steps)
      solutions_[symbol] = solution = Substitute(solution, SolutionsIn(solution));
  }
  return size;
}

void ShapeEnv::GuardNonNegative(const Sym& size) {
  if (guard_set_.insert(size).second && !ProveNonNegative(size)) guards_.push_back(size);
}

// A symbol is replaced only by a size that is known to be in its range. Of `total` and `past` in
// total == past + 1, that picks `total`.
bool ShapeEnv::EliminateSymbol(const Sym& zero) {
  std::vector<Sym> newest_first = SymbolsOf(zero);
  std::ranges::reverse(newest_first);
  // A run must know a formula's operands before its result, so none is replaced by a later one.
  const auto latest_derived = std::ranges::find_if(newest_first, [&](const Sym& symbol) {
    return std::ranges::count(derived_, symbol, &DerivedSize::size) > 0;
  });
  if (latest_derived != newest_first.end()) newest_first = {*latest_derived};
  for (const Sym& symbol : newest_first) {
    const std::optional<Sym> factor = CoefficientOf(zero, symbol);
    if (!factor || !(ProveLess(0, *factor) || ProveLess(*factor, 0))) continue;
    const std::optional<Sym> solution = ExactDiv(*factor * symbol - zero, *factor);
    if (!solution || !ProveLess(0, *solution)) continue;
    solutions_[symbol] = *solution;
    is_stale_ = true;
    return true;
  }
  return false;
}

}  // namespace cinter::graph
