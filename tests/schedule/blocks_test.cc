// The primitives that move, inline and take apart blocks.
#include "tests/schedule/checked_schedule.h"
#include "tests/schedule/functions.h"

namespace cinter::schedule {
namespace {

TEST(ComputeAtTest, ComputesWhatAnIterationReads) {
  CheckedSchedule s(kChain);
  s.ComputeAt(s.GetBlock("B"), s.Split(s.LoopsOf("C")[0], {-1, 4})[0]);
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function chain(A: f32[n, 8], out C: f32[n, 8]) {
      buffer B: f32[n, 8]
      for (t, 0, ceildiv(n, 4)) {
        for (i, 0, min(4, n - t * 4)) for (j, 0, 8) ScheduleBlock(B) {
          vi: n, vj = axis.bind(t * 4 + i, j)
          B[vi, vj] = A[vi, vj] * 2.0
        }
        for (i, 0, min(4, n - t * 4)) for (j, 0, 8) ScheduleBlock(C) {
          vi: n, vj = axis.bind(t * 4 + i, j)
          C[vi, vj] = B[vi, vj] + 1.0
        }
      }
    })"));
  s.ExpectSound(kSizes);
}

TEST(ComputeAtTest, TilesWithAHaloRunInParallel) {
  CheckedSchedule s(kStencil);
  const std::vector<LoopRef> i = s.Split(s.LoopsOf("C")[0], {-1, 4});
  s.ComputeAt(s.GetBlock("B"), i[0]);
  EXPECT_EQ(s.Get(s.LoopsOf("B")[1]).extent().upper(), 6);
  s.Split(s.LoopsOf("B")[1], {-1, 4});
  s.Split(i[1], {-1, 3});
  s.Parallel(i[0]);
  s.ExpectSound(kSizes);
}

TEST(ComputeAtTest, MovesATupleReductionAndMovesItAgain) {
  CheckedSchedule s(kMoments);
  const std::vector<LoopRef> i = s.Split(s.LoopsOf("Y")[0], {2, 2});
  s.ComputeAt(s.GetBlock("sums"), i[0]);
  EXPECT_EQ(s.Outline(), "i_0:2 {ax0:2 ax1:30 sums, i_1:2 Y}");
  s.ComputeAt(s.GetBlock("sums"), i[1]);
  EXPECT_EQ(s.Outline(), "i_0:2 i_1:2 {ax0:1 ax1:30 sums, Y}");
  s.ComputeAt(s.GetBlock("sums"), i[0]);
  EXPECT_EQ(s.Outline(), "i_0:2 {ax0:2 ax1:30 sums, i_1:2 Y}");
  s.ExpectSound();
}

constexpr std::string_view kGather = R"(
  function gather(A: f32[17], I: u8[4], out C: f32[4]) {
    buffer B: f32[17]
    for (i, 0, 17) ScheduleBlock(B) { v = axis.bind(i); B[v] = A[v] + f32(v) }
    for (i, 0, 4) ScheduleBlock(C) { v = axis.bind(i); C[v] = B[i64(I[v])] }
  })";

TEST(ComputeAtTest, ComputesAllOfADimensionThatDataIndexes) {
  CheckedSchedule s(kGather);
  s.ComputeAt(s.GetBlock("B"), s.LoopsOf("C")[0]);
  EXPECT_EQ(s.Outline(), "i:4 {ax0:17 B, C}");
  s.ExpectSound();
}

// B's input changes before C reads B, and both C and D read B.
constexpr std::string_view kTangled = R"(
  function tangled(inout A: f32[4], out C: f32[4], out D: f32[4]) {
    buffer B: f32[4]
    buffer E: f32[4]
    for (i, 0, 4) ScheduleBlock(B) { v = axis.bind(i); B[v] = A[v] * 2.0 }
    for (i, 0, 4) ScheduleBlock(clear) { v = axis.bind(i); A[v] = 0.0 }
    for (i, 0, 4) ScheduleBlock(E) { v = axis.bind(i); E[v] = B[v] + 1.0 }
    for (i, 0, 4) ScheduleBlock(C) { v = axis.bind(i); C[v] = E[v] + B[v] }
    for (i, 0, 4) ScheduleBlock(D) { v = axis.bind(i); D[v] = E[v] * 3.0 }
  })";

