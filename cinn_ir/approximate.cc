#include "cinn_ir/approximate.h"

#include <algorithm>
#include <cmath>

namespace cinter::ir {

double Approximate(const Sym& e, absl::FunctionRef<double(const SymAtom& symbol)> value_of) {
  const auto value_of_atom = [&](const SymAtom& atom) {
    if (atom.is_symbol()) return value_of(atom);
    const double a = Approximate(atom.a, value_of);
    const double b = Approximate(atom.b, value_of);
    if (atom.kind == SymAtom::Kind::kMin) return std::min(a, b);
    if (atom.kind == SymAtom::Kind::kMax) return std::max(a, b);
    if (b == 0) return 0.0;
    const double quotient = std::floor(a / b);
    return atom.kind == SymAtom::Kind::kFloorDiv ? quotient : a - quotient * b;
  };
  auto sum = static_cast<double>(e.offset());
  for (const SymTerm& term : e.terms()) {
    auto product = static_cast<double>(term.coefficient);
    for (const auto& atom : term.factors) product *= value_of_atom(*atom);
    sum += product;
  }
  return sum;
}

}  // namespace cinter::ir
