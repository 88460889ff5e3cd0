#include "graph/builder.h"

#include <gmock/gmock.h>

#include "graph/known_values.h"
#include "graph/ops/contractions.h"
#include "graph/ops/reductions.h"
#include "tests/graph/model_testing.h"

namespace cinter::graph {
namespace {

using Kind = Primitive::Kind;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr DType kF32 = DType::kFloat32;

Tensor ConstantOf(Builder& b, const TestBuffer& tensor) {
  return b.Constant(tensor.dtype, Shape(tensor.shape.begin(), tensor.shape.end()), tensor.bytes);
}

std::string LastValue(const Graph& graph) {
  return ir::ToString(graph.primitives.back().computation.values.front());
}

TEST(ShapeEnvTest, GuardsOnlyWhatItCannotProve) {
  ShapeEnv shapes;
  const Sym n = shapes.NewSize("n", 7);

  EXPECT_TRUE(shapes.Less(0, n));
  EXPECT_THAT(shapes.guards(), IsEmpty());
  EXPECT_EQ(shapes.Min(n, 512), n);
  EXPECT_FALSE(shapes.Equal(n, 3));
  EXPECT_THAT(shapes.guards(), ElementsAre(512 - n, n - 4));
}

TEST(ShapeEnvTest, EliminatesTheSymbolWhoseRangeIsKept) {
  ShapeEnv shapes;
  const Sym total = shapes.NewSize("total", 6);
  const Sym past = shapes.NewSize("past", 5);

  shapes.Unify(past + 1, total);

  EXPECT_TRUE(shapes.Restart());
  EXPECT_EQ(shapes.Resolve(total * 2), past * 2 + 2);
  EXPECT_FALSE(shapes.Restart());
}

TEST(ShapeEnvTest, ResolvesThroughSymbolsThatWereEliminatedLater) {
  ShapeEnv shapes;
  Shape sizes;
  for (int i = 0; i < 100; ++i) sizes.push_back(shapes.NewSize("n", i + 1));

  for (int i = 99; i > 0; --i) shapes.Unify(sizes[i], sizes[i - 1] + 1);

  for (int i = 99; i > 0; --i) EXPECT_EQ(shapes.Resolve(sizes[i]), sizes[0] + i);
}

TEST(ShapeEnvTest, GuardsAnEqualityThatHasNoSolution) {
  ShapeEnv shapes;
  const Sym n = shapes.NewSize("n", 6);

  EXPECT_EQ(shapes.Unify(FloorDiv(n, 2) * 2, n), n);

  EXPECT_FALSE(shapes.is_stale());
  ASSERT_THAT(shapes.guards(), SizeIs(1));
  EXPECT_EQ(Substitute(shapes.guards()[0], {{n, 8}}), 0);
  EXPECT_EQ(Substitute(shapes.guards()[0], {{n, 7}}), -1);
}

TEST(BuilderTest, WhatOnlyCopiesIsItsOperand) {
  Builder b;
  const Tensor x = b.Input("x", kF32, {2, 1, 3});

  EXPECT_EQ(Transpose(x, {0, 1, 2}), x);
  EXPECT_EQ(Slice(x, 2, 0, 3), x);
  EXPECT_EQ(BroadcastTo(x, x.shape()), x);
  EXPECT_EQ(x * 1, x);
  EXPECT_NE(x + 0, x);  // It turns -0 into 0.
}

TEST(BuilderTest, DropsDeadWorkAndGivesEachOutputItsOwnBuffer) {
  Builder b;
  const Tensor x = b.Input("x", kF32, {2});
  Exp(x + ConstantOf(b, MakeTensor({2}, {1, 2})));
  const Tensor y = -x;

  const Graph graph = b.Finish({{"a", y}, {"b", y}, {"c", x}});

  EXPECT_THAT(graph.primitives, SizeIs(3));
  EXPECT_THAT(graph.constants, IsEmpty());
  EXPECT_THAT(Interpret(graph, {MakeTensor({2}, {1, 2})}).buffers,
              ElementsAre(Holds({2}, {-1, -2}), Holds({2}, {-1, -2}), Holds({2}, {1, 2})));
}

TEST(BuilderTest, FoldsSmallConstantWorkOnly) {
  Builder b;
  const Tensor small = Sum(ConstantOf(b, MakeTensor({2, 2}, {1, 2, 3, 4})) * 2, {1});
  const Tensor large = ConstantOf(b, RandomTensor({2000})) * 2;

  EXPECT_THAT(KnownFloats(small), ElementsAre(6, 14));
  EXPECT_FALSE(large.is_known());
}

TEST(BuilderTest, InlinesUniformConstantsAndNamesRepeatedValues) {
  Builder b;
  const Tensor x = b.Input("x", kF32, {3});
  const Tensor cube = Map(x, ConstantOf(b, MakeTensor({3}, {3, 3, 3})), Pow);

  const Graph graph = b.Finish({{"y", cube}});

  EXPECT_THAT(graph.constants, IsEmpty());
  EXPECT_EQ(LastValue(graph), "let t = x[i0] in t * t * t");
}

TEST(BuilderTest, KeepsRepeatedLoadsInsideTheirBranch) {
  Builder b;
  const Tensor x = b.Input("x", kF32, {2});
  const Tensor y = b.Map({3}, [&](const Index& i) {
    const Expr element = x.At(i);
    return ir::IfThenElse(ir::Lt(i[0], Sym(2)), element * element, Like(element, 0));
  });

  EXPECT_THAT(Interpret(b.Finish({{"y", y}}), {MakeTensor({2}, {2, 3})})["y"],
              Holds({3}, {4, 9, 0}));
}

TEST(BuilderTest, AnEmptyTensorOfSymbolicShapeIsNoConstant) {
  Builder b;
  const Tensor empty = -b.Input("x", kF32, {b.shapes().NewSize("n", 2), 0});

  EXPECT_TRUE(empty.is_known());
  EXPECT_FALSE(empty.info().data);
}

TEST(BuilderTest, ReshapeLeavesUntouchedAxesPlain) {
  Builder b;
  const Sym n = b.shapes().NewSize("n", 1);
  const Tensor x = b.Input("x", kF32, {n, 4, 6, 10});

  EXPECT_EQ(LastValue(b.Finish({{"y", Reshape(x, {n, 1, 24, 2, 5})}})),
            "x[i0, i2 / 6, i2 % 6, i3 * 5 + i4]");
}

TEST(BuilderTest, ConvolutionIsAContractionOfAPaddedView) {
  Builder b;
  const Tensor x = b.Input("x", kF32, {1, 4, 5});
  const Window window{{{.size = 3, .before = 1, .after = 1}}};

  const Graph graph =
      b.Finish({{"y", Conv(x, b.Input("w", kF32, {6, 2, 3}), window, /*groups=*/2)}});

  ASSERT_THAT(graph.primitives, SizeIs(3));
  EXPECT_EQ(CountKind(graph, Kind::kView), 2);
  EXPECT_EQ(graph.primitives[1].kind, Kind::kContract);
  EXPECT_THAT(graph.primitives[1].computation.output().shape(), ElementsAre(1, 2, 3, 5));
}

TEST(BuilderTest, HalfTypesAccumulateInFloat32) {
  Builder b;
  const Tensor x = b.Input("x", DType::kFloat16, {3});

  const Graph graph = b.Finish({{"y", Mean(x, {0})}});

  EXPECT_THAT(Interpret(graph, {MakeTensor({3}, {60000, 60000, 60000}, DType::kFloat16)})["y"],
              Holds({1}, {60000}));
}

TEST(BuilderTest, ArgMaxReducerIsCommutative) {
  const double values[] = {std::nan(""), -INFINITY, 0, 1, INFINITY};
  for (const Ranking& ranking :
       {Ranking{true, false}, Ranking{false, true}, Ranking{false, false, false}}) {
    const ir::Reducer first = ranking.First(kF32);
    for (const double a : values) {
      const std::vector<Expr> left = {ir::Float(kF32, a), Sym(2)};
      EXPECT_EQ(AsSym(first.Combine(first.identity, left)[1]), 2);
      for (const double b : values) {
        const std::vector<Expr> right = {ir::Float(kF32, b), Sym(5)};
        EXPECT_EQ(AsSym(first.Combine(left, right)[1]), AsSym(first.Combine(right, left)[1]));
      }
    }
  }
}

TEST(BuilderTest, RefusesTensorsPastTheLimits) {
  Builder b;
  const Expr one = ir::Float(kF32, 1);

  EXPECT_THAT([&] { b.Full({1 << 30, 1 << 30}, one); }, FailsWith("over the limit of 2^40"));
  EXPECT_THAT([&] { b.Full(Shape(33, 1), one); }, FailsWith("rank 33 is over the limit"));
}

}  // namespace
}  // namespace cinter::graph