TEST(ComputeAtTest, RefusesWhatWouldChangeValues) {
  CheckedSchedule s(kTangled);
  const auto move = [&](const char* block, const char* to) {
    return [&s, block, to] { s.ComputeAt(s.GetBlock(block), s.LoopsOf(to)[0]); };
  };
  s.ExpectRefused("buffer 'C' is not one of the function's own", move("C", "D"));
  s.ExpectRefused("reads buffer 'A', which is written on the way", move("B", "E"));
  s.ExpectRefused("buffer 'E' is also read outside", move("E", "C"));
  s.ExpectRefused("does not always follow block 'E'", move("E", "clear"));
  s.ExpectRefused("holds nothing but block 'E'", move("E", "E"));
  s.Vectorize(s.LoopsOf("D")[0]);
  s.ExpectRefused("is vectorized", move("E", "D"));

  CheckedSchedule wave(kWavefront);
  wave.ExpectRefused("not a plain computation",
                     [&] { wave.ComputeAt(wave.GetBlock("A"), wave.LoopsOf("A")[0]); });
}

TEST(ComputeAtTest, RefusesASecondWriterAndAReaderInAnInit) {
  CheckedSchedule s(R"(
    function f(A: f32[4], out C: f32[], out D: f32[4]) {
      buffer B: f32[4]
      buffer T: f32[4]
      for (i, 0, 4) ScheduleBlock(B) { v = axis.bind(i); B[v] = A[v] }
      for (k, 0, 4) ScheduleBlock(C) { reduce v = axis.bind(k); init { C[] = B[0] }; C[] += B[v] }
      for (i, 0, 4) ScheduleBlock(T) { v = axis.bind(i); T[v] = A[v] }
      ScheduleBlock(patch) { T[0] = 1.0 }
      for (i, 0, 4) ScheduleBlock(D) { v = axis.bind(i); D[v] = T[v] }
    })");
  s.ExpectRefused("also read outside", [&] { s.ComputeAt(s.GetBlock("B"), s.LoopsOf("C")[0]); });
  s.ExpectRefused("not the only writer", [&] { s.ComputeAt(s.GetBlock("T"), s.LoopsOf("D")[0]); });
  s.ExpectRefused("not the only writer", [&] { s.ComputeInline(s.GetBlock("T")); });
}

TEST(ReverseComputeAtTest, ConsumesWhatAnIterationFinishes) {
  CheckedSchedule s(kMatmulRelu);
  const std::vector<LoopRef> l = s.LoopsOf("matmul");
  const std::vector<LoopRef> j = s.Split(l[1], {-1, 4});
  s.Reorder({l[2], j[1]});
  s.ReverseComputeAt(s.GetBlock("relu"), l[0]);
  EXPECT_EQ(s.Outline(), "i:6 {j_0:3 k:5 j_1:min(10 - j_0 * 4, 4) matmul, ax0:1 ax1:10 relu}");
  s.ReverseComputeAt(s.GetBlock("relu"), j[0]);
  EXPECT_EQ(s.Outline(),
            "i:6 j_0:3 {k:5 j_1:min(10 - j_0 * 4, 4) matmul, ax0:1 ax1:min(10 - j_0 * 4, 4) relu}");
  s.Parallel(j[0]);
  s.ExpectSound();
}

