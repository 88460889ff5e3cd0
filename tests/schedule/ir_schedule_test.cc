// Queries, handles, annotations, modules, copies and the trace.
#include "schedule/replay.h"
#include "tests/schedule/checked_schedule.h"
#include "tests/schedule/functions.h"

namespace cinter::schedule {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A matmul whose init is a block of its own.
constexpr std::string_view kTwoBlockMatmul = R"(
  function matmul(A: f32[8, 8], B: f32[8, 8], out C: f32[8, 8]) {
    for (i, 0, 8) for (j, 0, 8) {
      ScheduleBlock(clear) { vi, vj = axis.bind(i, j); C[vi, vj] = 0.0 }
      for (k, 0, 8) ScheduleBlock(update) {
        vi, vj, reduce vk = axis.bind(i, j, k)
        C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vj, vk]
      }
    }
  })";

std::vector<std::string> NamesOf(const IRSchedule& s, const std::vector<BlockRef>& blocks) {
  std::vector<std::string> names;
  for (const BlockRef block : blocks) names.push_back(s.Get(block).name);
  return names;
}

std::vector<std::string> NamesOf(const IRSchedule& s, const std::vector<LoopRef>& loops) {
  std::vector<std::string> names;
  for (const LoopRef loop : loops) names.push_back(s.Get(loop).var.name());
  return names;
}

TEST(IRScheduleTest, StartsFromAFunctionOrAModuleWithoutCopyingIt) {
  const ir::Function function = ir::ParseFunction(kTwoBlockMatmul);
  EXPECT_TRUE(IRSchedule(function).function().body.SameAs(function.body));
  EXPECT_TRUE(IRSchedule(ir::Module{{function}}).function().body.SameAs(function.body));
}

TEST(IRScheduleTest, DebugModeVerifies) {
  ir::Function broken = ir::ParseFunction(kChain);
  broken.buffers.clear();
  EXPECT_NO_THROW(IRSchedule{broken});
  EXPECT_THAT([&] { IRSchedule(broken, {.debug = true}); }, FailsWith("B"));
}

TEST(IRScheduleTest, WorksOnOneFunctionOfAModule) {
  const ir::Module module = ir::ParseModule(std::string(kScale) + std::string(kChain));
  IRSchedule s(module, {.debug = true});
  EXPECT_THAT([&] { s.GetBlock("B"); }, FailsWith("2 functions; call WorkOn"));
  EXPECT_THAT([&] { s.WorkOn("other"); }, FailsWith("no function is named 'other'"));

  s.WorkOn("chain");
  EXPECT_EQ(s.function().name, "chain");
  const LoopRef of_chain = s.GetLoops(s.GetBlock("B"))[0];
  s.Parallel(of_chain);
  EXPECT_TRUE(s.module().functions[0].body.SameAs(module.functions[0].body));
  s.WorkOn("scale");
  s.Unroll(s.GetLoops(s.GetBlock("B"))[0]);
  EXPECT_THAT([&] { s.Get(of_chain); }, FailsWith("of another function"));

  IRSchedule replayed(module);
  Replay(s.trace(), replayed);
  EXPECT_EQ(ir::ToString(replayed.module()), ir::ToString(s.module()));
  EXPECT_NE(ir::ToString(replayed.module()), ir::ToString(module));
}

TEST(QueryTest, FindsTheVeryBlockByName) {
  CheckedSchedule s(kTwoBlockMatmul);
  const ir::Stmt& inside_j = s.original().body.As<ir::For>()->body.As<ir::For>()->body;
  const ir::Stmt& update = inside_j.As<ir::Seq>()->stmts[1].As<ir::For>()->body;
  EXPECT_EQ(&s.Get(s.GetBlock("update")), update.As<ir::Block>());
  EXPECT_EQ(s.GetBlock("update"), s.GetAllBlocks()[1]);
  s.ExpectRefused("no block named 'other'", [&] { s.GetBlock("other"); });

  CheckedSchedule twins(R"(
    function f(out A: f32[2]) { ScheduleBlock(B) { A[0] = 0.0 }; ScheduleBlock(B) { A[1] = 0.0 } })");
  twins.ExpectRefused("2 blocks are named 'B'", [&] { twins.GetBlock("B"); });
}

