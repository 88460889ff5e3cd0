#include "optim/vectorize_loops.h"

#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

// Vectorizes a loop of up to 8 lanes with this body, and checks the values for several extents.
ir::Function VectorizeBody(const std::string& body) {
  return RunChecked(VectorizeLoops,
                    R"(
    function f(A: f32[n], M: f32[8, n], I: i64[8], inout B: f32[n], inout J: i32[1],
               inout S: f32[1]) {
      reducer argmax((i, a), (j, b)) = (select(a >= b, i, j), max(a, b)) identity (i32(-1), -inf)
      vectorize for (l, 0, min(n, 8)) { )" +
                        body + "} }",
                    WithN({0, 1, 5, 8}));
}

TEST(VectorizeLoopsTest, MakesRampsAndKeepsUniformValuesScalar) {
  ExpectRewrites(VectorizeLoops, R"(
    function f(A: f32[4 * n], S: f32[1], out B: f32[4], n: size >= 1) {
      vectorize for (l, 0, 4) B[l] = A[l * n] * (S[0] + 1.0)
    })",
                 R"(
    function f(A: f32[4 * n], S: f32[1], out B: f32[4], n: size >= 1) {
      B[0:4] = A[ramp(0, n, 4)] * broadcast(S[0] + 1.0, 4)
    })",
                 WithN({3}));
}

TEST(VectorizeLoopsTest, MasksAnOddWidthInInt32Lanes) {
  ExpectRewrites(VectorizeLoops, R"(
    function f(A: f32[3], out B: f32[3]) { vectorize for (l, 0, 3) B[l] = A[l] })",
                 R"(
    function f(A: f32[3], out B: f32[3]) {
      let mask = ramp(i32(0), i32(1), 4) <= i32(2)
      B[0:4 if mask] = A[0:4 if mask]
    })");
}

TEST(VectorizeLoopsTest, HandlesEachKindOfStatement) {
  for (const char* body : {
           "B[l] = A[l / 2] + A[n - 1 - l] + A[0]",
           "B[l] = M[abs(I[0]) % 8, l] + M[abs(I[l]) % 8, 0]",
           "B[l] = if_then_else(l >= 2, A[l - 2], if_then_else(l > 6, A[6], 1.0))",
           "B[l] = if_then_else(l == 5, A[5], 0.0)",
           "B[l] = select(l < I[0] * 4611686018427387904, 1.0, 2.0)",
           "B[l] = let i = l * 1 in A[i] * f32(i32(l))",
           "if (A[l] > 0.0) B[l] = 1.0 else { let x = A[l]; B[l] += x * x }",
           "for (k, 0, 8) B[l] += M[k, l]",
           "for (k, 0, l) B[l] += M[k, l]",
           "allocate T: local f32[2]; T[0] = A[l]; T[1] = 2.0; B[l] = T[l % 2]",
           "prefetch(A, l + 64, 2); S[0] += A[l]",
           "if (l > 3) S[0] max= A[l]",
           "S[0] += 1.0",
           "(J, S)[0] argmax= (i32(l), A[l])",
           "B[l] = A[check(l < n, l, \"{}\")]",
           "if (l > 5) B[l] = A[check(n > 6, 6, \"{}\")]",
       }) {
    EXPECT_EQ(Count(VectorizeBody(body), "for (l"), 0) << body;
  }
}

TEST(VectorizeLoopsTest, KeepsARowChosenByDataContiguous) {
  EXPECT_EQ(Count(VectorizeBody("B[l] = A[I[0] * 0 + abs(I[1]) / 9 + l]"), "A[ramp("), 1);
}

TEST(VectorizeLoopsTest, KeepsAUniformConditionLazy) {
  const ir::Function after = VectorizeBody("B[l] = if_then_else(n > 4, A[4] + A[l], 0.0)");
  EXPECT_EQ(Count(after, "if_then_else"), 1);
  EXPECT_EQ(Count(after, "select"), 0);
}

TEST(VectorizeLoopsTest, CombinesLanesOfAReduction) {
  EXPECT_EQ(Count(VectorizeBody("S[0] min= A[l]"), "reduce_lanes(min"), 1);
  EXPECT_EQ(Count(VectorizeBody("(J, S)[0] argmax= (i32(l), A[l])"), "shuffle("), 12);
}

TEST(VectorizeLoopsTest, KeepsAFailingCheck) {
  const ir::Function after = VectorizeLoops(ir::ParseFunction(R"(
    function f(A: f32[2], out B: f32[3]) {
      vectorize for (l, 0, 3) B[l] = A[check(l < 2, l, "index {} is too large")]
    })"));
  EXPECT_THAT([&] { Interpret(after, RandomInputs(after)); }, FailsWith("index 2 is too large"));
}

TEST(VectorizeLoopsTest, FallsBackToASerialLoop) {
  for (const char* body : {
           "S[0] = S[0] + A[l]",
           "B[l / 2] += A[l]",
           "B[l * (n % 2)] += A[l]",
           "B[l * (I[0] / 100 + abs(I[0] / 100))] += A[l]",
           "while (B[l] < 1.0) B[l] += 1.0",
           "let m: size = abs(I[l]); for (k, 0, m) B[l] += 1.0",
       }) {
    const ir::Function after = VectorizeBody(body);
    EXPECT_EQ(Count(after, "for (l"), 1) << body;
    EXPECT_EQ(Count(after, "vectorize"), 0) << body;
  }
}

}  // namespace
}  // namespace cinter::optim
