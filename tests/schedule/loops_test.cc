// Split, Fuse, Reorder, Merge, and the primitives that give a loop its kind.
#include "cinn_ir/annotations.h"
#include "tests/schedule/checked_schedule.h"
#include "tests/schedule/functions.h"

namespace cinter::schedule {
namespace {

TEST(SplitTest, BindsTheBlockToTheNewLoops) {
  CheckedSchedule s(kScale);
  s.Split(s.LoopsOf("B")[1], {-1, 4});
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function scale(A: f32[6, 10], out B: f32[6, 10]) {
      for (i, 0, 6) for (jo, 0, 3) for (ji, 0, min(4, 10 - jo * 4)) ScheduleBlock(B) {
        vi, vj: 10 = axis.bind(i, jo * 4 + ji)
        B[vi, vj] = A[vi, vj] * 2.0
      }
    })"));
  s.ExpectSound();
}

TEST(DistributeTest, DealsIterationsOutAndKeepsEveryThread) {
  CheckedSchedule s(kScale);
  const std::vector<LoopRef> loops = s.LoopsOf("B");
  s.ExpectRefused("one more thread", [&] { s.Distribute(loops, {7}, {"threadIdx.x"}); });
  s.ExpectRefused("twice", [&] { s.Distribute(loops, {7}, {"threadIdx.x", "threadIdx.x"}); });
  const std::vector<LoopRef> parts = s.Distribute(loops, {2, 7}, {"", "blockIdx.x", "threadIdx.x"});
  EXPECT_EQ(s.Get(parts[0]).extent(), 5);
  EXPECT_EQ(s.Get(parts[2]).extent(), 7);
  EXPECT_EQ(s.Get(s.LoopsOf("B")[0]).thread, "blockIdx.x");
  s.ExpectSound();
}

TEST(DistributeTest, RefusesALoopThatCarriesADependence) {
  CheckedSchedule s(R"(
    function f(inout A: f32[9]) {
      for (i, 0, 8) ScheduleBlock(A) { vi = axis.bind(i); A[vi + 1] = A[vi] }
    })");
  s.ExpectRefused("dependence", [&] { s.Distribute(s.LoopsOf("A"), {4}, {"", "threadIdx.x"}); });
}

TEST(AddUnitLoopTest, WrapsTheWholeNest) {
  CheckedSchedule s(kScale);
  s.AddUnitLoop(s.GetBlock("B"));
  EXPECT_EQ(s.Outline(), "unit:1 i:6 j:10 B");
  s.ExpectSound();
}

TEST(SplitTest, FitsTheFactorsToTheExtent) {
  const std::pair<std::vector<int64_t>, std::string> cases[] = {
      {{2, 5}, "j_0:2 j_1:5"},
      {{-1, 5}, "j_0:2 j_1:5"},
      {{5, -1}, "j_0:5 j_1:2"},
      {{-1, 16}, "j_0:1 j_1:10"},
      {{-1, 1}, "j_0:10 j_1:1"},
      {{-1}, "j_0:10"},
      {{-1, 2, 2}, "j_0:3 j_1:min(2, 5 - j_0 * 2) j_2:2"},
      {{8, 2}, "j_0:8 j_1:min(10 - j_0 * 2, 2)"}};
  for (const auto& [factors, loops] : cases) {
    CheckedSchedule s(kScale);
    s.Split(s.LoopsOf("B")[1], factors);
    EXPECT_EQ(s.Outline(), "i:6 " + loops + " B");
    s.ExpectSound();
  }
}

TEST(SplitTest, MakesANumberOfPartsOfASymbolicExtent) {
  CheckedSchedule s(kChain);
  const std::vector<LoopRef> parts = s.SplitIntoParts(s.LoopsOf("B")[0], 3);
  EXPECT_EQ(s.Get(parts[0]).extent(), 3);
  s.Parallel(parts[0]);
  s.ExpectSound(kSizes);
}

TEST(SplitTest, TakesSymbolicFactors) {
  CheckedSchedule s(R"(
    function f(A: f32[n], out B: f32[n], tile: size >= 1) {
      for (i, 0, n) ScheduleBlock(B) { vi = axis.bind(i); B[vi] = A[vi] }
    })");
  const Sym tile = *ir::AsSym(s.function().scalars[0]);
  const Sym n = *ir::AsSym(s.function().scalars[1]);
  const LoopRef i = s.LoopsOf("B")[0];
  s.ExpectRefused("may be less than 1", [&] { s.SplitSymbolic(i, {-1, n}); });
  s.ExpectRefused("neither a size", [&] { s.SplitSymbolic(i, {-1, Sym::Size("other", 1)}); });
  const std::vector<LoopRef> parts = s.SplitSymbolic(i, {-1, tile});
  EXPECT_EQ(s.Get(parts[0]).extent(), CeilDiv(n, tile));
  s.Parallel(parts[0]);
  s.ExpectSound({{{"n", 10}, {"tile", 4}}, {{"n", 3}, {"tile", 7}}, {{"n", 0}, {"tile", 1}}});
}

TEST(SplitTest, KeepsFullVectorsInATileThatTheyDivide) {
  CheckedSchedule s(kScale);
  const LoopRef tile = s.Split(s.LoopsOf("B")[1], {-1, 4})[1];
  EXPECT_EQ(s.Get(s.Split(tile, {-1, 2})[1]).extent(), 2);
  s.ExpectSound();
}

TEST(SplitTest, RefusesBadFactorsAndLoopsThatAreNotSerial) {
  CheckedSchedule s(kScale);
  const LoopRef j = s.LoopsOf("B")[1];
  s.ExpectRefused("Split: there are no factors", [&] { s.Split(j, {}); });
  s.ExpectRefused("only one factor", [&] { s.Split(j, {-1, -1}); });
  s.ExpectRefused("less than 1", [&] { s.Split(j, {-1, 0}); });
  s.ExpectRefused("less than the extent", [&] { s.Split(j, {3, 3}); });
  s.ExpectRefused("overflows", [&] { s.Split(j, {int64_t{1} << 40, int64_t{1} << 40}); });
  s.Unroll(j);
  s.ExpectRefused("loop 'j' is not serial", [&] { s.Split(j, {-1, 2}); });
}

TEST(FuseTest, DividesTheFusedLoop) {
  CheckedSchedule s(kScale);
  s.Parallel(s.Fuse(s.LoopsOf("B")));
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function scale(A: f32[6, 10], out B: f32[6, 10]) {
      parallel for (f, 0, 60) ScheduleBlock(B) {
        vi: 6, vj: 10 = axis.bind(f / 10, f % 10)
        B[vi, vj] = A[vi, vj] * 2.0
      }
    })"));
  s.ExpectSound();
}