TEST(ReverseComputeAtTest, RefusesUnfinishedResults) {
  CheckedSchedule s(kMatmulRelu);
  const std::vector<LoopRef> l = s.LoopsOf("matmul");
  const BlockRef relu = s.GetBlock("relu");
  s.ExpectRefused("loop 'k' does not finish", [&] { s.ReverseComputeAt(relu, l[2]); });
  s.ExpectRefused("does not always follow",
                  [&] { s.ReverseComputeAt(s.GetBlock("matmul"), s.LoopsOf("relu")[0]); });
  const std::vector<LoopRef> j = s.Split(l[1], {5, 2});
  s.Reorder({j[1], j[0]});  // An iteration of j_1 now computes every other column.
  s.ExpectRefused("loop 'j_1' does not finish", [&] { s.ReverseComputeAt(relu, j[1]); });

  CheckedSchedule halo(kStencil);
  halo.ExpectRefused("does not finish",
                     [&] { halo.ReverseComputeAt(halo.GetBlock("C"), halo.LoopsOf("B")[0]); });

  CheckedSchedule t(kTangled);
  t.ExpectRefused("depends on a statement outside",
                  [&] { t.ReverseComputeAt(t.GetBlock("C"), t.LoopsOf("B")[0]); });
  t.ExpectRefused("nothing in loop 'i' writes",
                  [&] { t.ReverseComputeAt(t.GetBlock("D"), t.LoopsOf("C")[0]); });
}

TEST(ComputeInlineTest, ComputesTheValueAtEachUse) {
  CheckedSchedule s(kStencil);
  s.ComputeInline(s.GetBlock("B"));
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function stencil(A: f32[n + 2], out C: f32[n]) {
      for (i, 0, n) ScheduleBlock(C) {
        vi = axis.bind(i)
        C[vi] = A[vi] * 2.0 + A[vi + 1] * 2.0 + A[vi + 2] * 2.0
      }
    })"));
  s.ExpectSound(kSizes);
}

TEST(ComputeInlineTest, TakesIndicesFromDataAndSeesThroughALayout) {
  CheckedSchedule s(kGather);
  s.TransformLayout(s.GetBlock("B"), {{0, 1, 4}, {0, 4}});
  s.ComputeInline(s.GetBlock("B"));
  EXPECT_EQ(s.Outline(), "i:4 C");
  EXPECT_EQ(s.ShapeOf("B"), "none");
  s.ExpectSound();
}

TEST(ComputeInlineTest, ComputesNothingInTheHolesOfALayout) {
  CheckedSchedule s(kChain);
  s.TransformLayout(s.GetBlock("B"), {{0}, {1, 3}, {1, 1, 3}});
  s.CacheRead(s.GetBlock("C"), 0, ir::Scope::kGlobal);
  s.ComputeInline(s.GetBlock("B"));
  EXPECT_EQ(s.Outline(), "x0:n x1:3 x2:3 B_global, i:n j:8 C");
  s.ExpectSound(kSizes);
}

TEST(ComputeInlineTest, RefusesOutputsReductionsAndChangedInputs) {
  CheckedSchedule s(kMatmulRelu);
  s.ExpectRefused("is a reduction", [&] { s.ComputeInline(s.GetBlock("matmul")); });
  s.ExpectRefused("not one of the function's own", [&] { s.ComputeInline(s.GetBlock("relu")); });
  CheckedSchedule t(kTangled);
  t.ExpectRefused("written on the way", [&] { t.ComputeInline(t.GetBlock("B")); });
}

TEST(ReverseComputeInlineTest, TheProducerStoresTheConsumersValue) {
  CheckedSchedule s(R"(
    function f(A: f32[4, 6], out C: f32[5, 4]) {
      buffer B: f32[4, 6]
      for (i, 0, 4) for (j, 0, 6) ScheduleBlock(B) { x, y = axis.bind(i, j); B[x, y] = -A[x, y] }
      for (j, 0, 5) for (i, 0, 4) ScheduleBlock(C) {
        y, x = axis.bind(j, i)
        C[y, x] = B[x, y] * B[x, y]
      }
    })");
  s.ReverseComputeInline(s.GetBlock("C"));
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function f(A: f32[4, 6], out C: f32[5, 4]) {
      for (i, 0, 4) for (j, 0, 6) ScheduleBlock(B) {
        x, y = axis.bind(i, j)
        if (y < 5) C[y, x] = let t = -A[x, y] in t * t
      }
    })"));
  s.ExpectSound();
}

