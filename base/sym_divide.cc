// The operations of a Sym that make atoms: division, modulo, minimum and maximum.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/sym.h"
#include "base/sym_internal.h"
#include "base/sym_rewrite.h"

namespace cinter {
namespace {

using sym_internal::AtomPtr;
using sym_internal::Compare;
using sym_internal::HasRoomForProduct;
using sym_internal::kHuge;
using sym_internal::NewAtom;
using Kind = SymAtom::Kind;
constexpr int64_t kInfinity = Sym::kInfinity;

int64_t ModOf(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

int64_t FloorDivOf(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return (Sym(a) * b).value();
  return a / b - static_cast<int64_t>(a % b != ModOf(a, b));
}

// All terms, the offset among them as a term with no factors.
std::vector<SymTerm> TermsWithOffset(const Sym& e) {
  std::vector<SymTerm> terms(e.terms().begin(), e.terms().end());
  if (e.offset() != 0) terms.push_back({e.offset(), {}});
  return terms;
}

std::optional<Sym> DivideTerm(SymTerm term, const SymTerm& divisor) {
  if (ModOf(term.coefficient, divisor.coefficient) != 0) return std::nullopt;
  term.coefficient = FloorDivOf(term.coefficient, divisor.coefficient);
  for (const AtomPtr& factor : divisor.factors) {
    const auto match = std::ranges::find_if(
        term.factors, [&](const AtomPtr& other) { return Compare(*other, *factor) == 0; });
    if (match == term.factors.end()) return std::nullopt;
    term.factors.erase(match);
  }
  return Sym::Of(term);
}

// The greatest term in an order that multiplication keeps: by degree, then by newest factors.
SymTerm LeadingTerm(const Sym& e) {
  return std::ranges::max(TermsWithOffset(e), [](const SymTerm& a, const SymTerm& b) {
    if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
    return std::lexicographical_compare(
        a.factors.rbegin(), a.factors.rend(), b.factors.rbegin(), b.factors.rend(),
        [](const AtomPtr& x, const AtomPtr& y) { return Compare(*x, *y) < 0; });
  });
}

// dividend = quotient * divisor + rest.
struct Division {
  Sym quotient;
  Sym rest;
};

// Polynomial division by a divisor that is not 0.
Division Divide(const Sym& dividend, const Sym& divisor) {
  const SymTerm lead = LeadingTerm(divisor);
  if (TermsWithOffset(divisor).size() == 1) {
    std::vector<Sym> quotient;
    std::vector<Sym> rest;
    for (const SymTerm& term : TermsWithOffset(dividend)) {
      const std::optional<Sym> part = DivideTerm(term, lead);
      (part ? quotient : rest).push_back(part.value_or(Sym::Of(term)));
    }
    return {SumOf(quotient), SumOf(rest)};
  }
  Division result;
  Sym left = dividend;
  constexpr int kMaxSteps = 64;
  for (int step = 0; left != 0 && step < kMaxSteps; ++step) {
    const SymTerm term = LeadingTerm(left);
    if (const std::optional<Sym> part = DivideTerm(term, lead)) {
      result.quotient = result.quotient + *part;
      left = left - *part * divisor;
    } else {
      result.rest = result.rest + Sym::Of(term);
      left = left - Sym::Of(term);
    }
  }
  result.rest = result.rest + left;
  return result;
}

// Takes whole multiples of a positive divisor out of the dividend. Of a constant divisor, the rest
// keeps an offset in [0, divisor).
Division TakeMultiples(const Sym& dividend, const Sym& divisor) {
  Division division = Divide(dividend, divisor);
  if (divisor.is_constant()) {
    const int64_t carry = FloorDivOf(division.rest.offset(), divisor.value());
    division = {division.quotient + carry, division.rest - divisor * carry};
  }
  return division;
}

// The quotient by a positive divisor, where it is the same for all values.
std::optional<int64_t> ConstantQuotient(const Sym& a, const Sym& b) {
  if (b.is_constant() && a.lower() > -kInfinity && a.upper() < kInfinity) {
    const int64_t quotient = FloorDivOf(a.lower(), b.value());
    if (quotient == FloorDivOf(a.upper(), b.value())) return quotient;
  }
  if (ProveLess(a, b) && ProveNonNegative(a)) return 0;
  return std::nullopt;
}

// a = unit * high + low with 0 <= low < unit, and b = unit * divisor. Then `low` has no effect on
// a / b, as in (i * 32 + j) / 128 = i / 4.
struct Digits {
  Sym unit;
  Sym high;
  Sym low;
  Sym divisor;
};

std::optional<Digits> SplitDigits(const Sym& a, const Sym& b) {
  const SymTerm lead = LeadingTerm(b);
  std::optional<Digits> best;
  std::vector<Sym> tried;  // Most terms of a long sum give the same unit.
  for (const SymTerm& term : a.terms()) {
    SymTerm common{std::gcd(term.coefficient, lead.coefficient), {}};
    std::ranges::set_intersection(
        term.factors, lead.factors, std::back_inserter(common.factors),
        [](const AtomPtr& x, const AtomPtr& y) { return Compare(*x, *y) < 0; });
    const Sym unit = Sym::Of(common);
    if (std::ranges::count(tried, unit) > 0) continue;
    tried.push_back(unit);
    if (unit == 1 || unit.lower() < 1 || (best && !ExactDiv(unit, best->unit))) continue;
    const std::optional<Sym> divisor = ExactDiv(b, unit);
    if (!divisor) continue;
    const Division parts = TakeMultiples(a, unit);
    if (const std::optional<int64_t> carry = ConstantQuotient(parts.rest, unit)) {
      best = Digits{unit, parts.quotient + *carry, parts.rest - unit * *carry, *divisor};
    }
  }
  return best;
}

// The atom in `e`, if `e` is an atom of this kind plus a constant.
const SymAtom* AtomUnderOffset(const Sym& e, Kind kind) {
  const SymAtom* atom = (e - e.offset()).atom();
  return atom != nullptr && atom->kind == kind ? atom : nullptr;
}

Sym FloorDivAtom(const Sym& a, const Sym& b) {
  // A quotient is largest in size for the smallest divisor, and smallest for the largest.
  const int64_t lower = a.lower() == -kInfinity
                            ? -kInfinity
                            : FloorDivOf(a.lower(), a.lower() < 0 ? b.lower() : b.upper());
  const int64_t upper = a.upper() == kInfinity
                            ? kInfinity
                            : FloorDivOf(a.upper(), a.upper() < 0 ? b.upper() : b.lower());
  return NewAtom(Kind::kFloorDiv, a, b, lower, upper);
}

// One side of a minimum or maximum may itself be one: drops what the other side makes needless.
Sym Extreme(Kind kind, const Sym& a, const Sym& b) {
  const auto wins = [&](const Sym& x, const Sym& y) {
    const Sym& small = kind == Kind::kMin ? x : y;
    const Sym& large = kind == Kind::kMin ? y : x;
    if (small.upper() <= large.lower()) return true;
    // Constants near the ends of the range must not be subtracted.
    return std::max(x.offset(), y.offset()) < kHuge && std::min(x.offset(), y.offset()) > -kHuge &&
           ProveLessEqual(small, large);
  };
  if (a == b || wins(a, b)) return a;
  if (wins(b, a)) return b;
  for (const auto& [nested, other] : {std::pair(a, b), std::pair(b, a)}) {
    const SymAtom* atom = AtomUnderOffset(nested, kind);
    if (atom == nullptr) continue;
    if (wins(other, atom->a + nested.offset()))
      return Extreme(kind, atom->b + nested.offset(), other);
    if (wins(other, atom->b + nested.offset()))
      return Extreme(kind, atom->a + nested.offset(), other);
  }
  const auto pick = [&](int64_t x, int64_t y) {
    return kind == Kind::kMin ? std::min(x, y) : std::max(x, y);
  };
  const bool swap = sym_internal::CompareSyms(a, b) > 0;
  return NewAtom(kind, swap ? b : a, swap ? a : b, pick(a.lower(), b.lower()),
                 pick(a.upper(), b.upper()));
}

}  // namespace

Sym Rebuild(Kind kind, const Sym& a, const Sym& b) {
  if (kind == Kind::kFloorDiv) return FloorDiv(a, b);
  if (kind == Kind::kMod) return Mod(a, b);
  return kind == Kind::kMin ? Min(a, b) : Max(a, b);
}

std::optional<Sym> ExactDiv(const Sym& a, const Sym& b) {
  if (b == 0) return std::nullopt;
  const Division division = Divide(a, b);
  return division.rest == 0 ? std::optional(division.quotient) : std::nullopt;
}

Sym FloorDiv(const Sym& a, const Sym& b) {
  if (a.is_constant() && b.is_constant()) return FloorDivOf(a.value(), b.value());
  if (a == 0 || b == 0 || b == 1) return a * b;
  if (b.upper() < 0) return FloorDiv(-a, -b);
  if (b.lower() < 1) {
    if (ProveNonNegative(a) && ProveLess(a, b)) return 0;
    return NewAtom(Kind::kFloorDiv, a, b, a.lower() >= 0 && b.lower() == 0 ? 0 : -kInfinity,
                   kInfinity);
  }
  if (const std::optional<int64_t> quotient = ConstantQuotient(a, b)) return *quotient;
  const auto [whole, rest] = TakeMultiples(a, b);
  if (whole != 0) return whole + FloorDiv(rest, b);
  if (const std::optional<Digits> digits = SplitDigits(a, b)) {
    return FloorDiv(digits->high, digits->divisor);
  }
  if (const SymAtom* inner = AtomUnderOffset(a, Kind::kFloorDiv);
      inner && inner->b.lower() >= 1 && HasRoomForProduct(inner->b.lower(), b.lower())) {
    return FloorDiv(inner->a + inner->b * a.offset(), inner->b * b);
  }
  if (const SymAtom* inner = a.atom();
      inner && inner->kind == Kind::kMod && inner->b.lower() >= 1) {
    if (const std::optional<Sym> count = ExactDiv(inner->b, b)) {
      return Mod(FloorDiv(inner->a, b), *count);
    }
  }
  return FloorDivAtom(a, b);
}

Sym Mod(const Sym& a, const Sym& b) {
  if (a.is_constant() && b.is_constant()) return ModOf(a.value(), b.value());
  if (a == 0 || b == 0 || b == 1) return 0;
  if (b.upper() < 0) return -Mod(-a, -b);
  if (b.lower() < 1) {
    if (ProveNonNegative(a) && ProveLess(a, b)) return a;
    return NewAtom(Kind::kMod, a, b, b.lower(), b.upper());
  }
  if (const std::optional<int64_t> quotient = ConstantQuotient(a, b)) return a - b * *quotient;
  const auto [whole, rest] = TakeMultiples(a, b);
  if (whole != 0) return Mod(rest, b);
  if (const std::optional<Digits> digits = SplitDigits(a, b)) {
    return digits->unit * Mod(digits->high, digits->divisor) + digits->low;
  }
  if (const SymAtom* inner = AtomUnderOffset(a, Kind::kMod);
      inner && inner->b.lower() >= 1 && ExactDiv(inner->b, b)) {
    return Mod(inner->a + a.offset(), b);
  }
  const int64_t upper = sym_internal::SaturatingAdd(b.upper(), -1);
  return NewAtom(Kind::kMod, a, b, 0, a.lower() >= 0 ? std::min(upper, a.upper()) : upper);
}

Sym CeilDiv(const Sym& a, const Sym& b) { return FloorDiv(a - 1, b) + 1; }

Sym Min(const Sym& a, const Sym& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  return Extreme(Kind::kMin, a, b);
}

Sym Max(const Sym& a, const Sym& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  return Extreme(Kind::kMax, a, b);
}

}  // namespace cinter