TEST(FuseTest, GuardsAnUnevenSplit) {
  CheckedSchedule s(kScale);
  s.Fuse(s.Split(s.LoopsOf("B")[1], {-1, 4}));
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function scale(A: f32[6, 10], out B: f32[6, 10]) {
      for (i, 0, 6) for (f, 0, 12) ScheduleBlock(B) {
        vi, vj: 10 = axis.bind(i, f)
        where (f < 10)
        B[vi, vj] = A[vi, vj] * 2.0
      }
    })"));
  s.ExpectSound();
}

TEST(FuseTest, FusedLoopsCanBeSplitAndRunInParallel) {
  for (const int64_t factor : {3, 4, 8, 16}) {
    CheckedSchedule s(kChain);
    std::vector<LoopRef> loops = s.LoopsOf("B");
    s.Reorder({loops[1], loops[0]});
    s.Split(loops[1], {-1, 2});
    for (const char* block : {"B", "C"}) {
      const std::vector<LoopRef> parts = s.Split(s.Fuse(s.LoopsOf(block)), {-1, factor});
      s.Parallel(parts[0]);
      s.Vectorize(parts[1]);
    }
    s.ExpectSound(kSizes);
  }
}

TEST(FuseTest, KeepsTheInitOfAnEmptyReduction) {
  CheckedSchedule s(R"(
    function f(A: f32[3, 0], out B: f32[]) {
      for (j, 0, 3) for (k, 0, 0) ScheduleBlock(B) {
        reduce vj, reduce vk = axis.bind(j, k)
        init { B[] = 1.0 }
        B[] += A[vj, vk]
      }
    })");
  s.Fuse(s.LoopsOf("B"));
  s.ExpectSound();
}

TEST(FuseTest, RefusesLoopsThatAreApartOrOfMixedRoles) {
  CheckedSchedule s(kMatmulRelu);
  const std::vector<LoopRef> l = s.LoopsOf("matmul");
  s.ExpectRefused("no loops", [&] { s.Fuse({}); });
  s.ExpectRefused("whole body", [&] { s.Fuse({l[0], l[2]}); });
  s.ExpectRefused("whole body", [&] { s.Fuse({l[1], l[0]}); });
  s.ExpectRefused("reduce loops of block 'matmul'", [&] { s.Fuse({l[1], l[2]}); });
  s.Parallel(l[0]);
  s.ExpectRefused("not serial", [&] { s.Fuse({l[0], l[1]}); });
}

