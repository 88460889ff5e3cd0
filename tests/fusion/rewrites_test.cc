// Each rewrite that prepares a graph for fusion: that it fires, and that the values hold.
#include "fusion/choose_layouts.h"
#include "fusion/copy_out.h"
#include "fusion/dataflow.h"
#include "fusion/hoist_reciprocals.h"
#include "fusion/inline_maps.h"
#include "fusion/refine_axes.h"
#include "fusion/share_equals.h"
#include "fusion/skip_padding.h"
#include "fusion/split_depth.h"
#include "fusion/split_records.h"
#include "fusion/widen_rows.h"
#include "fusion/winograd.h"
#include "tests/fusion/fusion_testing.h"

namespace cinter::fusion {
namespace {

using graph::Graph;
using testing::HasSubstr;

class RewriteTest : public testing::Test {
 protected:
  // Imports the model, rewrites it and checks the values.
  Graph Apply(const std::function<Graph(Graph)>& rewrite, const std::string& output) {
    const Graph before = m.Import({output});
    Graph after = rewrite(before);
    m.ExpectSameValues(before, after);
    return after;
  }

  std::string PaddedConv(const std::string& x, const std::vector<int64_t>& weights,
                         int groups = 1) {
    return m.Node("Conv", {x, m.Random(weights)}, {{"pads", {1, 1, 1, 1}}, {"group", groups}});
  }

  static Graph Inlined(Graph graph) { return InlineMaps(std::move(graph)); }
  static Graph Refined(Graph graph) {
    return RefineAxes(InlineMaps(std::move(graph)), Refinement::kReshapes);
  }
  static Graph LaidOut(Graph graph) {
    return ChooseLayouts(Refined(SkipPadding(std::move(graph))));
  }
  static Graph Widened(Graph graph) { return WidenRows(LaidOut(std::move(graph)), Target::Host()); }
  static Graph Winograd(Graph graph) {
    return UseWinograd(std::move(graph), Target::Named("x86-64"));
  }

