// Equal indices are equal digit by digit. So an equation between two indices is cut into smaller
// ones, and the quotients and remainders of a fused loop are joined again, until one side and the
// other are the same loop variable.
#include "schedule/same_iteration.h"

#include <algorithm>
#include <optional>

#include "schedule/guards.h"

namespace cinter::schedule {
namespace {

// `a` in the first access's iteration equals `b` in the second's.
struct Equation {
  Sym a;
  Sym b;
};

// value = high * radix + low.
struct Digits {
  Sym high;
  Sym low;
};

Digits DigitsOf(const Sym& value, const Sym& radix) {
  Digits digits{0, value.offset()};
  for (const SymTerm& term : value.terms()) {
    const Sym whole = Sym::Of(term);
    if (const std::optional<Sym> quotient = ExactDiv(whole, radix)) {
      digits.high = digits.high + *quotient;
    } else {
      digits.low = digits.low + whole;
    }
  }
  return digits;
}

bool IsDigit(const Sym& low, const Sym& radix, const ir::BufferAccess& access) {
  if (Follows(low, access.facts) && Follows(radix - low - 1, access.facts)) return true;
  // Lanes cannot carry the sum past the radix if both it and the rest are whole vectors.
  return std::ranges::any_of(SymbolsOf(low), [&](const Sym& lane) {
    return lane.is_index() && lane.extent().is_constant() && lane.upper() > 0 &&
           CoefficientOf(low, lane) == Sym(1) && ExactDiv(radix, lane.extent()) &&
           ExactDiv(low - lane, lane.extent()) && IsDigit(low - lane, radix, access);
  });
}

int CountQuotients(const Sym& e) {
  return std::ranges::count(e.terms(), SymAtom::Kind::kFloorDiv,
                            [](const SymTerm& term) { return term.factors.back()->kind; });
}

// An index that takes one value is 0.
Sym WithoutUnitIndices(const Sym& e) {
  SymMap zeros;
  for (const Sym& symbol : SymbolsOf(e)) {
    if (symbol.upper() == 0) zeros.emplace_back(symbol, 0);
  }
  return Substitute(e, zeros);
}

class Solver {
 public:
  Solver(const ir::BufferAccess& a, const ir::BufferAccess& b, std::span<const Sym> loops)
      : a_(a), b_(b) {
    std::ranges::copy_if(loops, std::back_inserter(open_), [](auto& v) { return v.upper() > 0; });
  }

  std::vector<Sym> Solve() && {
    for (size_t d = 0; d < a_.indices.size(); ++d) {
      if (AreApart(a_.indices[d], b_.indices[d])) return {};
      if (UsesOpenLoop(a_.indices[d])) {
        Deduce({WithoutUnitIndices(a_.indices[d]), WithoutUnitIndices(b_.indices[d])});
      }
    }
    while (!open_.empty() && JoinOneRemainder()) {
    }
    return std::move(open_);
  }

 private:
  bool UsesOpenLoop(const Sym& e) const {
    return std::ranges::any_of(open_, [&](const Sym& loop) { return Uses(e, loop); });
  }

  bool Varies(const Sym& e) const {
    const auto is_used = [&](const Sym& symbol) { return Uses(e, symbol); };
    return UsesOpenLoop(e) || std::ranges::any_of(a_.inner, is_used) ||
           std::ranges::any_of(b_.inner, is_used);
  }

  // Whether two indices are never equal, like i and i + 1 for a fixed i.
  bool AreApart(const Sym& a, const Sym& b) const {
    return a.offset() != b.offset() && !Varies(a) && (a - b).is_constant();
  }

  Sym FixedPart(const Sym& e) const {
    Sym fixed = e.offset();
    for (const SymTerm& term : e.terms()) {
      if (const Sym value = Sym::Of(term); !Varies(value)) fixed = fixed + value;
    }
    return fixed;
  }

  // What the term's varying factors are multiplied by, without its sign.
  Sym ScaleOf(SymTerm term) const {
    term.coefficient = std::abs(term.coefficient);
    std::erase_if(term.factors, [&](const auto& factor) { return Varies(Sym::Of(factor)); });
    return Sym::Of(term);
  }

  void Deduce(Equation equation) {
    if (!UsesOpenLoop(equation.a)) return;
    if (!equation.a.is_symbol()) {
      const Sym fixed = FixedPart(equation.a);
      equation = {equation.a - fixed, equation.b - fixed};
    }
    const bool alike = equation.a == equation.b;
    if (alike && equation.a.terms().size() == 1) {
      SymTerm term = equation.a.terms().front();
      term.coefficient = 1;
      equation.a = equation.b = Sym::Of(term);
      if (equation.a.is_symbol()) return void(std::erase(open_, equation.a));
    }
    if (!CutIntoDigits(equation) && alike) equal_.push_back(equation.a);
  }

  bool CutIntoDigits(const Equation& equation) {
    for (const SymTerm& term : equation.a.terms()) {
      const Sym radix = ScaleOf(term);
      if (radix == 1) continue;
      const Digits a = DigitsOf(equation.a, radix);
      const Digits b = DigitsOf(equation.b, radix);
      if (!IsDigit(a.low, radix, a_) || !IsDigit(b.low, radix, b_)) continue;
      Deduce({a.high, b.high});
      Deduce({a.low, b.low});
      return true;
    }
    return false;
  }

  // From x % n and x / n, perhaps with more added to the quotient, follows x.
  bool JoinOneRemainder() {
    for (auto remainder = equal_.begin(); remainder != equal_.end(); ++remainder) {
      const SymAtom* mod = remainder->atom();
      if (mod == nullptr || mod->kind != SymAtom::Kind::kMod || Varies(mod->b)) continue;
      const Sym quotient = FloorDiv(mod->a, mod->b);
      for (const Sym& known : equal_) {
        const Sym added = known - quotient;
        if (CountQuotients(added) >= CountQuotients(known)) continue;
        const Sym whole = added * mod->b + mod->a;
        equal_.erase(remainder);
        Deduce({whole, whole});
        return true;
      }
    }
    return false;
  }

  const ir::BufferAccess& a_;
  const ir::BufferAccess& b_;
  std::vector<Sym> open_;   // The loops that are not yet known to agree.
  std::vector<Sym> equal_;  // Values that agree, but have no digits.
};

}  // namespace

std::vector<Sym> LoopsThatMayDiffer(const ir::BufferAccess& a, const ir::BufferAccess& b,
                                    std::span<const Sym> loops) {
  return Solver(a, b, loops).Solve();
}

}  // namespace cinter::schedule
