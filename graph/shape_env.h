#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/signature.h"
#include "base/sym.h"

namespace cinter::graph {

// Whether a call that fails a graph's guards gets a variant of its own, or is refused.
enum class Variants : uint8_t { kOnlyOne, kMany };

// Answers questions about symbolic sizes. What cannot be proved is taken from the call at hand,
// and recorded as a guard that later calls must pass.
//
// An equality that can be solved for a symbol eliminates that symbol instead. Sizes made before
// then still use it, so whoever builds a graph must start again while Restart() says so.
class ShapeEnv {
 public:
  explicit ShapeEnv(Variants variants = Variants::kOnlyOne) : variants_(variants) {}

  // A new symbol, at least 1, that has `value` in this call.
  Sym NewSize(std::string name, int64_t value);
  // The size that a formula gives, unless that is no size or 0 in this call.
  std::optional<Sym> Derive(const Formula& formula);
  // Learns from the size of a tensor, and may eliminate its symbol for one that says more:
  // - its least value, where a guard keeps the size from 0. Later stages see ranges but no guards.
  // - a typical value that leaves no tiny size after a stride, since choices go by that.
  void NoteSize(const Sym& size);
  int64_t ValueOf(const Sym& size) const;

  bool LessEqual(const Sym& a, const Sym& b);
  bool Less(const Sym& a, const Sym& b) { return LessEqual(a + 1, b); }
  bool Equal(const Sym& a, const Sym& b);
  // One of the operands, so that sizes stay free of min and max.
  Sym Min(const Sym& a, const Sym& b);
  Sym Max(const Sym& a, const Sym& b) { return -Min(-a, -b); }
  // `size` with each min and max in it decided.
  Sym WithoutMinMax(const Sym& size);
  // Ties the graph to this call's value: a last resort.
  int64_t Fix(const Sym& size);
  // Keeps the calls in which `size` is 1 apart from all others, if there may be many variants.
  void SetApartOne(const Sym& size);

  // The common size or shape. Throw Error if there is none.
  Sym Unify(const Sym& a, const Sym& b);
  Shape Unify(const Shape& a, const Shape& b);
  Shape Broadcast(const Shape& a, const Shape& b);

  // As in "[batch=3, 384]", for messages.
  std::string Describe(const Sym& size) const;
  std::string Describe(const Shape& shape) const;

  // Each is at least 0 in the calls that the graph serves.
  const std::vector<Sym>& guards() const { return guards_; }
  std::vector<DerivedSize> ResolvedDerivations();
  bool is_stale() const { return is_stale_; }
  // Forgets the guards. Returns whether a symbol was eliminated since the last time.
  bool Restart();
  // `size` in terms of the symbols that are left.
  Sym Resolve(Sym size);

 private:
  struct HashSym {
    size_t operator()(const Sym& sym) const { return sym.hash(); }
  };

  void GuardNonNegative(const Sym& size);
  Sym Keep(const Sym& symbol, int64_t value);
  void NoteStrides(const Sym& size, int64_t stride);
  void Raise(const Sym& size, int64_t least, int64_t typical);
  bool EliminateSymbol(const Sym& zero);
  SymMap SolutionsIn(const Sym& size) const;

  Variants variants_;
  std::vector<Sym> symbols_;
  std::unordered_map<const SymAtom*, int64_t> values_;
  // A solution may use symbols that were eliminated after it.
  std::unordered_map<Sym, Sym, HashSym> solutions_;
  std::vector<DerivedSize> derived_;
  std::vector<Sym> guards_;
  std::unordered_set<Sym, HashSym> guard_set_;
  bool is_stale_ = false;
};

}  // namespace cinter::graph