TEST(ReverseComputeInlineTest, RefusesAllButOneReaderOfOneMap) {
  const auto expect_refused = [](std::string_view text, const char* block, std::string reason) {
    CheckedSchedule s(text);
    s.ExpectRefused(std::move(reason), [&] { s.ReverseComputeInline(s.GetBlock(block)); });
  };
  expect_refused(kMatmulRelu, "relu", "block 'matmul' is a reduction");
  expect_refused(kStencil, "C", "does not read buffer 'B' one to one");
  expect_refused(kGather, "C", "one to one");
  expect_refused(kTangled, "C", "has 2 producers");
  expect_refused(kTangled, "D", "another statement uses buffer 'E'");
}

TEST(RfactorTest, MakesPartialResultsAndAppliesTheInitOnce) {
  CheckedSchedule s(kRowSums);
  const std::vector<LoopRef> k = s.Split(s.LoopsOf("B")[1], {2, 5});
  const BlockRef partial = s.Rfactor(k[1], -1);
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function row_sums(A: f32[6, 10], out B: f32[6]) {
      buffer P: f32[6, 5]
      for (i, 0, 6) {
        for (ko, 0, 2) for (ki, 0, 5) ScheduleBlock(P) {
          vi, vki, reduce vko = axis.bind(i, ki, ko)
          init { P[vi, vki] = 0.0 }
          P[vi, vki] += A[vi, vko * 5 + vki]
        }
        for (ki, 0, 5) ScheduleBlock(B) {
          vi, reduce vki = axis.bind(i, ki)
          init { B[vi] = 1.0 }
          B[vi] += P[vi, vki]
        }
      }
    })"));
  EXPECT_EQ(s.GetLoops(partial).back(), k[1]);
  s.Parallel(k[1]);
  s.ExpectSound();
}

TEST(RfactorTest, PutsTheFactoredAxisWhereAsked) {
  for (const auto& [axis, shape] :
       {std::pair(0, "[5, 6, 10]"), {1, "[6, 5, 10]"}, {2, "[6, 10, 5]"}, {-3, "[5, 6, 10]"}}) {
    CheckedSchedule s(kMatmulRelu);
    s.Rfactor(s.LoopsOf("matmul")[2], axis);
    EXPECT_EQ(s.ShapeOf("C_rf"), shape);
    s.ExpectSound();
  }
}

TEST(RfactorTest, UnusedEntriesOfATupleHoldTheIdentity) {
  CheckedSchedule s(kMoments);
  const std::vector<LoopRef> k = s.Split(s.LoopsOf("sums")[1], {-1, 8});
  s.Rfactor(k[1], -1);
  s.Rfactor(k[0], 0);  // No reduce loop is left.
  EXPECT_EQ(s.ShapeOf("S_rf"), "[4, 8]");
  EXPECT_EQ(s.ShapeOf("Q_rf_rf"), "[4, 4, 8]");
  s.ExpectSound();
}

TEST(RfactorTest, TakesOverAPredicate) {
  CheckedSchedule s(kRowSums);
  const std::vector<LoopRef> i = s.Split(s.LoopsOf("B")[0], {-1, 4});
  const std::vector<LoopRef> k = s.Split(s.LoopsOf("B")[2], {-1, 4});
  s.Reorder({k[1], i[1], i[0], k[0]});
  s.Rfactor(k[1], 0);
  EXPECT_EQ(s.Outline(), "k_1:4 i_1:4 i_0:2 k_0:3 B_rf, k_1:4 i_1:4 i_0:2 B");
  s.ExpectSound();
}