TEST(ReorderTest, LeavesOtherLoopsInPlace) {
  CheckedSchedule s(kMatmulRelu);
  const std::vector<LoopRef> l = s.LoopsOf("matmul");
  s.Reorder({l[2], l[0]});
  EXPECT_EQ(s.Outline(), "k:5 j:10 i:6 matmul, i:6 j:10 relu");
  EXPECT_EQ(s.LoopsOf("matmul"), (std::vector{l[2], l[1], l[0]}));
  s.ExpectSound();
}

TEST(ReorderTest, GuardsAnUnevenSplit) {
  CheckedSchedule s(kRowSums);
  const std::vector<LoopRef> l = s.LoopsOf("B");
  const std::vector<LoopRef> i = s.Split(l[0], {-1, 4});
  const std::vector<LoopRef> k = s.Split(l[1], {-1, 3});
  s.Reorder({k[1], i[1], k[0], i[0]});
  EXPECT_EQ(s.Outline(), "k_1:3 i_1:4 k_0:4 i_0:2 B");
  EXPECT_EQ(ir::ToString(s.Get(s.GetBlock("B")).predicate),
            "k_0 * 3 + k_1 < 10 && i_0 * 4 + i_1 < 6");
  s.ExpectSound();
}

TEST(ReorderTest, TilesARecurrenceOnlyAlongItsDependence) {
  CheckedSchedule s(R"(
    function scan(inout A: f32[4, 9]) {
      for (i, 0, 4) for (j, 0, 8) ScheduleBlock(A) {
        vi, vj = axis.bind(i, j)
        A[vi, vj + 1] = A[vi, vj + 1] + A[vi, vj]
      }
    })");
  const LoopRef i = s.LoopsOf("A")[0];
  const std::vector<LoopRef> j = s.Split(s.LoopsOf("A")[1], {2, 4});
  s.Reorder({j[0], i, j[1]});
  s.ExpectRefused("reverse a dependence through buffer 'A'", [&] { s.Reorder({j[1], j[0]}); });
  s.ExpectSound();
}

TEST(ReorderTest, RefusesWhatWouldChangeValues) {
  CheckedSchedule wave(kWavefront);
  const std::vector<LoopRef> l = wave.LoopsOf("A");
  wave.ExpectRefused("reverse a dependence", [&] { wave.Reorder({l[1], l[0]}); });

  CheckedSchedule repeated(R"(
    function f(A: f32[4], out B: f32[]) {
      for (r, 0, 2) for (k, 0, 4) ScheduleBlock(B) {
        reduce vk = axis.bind(k)
        init { B[] = 0.0 }
        B[] += A[vk]
      }
    })");
  const std::vector<LoopRef> r = repeated.LoopsOf("B");
  repeated.ExpectRefused("repeats block 'B'", [&] { repeated.Reorder({r[1], r[0]}); });
}

TEST(ReorderTest, RefusesLoopsOfSeveralNests) {
  CheckedSchedule s(kChain);
  const std::vector<LoopRef> b = s.LoopsOf("B");
  const std::vector<LoopRef> c = s.LoopsOf("C");
  s.ExpectRefused("given twice", [&] { s.Reorder({b[0], b[0]}); });
  s.ExpectRefused("one perfect nest", [&] { s.Reorder({c[1], b[0]}); });
  s.Merge({b[0], c[0]});
  s.ExpectRefused("one perfect nest", [&] { s.Reorder({b[1], b[0]}); });
}

TEST(MergeTest, EveryHandleNamesTheMergedLoop) {
  CheckedSchedule s(kChain);
  const std::vector<LoopRef> b = s.LoopsOf("B");
  const std::vector<LoopRef> c = s.LoopsOf("C");
  s.Vectorize(c[1]);
  const LoopRef merged = s.Merge({c[0], b[0]});
  EXPECT_EQ(s.Outline(), "i:n {j:8 B, j:8:vectorize C}");
  EXPECT_EQ(&s.Get(b[0]), &s.Get(merged));
  EXPECT_EQ(&s.Get(c[0]), &s.Get(merged));
  s.Merge({b[1], c[1]});
  s.Parallel(c[0]);
  EXPECT_EQ(s.Outline(), "i:n:parallel j:8:vectorize {B, C}");
  s.ExpectSound(kSizes);
}

