#include "optim/expand_math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/math_helpers.h"
#include "cinn_ir/visit.h"
#include "codegen/cpu.h"
#include "tests/codegen/run_kernel.h"

// The bound on the error is a property of the compiled code, so these tests sit beside codegen's.
namespace cinter::codegen {
namespace {

using Limits = std::numeric_limits<float>;

constexpr const char* kFunctions[] = {"exp", "log", "tanh", "erf", "sin", "cos"};
constexpr int kMaxLanes = 16;

ir::Function Mapping(std::string_view name, std::string_view type, int lanes) {
  const std::string at = Str("[ramp(i * ", lanes, ", 1, ", lanes, ")]");
  return ir::ParseFunction(Str("function f(x: ", type, "[n], out y: ", type, "[n]) {",
                               "parallel for (i, 0, n / ", lanes, ") y", at, " = ", name, "(x", at,
                               ") }"));
}

// In units of the last place of the exact result. A wrong NaN, infinity or sign is infinitely far.
double UlpError(float actual, double exact) {
  if (std::isnan(exact) || std::isnan(actual)) {
    return std::isnan(exact) && std::isnan(actual) ? 0 : Limits::infinity();
  }
  if (std::signbit(actual) != std::signbit(exact)) return Limits::infinity();
  if (std::isinf(static_cast<float>(exact))) return std::isinf(actual) ? 0 : Limits::infinity();
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::ldexp(std::fabs(actual - exact), Limits::digits - 1 - exponent);
}

// Special values, the ends of each formula's range, and the floats nearest to roots of sin and cos.
std::vector<float> HardArguments() {
  std::vector<float> centres = {0,   Limits::min(), 0.17328F,     1, 4, 10, 87.33654F, 88.72284F,
                                170, 0x1p24F,       Limits::max()};
  for (int k = 1; k < 20'000'000; k += (k + 99) / 100) {
    centres.push_back(static_cast<float>(k * std::numbers::pi / 2));
  }
  std::vector<float> arguments = {Limits::quiet_NaN()};
  for (const float centre : centres) {
    for (const float x :
         {std::nextafter(centre, 0.0F), centre, std::nextafter(centre, Limits::infinity())}) {
      arguments.insert(arguments.end(), {x, -x});
    }
  }
  return arguments;
}

class ExpandMathTest : public TargetTest {
 protected:
  static std::vector<float> Map(const Kernel& kernel, std::vector<float> x) {
    x.resize((x.size() + kMaxLanes - 1) / kMaxLanes * kMaxLanes);
    std::vector<float> y(x.size());
    Launch(kernel, std::vector<void*>{x.data(), y.data()},
           std::vector{ir::Scalar::OfInt(DType::kInt64, std::ssize(x))});
    return y;
  }

  Kernel Compile(std::string_view name, int lanes) const {
    return CompileForCpu(optim::ExpandMath(Mapping(name, "f32", lanes)), target_);
  }
};

TEST_P(ExpandMathTest, StaysWithinFourUlp) {
  std::vector<float> x = HardArguments();
  for (uint64_t bits = 0; bits <= std::numeric_limits<uint32_t>::max(); bits += 20'011) {
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (const std::string_view name : kFunctions) {
    for (const int lanes : {1, target_.lanes()}) {
      const Kernel kernel = Compile(name, lanes);
      if (!target_.RunsHere()) continue;
      const std::vector<float> y = Map(kernel, x);
      const MathHelper& reference = *FindMathHelper(name);
      for (size_t i = 0; i < x.size(); ++i) {
        const double argument = x[i];
        double exact = reference({&argument, 1});
        if (name == "exp" && exact < Limits::min()) exact = 0;
        ASSERT_LE(UlpError(y[i], exact), 4) << name << "(" << x[i] << ") gave " << y[i];
      }
    }
  }
}

TEST_P(ExpandMathTest, IsExactWhereModelsRelyOnIt) {
  if (!target_.RunsHere()) GTEST_SKIP();
  const auto at = [&](std::string_view name, float x) {
    return Map(Compile(name, target_.lanes()), {x})[0];
  };
  EXPECT_EQ(at("exp", 0), 1);
  EXPECT_EQ(at("exp", -90), 0);
  EXPECT_EQ(at("exp", -Limits::infinity()), 0);
  EXPECT_EQ(at("log", 1), 0);
  EXPECT_EQ(at("cos", 0), 1);
  EXPECT_EQ(at("tanh", 20), 1);
  EXPECT_EQ(at("tanh", -Limits::infinity()), -1);
  EXPECT_EQ(at("erf", -5), -1);
}

TEST_P(ExpandMathTest, TakesHalvesThroughFloat32AndLeavesFloat64) {
  for (const char* name : kFunctions) {
    const ir::Function before = Mapping(name, "f16", 8);
    const ir::Function after = optim::ExpandMath(before);
    ir::ForEachExpr(after.body, [&](const ir::Expr& e) { EXPECT_NE(NameOf(e.op()), name); });
    const Buffers inputs = RandomInputs(before, /*seed=*/1, {{"n", 64}});
    EXPECT_THAT(Interpret(after, inputs), IsCloseTo(Interpret(before, inputs), 1e-3));
    ExpectAsInterpreted(after, inputs, 1e-3);

    const ir::Function wide = Mapping(name, "f64", 8);
    EXPECT_THAT(optim::ExpandMath(wide), StructurallyEquals(wide));
  }
}

TEST_P(ExpandMathTest, RemaindersAreExact) {
  const std::vector<float> x = HardArguments();
  for (const float divisor : {0.3F, -3.0F, 0x1p-140F, 0.0F, Limits::infinity()}) {
    ir::Function function = Mapping("abs", "f32", kMaxLanes);
    function.body = ir::RewriteExprs(function.body, [&](const ir::Expr& e) {
      if (e.op() != ir::Op::kAbs) return e;
      return ir::Make(ir::Op::kRem, {e.arg(0), ir::Float(DType::kFloat32, divisor)});
    });
    const Kernel kernel = CompileForCpu(optim::ExpandMath(function), target_);
    if (!target_.RunsHere()) continue;
    const std::vector<float> y = Map(kernel, x);
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_EQ(UlpError(y[i], std::fmod(x[i], divisor)), 0) << x[i] << " % " << divisor;
  }
}

INSTANTIATE_TEST_SUITE_P(, ExpandMathTest, AllTargets());

}  // namespace
}  // namespace cinter::codegen
