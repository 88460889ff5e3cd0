#pragma once

#include <span>
#include <vector>

#include "base/sym.h"

namespace cinter {

// The operation of a compound atom, on other operands.
Sym Rebuild(SymAtom::Kind kind, const Sym& a, const Sym& b);

// Each addition copies all terms so far, so a long list is added up by halves.
inline Sym SumOf(std::span<const Sym> parts) {
  constexpr size_t kShort = 16;
  if (const size_t half = parts.size() / 2; parts.size() > kShort)
    return SumOf(parts.first(half)) + SumOf(parts.subspan(half));
  Sym sum;
  for (const Sym& part : parts) sum = sum + part;
  return sum;
}

// `e` with each factor replaced by what `rewrite` returns for it. It does not look inside atoms.
template <class Rewrite>
Sym MapAtoms(const Sym& e, const Rewrite& rewrite) {
  std::vector<Sym> parts;
  parts.reserve(e.terms().size() + 1);
  parts.emplace_back(e.offset());
  for (const SymTerm& term : e.terms()) {
    Sym& product = parts.emplace_back(term.coefficient);
    for (const auto& atom : term.factors) product = product * rewrite(atom);
  }
  return SumOf(parts);
}

}  // namespace cinter
