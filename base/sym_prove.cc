// Proofs and bounds. Both take out one atom at a time, newest first: an inner loop's variable gives
// way to its extent, which may then cancel against the outer variables.
#include <algorithm>

#include "base/error.h"
#include "base/sym.h"
#include "base/sym_internal.h"

namespace cinter {
namespace {

using sym_internal::AtomPtr;
using sym_internal::Isolate;
using Kind = SymAtom::Kind;

int DepthOf(const SymAtom& atom) {
  if (atom.is_symbol()) return 0;
  int depth = 0;
  for (const Sym* operand : {&atom.a, &atom.b}) {
    for (const SymTerm& term : operand->terms()) {
      for (const AtomPtr& factor : term.factors) depth = std::max(depth, DepthOf(*factor));
    }
  }
  return depth + 1;
}

// An atom goes before those inside it, so that x - x / 8 * 8 cancels whatever x is.
bool GoesBefore(const SymAtom& a, const SymAtom& b) {
  const int deeper = a.serial == b.serial ? DepthOf(a) - DepthOf(b) : 0;
  return deeper != 0 ? deeper > 0 : sym_internal::Compare(a, b) > 0;
}

// The factor of `e` to take out first, of those that pass `filter`.
template <class Filter>
AtomPtr NewestAtom(const Sym& e, const Filter& filter) {
  AtomPtr newest;
  for (const SymTerm& term : e.terms()) {
    for (const AtomPtr& factor : term.factors) {
      if ((!newest || GoesBefore(*factor, *newest)) && filter(factor)) {
        newest = factor;
      }
    }
  }
  return newest;
}

// Sizes vary independently, so such a sum reaches its constant bounds.
bool IsLinearInSizes(const Sym& e) {
  return std::ranges::all_of(e.terms(), [](const SymTerm& term) {
    return term.factors.size() == 1 && term.factors[0]->kind == Kind::kSize;
  });
}

class Prover {
 public:
  bool NonNegative(const Sym& e) {
    if (e.lower() >= 0) return true;
    if (e.upper() < 0 || IsLinearInSizes(e) || --steps_left_ < 0) return false;
    const AtomPtr atom = NewestAtom(e, [](const AtomPtr&) { return true; });
    const auto [scale, rest] = Isolate(e, *atom);
    if (NonNegative(scale)) return WithLowerBound(*atom, scale, rest);
    return NonNegative(-scale) && WithUpperBound(*atom, scale, rest);
  }

 private:
  // Whether scale * atom + rest >= 0, for a scale that is not negative.
  bool WithLowerBound(const SymAtom& atom, const Sym& scale, const Sym& rest) {
    const auto holds_at = [&](const Sym& value) { return NonNegative(scale * value + rest); };
    if (atom.kind == Kind::kMin) return holds_at(atom.a) && holds_at(atom.b);
    if (atom.kind == Kind::kMax) return holds_at(atom.a) || holds_at(atom.b);
    if (atom.lower > -Sym::kInfinity && holds_at(atom.lower)) return true;
    // b * (a / b) >= a - b + 1, and a multiple of b that exceeds -b is not negative.
    return atom.kind == Kind::kFloorDiv && atom.b.lower() >= 1 &&
           NonNegative(scale * (atom.a - atom.b + 1) + atom.b * rest + atom.b - 1);
  }

  // The same, for a scale that is not positive.
  bool WithUpperBound(const SymAtom& atom, const Sym& scale, const Sym& rest) {
    const auto holds_at = [&](const Sym& value) { return NonNegative(scale * value + rest); };
    switch (atom.kind) {
      case Kind::kSize:
        return false;
      case Kind::kIndex:
        return holds_at(atom.a - 1);
      case Kind::kMin:
        return holds_at(atom.a) || holds_at(atom.b);
      case Kind::kMax:
        return holds_at(atom.a) && holds_at(atom.b);
      case Kind::kFloorDiv:
        return atom.b.lower() >= 1 && NonNegative(scale * atom.a + atom.b * rest + atom.b - 1);
      case Kind::kMod:
        return atom.b.lower() >= 1 &&
               (holds_at(atom.b - 1) || (NonNegative(atom.a) && holds_at(atom.a)));
    }
    return false;
  }

  int steps_left_ = 96;
};

bool Varies(const AtomPtr& atom, const SymbolFilter& varies) {
  if (atom->is_symbol()) return varies(Sym::Of(atom));
  return std::ranges::any_of(SymbolsOf(Sym::Of(atom)), varies);
}

// One end of the range of a symbol, quotient or remainder that varies.
std::optional<Sym> EndOf(const SymAtom& atom, bool upper, const SymbolFilter& varies) {
  if (atom.kind == Kind::kIndex) return upper ? atom.a - 1 : 0;
  if (atom.kind == Kind::kMod && atom.b.lower() >= 1) return upper ? atom.b - 1 : 0;
  if (atom.kind == Kind::kFloorDiv && atom.b.lower() >= 1 &&
      std::ranges::none_of(SymbolsOf(atom.b), varies)) {
    if (const auto end = upper ? UpperBound(atom.a, varies) : LowerBound(atom.a, varies)) {
      return FloorDiv(*end, atom.b);
    }
  }
  const int64_t end = upper ? atom.upper : atom.lower;
  return std::abs(end) == Sym::kInfinity ? std::nullopt : std::optional<Sym>(end);
}

}  // namespace

bool ProveNonNegative(const Sym& e) {
  try {
    return Prover().NonNegative(e);
  } catch (const Error&) {
    return false;  // A coefficient overflowed on the way.
  }
}

bool ProveEqual(const Sym& a, const Sym& b) {
  return a == b || (ProveLessEqual(a, b) && ProveLessEqual(b, a));
}

std::optional<Sym> UpperBound(const Sym& e, const SymbolFilter& varies) {
  const AtomPtr atom = NewestAtom(e, [&](const AtomPtr& factor) { return Varies(factor, varies); });
  if (!atom) return e;
  const auto [scale, rest] = Isolate(e, *atom);
  const bool rises = ProveNonNegative(scale);
  if (!rises && !ProveNonNegative(-scale)) return std::nullopt;
  if (atom->kind == Kind::kMin || atom->kind == Kind::kMax) {
    // The rest goes into each side, where it may cancel: i * 8 + min(8, n - i * 8) is at most n.
    const std::optional<Sym> a = UpperBound(scale * atom->a + rest, varies);
    const std::optional<Sym> b = UpperBound(scale * atom->b + rest, varies);
    const bool either_bounds = (atom->kind == Kind::kMin) == rises;
    if (a && b) return either_bounds ? Min(*a, *b) : Max(*a, *b);
    if (!either_bounds) return std::nullopt;
    return a ? a : b;
  }
  const std::optional<Sym> end = EndOf(*atom, rises, varies);
  return end ? UpperBound(scale * *end + rest, varies) : std::nullopt;
}

std::optional<Sym> LowerBound(const Sym& e, const SymbolFilter& varies) {
  const std::optional<Sym> bound = UpperBound(-e, varies);
  return bound ? std::optional(-*bound) : std::nullopt;
}

}  // namespace cinter
