#include "base/formula.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cinter {
namespace {

using Kind = Formula::Kind;

constexpr double kLargestSize = 0x1p53;

double Apply(Kind kind, double a, double b) {
  switch (kind) {
    case Kind::kSqrt:
      return std::sqrt(a);
    case Kind::kFloor:
      return std::floor(a);
    case Kind::kCeil:
      return std::ceil(a);
    case Kind::kRound:
      return std::rint(a);
    case Kind::kTrunc:
      return std::trunc(a);
    case Kind::kAdd:
      return a + b;
    case Kind::kSub:
      return a - b;
    case Kind::kMul:
      return a * b;
    case Kind::kDiv:
      return a / b;
    case Kind::kMin:
      return std::min(a, b);
    case Kind::kMax:
      return std::max(a, b);
    default:
      return a;
  }
}

}  // namespace

// Float64 has over twice the digits of float32, so rounding to it first changes no result.
std::optional<int64_t> Formula::Evaluate(absl::FunctionRef<int64_t(const Sym&)> value_of) const {
  std::vector<double> stack;
  for (const Step& step : steps) {
    if (step.kind == Kind::kSize) {
      stack.push_back(static_cast<double>(value_of(step.size)));
    } else if (step.kind == Kind::kConstant) {
      stack.push_back(std::bit_cast<double>(step.constant));
    } else {
      const double last = stack.back();
      if (step.kind >= Kind::kAdd) stack.pop_back();
      stack.back() = Apply(step.kind, stack.back(), last);
    }
    if (step.is_float32) stack.back() = static_cast<float>(stack.back());
    if (std::isnan(stack.back())) return std::nullopt;
  }
  if (stack.back() < 1 || stack.back() > kLargestSize) return std::nullopt;
  return static_cast<int64_t>(stack.back());
}

}  // namespace cinter