TEST(QueryTest, ListsLoopsOutermostFirst) {
  CheckedSchedule s(kTwoBlockMatmul);
  EXPECT_THAT(NamesOf(s, s.LoopsOf("update")), ElementsAre("i", "j", "k"));
  EXPECT_THAT(NamesOf(s, s.LoopsOf("clear")), ElementsAre("i", "j"));
  EXPECT_THAT(s.LoopsOf("root"), IsEmpty());
}

TEST(QueryTest, ListsTheChildrenOfLoopsAndOfTheRoot) {
  CheckedSchedule s(kTwoBlockMatmul);
  const std::vector<LoopRef> loops = s.LoopsOf("update");
  EXPECT_THAT(NamesOf(s, s.GetChildBlocks(loops[0])), ElementsAre("clear", "update"));
  EXPECT_THAT(NamesOf(s, s.GetChildBlocks(loops[2])), ElementsAre("update"));
  EXPECT_THAT(NamesOf(s, s.GetChildBlocks(s.GetBlock("root"))), ElementsAre("clear", "update"));
  s.ExpectRefused("root block is implicit", [&] { s.ComputeInline(s.GetBlock("root")); });
  s.ExpectSound();
}

TEST(QueryTest, ListsProducersAndConsumers) {
  CheckedSchedule s(kMatmulRelu);
  EXPECT_THAT(NamesOf(s, s.GetProducers(s.GetBlock("relu"))), ElementsAre("matmul"));
  EXPECT_THAT(s.GetProducers(s.GetBlock("matmul")), IsEmpty());
  s.ExpectSound();

  CheckedSchedule t(kMatmulRelu);
  EXPECT_THAT(NamesOf(t, t.GetConsumers(t.GetBlock("matmul"))), ElementsAre("relu"));
  EXPECT_THAT(t.GetConsumers(t.GetBlock("relu")), IsEmpty());
  t.ExpectSound();
}

TEST(QueryTest, ListsABlockOnceHoweverManyBuffersLinkIt) {
  CheckedSchedule s(kMoments);
  EXPECT_THAT(NamesOf(s, s.GetProducers(s.GetBlock("Y"))), ElementsAre("sums"));
  EXPECT_THAT(NamesOf(s, s.GetConsumers(s.GetBlock("sums"))), ElementsAre("Y"));
}

TEST(QueryTest, OutputBlocksAreThoseThatWriteParameters) {
  CheckedSchedule one(kMatmulRelu);
  EXPECT_THAT(NamesOf(one, one.GetOutputBlocks(one.GetBlock("root"))), ElementsAre("relu"));
  one.ExpectSound();
  CheckedSchedule two(kTwoBlockMatmul);
  EXPECT_THAT(NamesOf(two, two.GetOutputBlocks(two.GetBlock("root"))),
              ElementsAre("clear", "update"));
}

TEST(QueryTest, LooksIntoNestedBlocks) {
  CheckedSchedule s(R"(
    function f(A: f32[8], out B: f32[8]) {
      ScheduleBlock(outer) {
        vo: 1 = axis.bind(0)
        allocate T: f32[8]
        for (i, 0, 8) ScheduleBlock(T) { v = axis.bind(i); T[v] = A[v] * 2.0 }
        for (i, 0, 8) ScheduleBlock(B) { v = axis.bind(i); B[v] = T[v] }
      }
    })");
  const BlockRef root = s.GetBlock("root");
  const BlockRef outer = s.GetBlock("outer");
  EXPECT_THAT(NamesOf(s, s.GetOutputBlocks(root)), ElementsAre("outer", "B"));
  EXPECT_THAT(NamesOf(s, s.GetOutputBlocks(outer)), ElementsAre("B"));
  EXPECT_THAT(NamesOf(s, s.GetChildBlocks(root)), ElementsAre("outer"));
  EXPECT_THAT(NamesOf(s, s.GetChildBlocks(outer)), ElementsAre("T", "B"));
  EXPECT_THAT(NamesOf(s, s.GetProducers(s.GetBlock("B"))), ElementsAre("T"));
  s.Vectorize(s.Split(s.Merge({s.LoopsOf("T")[0], s.LoopsOf("B")[0]}), {-1, 3})[1]);
  s.ExpectSound();
}

