// The primitives that add, pad and lay out buffers.
#include "tests/schedule/checked_schedule.h"
#include "tests/schedule/functions.h"

namespace cinter::schedule {
namespace {

using ir::Scope;

// The right operand of kMatmulRelu's product.
ir::Expr RightOperandOf(IRSchedule& s) {
  return s.Get(s.GetBlock("matmul")).body.As<ir::Update>()->values[0].arg(1);
}

TEST(CacheReadTest, CopiesAnInput) {
  CheckedSchedule s(kScale);
  s.CacheRead(s.GetBlock("B"), 0, Scope::kShared);
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function scale(A: f32[6, 10], out B: f32[6, 10]) {
      buffer T: shared f32[6, 10]
      for (i, 0, 6) for (j, 0, 10) ScheduleBlock(T) { x, y = axis.bind(i, j); T[x, y] = A[x, y] }
      for (i, 0, 6) for (j, 0, 10) ScheduleBlock(B) {
        x, y = axis.bind(i, j)
        B[x, y] = T[x, y] * 2.0
      }
    })"));
  s.ExpectSound();
}

TEST(CacheWriteTest, CopiesTheResultOut) {
  CheckedSchedule s(kRowSums);
  s.CacheWrite(s.GetBlock("B"), 0, Scope::kLocal);
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function row_sums(A: f32[6, 10], out B: f32[6]) {
      buffer T: local f32[6]
      for (i, 0, 6) for (k, 0, 10) ScheduleBlock(B) {
        vi, reduce vk = axis.bind(i, k)
        init { T[vi] = 1.0 }
        T[vi] += A[vi, vk]
      }
      for (i, 0, 6) ScheduleBlock(copy) { vi = axis.bind(i); B[vi] = T[vi] }
    })"));
  s.ExpectSound();
}

TEST(CacheWriteTest, CachesOneMemberOfATuple) {
  CheckedSchedule s(kMoments);
  s.CacheWrite(s.GetBlock("sums"), 1, Scope::kLocal);
  EXPECT_EQ(s.Outline(), "i:4 k:30 sums, ax0:4 Q_local_write_back, i:4 Y");
  s.ExpectSound();
}

TEST(CacheTest, CachesMoveIntoTheLoopsOfTheirBlock) {
  CheckedSchedule s(kChain);
  s.ComputeInline(s.GetBlock("B"));
  const BlockRef block = s.GetBlock("C");
  const LoopRef rows = s.GetLoops(block)[0];
  s.ComputeAt(s.CacheRead(block, 0, Scope::kShared), rows);
  s.ReverseComputeAt(s.CacheWrite(block, 0, Scope::kLocal), rows);
  s.Parallel(rows);
  EXPECT_EQ(s.Outline(),
            "i:n:parallel {ax0:1 ax1:8 A_shared, j:8 C, ax0:1 ax1:8 C_local_write_back}");
  s.ExpectSound(kSizes);
}

TEST(CacheTest, RefusesMissingBuffersAndThoseThatTheNestShares) {
  CheckedSchedule s(kChain);
  const BlockRef b = s.GetBlock("B");
  const BlockRef c = s.GetBlock("C");
  s.ExpectRefused("none at index 1", [&] { s.CacheRead(b, 1, Scope::kLocal); });
  s.ExpectRefused("none at index -1", [&] { s.CacheWrite(b, -1, Scope::kLocal); });
  s.Merge({s.GetLoops(b)[0], s.GetLoops(c)[0]});
  s.ExpectRefused("written in the block's own nest", [&] { s.CacheRead(c, 0, Scope::kLocal); });
  s.ExpectRefused("uses buffer 'B'", [&] { s.CacheWrite(b, 0, Scope::kLocal); });

  CheckedSchedule branch(R"(
    function f(A: f32[4], inout B: f32[4]) {
      for (i, 0, 4) if (A[i] > 0.0) ScheduleBlock(B) { v = axis.bind(i); B[v] = A[v] }
    })");
  branch.ExpectRefused("a branch or let stands between",
                       [&] { branch.CacheWrite(branch.GetBlock("B"), 0, Scope::kLocal); });
}

