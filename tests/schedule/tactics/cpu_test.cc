// Each tactic: that it is chosen, what it builds, that the values hold and that its trace replays.
#include "schedule/tactics/cpu.h"

#include "cinn_ir/computation.h"
#include "schedule/replay.h"
#include "tests/support/ir_testing.h"

namespace cinter::schedule {
namespace {

using ir::Buffer;
using ir::Expr;
using testing::HasSubstr;

class CpuTacticsTest : public testing::Test {
 protected:
  Buffer Input(const Shape& shape, ir::Access access = ir::Access::kIn) {
    function_.params.push_back({Buffer("input", DType::kFloat32, shape), access});
    return function_.params.back().buffer;
  }

  // A sum over `depth` if that is given, and else a map. The last one is the result.
  Buffer Add(const Shape& shape, const Shape& depth,
             const std::function<Expr(const Shape&, const Shape&)>& value) {
    ir::Computation computation{{Buffer("stage", DType::kFloat32, shape)}, ir::AxesFor(shape)};
    computation.reduce_axes = ir::AxesFor(depth, "k");
    computation.values = {value(computation.axes, computation.reduce_axes)};
    if (!depth.empty()) computation.reducer = ir::Reducer::Builtin(ir::Op::kAdd, DType::kFloat32);
    function_.body = ir::Sequence({function_.body, ir::ToLoopNest(computation)});
    return function_.buffers.emplace_back(computation.output());
  }

  Buffer MatMul(const Buffer& a, const Buffer& b) {
    return Add({a.shape()[0], b.shape()[1]}, {b.shape()[0]}, [&](auto& i, auto& k) {
      return Load(a, Shape{i[0], k[0]}) * Load(b, Shape{k[0], i[1]});
    });
  }

  // Schedules the function and returns the tactic's name. The values are checked for each n.
  std::string Schedule(const std::vector<double>& sizes = {1}) {
    function_.params.push_back({function_.buffers.back(), ir::Access::kOut});
    function_.buffers.pop_back();
    function_.scalars = {n};
    IRSchedule schedule(function_, {.debug = true});
    std::string tactic = ScheduleForCpu(schedule, target);
    for (const double size : sizes) {
      const Buffers inputs = RandomInputs(function_, 1, {{"n", size}});
      EXPECT_THAT(Interpret(schedule.function(), inputs),
                  IsCloseTo(Interpret(function_, inputs), 1e-3));
    }
    IRSchedule replayed(function_);
    Replay(schedule.trace(), replayed);
    EXPECT_THAT(replayed.function(), StructurallyEquals(schedule.function()));
    text = ToString(schedule.function());
    return tactic;
  }

  const Sym n = Sym::Size("n", 1);
  Target target = Target::Named("x86-64-v3");
  std::string text;