TEST(HandleTest, ACopyKeepsTheHandlesSoFar) {
  CheckedSchedule s(kTwoBlockMatmul);
  const BlockRef update = s.GetBlock("update");
  const std::vector<LoopRef> loops = s.GetLoops(update);
  const CheckedSchedule copy = s;
  EXPECT_EQ(copy.Get(update).name, "update");
  EXPECT_THAT(NamesOf(copy, loops), ElementsAre("i", "j", "k"));
}

TEST(HandleTest, ACopyIsIndependent) {
  CheckedSchedule s(kTwoBlockMatmul);
  const std::vector<LoopRef> loops = s.LoopsOf("update");
  CheckedSchedule copy = s;
  const std::vector<LoopRef> i = s.Split(loops[0], {-1, 4});
  const std::vector<LoopRef> j = copy.Split(loops[1], {-1, 2});
  EXPECT_EQ(s.Outline(), "i_0:2 i_1:4 j:8 {clear, k:8 update}");
  EXPECT_EQ(copy.Outline(), "i:8 j_0:4 j_1:2 {clear, k:8 update}");
  for (const LoopRef loop : i) copy.ExpectRefused("not from this", [&] { copy.Get(loop); });
  for (const LoopRef loop : j) s.ExpectRefused("not from this", [&] { s.Get(loop); });
  s.ExpectSound();
  copy.ExpectSound();
}

TEST(HandleTest, ARemovedHandleIsAnError) {
  CheckedSchedule s(kTwoBlockMatmul);
  const BlockRef update = s.GetBlock("update");
  const LoopRef k = s.GetLoops(update)[2];
  s.Remove(update);
  s.Remove(k);
  s.Unroll(s.LoopsOf("update")[2]);
  s.ExpectRefused("was removed", [&] { s.Get(update); });
  s.ExpectRefused("was removed", [&] { s.Unroll(k); });
  s.ExpectRefused("was removed", [&] { s.Remove(k); });
  s.ExpectSound();
}

TEST(HandleTest, AStaleHandleIsAnError) {
  CheckedSchedule s(kChain);
  const BlockRef b = s.GetBlock("B");
  const LoopRef split = s.LoopsOf("C")[0];
  s.Split(split, {-1, 2});
  s.ComputeInline(b);
  s.ExpectRefused("Parallel: the handle is stale", [&] { s.Parallel(split); });
  s.ExpectRefused("stale", [&] { s.GetLoops(b); });
}

TEST(HandleTest, AForeignHandleIsAnErrorEvenForTheSameFunction) {
  CheckedSchedule s(kChain);
  IRSchedule other(s.original());
  const BlockRef own = s.GetBlock("B");
  s.ExpectRefused("not from this", [&] { s.Get(other.GetBlock("B")); });
  s.ExpectRefused("not from this", [&] { s.Get(BlockRef()); });
  s.ExpectRefused("not from this", [&] { s.Get(LoopRef{own.id}); });
}

