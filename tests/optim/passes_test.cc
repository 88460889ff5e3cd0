#include "optim/passes.h"

#include <algorithm>

#include "cinn_ir/visit.h"
#include "optim/temp_space.h"
#include "tests/optim/pass_testing.h"
#include "tests/schedule/random_schedule.h"

namespace cinter::optim {
namespace {

TEST(PassesTest, KeepsAMatmulsAccumulatorsInRegisters) {
  const ir::Function before = ir::ParseFunction(R"(
    function f(A: f32[n, 5], constant W: f32[2, 5, 16], out C: f32[n, 27]) {
      buffer T: f32[n, 32]
      parallel for (t, 0, ceildiv(n, 8)) parallel for (p, 0, 2) {
        for (o, 0, ceildiv(min(8, n - t * 8), 4)) @{partition: 1} {
          for (k, 0, 5) unroll for (r, 0, min(4, min(8, n - t * 8) - o * 4)) {
            unroll for (u, 0, 2) vectorize for (l, 0, 8) ScheduleBlock(T) {
              i: n, j: 32, reduce vk = axis.bind(t * 8 + o * 4 + r, p * 16 + u * 8 + l, k)
              init { T[i, j] = 0.0 }
              T[i, j] += A[i, vk] * W[j / 16, vk, j % 16]
            }
          }
          unroll for (r, 0, min(4, min(8, n - t * 8) - o * 4)) unroll for (u, 0, 2) {
            vectorize for (l, 0, min(8, 27 - p * 16 - u * 8)) ScheduleBlock(C) {
              i: n, j: 27 = axis.bind(t * 8 + o * 4 + r, p * 16 + u * 8 + l)
              C[i, j] = max(T[i, j], 0.0)
            }
          }
        }
      }
    })");

  const ir::Function after = Lower(before, "x86-64-v3");

  ExpectSameValues(before, after, WithN({0, 1, 4, 11, 16}));
  EXPECT_EQ(Count(after, "parallel for"), 1);
  EXPECT_EQ(Count(after, "allocate T: local f32[64]"), 2);
  EXPECT_EQ(Count(after, "fma("), (4 + 3) * 2);  // A whole tile, and a short one.
  ir::ForEachExpr(after.body, [](const ir::Expr& e) {
    if (!e->buffer || e->buffer.name() != "T") return;
    EXPECT_TRUE(!e->mask() && ir::AsConst(e.arg(0).arg(0))) << e;
  });
}

TEST(PassesTest, PositionsMeetAnyInt64) {
  for (const std::string value : {
           "i64(i < -9223372036854775808) + i64(9223372036854775807 < n)",
           "i64(-9223372036854775808 <= i)",
           "i64(n < l + 9223372036854775800)",
           "i / 1099511627776 / 1099511627776",
       }) {
    const ir::Function before = ir::ParseFunction(R"(
      function f(out B: i64[n]) {
        for (o, 0, ceildiv(n, 8)) @{partition: 1} vectorize for (l, 0, min(8, n - o * 8)) {
          ScheduleBlock(B) { i: n = axis.bind(o * 8 + l); B[i] = )" +
                                                  value + "} } }");
    ExpectSameValues(before, Lower(before, "x86-64-v3"), WithN({19}));
  }
}

TEST(PassesTest, RefusesBarriersOnACpu) {
  const ir::Function function =
      ir::ParseFunction("function f() { thread_bind[threadIdx.x] for (t, 0, 4) barrier(block) }");
  EXPECT_THAT([&] { Lower(function, "x86-64"); }, FailsWith("need a GPU"));
}

TEST(PassesTest, RefusesAnAxisThatNoGpuHas) {
  const ir::Function function = ir::ParseFunction(
      "function f(out B: f32[4]) { thread_bind[threadIdx.w] for (t, 0, 4) B[t] = 1.0 }");
  EXPECT_THAT([&] { ExpectSameValuesEverywhere(function); }, FailsWith("has no threadIdx.w"));
}

void ExpectLowersSoundly(const ir::Function& function, const ScalarValues& sizes,
                         std::string_view target) {
  const ir::Function lowered = Lower(function, target);
  const Buffers inputs = RandomInputs(function, 1, sizes);
  EXPECT_THAT(Interpret(lowered, inputs), IsCloseTo(Interpret(function, inputs), 1e-4)) << lowered;
}

// Binds the parallel and vectorized loops of a kernel: its outermost loop to blocks, and others to
// threads, with one tag for each extent.
class Binder {
 public:
  ir::Stmt Visit(const ir::Stmt& stmt, bool is_outermost) {
    const auto* loop = stmt.As<ir::For>();
    const bool is_free =
        loop && (loop->kind == ir::LoopKind::kParallel || loop->kind == ir::LoopKind::kVectorized);
    const std::string tag = !is_free ? "" : is_outermost ? "blockIdx.x" : TagFor(*loop);
    around_.push_back(tag);
    ir::Stmt result =
        ir::MapChildren(stmt, [&](const ir::Stmt& child) { return Visit(child, false); });
    around_.pop_back();
    if (tag.empty()) return result;
    return ir::For{loop->var, result.As<ir::For>()->body, ir::LoopKind::kBound, tag};
  }

 private:
  std::string TagFor(const ir::For& loop) {
    const int64_t extent = loop.extent().upper();
    if (extent > 16 || UpperBound(loop.extent(), &Sym::is_index).value_or(0).upper() != extent) {
      return "";
    }
    const auto axis = std::ranges::find(extents_, extent) - extents_.begin();
    if (axis == 3) return "";
    if (axis == extents_.size()) extents_.push_back(extent);
    const std::string tag = std::string("threadIdx.") + "xyz"[axis];
    return std::ranges::count(around_, tag) == 0 ? tag : "";
  }

  std::vector<int64_t> extents_;
  std::vector<std::string> around_;
};

ir::Function OnGpu(ir::Function function) {
  std::vector<ir::Stmt> kernels = ir::MembersOf(function.body);
  for (ir::Stmt& kernel : kernels) kernel = Binder().Visit(kernel, /*is_outermost=*/true);
  function.body = ir::Sequence(kernels);
  // A local or shared buffer would tie kernels of different shapes together.
  for (const ir::Buffer& buffer : std::vector(function.buffers)) MakeGlobal(function, buffer);
  return function;
}

TEST(PassesTest, RandomSchedulesKeepTheirValues) {
  constexpr uint64_t kSeeds = 300;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const schedule::RandomSchedule random = schedule::MakeRandomSchedule(seed);
    const ir::Function& function = random.schedule.function();
    EXPECT_NO_THROW(ExpectLowersSoundly(function, random.sizes, "x86-64-v3"));
    EXPECT_NO_THROW(ExpectLowersSoundly(OnGpu(function), random.sizes, "sm_90"));
    ASSERT_FALSE(HasFailure()) << "seed " << seed << ", " << testing::PrintToString(random.sizes)
                               << "\n"
                               << function;
  }
}

}  // namespace
}  // namespace cinter::optim
