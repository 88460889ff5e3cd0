// The canonical form of a Sym, with addition and multiplication.
#include "base/sym.h"

#include <glog/logging.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/hash.h"
#include "base/sym_internal.h"
#include "base/sym_rewrite.h"

namespace cinter {

using sym_internal::AtomPtr;
using sym_internal::SaturatingAdd;
using sym_internal::SaturatingMul;
using Kind = SymAtom::Kind;

struct Sym::Sum {
  std::vector<SymTerm> terms;  // Sorted by their factors, which are sorted too.
  int64_t lower = 0;
  int64_t upper = 0;
  uint64_t hash = 0;
};

namespace {

template <class T>
int Order(T a, T b) {
  return a < b ? -1 : static_cast<int>(a > b);
}

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) Fail("a size overflows 64 bits");
  return sum;
}

int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) Fail("a size overflows 64 bits");
  return product;
}

bool AtomLess(const AtomPtr& a, const AtomPtr& b) { return sym_internal::Compare(*a, *b) < 0; }

int CompareFactors(const SymTerm& a, const SymTerm& b) {
  for (size_t i = 0; i < std::min(a.factors.size(), b.factors.size()); ++i) {
    if (const int order = sym_internal::Compare(*a.factors[i], *b.factors[i])) return order;
  }
  return Order(a.factors.size(), b.factors.size());
}

// Sorts the terms, adds up like ones and drops those that cancel.
std::vector<SymTerm> Collect(std::vector<SymTerm> terms) {
  std::ranges::sort(terms, [](auto& a, auto& b) { return CompareFactors(a, b) < 0; });
  size_t count = 0;
  for (SymTerm& term : terms) {
    if (count > 0 && CompareFactors(terms[count - 1], term) == 0) {
      terms[count - 1].coefficient = CheckedAdd(terms[count - 1].coefficient, term.coefficient);
    } else {
      std::swap(terms[count++], term);
    }
  }
  terms.resize(count);
  std::erase_if(terms, [](const SymTerm& term) { return term.coefficient == 0; });
  return terms;
}

std::pair<int64_t, int64_t> BoundsOf(const SymTerm& term) {
  std::pair<int64_t, int64_t> bounds = {term.coefficient, term.coefficient};
  for (const AtomPtr& factor : term.factors) {
    bounds = std::minmax(
        {SaturatingMul(bounds.first, factor->lower), SaturatingMul(bounds.first, factor->upper),
         SaturatingMul(bounds.second, factor->lower), SaturatingMul(bounds.second, factor->upper)});
  }
  return bounds;
}

int64_t NewestSerial(const Sym& e) {
  int64_t serial = 0;
  for (const SymTerm& term : e.terms()) serial = std::max(serial, term.factors.back()->serial);
  return serial;
}

Sym NewSymbol(Kind kind, std::string name, const Sym& extent, int64_t lower, int64_t upper,
              int64_t typical = 0) {
  static std::atomic<int64_t> count = 0;
  const int64_t serial = ++count;
  return Sym::Of(std::make_shared<const SymAtom>(SymAtom{
      kind, extent, 0, std::move(name), serial, lower, upper, HashCombine(1, serial), typical}));
}

// Finds k * (a % b) and k * b * (a / b) among the terms. Their sum is k * a, which is how the
// offset into a reshaped tensor becomes linear again.
struct Recombination {
  size_t remainder;
  size_t quotient;
  Sym sum;
};