constexpr std::string_view kFourMaps = R"(
  function f(A: f32[4], out Q: f32[4], out R: f32[4], out S: f32[4], out T: f32[4], out U: f32[3]) {
    for (p, 0, 4) ScheduleBlock(Q) { v = axis.bind(p); Q[v] = A[v] + 1.0 }
    for (q, 0, 4) ScheduleBlock(R) { v = axis.bind(q); R[v] = Q[3 - v] }
    for (r, 0, 3) ScheduleBlock(U) { v = axis.bind(r); U[v] = A[v] }
    for (s, 0, 4) ScheduleBlock(S) { v = axis.bind(s); S[v] = Q[v] + U[0] }
    for (t, 0, 4) ScheduleBlock(T) { v = axis.bind(t); T[v] = R[v] }
  })";

TEST(MergeTest, MovesStatementsInBetweenOutOfTheWay) {
  CheckedSchedule s(kFourMaps);
  s.Merge({s.LoopsOf("Q")[0], s.LoopsOf("S")[0]});
  EXPECT_EQ(s.Outline(), "r:3 U, p:4 {Q, S}, q:4 R, t:4 T");
  s.ExpectSound();
}

TEST(MergeTest, RefusesLoopsThatDoNotFit) {
  CheckedSchedule s(kFourMaps);
  const auto merge = [&](const char* a, const char* b) {
    return [&s, a, b] { s.Merge({s.LoopsOf(a)[0], s.LoopsOf(b)[0]}); };
  };
  s.ExpectRefused("extents 4 and 3 may differ", merge("Q", "U"));
  s.ExpectRefused("elements of buffer 'Q' that belong to another", merge("Q", "R"));
  s.ExpectRefused("a statement must run after loop 'p' and before loop 't'", merge("Q", "T"));
  s.Unroll(s.LoopsOf("S")[0]);
  s.Parallel(s.LoopsOf("T")[0]);
  s.ExpectRefused("different kinds", merge("S", "T"));

  CheckedSchedule chain(kChain);
  chain.ExpectRefused("not siblings",
                      [&] { chain.Merge({chain.LoopsOf("B")[1], chain.LoopsOf("C")[1]}); });
}

TEST(MergeTest, RefusesToUseAnUnfinishedResult) {
  CheckedSchedule s(R"(
    function f(A: f32[4], out S: f32[], out B: f32[4], out T: f32[]) {
      for (k, 0, 4) ScheduleBlock(S) { reduce v = axis.bind(k); init { S[] = 0.0 }; S[] += A[v] }
      for (i, 0, 4) ScheduleBlock(B) { v = axis.bind(i); B[v] = A[v] - S[] }
      for (k, 0, 4) ScheduleBlock(T) { reduce v = axis.bind(k); init { T[] = B[0] }; T[] += B[v] }
    })");
  s.ExpectRefused("buffer 'S'", [&] { s.Merge({s.LoopsOf("S")[0], s.LoopsOf("B")[0]}); });
  s.ExpectRefused("the init of block 'T' would use buffer 'B' too early",
                  [&] { s.Merge({s.LoopsOf("B")[0], s.LoopsOf("T")[0]}); });
}

TEST(LoopKindTest, MarksLoops) {
  CheckedSchedule s(kMatmulRelu);
  const std::vector<LoopRef> l = s.LoopsOf("matmul");
  s.Parallel(l[0]);
  s.Unroll(l[1]);
  s.Vectorize(l[2]);
  s.Bind(s.LoopsOf("relu")[0], "blockIdx.x");
  s.Bind(s.LoopsOf("relu")[1], "threadIdx.x");
  s.PartitionLoop(l[0]);
  EXPECT_EQ(s.Outline(),
            "i:6:parallel j:10:unroll k:5:vectorize matmul, i:6:blockIdx.x j:10:threadIdx.x relu");
  EXPECT_NE(ir::FindAnnotation(s.Get(l[0]).annotations, ir::kPartitionAnnotation), nullptr);
  s.ExpectRefused("not serial", [&] { s.Unroll(l[0]); });
  s.ExpectSound();
}

TEST(LoopKindTest, BindsAReduceLoopButDoesNotRunItInParallel) {
  CheckedSchedule s(kRowSums);
  const LoopRef k = s.LoopsOf("B")[1];
  s.ExpectRefused("reduce loop of block 'B'; use Rfactor", [&] { s.Parallel(k); });
  s.Bind(k, "threadIdx.x");
  EXPECT_EQ(s.Outline(), "i:6 k:10:threadIdx.x B");
  s.ExpectSound();
}