TEST(CacheOperandTest, ComputesTheOperandAheadAndKeepsTheBlocksAxes) {
  CheckedSchedule s(kMatmulRelu);
  const BlockRef matmul = s.GetBlock("matmul");
  const Sym column = s.Get(matmul).axes[1].var;
  s.CacheOperand(matmul, RightOperandOf(s), {1, 2});
  EXPECT_EQ(s.ShapeOf("matmul_operand"), "[10, 5]");
  EXPECT_EQ(ir::ToString(RightOperandOf(s)), "matmul_operand[vj, vk]");
  EXPECT_EQ(s.Get(matmul).axes[1].var, column);
  s.ExpectSound();
}

TEST(CacheOperandTest, RefusesWrongOperandsAndAxes) {
  CheckedSchedule s(kMatmulRelu);
  const BlockRef matmul = s.GetBlock("matmul");
  const ir::Expr operand = RightOperandOf(s);
  s.ExpectRefused("'vj', which is not among", [&] { s.CacheOperand(matmul, operand, {2}); });
  s.ExpectRefused("no axis 3", [&] { s.CacheOperand(matmul, operand, {1, 3}); });
  s.ExpectRefused("given twice", [&] { s.CacheOperand(matmul, operand, {1, 2, 1}); });
  s.ExpectRefused("not in the body", [&] { s.CacheOperand(matmul, -operand, {1, 2}); });
  s.ExpectRefused("must be a scalar", [&] { s.CacheOperand(matmul, {}, {}); });
}

TEST(CacheOperandTest, LeavesAGuardOnlyIfItStaysInRange) {
  CheckedSchedule s(R"(
    function f(A: f32[4], out B: f32[4]) {
      for (i, 0, 4) ScheduleBlock(B) {
        v = axis.bind(i)
        B[v] = if_then_else(v > 0, A[v - 1], A[3 - v]) + (let t = A[v] in t * t)
      }
    })");
  const BlockRef block = s.GetBlock("B");
  const ir::Expr sum = s.Get(block).body.As<ir::Store>()->value;
  s.ExpectRefused("under a condition", [&] { s.CacheOperand(block, sum.arg(0).arg(1), {0}); });
  s.ExpectRefused("'t', which is bound outside",
                  [&] { s.CacheOperand(block, sum.arg(1).arg(2), {0}); });
  s.CacheOperand(block, sum.arg(0).arg(2), {0});
  s.CacheOperand(block, sum.arg(1), {0});
  EXPECT_EQ(s.Outline(), "x0:4 B_operand, x0:4 B_operand_1, i:4 B");
  s.ExpectSound();
}

TEST(SetBufferTest, ChangesTheScopeOfOwnBuffersOnly) {
  CheckedSchedule s(kMoments);
  s.SetBuffer(s.GetBlock("sums"), Scope::kShared);
  for (const ir::Buffer& buffer : s.function().buffers) EXPECT_EQ(buffer.scope(), Scope::kShared);
  s.ExpectRefused("not one of the function's own",
                  [&] { s.SetBuffer(s.GetBlock("Y"), Scope::kLocal); });
  s.ExpectSound();
}

