#include "optim/unpack_panels.h"

#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

TEST(UnpackPanelsTest, EvaluatesTheSharedFactorOnce) {
  ExpectRewrites(UnpackPanels, R"(
    function f(A: f32[n * 8], W: i32[8], inout Y: f32[n], n: size) {
      for (m, 0, n) @{unpack: 1} for (k, 0, 8) Y[m] += A[m * 8 + k] * f32(W[k]) })",
                 R"(
    function f(A: f32[n * 8], W: i32[8], inout Y: f32[n], n: size) {
      if (0 < n) {
        allocate panel: shared f32[8]
        for (k, 0, 8) panel[k] = f32(W[k])
        for (m, 0, n) for (k, 0, 8) Y[m] += A[m * 8 + k] * panel[k]
      } })",
                 WithN({0, 3}));
}

TEST(UnpackPanelsTest, LeavesAShortTileAlone) {
  const ir::Function after = RunChecked(UnpackPanels, R"(
    function f(A: f32[n], W: i32[8], inout Y: f32[n], n: size) {
      for (m, 0, (n + 3) / 4) @{unpack: 1} for (k, 0, 8) for (r, 0, min(4, n - m * 4))
        Y[m * 4 + r] += A[m * 4 + r] * f32(W[k]) })",
                                        WithN({3}));
  EXPECT_EQ(Count(after, "panel"), 0);
}

}  // namespace
}  // namespace cinter::optim
