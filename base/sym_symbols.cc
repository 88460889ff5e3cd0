// The symbols in a Sym: finding, replacing and printing them.
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ostream>

#include "base/sym.h"
#include "base/sym_internal.h"
#include "base/sym_rewrite.h"

namespace cinter {
namespace {

using sym_internal::AtomPtr;
using Kind = SymAtom::Kind;
using Namer = std::function<std::string(const SymAtom&)>;

void CollectSymbols(const Sym& e, std::vector<AtomPtr>& symbols) {
  for (const SymTerm& term : e.terms()) {
    for (const AtomPtr& factor : term.factors) {
      if (!factor->is_symbol()) {
        CollectSymbols(factor->a, symbols);
        CollectSymbols(factor->b, symbols);
      } else {
        symbols.push_back(factor);
      }
    }
  }
}

bool UsesAtom(const Sym& e, const SymAtom& symbol) {
  for (const SymTerm& term : e.terms()) {
    for (const AtomPtr& factor : term.factors) {
      if (factor->serial == symbol.serial) return true;
      if (factor->serial > symbol.serial && !factor->is_symbol() &&
          (UsesAtom(factor->a, symbol) || UsesAtom(factor->b, symbol))) {
        return true;
      }
    }
  }
  return false;
}

Sym SubstituteAtom(const AtomPtr& atom, const SymMap& map) {
  if (atom->is_symbol()) {
    const auto entry = std::ranges::find(map, atom.get(), [](auto& e) { return e.first.atom(); });
    return entry == map.end() ? Sym::Of(atom) : entry->second;
  }
  const Sym a = Substitute(atom->a, map);
  const Sym b = Substitute(atom->b, map);
  return a == atom->a && b == atom->b ? Sym::Of(atom) : Rebuild(atom->kind, a, b);
}

std::string PrintOperand(const Sym& e, const Namer& name_of) {
  const SymAtom* atom = e.atom();
  const bool bare = e.is_constant()
                        ? e.value() >= 0
                        : atom && atom->kind != Kind::kFloorDiv && atom->kind != Kind::kMod;
  return bare ? ToString(e, name_of) : "(" + ToString(e, name_of) + ")";
}

std::string PrintAtom(const SymAtom& atom, const Namer& name_of) {
  if (atom.is_symbol()) return name_of(atom);
  if (atom.kind == Kind::kFloorDiv || atom.kind == Kind::kMod) {
    return PrintOperand(atom.a, name_of) + (atom.kind == Kind::kMod ? " % " : " / ") +
           PrintOperand(atom.b, name_of);
  }
  const std::string a = ToString(atom.a, name_of);
  const std::string b = ToString(atom.b, name_of);
  return (atom.kind == Kind::kMin ? "min(" : "max(") + std::min(a, b) + ", " + std::max(a, b) + ")";
}

std::string Magnitude(int64_t value) { return std::to_string(value).substr(value < 0 ? 1 : 0); }

// The term without its sign.
std::string PrintTerm(const SymTerm& term, const Namer& name_of) {
  if (term.coefficient == 1 && term.factors.size() == 1)
    return PrintAtom(*term.factors[0], name_of);
  std::vector<std::string> parts;
  parts.reserve(term.factors.size() + 1);
  for (const AtomPtr& factor : term.factors)
    parts.push_back(PrintOperand(Sym::Of(factor), name_of));
  std::ranges::sort(parts);
  if (term.coefficient != 1 && term.coefficient != -1) parts.push_back(Magnitude(term.coefficient));
  return absl::StrJoin(parts, " * ");
}

}  // namespace

std::vector<Sym> SymbolsOf(const Sym& e) {
  std::vector<AtomPtr> atoms;
  CollectSymbols(e, atoms);
  std::ranges::sort(atoms, {}, [](const AtomPtr& atom) { return atom->serial; });
  atoms.erase(std::unique(atoms.begin(), atoms.end()), atoms.end());
  std::vector<Sym> symbols;
  symbols.reserve(atoms.size());
  for (const AtomPtr& atom : atoms) symbols.push_back(Sym::Of(atom));
  return symbols;
}

bool Uses(const Sym& e, const Sym& symbol) { return UsesAtom(e, *symbol.atom()); }

std::optional<Sym> CoefficientOf(const Sym& e, const Sym& symbol) {
  if (!Uses(e, symbol)) return 0;
  const auto [coefficient, rest] = sym_internal::Isolate(e, *symbol.atom());
  if (Uses(coefficient, symbol) || Uses(rest, symbol)) return std::nullopt;
  return coefficient;
}

Sym Substitute(const Sym& e, const SymMap& map) {
  if (std::ranges::none_of(map, [&](const auto& entry) { return Uses(e, entry.first); })) return e;
  return MapAtoms(e, [&](const AtomPtr& atom) { return SubstituteAtom(atom, map); });
}

std::string ToString(const Sym& e, const Namer& name_of) {
  // Largest coefficient first, which puts an offset's outermost axis first and subtraction last.
  std::vector<std::pair<int64_t, std::string>> terms;
  for (const SymTerm& term : e.terms())
    terms.emplace_back(term.coefficient, PrintTerm(term, name_of));
  std::ranges::sort(terms, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second < b.second;
  });
  if (e.offset() != 0 || terms.empty()) {
    const bool leads = e.offset() > 0 && !terms.empty() && terms.front().first < 0;
    terms.emplace(leads ? terms.begin() : terms.end(), e.offset(), Magnitude(e.offset()));
  }
  std::string text;
  for (const auto& [coefficient, term] : terms) {
    if (!text.empty())
      text += coefficient < 0 ? " - " : " + ";
    else if (coefficient < 0)
      text += "-";
    text += term;
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Sym& e) {
  return out << ToString(e, [](const SymAtom& symbol) { return symbol.name; });
}

std::string ToString(std::span<const Sym> shape) {
  return "[" + absl::StrJoin(shape, ", ", absl::StreamFormatter()) + "]";
}

}  // namespace cinter