std::optional<Recombination> FindRecombination(std::span<const SymTerm> terms) {
  if (terms.size() < 2) return std::nullopt;
  for (size_t r = 0; r < terms.size(); ++r) {
    for (size_t f = 0; f < terms[r].factors.size(); ++f) {
      const SymAtom& mod = *terms[r].factors[f];
      if (mod.kind != Kind::kMod || mod.b.lower() < 1) continue;
      if (!sym_internal::HasRoomForProduct(mod.b.lower(), terms[r].coefficient)) continue;
      SymTerm others = terms[r];
      others.factors.erase(others.factors.begin() + static_cast<ptrdiff_t>(f));
      const Sym scale = Sym::Of(others);
      const Sym wanted = FloorDiv(mod.a, mod.b) * mod.b * scale;
      if (wanted.terms().size() != 1) continue;
      const SymTerm& partner = wanted.terms().front();
      for (size_t q = 0; q < terms.size(); ++q) {
        if (q != r && terms[q].coefficient == partner.coefficient &&
            CompareFactors(terms[q], partner) == 0) {
          return Recombination{r, q, mod.a * scale - wanted.offset()};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace

namespace sym_internal {

int CompareSyms(const Sym& a, const Sym& b) {
  const std::span<const SymTerm> left = a.terms();
  const std::span<const SymTerm> right = b.terms();
  if (left.size() != right.size()) return Order(left.size(), right.size());
  for (size_t i = 0; i < left.size() && left.data() != right.data(); ++i) {
    if (const int order = CompareFactors(left[i], right[i])) return order;
    if (const int order = Order(left[i].coefficient, right[i].coefficient)) return order;
  }
  return Order(a.offset(), b.offset());
}

int Compare(const SymAtom& a, const SymAtom& b) {
  if (&a == &b) return 0;
  if (a.serial != b.serial) return Order(a.serial, b.serial);
  if (a.kind != b.kind) return Order(a.kind, b.kind);
  if (const int order = CompareSyms(a.a, b.a)) return order;
  return CompareSyms(a.b, b.b);
}

int64_t SaturatingAdd(int64_t a, int64_t b) {
  if (a >= Sym::kInfinity || a <= -Sym::kInfinity) return std::max(a, -Sym::kInfinity);
  if (b >= Sym::kInfinity || b <= -Sym::kInfinity) return std::max(b, -Sym::kInfinity);
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a > 0 ? Sym::kInfinity : -Sym::kInfinity;
  return std::max(sum, -Sym::kInfinity);
}

int64_t SaturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    return (a > 0) == (b > 0) ? Sym::kInfinity : -Sym::kInfinity;
  }
  return std::max(product, -Sym::kInfinity);
}

Linear Isolate(const Sym& e, const SymAtom& atom) {
  std::vector<Sym> coefficient;
  std::vector<Sym> rest = {e.offset()};
  for (SymTerm term : e.terms()) {
    const auto factor = std::ranges::find_if(
        term.factors, [&](const AtomPtr& other) { return Compare(*other, atom) == 0; });
    std::vector<Sym>& parts = factor == term.factors.end() ? rest : coefficient;
    if (factor != term.factors.end()) term.factors.erase(factor);
    parts.push_back(Sym::Of(term));
  }
  return {SumOf(coefficient), SumOf(rest)};
}

Sym NewAtom(Kind kind, const Sym& a, const Sym& b, int64_t lower, int64_t upper) {
  if (lower == upper && std::abs(lower) != Sym::kInfinity) return lower;
  const uint64_t hash = HashCombine(HashCombine(static_cast<uint64_t>(kind), a.hash()), b.hash());
  return Sym::Of(std::make_shared<const SymAtom>(
      SymAtom{kind, a, b, "", std::max(NewestSerial(a), NewestSerial(b)), lower, upper, hash}));
}

}  // namespace sym_internal

Sym::Sym(int64_t offset, std::vector<SymTerm> terms) : offset_(offset) {
  if (terms.empty()) return;
  Sum sum{std::move(terms)};
  for (const SymTerm& term : sum.terms) {
    const auto [lower, upper] = BoundsOf(term);
    // A bound that has lost its meaning must stay lost, whatever is added to it.
    sum.lower = lower == -kInfinity ? lower : SaturatingAdd(sum.lower, lower);
    sum.upper = upper == kInfinity ? upper : SaturatingAdd(sum.upper, upper);
    sum.hash = HashCombine(sum.hash, term.coefficient);
    for (const AtomPtr& factor : term.factors) sum.hash = HashCombine(sum.hash, factor->hash);
  }
  sum_ = std::make_shared<const Sum>(std::move(sum));
}

Sym Sym::Size(std::string name, int64_t least, int64_t typical) {
  return NewSymbol(Kind::kSize, std::move(name), 0, least, kInfinity, typical);
}

Sym Sym::Index(std::string name, const Sym& extent) {
  const int64_t upper = std::max<int64_t>(SaturatingAdd(extent.upper(), -1), 0);
  return NewSymbol(Kind::kIndex, std::move(name), extent, 0, upper);
}

Sym Sym::Of(const AtomPtr& atom) { return Of(SymTerm{1, {atom}}); }

Sym Sym::Of(const SymTerm& term) {
  if (term.factors.empty() || term.coefficient == 0) return term.coefficient;
  return {0, {term}};
}

int64_t Sym::value() const {
  CHECK(is_constant()) << *this << " is not a constant";
  return offset_;
}

const SymAtom* Sym::atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const SymTerm& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

bool Sym::is_symbol() const { return atom() != nullptr && atom()->is_symbol(); }

bool Sym::is_index() const { return atom() != nullptr && atom()->kind == Kind::kIndex; }

const std::string& Sym::name() const {
  CHECK(is_symbol()) << *this << " is not a symbol";
  return atom()->name;
}

const Sym& Sym::extent() const {
  CHECK(is_index()) << *this << " is not an index";
  return atom()->a;
}

std::span<const SymTerm> Sym::terms() const {
  return sum_ ? std::span(sum_->terms) : std::span<const SymTerm>();
}

int64_t Sym::lower() const { return SaturatingAdd(sum_ ? sum_->lower : 0, offset_); }

int64_t Sym::upper() const { return SaturatingAdd(sum_ ? sum_->upper : 0, offset_); }

uint64_t Sym::hash() const { return HashCombine(sum_ ? sum_->hash : 0, offset_); }

bool operator==(const Sym& a, const Sym& b) {
  if (a.offset_ != b.offset_) return false;
  if (a.sum_ == b.sum_) return true;
  return a.sum_ && b.sum_ && a.sum_->hash == b.sum_->hash && sym_internal::CompareSyms(a, b) == 0;
}

Sym operator+(const Sym& a, const Sym& b) {
  const int64_t offset = CheckedAdd(a.offset_, b.offset_);
  if (a.is_constant() || b.is_constant()) {
    Sym sum = a.is_constant() ? b : a;
    sum.offset_ = offset;
    return sum;
  }
  std::vector<SymTerm> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  terms.insert(terms.end(), a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  terms = Collect(std::move(terms));
  const std::optional<Recombination> found = FindRecombination(terms);
  if (!found) return {offset, std::move(terms)};
  terms[found->remainder].coefficient = 0;
  terms[found->quotient].coefficient = 0;
  return Sym(offset, Collect(std::move(terms))) + found->sum;
}

Sym operator*(const Sym& a, const Sym& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  std::vector<SymTerm> terms;
  const auto add_scaled = [&](const Sym& e, int64_t scale) {
    if (scale == 0) return;
    for (const SymTerm& term : e.terms()) {
      terms.push_back({CheckedMul(term.coefficient, scale), term.factors});
    }
  };
  add_scaled(a, b.offset_);
  add_scaled(b, a.offset_);
  for (const SymTerm& left : a.terms()) {
    for (const SymTerm& right : b.terms()) {
      SymTerm& term = terms.emplace_back(SymTerm{CheckedMul(left.coefficient, right.coefficient)});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), AtomLess);
    }
  }
  const bool only_scaled = a.is_constant() || b.is_constant();
  return {CheckedMul(a.offset_, b.offset_),
          only_scaled ? std::move(terms) : Collect(std::move(terms))};
}

Sym Product(std::span<const Sym> factors) {
  if (std::ranges::find(factors, Sym(0)) != factors.end()) return 0;
  Sym product = 1;
  for (const Sym& factor : factors) product = product * factor;
  return product;
}

Shape StridesOf(std::span<const Sym> shape) {
  Shape strides(shape.size(), 1);
  for (size_t d = shape.size(); d > 1; --d) strides[d - 2] = strides[d - 1] * shape[d - 1];
  return strides;
}

int64_t Evaluate(const Sym& e, const std::function<int64_t(const SymAtom&)>& value_of) {
  const auto evaluate = [&](const SymAtom& atom) {
    if (atom.is_symbol()) return value_of(atom);
    return Rebuild(atom.kind, Evaluate(atom.a, value_of), Evaluate(atom.b, value_of)).offset();
  };
  int64_t sum = e.offset();
  for (const SymTerm& term : e.terms()) {
    int64_t product = term.coefficient;
    for (const AtomPtr& factor : term.factors) product = CheckedMul(product, evaluate(*factor));
    sum = CheckedAdd(sum, product);
  }
  return sum;
}

}  // namespace cinter
