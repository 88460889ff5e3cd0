#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "base/sym.h"

// What the files that implement base/sym.h share.
namespace cinter::sym_internal {

using AtomPtr = std::shared_ptr<const SymAtom>;

// Sums of a few numbers below this fit 64 bits. ONNX uses larger ones for "no limit".
inline constexpr int64_t kHuge = Sym::kInfinity / 4;

// A total order that depends only on the order in which symbols were made. An atom comes after the
// symbols in it.
int Compare(const SymAtom& a, const SymAtom& b);
int CompareSyms(const Sym& a, const Sym& b);

// Arithmetic on bounds, which sticks at the infinities.
int64_t SaturatingAdd(int64_t a, int64_t b);
int64_t SaturatingMul(int64_t a, int64_t b);

// A rule that is only a simplification must not be what overflows.
inline bool HasRoomForProduct(int64_t a, int64_t b) {
  return std::abs(SaturatingMul(a, b)) < kHuge;
}

// A Sym as coefficient * atom + rest. The atom is no factor in `rest`.
struct Linear {
  Sym coefficient;
  Sym rest;
};
Linear Isolate(const Sym& e, const SymAtom& atom);

// The atom as it is, not simplified. `lower` and `upper` bound it.
Sym NewAtom(SymAtom::Kind kind, const Sym& a, const Sym& b, int64_t lower, int64_t upper);

}  // namespace cinter::sym_internal
