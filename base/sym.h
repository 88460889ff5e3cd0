#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace cinter {

struct SymAtom;
struct SymTerm;

// A symbolic integer: a constant plus a sum of products of atoms. An atom is a symbol, or the
// floor division, modulo, minimum or maximum of two Syms.
//
// Every operation simplifies its result, using the range that each symbol carries. With
// j = Sym::Index("j", 32), FloorDiv(i * 32 + j, 32) is i. Symbols compare by identity, never by
// name. A Sym is immutable, cheap to copy and safe to share between threads.
class Sym {
 public:
  static constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

  Sym(int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor)

  // A new symbol that is at least `least`. Pass -kInfinity for any integer. `typical` is a guess at
  // its value that only steers choices, or 0 for none.
  static Sym Size(std::string name, int64_t least = 0, int64_t typical = 0);
  // A new symbol in [0, extent). The extent may use other symbols.
  static Sym Index(std::string name, const Sym& extent);
  // The value of one atom, and of one term.
  static Sym Of(const std::shared_ptr<const SymAtom>& atom);
  static Sym Of(const SymTerm& term);

  bool is_constant() const { return sum_ == nullptr; }
  int64_t value() const;  // Of a constant.

  // The atom that this Sym consists of, or null if there is more to it.
  const SymAtom* atom() const;
  bool is_symbol() const;
  bool is_index() const;            // A symbol made by Index().
  const std::string& name() const;  // Of a symbol.
  const Sym& extent() const;        // Of an index.

  // The Sym is offset() plus its terms.
  int64_t offset() const { return offset_; }
  std::span<const SymTerm> terms() const;

  // Constant bounds, both inclusive: -kInfinity or kInfinity where there is none.
  int64_t lower() const;
  int64_t upper() const;

  uint64_t hash() const;

  // Whether the two have the same form. ProveEqual tries harder.
  friend bool operator==(const Sym& a, const Sym& b);
  friend Sym operator+(const Sym& a, const Sym& b);
  friend Sym operator*(const Sym& a, const Sym& b);

  template <class H>
  friend H AbslHashValue(H state, const Sym& sym) {
    return H::combine(std::move(state), sym.hash());
  }

 private:
  struct Sum;
  Sym(int64_t offset, std::vector<SymTerm> terms);

  int64_t offset_;
  std::shared_ptr<const Sum> sum_;
};

struct SymAtom {
  enum class Kind : uint8_t { kSize, kIndex, kFloorDiv, kMod, kMin, kMax };

  bool is_symbol() const { return kind <= Kind::kIndex; }

  Kind kind;
  Sym a;  // The first operand, or an index's extent.
  Sym b;
  std::string name;
  // Symbols are numbered as they are made. Other atoms hold the number of their newest symbol.
  int64_t serial;
  int64_t lower;
  int64_t upper;
  uint64_t hash;
  int64_t typical = 0;
};

struct SymTerm {
  int64_t coefficient;
  std::vector<std::shared_ptr<const SymAtom>> factors;
};

using Shape = std::vector<Sym>;

inline Sym operator-(const Sym& a) { return a * Sym(-1); }
inline Sym operator-(const Sym& a, const Sym& b) { return a + -b; }

// Division rounds down, and the remainder has the divisor's sign. Dividing by 0 gives 0.
Sym FloorDiv(const Sym& a, const Sym& b);
Sym Mod(const Sym& a, const Sym& b);
Sym CeilDiv(const Sym& a, const Sym& b);  // For a positive divisor.
Sym Min(const Sym& a, const Sym& b);
Sym Max(const Sym& a, const Sym& b);
// The quotient, where `b` divides `a` as a polynomial.
std::optional<Sym> ExactDiv(const Sym& a, const Sym& b);
Sym Product(std::span<const Sym> factors);
// The distance between neighbours along each axis of a dense row-major array.
Shape StridesOf(std::span<const Sym> shape);

// True where the claim holds for all values in the symbols' ranges. False means "not proved".
bool ProveNonNegative(const Sym& e);
inline bool ProveLessEqual(const Sym& a, const Sym& b) { return ProveNonNegative(b - a); }
inline bool ProveLess(const Sym& a, const Sym& b) { return ProveNonNegative(b - a - 1); }
bool ProveEqual(const Sym& a, const Sym& b);

// Bounds of `e`, both inclusive, that are free of the indices for which `varies` holds. An index
// whose extent uses a varying one must vary too, or it counts as fixed.
using SymbolFilter = std::function<bool(const Sym& symbol)>;
std::optional<Sym> LowerBound(const Sym& e, const SymbolFilter& varies);
std::optional<Sym> UpperBound(const Sym& e, const SymbolFilter& varies);

// The symbols in `e`, each once, oldest first. An index's extent is not searched.
std::vector<Sym> SymbolsOf(const Sym& e);
bool Uses(const Sym& e, const Sym& symbol);
// The c for which e = c * symbol + rest, where neither c nor rest uses the symbol.
std::optional<Sym> CoefficientOf(const Sym& e, const Sym& symbol);

// Symbols with their replacements. Such lists are short, so they are searched in order.
using SymMap = std::vector<std::pair<Sym, Sym>>;
Sym Substitute(const Sym& e, const SymMap& map);

// The value of `e`, given each symbol's. Throws Error on overflow.
int64_t Evaluate(const Sym& e, const std::function<int64_t(const SymAtom& symbol)>& value_of);

// Prints as in "i * 32 + min(j, n / 2) - 1", where / and % round down. The order of terms depends
// on their text alone. `name_of` gives each symbol's name.
std::string ToString(const Sym& e, const std::function<std::string(const SymAtom&)>& name_of);
std::ostream& operator<<(std::ostream& out, const Sym& e);
std::string ToString(std::span<const Sym> shape);  // As in "[batch, 384]".

}  // namespace cinter