TEST(RfactorTest, RefusesOtherLoopsAndAxes) {
  CheckedSchedule s(kMatmulRelu);
  const std::vector<LoopRef> l = s.LoopsOf("matmul");
  s.ExpectRefused("not a reduce loop of block 'matmul'", [&] { s.Rfactor(l[1], 0); });
  s.ExpectRefused("3, is not in [-3, 3)", [&] { s.Rfactor(l[2], 3); });
  s.ExpectRefused("-4, is not in [-3, 3)", [&] { s.Rfactor(l[2], -4); });
  const std::vector<LoopRef> k = s.Split(l[2], {-1, 2});
  s.ComputeAt(s.CacheRead(s.GetBlock("matmul"), 0, ir::Scope::kLocal), k[0]);
  s.ExpectRefused("must hold one block", [&] { s.Rfactor(k[0], 0); });
  s.ExpectRefused("reduce loop 'k_0' must hold one block", [&] { s.Rfactor(k[1], 0); });
}

TEST(DecomposeReductionTest, GivesTheInitLoopsOfItsOwn) {
  CheckedSchedule s(kMatmulRelu);
  const BlockRef matmul = s.GetBlock("matmul");
  const std::vector<LoopRef> l = s.GetLoops(matmul);
  const BlockRef init = s.DecomposeReduction(matmul, l[1]);
  EXPECT_EQ(s.Outline(), "i:6 {j:10 matmul__reduce_init, j:10 k:5 matmul}, i:6 j:10 relu");
  s.Vectorize(s.GetLoops(init).back());
  s.Reorder({l[2], l[1]});
  s.Parallel(l[0]);
  s.ExpectRefused("has no init", [&] { s.DecomposeReduction(matmul, l[0]); });
  s.ExpectSound();
}

TEST(DecomposeReductionTest, RefusesToRunTheInitTooEarlyOrTooLate) {
  CheckedSchedule s(R"(
    function f(A: f32[4, 4], out T: f32[4], out B: f32[4]) {
      for (i, 0, 4) {
        ScheduleBlock(T) { v = axis.bind(i); T[v] = A[v, 0] }
        for (j, 0, 2) for (k, 0, 2) ScheduleBlock(B) {
          v, reduce r = axis.bind(i, j * 2 + k)
          init { B[v] = T[v] }
          B[v] += A[v, r]
        }
      }
    })");
  const std::vector<LoopRef> l = s.LoopsOf("B");
  s.ExpectRefused("overtake another use of buffer 'T'",
                  [&] { s.DecomposeReduction(s.GetBlock("B"), l[0]); });
  s.ExpectRefused("outermost reduce loop", [&] { s.DecomposeReduction(s.GetBlock("B"), l[2]); });
}

TEST(SetStorePredicateTest, OnlyTheFirstThreadStores) {
  CheckedSchedule s(kMoments);
  const BlockRef sums = s.GetBlock("sums");
  const BlockRef partial = s.Rfactor(s.Split(s.LoopsOf("sums")[1], {-1, 8})[1], 0);
  s.Bind(s.Merge({s.LoopsOf("sums")[0], s.LoopsOf("Y")[0]}), "blockIdx.x");
  const LoopRef threads = s.GetLoops(sums).back();
  s.Bind(threads, "threadIdx.x");
  s.ComputeAt(partial, threads);
  s.ExpectRefused("own elements", [&] { s.SetStorePredicate(partial, threads); });
  s.ExpectRefused("not bound to threads", [&] { s.SetStorePredicate(sums, s.GetLoops(sums)[0]); });

  const BlockRef total = s.SetStorePredicate(sums, threads);
  s.ExpectRefused("own buffer 'S_local'", [&] { s.SetStorePredicate(sums, threads); });
  EXPECT_EQ(s.SetStorePredicate(s.GetBlock("Y"), threads), s.GetBlock("Y"));

  EXPECT_EQ(s.Outline(),
            "i:4:blockIdx.x {k_1:8:threadIdx.x {ax0:1 ax1:1 ax2:4 S_rf, sums}, "
            "k_1:8:threadIdx.x S_local_write_back, k_1:8:threadIdx.x Y}");
  EXPECT_EQ(ir::ToString(s.Get(total).predicate), "k_1 < 1");
  EXPECT_EQ(ir::ToString(s.Get(s.GetBlock("Y")).predicate), "k_1 < 1");
  s.ExpectSound();
}

}  // namespace
}  // namespace cinter::schedule
