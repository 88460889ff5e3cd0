#include "optim/lower_cross_thread_reductions.h"

#include <absl/strings/str_replace.h>

#include "base/error.h"
#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

PassFunction WithWarpsOf(int size) {
  return [size](const ir::Function& f) { return LowerCrossThreadReductions(f, size); };
}

// Sums each row of 3 * threads elements, with `rows` rows in a block.
std::string RowSums(int threads, int rows) {
  return Str("function f(A: f32[", rows, ", ", threads * 3, "], inout B: f32[", rows, "]) {",
             "thread_bind[threadIdx.y] for (y, 0, ", rows, ") for (k, 0, 3)",
             "thread_bind[threadIdx.x] for (x, 0, ", threads, ") B[y] += A[y, k * ", threads,
             " + x] }");
}

TEST(LowerCrossThreadReductionsTest, ShufflesWithinAWarp) {
  ExpectRewrites(WithWarpsOf(32), R"(
    function f(A: f32[2], inout B: f32[]) { thread_bind[threadIdx.x] for (t, 0, 2) B[] += A[t] })",
                 R"(
    function f(A: f32[2], inout B: f32[]) {
      thread_bind[threadIdx.x] for (t, 0, 2) {
        allocate part: local f32[]
        part[] = 0.0
        part[] += A[t]
        {
          let own = part[]
          let other = warp_shuffle(own, (t + 1) % 2, 2)
          let sum = own + other
          let total = warp_shuffle(sum, 0, 2)
          part[] = total
        }
        if (t < 1) B[] += part[]
      }
    })");
}

TEST(LowerCrossThreadReductionsTest, PicksShufflesOrSharedMemoryByExtent) {
  struct Case {
    int threads, warp_size, shuffles, shared;
  };
  for (const Case c : {Case{1, 32, 0, 0},
                       {8, 32, 4, 0},
                       {32, 32, 6, 0},
                       {64, 32, 6, 1},
                       {96, 32, 6, 1},
                       {64, 64, 7, 0},
                       {128, 64, 7, 1},
                       {96, 64, 0, 1},
                       {3, 32, 0, 1},
                       {37, 32, 0, 1}}) {
    for (const int rows : {1, 3}) {
      const ir::Function after = RunChecked(WithWarpsOf(c.warp_size), RowSums(c.threads, rows));
      EXPECT_EQ(Count(after, "warp_shuffle"), c.shuffles) << after;
      EXPECT_EQ(Count(after, ": shared"), c.shared) << after;
    }
  }
}

TEST(LowerCrossThreadReductionsTest, ServesAnyArrangementOfLoops) {
  for (const char* nest : {
           "X (x, 0, 8) Y (y, 0, 5) B[0] += A[y, x]",
           "Y (y, 0, 5) X (x, 0, 8) B[x] += A[y, x]",
           "X (x, 0, 8) Y (y, 0, 5) B[y] += A[y, x]",
           "X (x, 0, 8) for (j, 0, 8) if (j < 5 && x > 2) B[j] max= A[j, x]",
           "for (j, 0, 5) X (x, 0, 7) { B[j] += A[j, x]; B[j + 3] += A[j, 7 - x] }",
           "Y (y, 0, 5) X (x, 0, y + 4) if (A[y, x] > 0.0) B[y] *= A[y, x]",
           "thread_bind[vthread] for (v, 0, 5) X (x, 0, 8) B[0] += A[v, x]",
           "thread_bind[blockIdx.x] for (b, 0, 5) X (x, 0, 8) B[0] += A[b, x]",
       }) {
    const ir::Function after = RunChecked(
        WithWarpsOf(32),
        absl::StrReplaceAll(Str("function f(A: f32[5, 8], inout B: f32[8]) {", nest, "}"),
                            {{"X (", "thread_bind[threadIdx.x] for ("},
                             {"Y (", "thread_bind[threadIdx.y] for ("}}));
    EXPECT_GT(Count(after, "B_part"), 0) << nest;
  }
}

TEST(LowerCrossThreadReductionsTest, LeavesReductionsWithinOneThread) {
  ExpectLeavesAlone(WithWarpsOf(32), R"(
    function f(A: f32[4, 8], inout B: f32[4]) {
      thread_bind[threadIdx.x] for (t, 0, 4) {
        allocate sum: local f32[]
        sum[] = 0.0
        for (k, 0, 8) { sum[] += A[t, k]; B[t] max= sum[] }
      }
    })");
}

TEST(LowerCrossThreadReductionsTest, KeepsTheOrderOfStepsThatDoNotCommute) {
  ExpectSameValuesEverywhere(
      ir::ParseFunction("function f(A: f32[2], inout B: f32[1]) { B[0] += A[0]; B[0] *= A[1] }"));
}

TEST(LowerCrossThreadReductionsTest, SerializesWhatHasNoConstantBound) {
  for (const std::string nest :
       {"(t, 0, n) B[0] += A[0, t]", "(t, 0, 4) for (j, 0, n) B[j] += A[t, j]"}) {
    const std::string head = "function f(A: f32[4, n], inout B: f32[n]) {";
    ExpectRewrites(WithWarpsOf(32), head + "thread_bind[threadIdx.x] for" + nest + "}",
                   head + "for" + nest + "}", WithN({3}));
  }
}

}  // namespace
}  // namespace cinter::optim
