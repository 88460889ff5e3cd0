#pragma once

#include "base/sym.h"

namespace cinter {

// The operation of a compound atom, on other operands.
Sym Rebuild(SymAtom::Kind kind, const Sym& a, const Sym& b);

// `e` with each factor replaced by what `rewrite` returns for it. It does not look inside atoms.
template <class Rewrite>
Sym MapAtoms(const Sym& e, const Rewrite& rewrite) {
  Sym sum = e.offset();
  for (const SymTerm& term : e.terms()) {
    Sym product = term.coefficient;
    for (const auto& atom : term.factors) product = product * rewrite(atom);
    sum = sum + product;
  }
  return sum;
}

}  // namespace cinter
