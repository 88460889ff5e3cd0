// Which primitives make a group, and the function that a group becomes.
#include "fusion/partition.h"

#include "fusion/choose_layouts.h"
#include "fusion/inline_maps.h"
#include "fusion/lower.h"
#include "fusion/refine_axes.h"
#include "fusion/skip_padding.h"
#include "tests/fusion/fusion_testing.h"

namespace cinter::fusion {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::SizeIs;

class PartitionTest : public testing::Test {
 protected:
  std::vector<Group> GroupsFor(const TestModel::Names& outputs) {
    graph = ChooseLayouts(
        RefineAxes(InlineMaps(SkipPadding(m.Import(outputs))), Refinement::kReshapes));
    return Partition(graph, Dataflow(graph), Target::Named("x86-64-v3"));
  }

  static std::vector<Refusal> RefusalsOf(const Group& group) {
    std::vector<Refusal> refusals;
    for (const Group::Boundary& boundary : group.boundaries)
      refusals.push_back(*boundary.verdict.refusal);
    return refusals;
  }

  std::string Linear(const std::string& x, int64_t depth, int64_t columns) {
    return m.Node("Add", {m.Node("MatMul", {x, m.Random({depth, columns})}), m.Random({columns})});
  }

  TestModel m;
  graph::Graph graph;
};

TEST_F(PartitionTest, ANormTakesItsProducerAndHasSeveralOutputs) {
  const auto sum = m.Node("Add", {m.Fed({"n", 96}), m.Fed({"n", 96})});
  EXPECT_THAT(GroupsFor({sum, m.Node("LayerNormalization", {sum, m.Random({96})})}), SizeIs(1));
}

TEST_F(PartitionTest, AttentionIsOneGroup) {
  const std::vector<TestModel::Dim> shape = {"batch", 4, "length", 32};
  const auto keys = m.Node("Transpose", {m.Fed(shape)}, {{"perm", {0, 1, 3, 2}}});
  const auto scores = m.Node("Softmax", {m.Node("MatMul", {m.Fed(shape), keys})});
  EXPECT_THAT(GroupsFor({m.Node("MatMul", {scores, m.Fed(shape)})}), SizeIs(1));
}

TEST_F(PartitionTest, LayersWithSmallWeightsAreOneGroup) {
  const auto hidden = m.Node("Tanh", {Linear(m.Fed({"n", 64}), 64, 128)});
  EXPECT_THAT(GroupsFor({Linear(hidden, 128, 32)}), SizeIs(1));
}

TEST_F(PartitionTest, LayersWithLargeWeightsTakeOnlyTheirEpilogues) {
  const auto hidden = m.Node("Tanh", {Linear(m.Fed({"n", 300}), 300, 300)});
  const std::vector<Group> groups = GroupsFor({Linear(hidden, 300, 32)});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(groups[0].members, SizeIs(2));
  EXPECT_THAT(RefusalsOf(groups[1]), Contains(Refusal::kRereadsWeights));
}

TEST_F(PartitionTest, ARightOperandIsFinishedFirst) {
  const std::vector<Group> groups =
      GroupsFor({m.Node("MatMul", {m.Fed({40, 16}), m.Node("Softmax", {m.Fed({16, 24})})})});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(RefusalsOf(groups[1]), Contains(Refusal::kWholeOperand));
}

TEST_F(PartitionTest, ATableDoesNotCutAMapIntoStrips) {
  const auto table = m.Node("Exp", {m.Fed({512})});
  const std::vector<Group> groups = GroupsFor({m.Node("Mul", {m.Fed({300, 512}), table})});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(RefusalsOf(groups[1]), Contains(Refusal::kShortLoops));
}

TEST_F(PartitionTest, ANormOfWholeImagesDoesNotTieALayerToTheBatch) {
  const auto x = m.Fed({"batch", 1024, 64});
  const auto centered = m.Node("Sub", {x, m.Node("ReduceMean", {x, m.Ints({1, 2})})});
  const std::vector<Group> groups = GroupsFor({Linear(centered, 64, 64)});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(RefusalsOf(groups[1]), Contains(Refusal::kTooFewTiles));
}

TEST_F(PartitionTest, AResidualDoesNotCloseACycle) {
  const auto x = m.Node("Softmax", {m.Fed({"n", 300})});
  const std::vector<Group> groups =
      GroupsFor({m.Node("Add", {Linear(Linear(x, 300, 300), 300, 300), x})});
  ASSERT_THAT(groups, SizeIs(3));
  EXPECT_THAT(RefusalsOf(groups[2]), Contains(Refusal::kCycle));
}

TEST_F(PartitionTest, ReductionsAcrossEachOtherStayApart) {
  const auto rows = m.Node("Softmax", {m.Fed({300, 400})}, {{"axis", 1}});
  const std::vector<Group> groups = GroupsFor({m.Node("Softmax", {rows}, {{"axis", 0}})});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(RefusalsOf(groups[1]), Contains(Refusal::kTooFewTiles));
}

TEST_F(PartitionTest, OneLongReductionTakesItsConsumers) {
  EXPECT_THAT(GroupsFor({m.Node("Softmax", {m.Fed({100000})})}), SizeIs(1));
}

TEST_F(PartitionTest, AnEndlessChainMakesKernelsOfBoundedSize) {
  auto x = m.Fed({"n", 8});
  for (int i = 0; i < 2000; ++i) x = m.Node("Tanh", {x});
  const std::vector<Group> groups = GroupsFor({x});
  ASSERT_THAT(groups, SizeIs(testing::Gt(3)));
  EXPECT_THAT(RefusalsOf(groups.back()), Contains(Refusal::kTooLarge));
}

TEST_F(PartitionTest, AFunctionAndWorkAtLoadStandAlone) {
  const auto x = m.Node("Mul", {m.Fed({40, 40}), m.Node("Tanh", {m.Random({40, 40})})});
  const std::vector<Group> groups = GroupsFor({m.Node("CumSum", {x, m.Scalar(1, DType::kInt64)})});
  ASSERT_THAT(groups, SizeIs(3));
  EXPECT_THAT(RefusalsOf(groups[1]), Contains(Refusal::kLoadTime));
  EXPECT_THAT(RefusalsOf(groups[2]), Contains(Refusal::kOwnLoops));
}

TEST_F(PartitionTest, LoweringCoalescesRowsAndKeepsIntermediatesInside) {
  const std::vector<Group> groups = GroupsFor({Linear(m.Fed({"batch", "length", 8}), 8, 24)});
  ASSERT_THAT(groups, SizeIs(1));
  const ir::Function function = Lower(graph, Dataflow(graph), groups[0]).function;
  ir::Verify(function);
  ASSERT_THAT(function.buffers, SizeIs(1));
  EXPECT_EQ(ToString(function.buffers[0].shape()), "[batch * length, 24]");
  EXPECT_THAT(function.params, SizeIs(4));
  EXPECT_THAT(function.scalars, SizeIs(2));
}

TEST_F(PartitionTest, LoweringKeepsAxesThatAnOperandTellsApart) {
  const std::vector<Group> groups =
      GroupsFor({m.Node("Add", {m.Fed({3, 5, 7, 2}), m.Fed({5, 1, 1})})});
  EXPECT_THAT(ToString(Lower(graph, Dataflow(graph), groups[0]).function),
              HasSubstr("f32[3, 5, 14]"));
}

}  // namespace
}  // namespace cinter::fusion