TEST(PadAxisTest, GrowsTheBlockItsBuffersAndTheirProducers) {
  CheckedSchedule s(R"(
    function f(A: f32[5], out D: f32[5]) {
      buffer B: f32[5]
      buffer C: f32[5]
      for (i, 0, 5) ScheduleBlock(B) { v = axis.bind(i); B[v] = A[v] }
      for (i, 0, 5) ScheduleBlock(C) { v = axis.bind(i); C[v] = -B[v] }
      for (i, 0, 5) ScheduleBlock(D) { v = axis.bind(i); D[v] = C[v] }
    })");
  const LoopRef loop = s.LoopsOf("C")[0];
  s.PadAxis(s.GetBlock("C"), 0, 4);
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function f(A: f32[5], out D: f32[5]) {
      buffer B: f32[8]
      buffer C: f32[8]
      for (i, 0, 8) ScheduleBlock(B) { v = axis.bind(i); B[v] = if_then_else(v < 5, A[v], 0.0) }
      for (i, 0, 8) ScheduleBlock(C) { v = axis.bind(i); C[v] = -B[v] }
      for (i, 0, 5) ScheduleBlock(D) { v = axis.bind(i); D[v] = C[v] }
    })"));
  EXPECT_EQ(s.Get(loop).extent(), 8);
  s.ExpectSound();
}

TEST(PadAxisTest, PadsAProducerThatIsAReduction) {
  CheckedSchedule s(kMatmulRelu);
  s.CacheWrite(s.GetBlock("relu"), 0, Scope::kGlobal);
  s.PadAxis(s.GetBlock("relu"), 1, 4);
  EXPECT_EQ(s.Outline(), "i:6 j:12 k:5 matmul, i:6 j:12 relu, ax0:6 ax1:10 D_global_write_back");
  s.ExpectSound();
}

TEST(PadAxisTest, RefusesToLeaveABuffersBounds) {
  CheckedSchedule s(kMatmulRelu);
  const BlockRef matmul = s.GetBlock("matmul");
  s.ExpectRefused("buffer 'B' is not one of the function's own", [&] { s.PadAxis(matmul, 1, 4); });
  s.ExpectRefused("buffer 'D' is not one", [&] { s.PadAxis(s.GetBlock("relu"), 1, 4); });
  s.ExpectRefused("is not one of the function's own", [&] { s.PadAxis(matmul, 2, 4); });
  s.ExpectRefused("no axis 3", [&] { s.PadAxis(matmul, 3, 4); });
  s.ExpectRefused("at least 1", [&] { s.PadAxis(matmul, 1, 0); });
  s.Split(s.GetLoops(matmul)[1], {2, 5});
  s.ExpectRefused("loop of its own", [&] { s.PadAxis(matmul, 1, 4); });

  CheckedSchedule halo(kStencil);
  halo.CacheWrite(halo.GetBlock("C"), 0, Scope::kGlobal);
  halo.ExpectRefused("is not the axis itself", [&] { halo.PadAxis(halo.GetBlock("C"), 0, 4); });
}

TEST(PadAxisTest, PadsAReduceAxisOnlyIfZerosChangeNothing) {
  const auto summing = [](const std::string& term) {
    return R"(
      function f(A: f32[6], out B: f32[]) {
        buffer T: f32[6]
        for (i, 0, 6) ScheduleBlock(T) { vi = axis.bind(i); T[vi] = A[vi] }
        for (k, 0, 6) ScheduleBlock(B) {
          reduce vk = axis.bind(k); init { B[] = 0.0 }; B[] += )" +
           term + "} }";
  };
  CheckedSchedule s(summing("T[vk] * T[vk]"));
  s.PadAxis(s.GetBlock("B"), 0, 4);
  EXPECT_EQ(s.ShapeOf("T"), "[8]");
  s.ExpectSound();
  CheckedSchedule shifted(summing("T[vk] + 1.0"));
  shifted.ExpectRefused("would change the result",
                        [&] { shifted.PadAxis(shifted.GetBlock("B"), 0, 4); });
}

TEST(PadAxisTest, RefusesToCheckTheNewElements) {
  CheckedSchedule s(R"(
    function f(A: i64[5], out B: i64[5]) {
      for (i, 0, 5) ScheduleBlock(B) {
        v = axis.bind(i)
        B[v] = let t = A[v] in check(t != 0, t, "division by {}")
      }
    })");
  s.CacheRead(s.GetBlock("B"), 0, Scope::kGlobal);
  s.CacheWrite(s.GetBlock("B"), 0, Scope::kGlobal);
  s.ExpectRefused("a check depends on the axis", [&] { s.PadAxis(s.GetBlock("B"), 0, 4); });
}

TEST(TransformLayoutTest, RewritesEveryAccess) {
  CheckedSchedule s(kChain);
  s.TransformLayout(s.GetBlock("B"), {{0, 4}, {1}, {0, 1, 4}});
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function chain(A: f32[n, 8], out C: f32[n, 8]) {
      buffer B: f32[ceildiv(n, 4), 8, 4]
      for (i, 0, n) for (j, 0, 8) ScheduleBlock(B) {
        x, y = axis.bind(i, j)
        B[x / 4, y, x % 4] = A[x, y] * 2.0
      }
      for (i, 0, n) for (j, 0, 8) ScheduleBlock(C) {
        x, y = axis.bind(i, j)
        C[x, y] = B[x / 4, y, x % 4] + 1.0
      }
    })"));
  s.Parallel(s.LoopsOf("B")[0]);
  s.ExpectSound(kSizes);
}