 private:
  ir::Function function_{.name = "f"};
};

TEST_F(CpuTacticsTest, MatmulWithSymbolicRowsPacksAndPadsItsWeights) {
  MatMul(Input({n, 9}), Input({9, 30}, ir::Access::kConstant));
  EXPECT_EQ(Schedule({1, 13}), "contraction, 6x16 register tiles");
  EXPECT_THAT(text, HasSubstr("f32[2, 9, 16]"));
}

TEST_F(CpuTacticsTest, WeightsThatACheckReadsAreNotPadded) {
  const Buffer x = Input({n, 9});
  const Buffer w = Input({9, 30}, ir::Access::kConstant);
  Add({n, 30}, {9}, [&](auto& i, auto& k) {
    const auto checked = [](const Expr& code) {
      return Cast(DType::kFloat32, Check(Lt(code, Sym(100)), code, "a code is {}"));
    };
    return Load(x, Shape{i[0], k[0]}) *
           WithValue(Cast(DType::kInt64, Load(w, Shape{k[0], i[1]})), checked);
  });
  EXPECT_THAT(Schedule({7}), HasSubstr("contraction"));
}

TEST_F(CpuTacticsTest, DeepPanelsRunInBlocksAndArePrefetched) {
  target.l1_bytes = 1 << 10;
  target.l2_bytes = 8 << 10;
  MatMul(Input({n, 100}), Input({100, 16}, ir::Access::kConstant));
  Schedule({7});
  EXPECT_THAT(text, HasSubstr("_rf"));
  EXPECT_THAT(text, HasSubstr("prefetch("));
}

TEST_F(CpuTacticsTest, ShortRowsOfAPictureShareALargePanel) {
  target.l2_bytes = 1536;
  const Buffer picture = Input({2 * n, n, 4});
  const Buffer weights = Input({4, 64}, ir::Access::kConstant);
  Add({n, n, 64}, {4}, [&](auto& i, auto& k) {
    return Load(picture, Shape{2 * i[0], i[1], k[0]}) * Load(weights, Shape{k[0], i[2]});
  });
  Schedule({1, 13});
  EXPECT_THAT(text, HasSubstr("max(1, 128 / n)"));
}

TEST_F(CpuTacticsTest, AChainOfContractionsSharesOneParallelLoop) {
  const Buffer scores = MatMul(Input({n, 8}), Input({8, n}));
  const Buffer weights = Add(scores.shape(), {}, [&](auto& i, auto&) {
    return ir::Make(ir::Op::kExp, {Load(scores, i)});
  });
  MatMul(weights, Input({n, 8}));
  Schedule({3, 27});
  EXPECT_EQ(text.find("parallel for"), text.rfind("parallel for"));
}

TEST_F(CpuTacticsTest, RowsAreReducedInLanesAndReadAgainFromTheTile) {
  const Buffer x = Input({n, 203});
  const Buffer sums = Add({n}, {203}, [&](auto& i, auto& k) { return Load(x, Shape{i[0], k[0]}); });
  Add(x.shape(), {}, [&](auto& i, auto&) { return Load(x, i) - Load(sums, Shape{i[0]}); });
  EXPECT_EQ(Schedule({1, 23}), "row reduce");
  EXPECT_THAT(text, HasSubstr("prefetch("));
}

TEST_F(CpuTacticsTest, AMapAndItsSumShareOneVectorLoop) {
  const Buffer x = Input({30, 75});
  const Buffer negated = Add(x.shape(), {}, [&](auto& i, auto&) { return -Load(x, i); });
  Add({30}, {75}, [&](auto& i, auto& k) { return Load(negated, Shape{i[0], k[0]}); });
  Schedule();
  EXPECT_EQ(text.find("partition"), text.rfind("partition"));
}

TEST_F(CpuTacticsTest, ATallMatmulPrefetchesTheNextRowsOfItsOperandAndResult) {
  target.l2_bytes = 8 << 10;
  MatMul(Input({200, 8}), Input({8, 16}, ir::Access::kConstant));
  Schedule();
  EXPECT_THAT(text, HasSubstr("prefetch(input"));
  EXPECT_THAT(text, HasSubstr("prefetch(stage"));
}

TEST_F(CpuTacticsTest, ColumnsOfVaryingLengthAreSplitAcrossTheGrid) {
  const Buffer x = Input({n, 300});
  Add({300}, {n}, [&](auto& i, auto& k) { return Load(x, Shape{k[0], i[0]}); });
  EXPECT_EQ(Schedule({1, 130}), "grid reduce");
}

TEST_F(CpuTacticsTest, NarrowRowsTakeTurnsAtSeveralAccumulators) {
  const Buffer tall = Input({9, 131, 13});
  Add({9, 13}, {131}, [&](auto& i, auto& k) { return Load(tall, Shape{i[0], k[0], i[1]}); });
  EXPECT_EQ(Schedule(), "column reduce");
  EXPECT_THAT(text, HasSubstr("f32[9, 4, 13]"));
}

TEST_F(CpuTacticsTest, ARowReductionPacksWeightsThatLieAcrossItsRows) {
  target = Target::Named("x86-64-v4");
  MatMul(Input({n, 40}), Input({40, 3}, ir::Access::kConstant));
  EXPECT_EQ(Schedule({3}), "row reduce");
  EXPECT_THAT(text, HasSubstr("f32[3, 40]"));
  EXPECT_THAT(text, testing::ContainsRegex("unroll for [^\n]*, 3\\)"));
}

TEST_F(CpuTacticsTest, ShortRowsThatLieFarApartArePrefetched) {
  target.l2_bytes = 8 << 10;
  const Buffer x = Input({20 * 15 * 23});
  Add({15, 20, 23}, {},
      [&](auto& i, auto&) { return -Load(x, Shape{(i[1] * 15 + i[0]) * 23 + i[2]}); });
  Schedule();
  EXPECT_THAT(text, HasSubstr("prefetch(input"));
}

TEST_F(CpuTacticsTest, OneLongRowIsSplitAcrossTheGrid) {
  const Buffer x = Input({n});
  Add({}, {n}, [&](auto&, auto& k) { return Load(x, k); });
  EXPECT_EQ(Schedule({5, 20000}), "grid reduce");
  EXPECT_THAT(text, HasSubstr("thread_bind[blockIdx.y]"));
}

TEST_F(CpuTacticsTest, LongColumnsAreSplitAcrossTheGrid) {
  const Buffer x = Input({3500, 20});
  Add({20}, {3500}, [&](auto& i, auto& k) { return Load(x, Shape{k[0], i[0]}); });
  EXPECT_EQ(Schedule(), "grid reduce");
}

TEST_F(CpuTacticsTest, AWindowAccumulatesInRegisters) {
  const Buffer x = Input({n + 2, 20});
  Add({n, 20}, {3}, [&](auto& i, auto& k) { return Load(x, Shape{i[0] + k[0], i[1]}); });
  EXPECT_THAT(Schedule({1, 9}), HasSubstr("window"));
}

TEST_F(CpuTacticsTest, ATransposeWorksOnSquares) {
  const Buffer x = Input({19, n});
  Add({n, 19}, {}, [&](auto& i, auto&) { return Load(x, Shape{i[1], i[0]}); });
  EXPECT_EQ(Schedule({11}), "transpose");
}

TEST_F(CpuTacticsTest, ShortRecordsAreVectorizedAcrossRecords) {
  const Buffer x = Input({n, 3});
  const Buffer scale = Input({3});
  Add({n, 3}, {}, [&](auto& i, auto&) { return Load(x, i) * Load(scale, Shape{i[1]}); });
  EXPECT_EQ(Schedule({21}), "map");
  EXPECT_THAT(text, testing::ContainsRegex("unroll for [^\n]*, 3\\)[^\n]*\n *vectorize"));
}

TEST_F(CpuTacticsTest, AResultThatOutgrowsTheCacheIsStreamed) {
  target.l3_bytes = 4 << 10;
  const Buffer x = Input({1000});
  Add({1000}, {}, [&](auto& i, auto&) { return -Load(x, i); });
  Schedule();
  EXPECT_THAT(text, HasSubstr("streaming"));
}

}  // namespace
}  // namespace cinter::schedule
