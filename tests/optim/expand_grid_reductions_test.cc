#include "optim/expand_grid_reductions.h"

#include "optim/vectorize_loops.h"
#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

TEST(ExpandGridReductionsTest, LoopsOverThePartialResults) {
  ExpectRewrites(ExpandGridReductions, R"(
    function f(A: f32[n, 16], out B: f32[16]) {
      for (i, 0, 16) B[i] = cinn_grid_reduce_max_fp32(Tensor(A, [n,16]), 16, i)
    })",
                 R"(
    function f(A: f32[n * 16], out B: f32[16], n: size) {
      for (i, 0, 16) {
        allocate total: local f32[1]
        total[0] = -inf
        for (part, 0, n) total[0] max= A[part * 16 + i]
        B[i] = total[0]
      }
    })",
                 WithN({0, 8}));
}

TEST(ExpandGridReductionsTest, GivesAVectorizedLoopVectorLoads) {
  const ir::Function after =
      RunChecked([](const ir::Function& f) { return VectorizeLoops(ExpandGridReductions(f)); }, R"(
    function f(A: f32[3, 8], out B: f32[8]) {
      vectorize for (i, 0, 8) B[i] = cinn_grid_reduce_sum_fp32(Tensor(A, [3,8]), 8, i) + A[1, i]
    })");
  EXPECT_EQ(Count(after, "A[ramp(part * 8, 1, 8)]"), 1);
}

TEST(ExpandGridReductionsTest, RefusesOneThatMayNotRun) {
  const ir::Function function = ir::ParseFunction(R"(
    function f(A: f32[8], out B: f32[], n: size) {
      B[] = if_then_else(n < 1, cinn_grid_reduce_sum_fp32(Tensor(A, [8]), 1, n), 0.0)
    })");
  EXPECT_THAT([&] { (void)ExpandGridReductions(function); }, FailsWith("an if_then_else"));
}

}  // namespace
}  // namespace cinter::optim
