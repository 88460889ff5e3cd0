#include <gmock/gmock.h>

#include <limits>

#include "base/error.h"
#include "cinn_ir/locality.h"
#include "tests/graph/model_testing.h"

// Which calls one import serves.
namespace cinter::graph {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

TestBuffer X(const std::vector<int64_t>& shape) { return Named("x", RandomTensor(shape, 1)); }
TestBuffer Y(const std::vector<int64_t>& shape) { return Named("y", RandomTensor(shape, 2)); }

std::string SizeOfAxis(OnnxWriter& model, const std::string& x, int axis) {
  return model.Node("Gather", {model.Node("Shape", {x}), model.Ints({axis})});
}

std::string OutputShape(const Graph& graph) { return ToString(graph.signature.outputs[0].shape); }

OnnxWriter SumOf(const char* x_size, const char* y_size) {
  OnnxWriter model;
  model.Output(model.Node("Add", {model.Input("x", {x_size}), model.Input("y", {y_size})}));
  return model;
}

TEST(GuardsTest, SizesOfOneThatMeetAreTakenToBeEqual) {
  const Graph graph = Import(SumOf("n", "m"), {X({1}), Y({1})});

  EXPECT_TRUE(Serves(graph, {X({5}), Y({5})}));
  EXPECT_FALSE(Serves(graph, {X({1}), Y({5})}));
  EXPECT_EQ(graph.inputs[0].shape(), graph.inputs[1].shape());
}

TEST(GuardsTest, ASharedNameIsNoProofOfEquality) {
  const Graph graph = Import(SumOf("None", "None"), {X({1}), Y({4})});

  EXPECT_THAT(Interpret(graph, {MakeTensor({1}, {10}), MakeTensor({2}, {1, 2})}).buffers[0],
              Holds({2}, {11, 12}));
  EXPECT_FALSE(Serves(graph, {X({4}), Y({4})}));
}

TEST(GuardsTest, AnEmptySizeIsAConstant) {
  EXPECT_EQ(OutputShape(Import(SumOf("n", "n"), {X({0}), Y({0})})), "[0]");
}

TEST(GuardsTest, ShapesThatDoNotFitNameTheNodeAndTheSizes) {
  EXPECT_THAT([] { Import(SumOf("n", "m"), {X({2}), Y({3})}); },
              FailsWith("(Add): shapes [n=2] and [m=3] do not broadcast"));
}

TEST(GuardsTest, ShapeArithmeticVanishes) {
  OnnxWriter model;
  const auto x = model.Input("x", {"batch", "length", 6});
  const auto wanted =
      model.Node("Concat", {SizeOfAxis(model, x, 0), model.Ints({-1, 3})}, {{"axis", 0}});
  const auto heads = model.Node("Reshape", {x, wanted});
  // How PyTorch spells expand(-1, …): each -1 becomes 1.
  const auto sizes =
      model.Node("Concat", {SizeOfAxis(model, x, 0), model.Ints({-1, -1})}, {{"axis", 0}});
  const auto is_kept = model.Node("Equal", {sizes, model.Ints({-1})});
  model.Output(
      model.Node("Expand", {heads, model.Node("Where", {is_kept, model.Ints({1}), sizes})}));

  const Graph graph = Import(model, {X({1, 7, 6})});

  EXPECT_THAT(graph.primitives, SizeIs(1));
  EXPECT_THAT(graph.signature.non_negative, IsEmpty());
  EXPECT_EQ(OutputShape(graph), "[batch, length * 2, 3]");
  EXPECT_THAT(Interpret(graph, {X({3, 5, 6})}).buffers[0],
              Holds({3, 10, 3}, X({3, 5, 6}).values()));
}

TEST(GuardsTest, SizesBecomeDataWhereDataNeedsThem) {
  OnnxWriter model;
  const auto shape = model.Node("Shape", {model.Input("x", {"n", 2, "m"})});
  model.Output(model.Node("Sqrt", {model.Node("Cast", {shape}, {{"to", DType::kFloat32}})}));

  EXPECT_THAT(Interpret(Import(model, {X({1, 2, 3})}), {X({4, 2, 9})}).buffers[0],
              Holds({3}, {2, 1.414214, 3}));
}

TEST(GuardsTest, SizesStaySymbolicThroughExactFloats) {
  OnnxWriter model;
  const auto size = model.Node("Cast", {model.Node("Shape", {model.Input("x", {"n"})})},
                               {{"to", DType::kFloat32}});
  const auto scaled = model.Node("Floor", {model.Node("Mul", {size, model.Scalar(1.5)})});
  model.Output(
      model.Node("ConstantOfShape", {model.Node("Cast", {scaled}, {{"to", DType::kInt64}})}));

  EXPECT_THAT(Interpret(Import(model, {X({2})}), {X({3})}).buffers[0], Holds({4}, {0, 0, 0, 0}));
}

TEST(GuardsTest, ASizeThatIsRoundedInFloatsIsDerived) {
  OnnxWriter model;
  const auto size = model.Node("Cast", {model.Node("Shape", {model.Input("x", {"n"})})},
                               {{"to", DType::kFloat32}});
  const auto root = model.Node("Cast", {model.Node("Sqrt", {size})}, {{"to", DType::kInt64}});
  model.Output(model.Node("ConstantOfShape", {root}));

  EXPECT_THAT(Interpret(Import(model, {X({4})}), {X({15})}).buffers[0], Holds({3}, {0, 0, 0}));
}

TEST(GuardsTest, ASizeThatIsPaddedToAMultipleIsOne) {
  OnnxWriter model;
  const auto x = model.Input("x", {"n"});
  const auto seven = model.Ints({7});
  const auto rest = model.Node("Mod", {model.Node("Shape", {x}), seven});
  const auto extra = model.Node("Mod", {model.Node("Sub", {seven, rest}), seven});
  model.Output(
      model.Node("Pad", {x, model.Node("Concat", {model.Ints({0}), extra}, {{"axis", 0}})}));

  const Graph graph = Import(model, {X({9})});

  EXPECT_EQ(OutputShape(graph), "[((n + 6) / 7) * 7]");
  EXPECT_THAT(Interpret(graph, {MakeTensor({3}, {1, 2, 3})}).buffers[0],
              Holds({7}, {1, 2, 3, 0, 0, 0, 0}));
}

TEST(GuardsTest, AStridedSizeIsNeitherEmptyNorTakenToBeTiny) {
  OnnxWriter model;
  const auto x = model.Input("x", {1, 1, "samples", 1});
  model.Output(model.Node("MaxPool", {x}, {{"kernel_shape", {320, 1}}, {"strides", {320, 1}}}));

  const Graph graph = Import(model, {X({1, 1, 700, 1})});

  const Sym& frames = graph.signature.outputs[0].shape[2];
  EXPECT_EQ(ir::Estimate(frames), 16);
  EXPECT_EQ(frames.lower(), 1);
  EXPECT_TRUE(Serves(graph, {X({1, 1, 320, 1})}));
  EXPECT_FALSE(Serves(graph, {X({1, 1, 319, 1})}));
}

TEST(GuardsTest, ASliceIsGuardedToStayWithinItsTable) {
  OnnxWriter model;
  const auto length = SizeOfAxis(model, model.Input("x", {"length"}), 0);
  model.Output(model.Node("Slice", {model.Weight(RandomTensor({8})), model.Ints({0}), length}));

  const Graph within = Import(model, {X({8})});
  const Graph clamped = Import(model, {X({9})});

  EXPECT_EQ(OutputShape(within), "[length]");
  EXPECT_TRUE(Serves(within, {X({1})}));
  EXPECT_FALSE(Serves(within, {X({9})}));
  EXPECT_EQ(OutputShape(clamped), "[8]");
}

TEST(GuardsTest, ASliceToTheEndNeedsNoGuard) {
  OnnxWriter model;
  model.Output(model.Node("Slice", {model.Input("x", {"n"}), model.Ints({1}),
                                    model.Ints({std::numeric_limits<int64_t>::max()})}));

  const Graph graph = Import(model, {X({4})});

  EXPECT_EQ(OutputShape(graph), "[n - 1]");
  EXPECT_THAT(graph.signature.non_negative, IsEmpty());
}

TEST(GuardsTest, ASolvedEqualityReachesEverySize) {
  OnnxWriter model;
  const auto mask = model.Node("Exp", {model.Input("x", {"total"})});
  const auto cache = model.Node(
      "Concat", {model.Input("y", {"past"}), model.Weight(RandomTensor({1}))}, {{"axis", 0}});
  model.Output(model.Node("Mul", {mask, cache}));

  const Graph graph = Import(model, {X({4}), Y({3})});

  for (const Primitive& primitive : graph.primitives) {
    EXPECT_EQ(ToString(primitive.computation.output().shape()), "[past + 1]");
  }
  EXPECT_TRUE(Serves(graph, {X({9}), Y({8})}));
  EXPECT_FALSE(Serves(graph, {X({9}), Y({9})}));
}

TEST(GuardsTest, InputValuesThatShapeTheGraphAreFixed) {
  OnnxWriter model;
  const auto x = model.Input("x", {"n", "m"});
  model.Output(
      model.Node("ReduceSum", {x, model.Node("Neg", {model.Input("axes", {"k"}, DType::kInt64)})}));

  const Graph graph = Import(model, {X({2, 3}), Named("axes", IntTensor({1}))});

  EXPECT_EQ(OutputShape(graph), "[n, 1]");
  EXPECT_TRUE(Serves(graph, {X({5, 5}), IntTensor({1})}));
  EXPECT_FALSE(Serves(graph, {X({2, 3}), IntTensor({2})}));
}

TEST(GuardsTest, SizesMayComeFromConstantsThatAreNotFolded) {
  OnnxWriter model;
  const auto starts = model.Node("CumSum", {model.Ints({2, 1}), model.Ints({0})});
  const auto many = model.Node("Range", {model.Ints({0}), model.Ints({2000}), model.Ints({1})});
  model.Output(model.Node("ConstantOfShape", {starts}));
  model.Output(model.Node("ConstantOfShape", {model.Node("ReduceMax", {many})}));

  const Graph graph = Import(model);

  EXPECT_EQ(OutputShape(graph), "[2, 3]");
  EXPECT_EQ(ToString(graph.signature.outputs[1].shape), "[1999]");
}

TEST(GuardsTest, ARunningSumOfSizesIsNoConstant) {
  OnnxWriter model;
  const auto sizes = model.Node("Shape", {model.Input("x", {"n", "m"})});
  model.Output(model.Node("ConstantOfShape", {model.Node("CumSum", {sizes, model.Ints({0})})}));

  EXPECT_THAT([&] { Import(model, {X({2, 3})}); }, FailsWith("depends on data"));
}

TEST(GuardsTest, ASizeThatDependsOnDataIsRefused) {
  OnnxWriter model;
  const auto best = model.Node("ArgMax", {model.Input("x", {2, 3})}, {{"keepdims", 0}});
  model.Output(model.Node("ConstantOfShape", {best}));

  EXPECT_THAT([&] { Import(model, {X({2, 3})}); },
              FailsWith("(ConstantOfShape): a size or branch that depends on data"));
}

// As PyTorch exports the squeeze of a size that it does not know.
TEST(GuardsTest, IfTakesTheBranchThatTheSizesChoose) {
  OnnxWriter model;
  const auto x = model.Input("x", {"n", 2});
  OnnxWriter squeezed;
  squeezed.Output(squeezed.Node("Squeeze", {x, squeezed.Ints({0})}));
  OnnxWriter whole;
  whole.Output(whole.Node("Identity", {x}));
  const auto is_one = model.Node("Equal", {SizeOfAxis(model, x, 0), model.Ints({1})});
  model.Output(model.Node("If", {is_one}, {{"then_branch", squeezed}, {"else_branch", whole}}));

  const Graph many = Import(model, {X({3, 2})});

  EXPECT_EQ(OutputShape(Import(model, {X({1, 2})})), "[2]");
  EXPECT_EQ(OutputShape(many), "[n, 2]");
  EXPECT_TRUE(Serves(many, {X({2, 2})}));
  EXPECT_FALSE(Serves(many, {X({1, 2})}));
}

// As in a merged decoder, whose branches reuse the name of the If's output.
TEST(GuardsTest, IfOnAFlagFixesTheFlag) {
  OnnxWriter model;
  const auto flag = model.Input("use_cache", {1}, DType::kBool);
  const auto branch = [](std::string_view op) {
    OnnxWriter body;
    body.NamedNode({"y"}, op, {"late"});
    body.Output("y");
    return body;
  };
  model.NamedNode({"y"}, "If", {flag},
                  {{"then_branch", branch("Neg")}, {"else_branch", branch("Abs")}});
  model.NamedNode({"late"}, "Relu", {model.Input("x", {1})});
  model.Output("y");
  const auto call = [](bool use_cache) {
    return std::vector{Named("use_cache", MakeTensor({1}, {use_cache ? 1.0 : 0.0}, DType::kBool)),
                       Named("x", MakeTensor({1}, {3}))};
  };

  EXPECT_THAT(Evaluate(model, call(true))["y"], Holds({1}, {-3}));
  EXPECT_THAT(Evaluate(model, call(false))["y"], Holds({1}, {3}));
  EXPECT_FALSE(Serves(Import(model, call(true)), call(false)));
}

}  // namespace
}  // namespace cinter::graph