  TestModel m;
};

TEST_F(RewriteTest, InlinesAChainAndItsViewsIntoAReduction) {
  const auto x = m.Node("Tanh", {m.Node("Transpose", {m.Fed({6, 4})})});
  const auto y = m.Node("ReduceSum", {m.Node("Mul", {x, x}), m.Ints({1})}, {{"keepdims", 0}});
  const Graph after = Apply(Inlined, y);
  EXPECT_EQ(Outline(after), "[4]/[6]");
  EXPECT_EQ(ir::LoadsOf(after.primitives[0].computation).size(), 1);
}

TEST_F(RewriteTest, StoresAMapThatABroadcastWouldRepeat) {
  const auto y = m.Node("Add", {m.Fed({9, 4}), m.Node("Tanh", {m.Fed({4})})});
  EXPECT_EQ(Outline(Apply(Inlined, y)), "[4] [9, 4]");
}

TEST_F(RewriteTest, InlinesEachPartOfAConcatUnderItsGuard) {
  const auto x = m.Node("Tanh", {m.Fed({3, 2})});
  const auto y =
      m.Node("Concat", {m.Node("Mul", {x, x}), m.Node("Erf", {m.Fed({3, 5})})}, {{"axis", 1}});
  EXPECT_EQ(Outline(Apply(Inlined, y)), "[3, 7]");
}

TEST_F(RewriteTest, CutsAnEndlessChainOfDiamonds) {
  auto x = m.Fed({3});
  for (int i = 0; i < 300; ++i) x = m.Node("Add", {m.Node("Tanh", {x}), m.Node("Neg", {x})});
  const Graph after = Apply(Inlined, x);
  EXPECT_THAT(after.primitives.size(), testing::AllOf(testing::Gt(1), testing::Lt(20)));
}

TEST_F(RewriteTest, CutsAChainOfViewsWhoseIndicesWouldGrowExponentially) {
  auto x = m.Fed({6, 35});
  for (int i = 0; i < 30; ++i) {
    x = m.Node("Reshape", {m.Node("Transpose", {x}), m.Ints({15, 14})});
    x = m.Node("Reshape", {m.Node("Transpose", {x}), m.Ints({6, 35})});
  }
  const Graph after = Apply(Inlined, x);
  EXPECT_THAT(after.primitives.size(), testing::AllOf(testing::Gt(1), testing::Lt(30)));
}

TEST_F(RewriteTest, WorkOnWeightsRunsAtLoadUnlessItEnlargesThem) {
  const auto scaled = m.Node("Tanh", {m.Random({40, 40})});
  const auto widened = m.Node("Cast", {m.Weight(RandomTensor({40, 40}, 9, DType::kFloat16))},
                              {{"to", DType::kFloat32}});
  const Graph after =
      Apply(Inlined, m.Node("MatMul", {m.Node("Mul", {m.Fed({40, 40}), scaled}), widened}));
  ASSERT_EQ(Outline(after), "[40, 40] [40, 40] [40, 40]/[40]");
  const Dataflow flow(after);
  EXPECT_TRUE(flow.IsConstant(after.primitives[0].computation.output()));
  EXPECT_EQ(ir::LoadsOf(after.primitives[2].computation)[1].dtype(), DType::kFloat16);
}

TEST_F(RewriteTest, ATableOfSinesIsKeptThoughItEnlargesItsWeights) {
  const auto table = m.Node("Sin", {m.Node("Mul", {m.Random({40, 1}), m.Random({1, 40})})});
  const Graph after = Apply(Inlined, m.Node("Mul", {m.Fed({3, 40, 40}), table}));
  ASSERT_EQ(Outline(after), "[40, 40] [3, 40, 40]");
  EXPECT_TRUE(Dataflow(after).IsConstant(after.primitives[0].computation.output()));
}

TEST_F(RewriteTest, MultipliesByTheReciprocalOfASum) {
  const Graph after = Apply(HoistReciprocals, m.Node("Softmax", {m.Fed({3, 7})}));
  EXPECT_EQ(after.primitives.back().computation.values[0].op(), ir::Op::kMul);
}

TEST_F(RewriteTest, KeepsADivisionByAnInput) {
  const Graph after = Apply(HoistReciprocals, m.Node("Div", {m.Fed({3, 7}), m.Fed({3, 1})}));
  EXPECT_EQ(after.primitives.back().computation.values[0].op(), ir::Op::kDiv);
}

TEST_F(RewriteTest, KeepsADivisionWhoseQuotientIsRounded) {
  const auto x = m.Fed({50, 7});
  const auto share = m.Node("Div", {x, m.Node("ReduceMax", {x, m.Ints({1})})});
  EXPECT_EQ(Outline(Apply(HoistReciprocals, m.Node("Floor", {share}))),
            "[50, 1]/[7] [50, 7] [50, 7]");
}

TEST_F(RewriteTest, RefinesBothSidesOfASymbolicReshape) {
  const auto rows = m.Node("Reshape", {m.Fed({"n", 3, 1, 4}), m.Ints({-1, 4})});
  const auto heads =
      m.Node("Reshape", {m.Node("MatMul", {rows, m.Random({4, 6})}), m.Ints({-1, 3, 2, 3})});
  EXPECT_EQ(Outline(Apply(Refined, m.Node("Relu", {heads}))), "[n, 3, 2, 3]/[4] [n, 3, 2, 3]");
}

TEST_F(RewriteTest, DoesNotRefineAnAxisThatAWindowReads) {
  const auto x = m.Node("Reshape", {m.Node("Transpose", {m.Fed({4, 3})}), m.Ints({1, 1, 12})});
  const auto y = m.Node("MaxPool", {m.Node("Tanh", {x})}, {{"kernel_shape", {3}}});
  EXPECT_EQ(Outline(Apply(Refined, y)), "[12] [10]/[3]");
}

TEST_F(RewriteTest, KeepsChannelsLastBetweenConvolutions) {
  const auto x = m.Node("Relu", {PaddedConv(m.Fed({1, 2, 5, 6}), {8, 2, 3, 3})});
  const auto y = m.Node("Relu", {PaddedConv(x, {8, 1, 3, 3}, 8)});
  EXPECT_EQ(Outline(Apply(LaidOut, y)), "[5, 6, 8]/[2, 3, 3] [5, 6, 8] [5, 6, 8]/[3, 3] [8, 5, 6]");
}

TEST_F(RewriteTest, TransposesTheSumOfManyOperandsAndNotEachOfThem) {
  TestModel::Names terms;
  for (int i = 0; i < 9; ++i) terms.push_back(m.Node("Transpose", {m.Fed({5, 7})}));
  EXPECT_EQ(Outline(Apply(LaidOut, m.Node("Sum", terms))), "[5, 7] [7, 5]");
}

TEST_F(RewriteTest, SkipsThePaddingOfAPooling) {
  const auto y = m.Node("MaxPool", {m.Fed({1, 2, "n"})}, {{"kernel_shape", {3}}, {"pads", {1, 1}}});
  const Graph after =
      Apply([](Graph graph) { return InlineMaps(SkipPadding(std::move(graph))); }, y);
  ASSERT_EQ(Outline(after), "[1, 2, n]/[3]");
  EXPECT_TRUE(after.primitives[0].computation.where);
}

TEST_F(RewriteTest, SkipsPaddingThatNoWindowReaches) {
  const auto y = m.Node("MaxPool", {m.Fed({1, 2, 9})},
                        {{"kernel_shape", {3}}, {"strides", {2}}, {"ceil_mode", 1}});
  EXPECT_EQ(Outline(Apply(LaidOut, y)), "[2, 4]/[3]");
}

TEST_F(RewriteTest, SplitsShortRowsThatAreReducedIntoFields) {
  const auto split = [](Graph graph) {
    return ChooseLayouts(SplitRecords(Refined(std::move(graph))));
  };
  EXPECT_EQ(Outline(Apply(split, m.Node("Softmax", {m.Fed({1, 70, 5})}))),
            "[5, 70] [70]/[5] [5, 70] [70]/[5] [70, 5]");
  EXPECT_THAT(Outline(Apply(split, m.Node("Softmax", {m.Fed({9, 5})}))),
              testing::EndsWith("[9]/[5] [9, 5] [9]/[5] [9, 5]"));
}

TEST_F(RewriteTest, WinogradIsChannelsLastEvenBetweenAnInputAndAnOutput) {
  const Graph after = Apply([](Graph graph) { return LaidOut(Winograd(std::move(graph))); },
                            PaddedConv(m.Fed({1, 16, 12, 16}), {16, 16, 3, 3}));
  EXPECT_THAT(Outline(after), testing::StartsWith("[3, 6, 18, 16] [3, 6, 18, 16]"));
  EXPECT_THAT(Outline(after), testing::EndsWith("[12, 16, 16] [16, 12, 16]"));
}

TEST_F(RewriteTest, SkipsTheTapsThatAPhaseOfATransposedConvolutionLacks) {
  const auto y =
      m.Node("ConvTranspose", {m.Fed({1, 2, 7}), m.Random({2, 8, 3})}, {{"strides", {2}}});
  const Graph after =
      Apply([](Graph graph) { return SkipZeroWeights(LaidOut(std::move(graph))); }, y);
  EXPECT_EQ(after.primitives[0].computation.values[0].arg(1).op(), ir::Op::kLoad);
}

TEST_F(RewriteTest, KeepsVectorsAlongTheRowsOfAnInputForAFewFilters) {
  const auto y = m.Node("Relu", {PaddedConv(m.Fed({1, 2, 3, 12}), {3, 2, 3, 3})});
  EXPECT_EQ(Outline(Apply(LaidOut, y)), "[3, 3, 12]/[2, 3, 3] [3, 3, 12]");
}

TEST_F(RewriteTest, CutsADeepProductIntoChunks) {
  const auto y = m.Node("MatMul", {m.Fed({2, 4100}), m.Fed({4100, 3})});
  EXPECT_EQ(Outline(Apply(SplitDepth, y)), "[8, 2, 3]/[512] [2, 3]/[8] [2, 3]/[4] [2, 3]");
}

TEST_F(RewriteTest, DropsTapsThatNeverLandInTheImage) {
  const auto y = m.Node("Conv", {m.Fed({1, 2, 4, 9}), m.Random({3, 2, 3, 3})},
                        {{"pads", {5, 5, 5, 5}}, {"dilations", {5, 5}}});
  EXPECT_THAT(Outline(Apply(SkipPadding, y)), testing::EndsWith("/[2, 1, 3]"));
}

TEST_F(RewriteTest, SharesWhatTwoOperatorsBothCompute) {
  const auto x = m.Fed({3, "n"});
  const auto y = m.Node("Mul", {m.Node("Softmax", {x}), m.Node("LogSoftmax", {x})});
  const Graph after = Apply(ShareEquals, y);
  EXPECT_EQ(std::ranges::count(after.primitives, graph::Primitive::Kind::kReduce,
                               &graph::Primitive::kind),
            2);
}

TEST_F(RewriteTest, KeepsMapsThatDifferInTheirIndicesAlone) {
  const auto x = m.Fed({3, 3, 3});
  const auto y = m.Node("Sub", {m.Node("Transpose", {x}, {{"perm", {1, 0, 2}}}),
                                m.Node("Transpose", {x}, {{"perm", {0, 2, 1}}})});
  EXPECT_EQ(Apply(ShareEquals, y).primitives.size(), 3);
}

TEST_F(RewriteTest, KeepsPaddingThatCounts) {
  const auto padded = m.Node("Pad", {m.Fed({1, 2, 6}), m.Ints({0, 0, 1, 0, 0, 1})});
  const Graph after = Apply(SkipPadding, m.Node("MaxPool", {padded}, {{"kernel_shape", {3}}}));
  EXPECT_FALSE(after.primitives.back().computation.where);
}

TEST_F(RewriteTest, WinogradCoversAnImageThatTilesDoNotDivide) {
  const Graph after = Apply(Winograd, PaddedConv(m.Fed({1, 16, 11, 15}), {16, 16, 3, 3}));
  EXPECT_THAT(Outline(after), HasSubstr("[6, 6, 1, 3, 4, 16]/[16]"));
}

TEST_F(RewriteTest, WinogradLeavesFewChannelsAlone) {
  const Graph after = Apply(Winograd, PaddedConv(m.Fed({1, 3, 12, 12}), {8, 3, 3, 3}));
  EXPECT_THAT(Outline(after), testing::EndsWith("/[3, 3, 3]"));
}

TEST_F(RewriteTest, LeavesRowsThatATransposeTakesApart) {
  const auto y = m.Node(
      "Add", {m.Node("Transpose", {m.Fed({70, 4, 3})}, {{"perm", {1, 0, 2}}}), m.Random({3})});
  EXPECT_EQ(Outline(Apply(Widened, y)), "[4, 70, 3]");
}

TEST_F(RewriteTest, WidensTheRowsOfAChannelsLastGroupNorm) {
  const auto x = m.Fed({70, 4, 3});
  const auto y = m.Node("Sub", {x, m.Node("ReduceMax", {x, m.Ints({0, 2})})});
  EXPECT_EQ(Outline(Apply(Widened, y)), "[4, 3]/[70] [4]/[3] [4, 3] [70, 4, 3]");
}

TEST_F(RewriteTest, SpreadsAnOperandOnceHoweverOftenItIsLoaded) {
  const auto scale = m.Fed({3});
  const auto y = m.Node("Add", {m.Node("Mul", {m.Fed({70, 4, 3}), scale}), scale});
  EXPECT_EQ(Outline(Apply(Widened, y)), "[4, 3] [70, 4, 3]");
}

TEST_F(RewriteTest, ReadsAnOutputThatMayBeHugeFromItsTwin) {
  const auto sum = m.Node("Add", {m.Fed({"n", 8}), m.Fed({"n", 8})});
  const Graph before = m.Import({sum, m.Node("ReduceMax", {sum, m.Ints({1})}, {{"keepdims", 0}})});
  const Graph after = CopyOutHugeOutputs(Inlined(before));
  m.ExpectSameValues(before, after);
  EXPECT_THAT(Dataflow(before).ReadersOf(before.outputs[0]), testing::SizeIs(1));
  EXPECT_THAT(Dataflow(after).ReadersOf(after.outputs[0]), testing::IsEmpty());
}

}  // namespace
}  // namespace cinter::fusion
