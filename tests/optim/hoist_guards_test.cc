#include "optim/hoist_guards.h"

#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

TEST(HoistGuardsTest, MovesTheInvariantPartOut) {
  ExpectRewrites(HoistGuards, R"(
    function f(inout B: f32[3], n: size) { for (k, 0, 3) if (n >= 1 && k >= n) B[k] = 1.0 })",
                 R"(
    function f(inout B: f32[3], n: size) { if (n >= 1) for (k, 0, 3) if (k >= n) B[k] = 1.0 })",
                 WithN({0, 2}));
}

TEST(HoistGuardsTest, SkipsAnUnrolledLoopInWhichTheGuardNeverPasses) {
  const ir::Function after = RunChecked(HoistGuards, R"(
    function f(inout B: f32[3], n: size) { unroll for (k, 0, 3) if (k >= n) B[k] = 1.0 })",
                                        WithN({2, 3}));
  EXPECT_NE(after.body.As<ir::If>(), nullptr);
}

TEST(HoistGuardsTest, LeavesAGuardThatReadsData) {
  ExpectLeavesAlone(HoistGuards, R"(
    function f(inout B: f32[3]) { for (k, 0, 3) if (B[0] > 0.0) B[k] = -1.0 })");
}

}  // namespace
}  // namespace cinter::optim
