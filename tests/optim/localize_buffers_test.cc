#include "optim/localize_buffers.h"

#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

TEST(LocalizeBuffersTest, MovesEachThreadsPartToRegisters) {
  ExpectRewrites(LocalizeBuffers, R"(
    function f(out B: f32[16]) {
      allocate T: shared f32[16]
      thread_bind[threadIdx.x] for (x, 0, 4) thread_bind[threadIdx.y] for (y, 0, 2) {
        for (j, 0, 2) T[y * 8 + x * 2 + j] = f32(x + j)
        barrier(block)
        for (j, 0, 2) B[y * 8 + x * 2 + j] = T[y * 8 + x * 2 + 1 - j]
      }
    })",
                 R"(
    function f(out B: f32[16]) {
      thread_bind[threadIdx.x] for (x, 0, 4) thread_bind[threadIdx.y] for (y, 0, 2) {
        allocate T: local f32[2]
        for (j, 0, 2) T[j] = f32(x + j)
        barrier(block)
        for (j, 0, 2) B[y * 8 + x * 2 + j] = T[1 - j]
      }
    })");
}

TEST(LocalizeBuffersTest, MovesWhatThreadsTakeInTurnsToRegisters) {
  const ir::Function after = RunChecked(LocalizeBuffers, R"(
    function f(A: f32[24], out B: f32[24]) {
      allocate T: shared f32[24]
      thread_bind[threadIdx.x] for (t, 0, 4) {
        for (i, 0, 3) for (j, 0, 2) T[i * 8 + t * 2 + j] = A[i * 8 + t * 2 + j]
        for (i, 0, 3) for (j, 0, 2) B[i * 8 + t * 2 + j] = T[17 - i * 8 + t * 2 - j]
      }
    })");
  EXPECT_EQ(Count(after, "T: local f32[3, 1, 2]"), 1) << after;
}

TEST(LocalizeBuffersTest, LeavesWhatThreadsExchange) {
  for (const std::string body : {"T[t] = 1.0; barrier(block); B[t] = T[3 - t]",
                                 "if (t < 1) T[0] = 1.0; barrier(block); B[t] = T[0]"}) {
    ExpectLeavesAlone(LocalizeBuffers, R"(
      function f(out B: f32[4]) {
        allocate T: shared f32[4]
        thread_bind[threadIdx.x] for (t, 0, 4) {)" +
                                           body + "} }");
  }
}

}  // namespace
}  // namespace cinter::optim
