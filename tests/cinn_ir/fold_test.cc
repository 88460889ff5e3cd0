#include <gtest/gtest.h>

#include "base/error.h"
#include "tests/cinn_ir/random_function.h"
#include "tests/support/ir_testing.h"
#include "tests/support/seeded.h"

namespace cinter::ir {
namespace {

// The expression as the builders leave it.
std::string Folded(std::string_view expr) {
  const Function function = ParseFunction(
      Str("function f(n: size, x: f32, k: i32, c: bool) { for (j, 0, 8) evaluate(", expr, ") }"));
  return ToString(function.body.As<For>()->body.As<Evaluate>()->value);
}

TEST(FoldTest, FoldsConstantsSymsIdentitiesAndRamps) {
  const std::pair<const char*, const char*> kCases[] = {
      {"u8(200) + u8(100)", "u8(44)"},
      {"u32(1) << u32(32)", "u32(0)"},
      {"i8(-1.0e9)", "i8(-128)"},
      {"max(nan, 1.0)", "nan"},
      {"(n * 8 + j) / 8", "n"},
      {"j < 8", "true"},
      {"select(n < 0, 1.0, x)", "x"},
      {"!!(c && true)", "c"},
      {"k * 0 + k * 1", "k"},
      {"x / 4", "x * 0.25"},
      {"broadcast(x, 4) + 1", "broadcast(x + 1.0, 4)"},
      {"ramp(j, 1, 4) * 2 + n", "ramp(j * 2 + n, 2, 4)"},
  };
  for (const auto& [written, folded] : kCases) EXPECT_EQ(Folded(written), folded);
}

TEST(FoldTest, LeavesWhatWouldChangeSomeValue) {
  for (const char* expr : {"x * 0.0", "x + 0.0", "x - x", "x / 3.0", "x + 1.0 + 2.0", "x == x",
                           "f32(f16(x))", "div(n - 1, 2)", "j < 7"}) {
    EXPECT_EQ(Folded(expr), expr);
  }
}

TEST(FoldTest, LeavesAProductOfPositionsThatMayWrap) {
  EXPECT_EQ(Folded("n * 2251799813697593 < 0"), "n * 2251799813697593 < 0");
  EXPECT_NE(Folded("n % 4000000000 * (n % 4000000001) < 0"), "false");
  EXPECT_EQ(Folded("n % 2000000000 * (n % 2000000001) < 0"), "false");
}

TEST(FoldTest, KeepsTheValuesOfRandomFunctions) {
  int changed = 0;
  ForEachSeed(300, [&](uint64_t seed) {
    const Function drawn = RandomFunction(seed, /*fold=*/false);
    const Function folded = RandomFunction(seed, /*fold=*/true);
    changed += CanonicalText(folded).size() < CanonicalText(drawn).size();
    const Buffers inputs = RandomInputs(drawn, seed, {{"n", seed % 6}, {"x", -0.0}});
    ASSERT_THAT(Interpret(folded, inputs), BitwiseEquals(Interpret(drawn, inputs)))
        << drawn << folded;
  });
  EXPECT_GT(changed, 250);
}

}  // namespace
}  // namespace cinter::ir