TEST(LoopKindTest, RefusesALoopThatCarriesADependence) {
  CheckedSchedule s(kWavefront);
  const std::vector<LoopRef> l = s.LoopsOf("A");
  const std::string reason = "loop 'i' carries a dependence through buffer 'A'";
  s.ExpectRefused(reason, [&] { s.Parallel(l[0]); });
  s.ExpectRefused(reason, [&] { s.Vectorize(l[0]); });
  s.ExpectRefused(reason, [&] { s.Bind(l[0], "blockIdx.x"); });
  s.Vectorize(l[1]);  // Within a row, it reads one row and writes another.
  s.ExpectSound();
}

TEST(LoopKindTest, RefusesAScatterAndAValueFromAnEarlierIteration) {
  CheckedSchedule s(R"(
    function f(A: f32[8], I: u8[8], inout B: f32[256], out C: f32[8]) {
      buffer T: f32[8]
      for (i, 0, 8) ScheduleBlock(scatter) { v = axis.bind(i); B[i64(I[v])] = A[v] }
      for (i, 0, 8) {
        ScheduleBlock(T) { v = axis.bind(i); T[v] = A[v] }
        ScheduleBlock(C) { v = axis.bind(i); C[v] = T[max(v - 1, 0)] }
      }
    })");
  s.ExpectRefused("through buffer 'B'", [&] { s.Parallel(s.LoopsOf("scatter")[0]); });
  s.ExpectRefused("through buffer 'T'", [&] { s.Parallel(s.LoopsOf("C")[0]); });
}

TEST(LoopKindTest, AnIterationOwnsABufferOnlyIfItFillsAllThatItReads) {
  const auto schedule = [](const std::string& loops, const std::string& binding) {
    return CheckedSchedule(
        "function f(A: f32[8], out C: f32[4, 7]) { buffer T: f32[8];"
        "for (i, 0, 4) { " +
        loops + " ScheduleBlock(T) { v: 8 = " + binding +
        R"(; T[v] = A[v] }
        for (j, 0, 6) ScheduleBlock(C) { x, y = axis.bind(i, j); C[x, y] = T[y + 1] } } })");
  };
  CheckedSchedule whole = schedule("for (j, 0, 8)", "axis.bind(j)");
  whole.Parallel(whole.LoopsOf("C")[0]);
  whole.ExpectSound();

  for (const auto& [loops, binding] : {std::pair("for (j, 0, 8)", "axis.bind(j) where (i < 1)"),
                                       {"for (once, 0, 1 - i) for (j, 0, 8)", "axis.bind(j)"},
                                       {"for (j, 0, 4)", "axis.bind(j * 2 + i % 2)"},
                                       {"for (j, 0, 2)", "axis.bind((i * 3 + j) % 8)"}}) {
    CheckedSchedule s = schedule(loops, binding);
    s.ExpectRefused("through buffer 'T'", [&] { s.Parallel(s.LoopsOf("C")[0]); });
  }
}

TEST(LoopKindTest, RefusesUnboundedExtentsAndBadNesting) {
  CheckedSchedule s(kChain);
  const std::vector<LoopRef> b = s.LoopsOf("B");
  s.ExpectRefused("no constant upper bound", [&] { s.Vectorize(b[0]); });
  s.ExpectRefused("no constant upper bound", [&] { s.Unroll(b[0]); });
  s.ExpectRefused("'warp' is not a blockIdx", [&] { s.Bind(b[0], "warp"); });
  const std::vector<LoopRef> j = s.Split(b[1], {-1, 3});
  s.ExpectRefused("differ from lane to lane", [&] { s.Vectorize(j[0]); });
  s.Bind(j[0], "threadIdx.x");
  s.ExpectRefused("around it is bound to threadIdx.x", [&] { s.Bind(j[1], "threadIdx.x"); });
  s.ExpectRefused("inside it is bound to threadIdx.x", [&] { s.Bind(b[0], "threadIdx.x"); });

  const std::vector<LoopRef> c = s.Split(s.LoopsOf("C")[1], {2, 2, 2});
  s.Vectorize(c[1]);
  s.ExpectRefused("inside the vectorized loop", [&] { s.Parallel(c[2]); });
  s.ExpectRefused("inside the vector is not serial", [&] { s.Vectorize(c[0]); });
  s.Parallel(c[0]);
  s.ExpectRefused("vector", [&] { s.Reorder({c[1], c[0]}); });
}

}  // namespace
}  // namespace cinter::schedule