TEST(TransformLayoutTest, RefusesALayoutThatLosesElements) {
  CheckedSchedule s(kChain);
  const auto lay_out = [&](const std::vector<LayoutPart>& parts) {
    return [&s, parts] { s.TransformLayout(s.GetBlock("B"), parts); };
  };
  s.ExpectRefused("parts of dimension 1", lay_out({{0}}));
  s.ExpectRefused("parts of dimension 1", lay_out({{0}, {1, 4}, {1, 1, 2}}));
  s.ExpectRefused("parts of dimension 0", lay_out({{0, 1, 4}, {1}}));
  s.ExpectRefused("no dimension 2", lay_out({{0}, {1}, {2}}));
  s.ExpectRefused("out of range", lay_out({{0, 0}, {1}}));
  s.ExpectRefused("function's own", [&] { s.TransformLayout(s.GetBlock("C"), {{1}, {0}}); });

  CheckedSchedule tuple(kMoments);
  tuple.ExpectRefused("2 buffers", [&] { tuple.TransformLayout(tuple.GetBlock("sums"), {{0}}); });
}

TEST(PrefetchTest, AsksAtTheStartOfEachIteration) {
  CheckedSchedule s(kChain);
  const BlockRef block = s.GetBlock("B");
  const std::vector<LoopRef> l = s.GetLoops(block);
  const ir::Buffer a = s.function().params[0].buffer;
  const Sym next_row = (s.Get(l[0]).var + 1) * 8;
  s.ExpectRefused("'j' is neither", [&] { s.Prefetch(l[0], block, a, s.Get(l[1]).var, 1); });
  s.ExpectRefused("cache level", [&] { s.Prefetch(l[0], block, a, next_row, 0); });
  s.ExpectRefused("not around", [&] { s.Prefetch(l[0], s.GetBlock("C"), a, next_row, 1); });
  const ir::Buffer other("other", DType::kFloat32, {8});
  s.ExpectRefused("does not use", [&] { s.Prefetch(l[0], block, other, 0, 1); });
  s.Prefetch(l[0], block, a, next_row, 1);
  EXPECT_EQ(s.Outline(), "i:n {prefetch, j:8 B}, i:n j:8 C");
  EXPECT_THAT(ir::ToString(s.function()), testing::HasSubstr("prefetch(A, i * 8 + 8, 1)"));
  s.ExpectRefused("count is negative", [&] { s.Prefetch(l[1], block, a, 0, 2, -1); });
  s.Prefetch(l[1], block, a, 0, 2, 40);
  EXPECT_THAT(s.Outline(), testing::HasSubstr("j:8 {line:3:unroll prefetch, B}"));
  s.ExpectSound(kSizes);
}

}  // namespace
}  // namespace cinter::schedule