TEST(AnnotateTest, PutsNestedValuesOnLoopsAndBlocksAndTakesThemOff) {
  using List = std::vector<ir::Attribute>;
  CheckedSchedule s(kScale);
  const BlockRef block = s.GetBlock("B");
  const std::vector<LoopRef> loops = s.GetLoops(block);
  const ir::Attribute nested = {List{{List{{"sizes"}, {List{{0}, {-3}}}}}, {"a \"b\""}}};
  s.Annotate(loops[0], "note", {"first"});
  s.Annotate(loops[0], "note", {"second"});
  s.Annotate(loops[0], "hints", nested);
  s.Annotate(loops[1], "count", {612});
  s.Annotate(block, "weight", {0.25});
  s.Annotate(block, "hints", nested);
  EXPECT_THAT(s.function(), StructurallyEquals(R"(
    function scale(A: f32[6, 10], out B: f32[6, 10]) {
      for (i, 0, 6) @{hints: [["sizes", [0, -3]], "a \"b\""], note: "second"}
      for (j, 0, 10) @{count: 612}
      ScheduleBlock(B) @{hints: [["sizes", [0, -3]], "a \"b\""], weight: 0.25} {
        vi, vj = axis.bind(i, j)
        B[vi, vj] = A[vi, vj] * 2.0
      }
    })"));
  s.ExpectSound();

  for (const char* key : {"note", "hints"}) s.Unannotate(loops[0], key);
  s.Unannotate(loops[1], "count");
  for (const char* key : {"weight", "hints"}) s.Unannotate(block, key);
  EXPECT_THAT(s.function(), StructurallyEquals(kScale));
  s.ExpectRefused("no annotation 'weight'", [&] { s.Unannotate(block, "weight"); });
  s.ExpectSound();
}

TEST(TraceTest, PrintsOneCallALine) {
  CheckedSchedule s(kChain);
  const std::vector<LoopRef> i = s.Split(s.LoopsOf("C")[0], {-1, 4});
  s.Bind(i[0], "blockIdx.x");
  s.Prefetch(i[1], s.GetBlock("C"), s.function().buffers[0],
             s.Get(i[0]).var * 32 + *ir::AsSym(s.function().scalars[0]), 2);
  s.CacheWrite(s.GetBlock("B"), 0, ir::Scope::kLocal);
  EXPECT_EQ(ToString(s.trace()), R"(b0 = GetBlock("C")
l1, l2 = GetLoops(b0)
l3, l4 = Split(l1, [-1, 4])
Bind(l3, "blockIdx.x")
Prefetch(l4, b0, 2, "loop0 * 32 + size0", 2, 1)
b5 = GetBlock("B")
b6 = CacheWrite(b5, 0, "local")
)");
}

TEST(TraceTest, ABadTraceSaysWhereAndChangesNothing) {
  const std::string start = "b0 = GetBlock(\"B\")\nl1, l2 = GetLoops(b0)\nUnroll(l2)\n";
  const std::pair<std::string, std::string> cases[] = {
      {"Split(l1, [", "4:"},
      {"x = Fuse(l1)", "4:1: expected a handle"},
      {"Tile(l1)", "step 4 of the trace, Tile(l1): there is no such primitive"},
      {"Parallel()", "wrong number of arguments"},
      {"Parallel(l9)", "no earlier step gives argument 1"},
      {"Parallel(b0)", "argument 1 is not a loop"},
      {"l3 = Split(l1, [-1, 2])", "it gives 2 handles"},
      {"l3, l4 = Split(l1, 2)", "expected a list, not 2"},
      {"l3, l4 = SplitSymbolic(l1, [\"-1\", \"size3\"])", "size3"},
      {"b3 = CacheRead(b0, 0, \"texture\")", "not a scope"},
      {"b3 = CacheOperand(b0, 99, [0])", "no operand 99"},
      {"TransformLayout(b0, [[0]])", "expected [dimension, divisor, modulus]"},
      {"Vectorize(l2)", "Vectorize: loop 'j' is not serial"}};
  CheckedSchedule s(kScale);
  for (const auto& [step, reason] : cases) {
    s.ExpectRefused(reason, [&] { Replay(ParseTrace(start + step), s); });
  }
}

}  // namespace
}  // namespace cinter::schedule
