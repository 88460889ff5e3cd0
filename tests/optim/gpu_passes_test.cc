// The smaller passes that only a GPU needs.
#include "optim/guard_whole_vectors.h"
#include "optim/loop_over_blocks.h"
#include "optim/pad_shared_rows.h"
#include "optim/spread_tasks.h"
#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

TEST(SpreadTasksTest, GivesEachTaskAThreadAndItsOwnScratch) {
  const char* const text = R"(
    function f(A: f32[n, n], out B: f32[n, n], n: size) {
      parallel for (i, 0, n) {
        allocate T: shared f32[n]
        for (j, 0, n) T[j] = A[i, j]
        for (j, 0, n) B[i, j] = T[n - 1 - j]
      }
    })";
  const ir::Function after = RunChecked(SpreadTasks, text, WithN({0, 70}));
  EXPECT_EQ(Count(after, "thread_bind["), 2);
  EXPECT_EQ(after.temp_spaces.size(), 1);
  ExpectSameValuesEverywhere(ir::ParseFunction(text), WithN({0, 70}));
}

TEST(LoopOverBlocksTest, CutsAtTheBarrierAndKeepsWhatCrossesIt) {
  const ir::Function after = RunChecked(LoopOverBlocks, R"(
    function f(A: f32[3, 4], out P: f32[3, 4], out B: f32[3, 4]) {
      thread_bind[blockIdx.x] for (b, 0, 3) thread_bind[threadIdx.x] for (t, 0, 4) {
        allocate T: local f32[1]
        let twice = A[b, t] * 2.0
        T[0] = twice + 1.0
        P[b, t] = T[0]
        barrier(grid)
        B[b, t] = twice + P[2 - b, t]
      }
    })");
  EXPECT_EQ(ir::MembersOf(after.body).size(), 3);
  ASSERT_EQ(after.temp_spaces.size(), 1);
  EXPECT_EQ(after.temp_spaces[0].bytes, 3 * 4 * 4);
}

TEST(PadSharedRowsTest, PadsOnlyWhereAWarpWalksAColumn) {
  const auto walking = [](const std::string& element) {
    return "function f(out B: f32[32]) { allocate T: shared f32[32, 32]; "
           "thread_bind[threadIdx.x] for (t, 0, 32) { " +
           element + " = 1.0; B[t] = " + element + " } }";
  };
  EXPECT_EQ(Count(RunChecked(PadSharedRows, walking("T[t, 0]")), "f32[32, 33]"), 1);
  ExpectLeavesAlone(PadSharedRows, walking("T[0, t]"));
}

TEST(GuardWholeVectorsTest, DecidesOnceWhereNoVectorStraddlesTheLimit) {
  const auto below = [](const std::string& condition) {
    return "function f(inout B: f32[128]) { for (i, 0, 32) vectorize for (j, 0, 4) if (" +
           condition + ") B[i * 4 + j] = 0.0 }";
  };
  ExpectRewrites(GuardWholeVectors, below("i * 4 + j < 64"), below("0 <= 15 - i"));
  ExpectLeavesAlone(GuardWholeVectors, below("i * 4 + j < 63"));
}

}  // namespace
}  // namespace cinter::optim
