#include "optim/lower_blocks.h"

#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

TEST(LowerBlocksTest, HoistsInitAndSubstitutesBindings) {
  ExpectRewrites(LowerBlocks, R"(
    function f(A: f32[8, n], out B: f32[n]) {
      for (once, 0, 1) for (k, 0, 8) for (j, 0, n) ScheduleBlock(B) {
        vj, reduce vk: 8 = axis.bind(j, once * 8 + k)
        init { B[vj] = 1.0 }
        B[vj] += A[vk, vj]
      }
    })",
                 R"(
    function f(A: f32[8, n], out B: f32[n]) {
      for (j, 0, n) B[j] = 1.0
      for (k, 0, 8) for (j, 0, n) B[j] += A[k, j]
    })",
                 WithN({0, 5}));
}

TEST(LowerBlocksTest, TurnsPredicateIntoBranchAndMarksStreamingStores) {
  ExpectRewrites(LowerBlocks, R"(
    function f(out B: f32[6]) {
      for (i, 0, 8) ScheduleBlock(B) @{streaming: 1} { v: 6 = axis.bind(i); where (i < 6); B[v] = 2.0 }
    })",
                 "function f(out B: f32[6]) { for (i, 0, 8) if (i < 6) streaming B[i] = 2.0 }");
}

TEST(LowerBlocksTest, StreamsToABufferOfVaryingSizeOnlyWhenItIsLarge) {
  const ir::Function after = RunChecked(LowerBlocks, R"(
    function f(out B: f32[n]) {
      for (i, 0, n) ScheduleBlock(B) @{streaming: 40} { v = axis.bind(i); B[v] = 2.0 }
    })",
                                        WithN({9, 10}));
  EXPECT_EQ(Count(after, "B[i] = 2.0"), 2);
  EXPECT_EQ(Count(after, "streaming B"), 1);
}

TEST(LowerBlocksTest, KeepsBoundLoopOfOneIteration) {
  ExpectLeavesAlone(LowerBlocks, R"(
    function f(out B: f32[1]) { thread_bind[threadIdx.x] for (t, 0, 1) B[t] = 2.0 })");
}

}  // namespace
}  // namespace cinter::optim
