#pragma once

#include <optional>

#include "fusion/splicer.h"

namespace cinter::fusion {

inline constexpr int kBytesPerWord = 4;

inline ir::Expr Int32(int64_t value) { return ir::Int(DType::kInt32, value); }
inline bool IsZero(const ir::Expr& e) { return AsConst(e) && AsConst(e)->AsDouble() == 0; }
inline bool IsByte(const ir::Expr& e) { return IsInteger(e.dtype()) && SizeOf(e.dtype()) == 1; }

// A factor of a contraction that is (byte - zero) * scale where `inside` holds, and else 0.
struct QuantizedOperand {
  ir::Expr byte;    // A load of an 8-bit integer.
  ir::Expr zero;    // An int32 in the range of the byte's type.
  ir::Expr scale;   // Null for an integer factor.
  ir::Expr inside;  // Null without padding. With it, the tensor has one zero point and scale.
};

// Looks through the maps and views that centre, scale and pad the bytes.
std::optional<QuantizedOperand> MatchQuantized(const Splicer& splicer, const ir::Expr& factor);

// The int32 that holds `byte` at the four values of `axis` from `first`, lowest first. Where they
// are neighbours in memory, the back end makes one load of it.
ir::Expr WordAt(const ir::Expr& byte, const Sym& axis, const Sym& first);

}  // namespace cinter::fusion
