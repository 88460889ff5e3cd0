#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/sym.h"

namespace cinter {

// Floating-point arithmetic on sizes, such as that with which a detector scales a picture to fit.
// It rounds, so no Sym can stand for it.
struct Formula {
  enum class Kind : uint8_t {
    kSize,
    kConstant,
    // These take one operand.
    kCast,
    kSqrt,
    kFloor,
    kCeil,
    kRound,
    kTrunc,
    // These take two.
    kAdd,
    kSub,
    kMul,
    kDiv,
    kMin,
    kMax,
  };

  struct Step {
    friend bool operator==(const Step&, const Step&) = default;

    Kind kind = Kind::kSize;
    bool is_float32 = false;  // Else it rounds to float64.
    Sym size;
    uint64_t constant = 0;  // The bits of a float64.
  };

  friend bool operator==(const Formula&, const Formula&) = default;

  // The whole part of the result, if that can be a size other than 0.
  std::optional<int64_t> Evaluate(absl::FunctionRef<int64_t(const Sym&)> value_of) const;

  std::vector<Step> steps;  // Each follows its operands.
};

}  // namespace cinter
