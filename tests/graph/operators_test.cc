#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/onnx/narrow_types.h"
#include "graph/ops/elementwise.h"
#include "tests/graph/model_testing.h"
#include "tests/support/seeded.h"

// What ONNX's own test suite leaves open: special values, bad input, old opsets and wider ranges
// of attributes.
namespace cinter::graph {
namespace {

using testing::ElementsAre;

constexpr double kInf = INFINITY;
constexpr double kNan = NAN;

TestBuffer Floats(const std::vector<double>& values) {
  return MakeTensor({std::ssize(values)}, values);
}

TestBuffer Count(const std::vector<int64_t>& shape) {
  TestBuffer tensor = RandomTensor(shape);
  for (int64_t k = 0; k < tensor.size(); ++k) tensor.Set(k, k);
  return tensor;
}

double Dot(const TestBuffer& a, const TestBuffer& b) {
  const std::vector<double> values = a.values();
  return std::inner_product(values.begin(), values.end(), b.values().begin(), 0.0);
}

TEST(ElementwiseTest, Opset6BroadcastsFromItsAxis) {
  EXPECT_THAT(
      (OneNode{"Add", {Count({2, 2}), Floats({10, 20})}, {{"broadcast", 1}, {"axis", 0}}, 6}()),
      Holds({2, 2}, {10, 11, 22, 23}));
}

TEST(ElementwiseTest, SquareRootByPowKeepsItsSpecialValues) {
  OnnxWriter model;
  const TestBuffer x = Named("x", Floats({-0.0, 4, -kInf, -1}));
  model.Output(model.Node("Pow", {model.Input(x), model.Scalar(-0.5)}));

  EXPECT_THAT(Evaluate(model, {x}).buffers[0], Holds({4}, {kInf, 0.5, 0, kNan}));
}

TEST(ElementwiseTest, SwiGluGatesItsSecondOperand) {
  const OneNode node{
      "SwiGLU", {MakeTensor({2}, {1, -2}), MakeTensor({2}, {3, 5})}, {{"alpha", 0.5}}, 28};

  EXPECT_THAT(node(), Holds({2}, {1.867378, -2.689414}));
}

TEST(ElementwiseTest, IntegerPowIsExact) {
  EXPECT_EQ((OneNode{"Pow", {IntTensor({3, -1, 2, 0}), IntTensor({39, -3, -1, 0})}}().bytes),
            IntTensor({4052555153018976267, -1, 0, 1}).bytes);
}

TEST(ElementwiseTest, ActivationsKeepTheirTails) {
  const TestBuffer softplus = OneNode{"Softplus", {Floats({-30, 200, kNan})}}();

  EXPECT_THAT(softplus, Holds({3}, {0, 200, kNan}));
  EXPECT_FLOAT_EQ(softplus.at(0), std::exp(-30));
  EXPECT_FLOAT_EQ((OneNode{"Elu", {Floats({-1e-10})}}().at(0)), -1e-10);
  EXPECT_THAT((OneNode{"Sigmoid", {Floats({-kInf, kInf})}}()), Holds({2}, {0, 1}));
}

TEST(ElementwiseTest, IntegerDivisionByZeroNamesTheNode) {
  for (const char* op : {"Div", "Mod"}) {
    EXPECT_THAT((OneNode{op, {IntTensor({1, 2}), IntTensor({1, 0})}}),
                FailsWith("': integer division by zero"));
  }
}

TEST(IndexingTest, AnIndexOutOfRangeGivesTheRange) {
  EXPECT_THAT((OneNode{"Gather", {Count({3}), IntTensor({-3, 2})}}()), Holds({2}, {0, 2}));
  EXPECT_THAT((OneNode{"Gather", {Count({3}), IntTensor({-4})}}),
              FailsWith("index -4 is outside [-3, 2]"));
  EXPECT_THAT((OneNode{"ScatterElements", {Count({3}), IntTensor({3}), Floats({1})}}),
              FailsWith("index 3 is outside [-3, 2]"));
  EXPECT_THAT((OneNode{"Gather", {Count({0}), IntTensor({0})}}), FailsWith("axis 0 is empty"));
}

TEST(IndexingTest, ScatterAppliesRepeatedIndicesInOrder) {
  OneNode node{"ScatterND",
               {Count({3}), MakeTensor({3, 1}, {1, -2, 0}, DType::kInt64), Floats({10, 20, 30})}};
  EXPECT_THAT(node(), Holds({3}, {30, 20, 2}));
  node.attributes = {{"reduction", "add"}};
  EXPECT_THAT(node(), Holds({3}, {30, 31, 2}));
}

TEST(IndexingTest, ScatterAddsAndMultipliesBools) {
  const auto bools = [](const std::vector<double>& v) { return MakeTensor({2}, v, DType::kBool); };
  OneNode node{"ScatterElements", {bools({1, 0}), IntTensor({0, 1}), bools({1, 1})}};
  node.attributes = {{"reduction", "add"}};
  EXPECT_THAT(node(), Holds({2}, {1, 1}));
  node.attributes = {{"reduction", "mul"}};
  EXPECT_THAT(node(), Holds({2}, {1, 0}));
}

TEST(IndexingTest, ReverseSequenceChecksItsLengths) {
  EXPECT_THAT((OneNode{"ReverseSequence", {Count({3, 1}), IntTensor({-1})}}),
              FailsWith("sequence length -1 is outside [0, 3]"));
}

TEST(IndexingTest, TopKMatchesAStableSort) {
  ForEachSeed(40, [](uint64_t seed) {
    Random random(seed);
    TestBuffer x = RandomTensor({random.Between(1, 90)});
    for (int64_t k = 0; k < x.size(); ++k) x.Set(k, random.OneIn(20) ? kNan : random.Between(0, 9));
    const int64_t count = random.Between(0, x.size() / random.Between(1, 8));
    const int largest = random.Between(0, 1);
    std::vector<double> order = Count(x.shape).values();
    std::ranges::sort(order, {}, [&](int64_t k) {
      return std::pair(std::fmin(x.at(k), kInf) * (largest ? -1 : 1), k);
    });
    order.resize(count);

    EXPECT_THAT(
        (OneNode{"TopK", {x, IntTensor({count})}, {{"largest", largest}}}.Evaluate(2).buffers[1]),
        Holds({count}, order));
  });
}

TEST(ShapeTest, PadReflectsFurtherThanTheAxisAndCrops) {
  EXPECT_THAT((OneNode{"Pad", {Count({3}), IntTensor({5, 0})}, {{"mode", "reflect"}}}()),
              Holds({8}, {1, 0, 1, 2, 1, 0, 1, 2}));
  EXPECT_THAT((OneNode{"Pad", {Count({3}), IntTensor({-1, 2})}, {{"mode", "wrap"}}}()),
              Holds({4}, {1, 2, 1, 2}));
}

TEST(ShapeTest, ManyPartsAreJoinedInStages) {
  OnnxWriter model;
  const auto x = model.Input("x", {1});
  OnnxWriter::Names parts;
  std::vector<double> expected;
  for (int k = 0; k < 130; ++k) {
    parts.push_back(model.Node("Mul", {x, model.Scalar(k)}));
    expected.push_back(2 * k);
  }
  model.Output(model.Node("Concat", parts, {{"axis", 0}}));
  const TestBuffer two = Named("x", MakeTensor({1}, {2}));

  EXPECT_THAT(Evaluate(model, {two}).buffers[0], Holds({130}, expected));
  EXPECT_EQ(ir::LoadsOf(Import(model, {two}).primitives.back().computation).size(), 3);
}

TEST(ShapeTest, BadOperandsAreErrors) {
  EXPECT_THAT((OneNode{"Reshape", {Count({6}), IntTensor({4, -1})}}),
              FailsWith("cannot reshape [6]"));
  EXPECT_THAT((OneNode{"Transpose", {Count({2, 2})}, {{"perm", {0, 0}}}}),
              FailsWith("axis 0 is repeated"));
  EXPECT_THAT((OneNode{"MatMul", {Count({2, 3}), Count({2, 3})}}),
              FailsWith("cannot multiply [2, 3] by [2, 3]"));
  EXPECT_THAT((OneNode{"Concat", {Count({2})}}), FailsWith("attribute 'axis' is missing"));
  EXPECT_THAT((OneNode{"Pad", {Count({2}), IntTensor({1, 1, 1, 1}), Absent(), IntTensor({0, -1})}}),
              FailsWith("axis -1 is repeated"));
  EXPECT_THAT((OneNode{"Add", {Count({2})}}), FailsWith("input 1 is missing"));
  EXPECT_THAT((OneNode{"Softmax", {Count({2})}, {{"axis", 0.5}}}),
              FailsWith("'axis' has the wrong type"));
}

TEST(ReductionTest, SpecialValuesAndEmptyAxes) {
  EXPECT_THAT((OneNode{"ArgMin", {Floats({1, kNan, -kInf, kNan})}}()), Holds({1}, {1}));
  EXPECT_THAT((OneNode{"ReduceMax", {Count({0})}}()), Holds({1}, {-kInf}));
  EXPECT_THAT((OneNode{"ReduceLogSumExp",
                       {MakeTensor({3, 2}, {1000, 0, -kInf, -kInf, kInf, 0}), IntTensor({1})}}()),
              Holds({3, 1}, {1000, -kInf, kInf}));
  EXPECT_THAT((OneNode{"ReduceMean", {MakeTensor({2}, {100, 120}, DType::kInt8)}}()),
              Holds({1}, {110}));
}

TEST(ReductionTest, SoftmaxFlattensBeforeOpset13) {
  const TestBuffer zeros = MakeTensor({1, 2, 2}, {0, 0, 0, 0});

  EXPECT_THAT((OneNode{"Softmax", {zeros}, {{"axis", 1}}, 11}().values()), testing::Each(0.25));
  EXPECT_THAT((OneNode{"Softmax", {zeros}, {{"axis", 1}}, 13}().values()), testing::Each(0.5));
}

TEST(ReductionTest, VarianceIsTakenOfCentredData) {
  EXPECT_THAT(
      (OneNode{
          "LayerNormalization", {Floats({1e6, 1e6 + 2}), Floats({1, 2})}, {{"epsilon", 0.0}}}()),
      Holds({2}, {-1, 2}));
}

// Conv is checked against its definition, and ConvTranspose against Conv: for all x and y,
// Conv(x) · y equals x · ConvTranspose(y).
TEST(WindowTest, ConvAndItsTransposeMatchTheirDefinitions) {
  ForEachSeed(40, [](uint64_t seed) {
    Random random(seed);
    const auto pick = [&](int least, int most) {
      return static_cast<int>(random.Between(least, most));
    };
    const int groups = pick(1, 2), taps = pick(1, 4), stride = pick(1, 3), dilation = pick(1, 2);
    const int before = pick(0, 3), after = pick(0, 3), size = pick(7, 9);
    const int room = before + size + after - (taps - 1) * dilation - 1;
    const int places = room / stride + 1;
    const TestBuffer x = RandomTensor({1, groups, size}, seed);
    const TestBuffer w = RandomTensor({2 * groups, 1, taps}, seed + 100);
    std::vector<double> expected(2 * groups * places);
    for (int k = 0; k < expected.size() * taps; ++k) {
      const int filter = k / taps / places;
      const int at = k / taps % places * stride + k % taps * dilation - before;
      if (at >= 0 && at < size) {
        expected[k / taps] += x.at(filter / 2 * size + at) * w.at(filter * taps + k % taps);
      }
    }
    OnnxWriter::Attributes window = {{"group", groups},
                                     {"strides", {stride}},
                                     {"dilations", {dilation}},
                                     {"pads", {before, after}}};

    const TestBuffer conv = OneNode{"Conv", {x, w}, window}();
    const TestBuffer y = RandomTensor(conv.shape, seed + 200);
    window.push_back({"output_padding", {room % stride}});
    const TestBuffer back = OneNode{"ConvTranspose", {y, w}, window}();

    EXPECT_THAT(conv, Holds({1, 2 * groups, places}, expected));
    ASSERT_EQ(back.shape, x.shape);
    EXPECT_NEAR(Dot(conv, y), Dot(x, back), 1e-5);
  });
}

TEST(WindowTest, PoolingIgnoresItsPadding) {
  const TestBuffer x = MakeTensor({1, 1, 4}, {-1, -2, -3, -6});
  const OnnxWriter::Attributes window = {
      {"kernel_shape", {2}}, {"strides", {2}}, {"pads", {1, 0}}, {"ceil_mode", 1}};

  EXPECT_THAT((OneNode{"MaxPool", {x}, window}.Evaluate(2).buffers),
              ElementsAre(Holds({1, 1, 3}, {-1, -2, -6}), Holds({1, 1, 3}, {0, 1, 3})));
  EXPECT_THAT((OneNode{"AveragePool", {x}, window}()), Holds({1, 1, 3}, {-1, -2.5, -6}));
}

TEST(ResizeTest, UsesTheGivenScaleAndEachOpsetsCoordinates) {
  EXPECT_THAT((OneNode{"Resize", {Count({3}), Absent(), Floats({1.5})}, {{"mode", "linear"}}}()),
              Holds({4}, {0, 0.5, 7.0 / 6, 11.0 / 6}));
  EXPECT_THAT((OneNode{"Resize", {Count({2}), Floats({2})}, {{"mode", "linear"}}, 10}()),
              Holds({4}, {0, 0.5, 1, 1}));
}

// As in PyTorch, where the operator comes from.
TEST(ResizeTest, AnAlignedGridOfOneRowLiesInTheMiddle) {
  const TestBuffer identity = MakeTensor({1, 2, 3}, {1, 0, 0, 0, 1, 0});

  EXPECT_THAT(
      (OneNode{"AffineGrid", {identity, IntTensor({1, 1, 1, 3})}, {{"align_corners", 1}}}()),
      Holds({1, 1, 3, 2}, {-1, 0, 0, 0, 1, 0}));
}

TEST(MatrixTest, EinsumContractsSeveralOperands) {
  const TestBuffer a = RandomTensor({2, 3}, 1), b = RandomTensor({3, 4}, 2),
                   c = RandomTensor({5, 4}, 3);

  EXPECT_THAT((OneNode{"Einsum", {a, b, c}, {{"equation", "ij,jk,lk->li"}}}()),
              Matches(OneNode{"Gemm", {c, OneNode{"MatMul", {a, b}}()}, {{"transB", 1}}}()));
  EXPECT_THAT((OneNode{"Einsum", {a}, {{"equation", "ij->k"}}}), FailsWith("repeated or unknown"));
}

TEST(QuantizedTest, ResultsSaturateAndSumsDoNot) {
  const TestBuffer a = MakeTensor({1, 2}, {-128, -128}, DType::kInt8);
  const TestBuffer b = MakeTensor({2, 1}, {127, 127}, DType::kInt8);
  const TestBuffer one = MakeTensor({}, {1}), zero = MakeTensor({}, {0}, DType::kInt8);

  EXPECT_THAT((OneNode{"MatMulInteger", {a, b}}()), Holds({1, 1}, {-32512}));
  EXPECT_THAT((OneNode{"QLinearMatMul", {a, one, zero, b, one, zero, one, zero}}()),
              Holds({1, 1}, {-128}));
}

TEST(QuantizedTest, NarrowWeightsAreUnpacked) {
  const auto read = [](int type, int64_t count, const std::string& bytes) {
    OnnxWriter model(23);
    model.Output(
        model.Node("Cast", {model.RawWeight(type, {count}, bytes)}, {{"to", DType::kFloat32}}));
    return Evaluate(model).buffers[0];
  };

  EXPECT_THAT(read(/*int4*/ 22, 3, "\x87\x0f"), Holds({3}, {7, -8, -1}));
  EXPECT_THAT(read(/*uint2*/ 25, 3, "\x36"), Holds({3}, {2, 1, 3}));
  EXPECT_THAT(read(/*float4e2m1*/ 23, 2, "\xf1"), Holds({2}, {0.5, -6}));
  EXPECT_THAT(read(/*float8e4m3fn*/ 17, 3, "\x01\x7e\x7f"), Holds({3}, {0x1p-9, 448, kNan}));
  EXPECT_THAT(read(/*float8e5m2*/ 19, 3, "\x3c\xfc\x7d"), Holds({3}, {1, -kInf, kNan}));
  EXPECT_THAT(read(/*float8e4m3fnuz*/ 18, 2, "\x7f\x80"), Holds({2}, {240, kNan}));
}

TEST(QuantizedTest, CastsThroughNarrowTypesRound) {
  const TestBuffer x = Named("x", Floats({17, 19, 1000, -kInf, kNan}));
  const auto through = [&](int type, int saturate) {
    OnnxWriter model(23);
    const auto narrow =
        model.Node("Cast", {model.Input(x)}, {{"to", type}, {"saturate", saturate}});
    model.Output(model.Node("Cast", {narrow}, {{"to", DType::kFloat32}}));
    return Evaluate(model, {x}).buffers[0];
  };

  EXPECT_THAT(through(/*float8e4m3fn*/ 17, 1), Holds({5}, {16, 20, 448, -448, kNan}));
  EXPECT_THAT(through(/*float8e4m3fn*/ 17, 0), Holds({5}, {16, 20, kNan, kNan, kNan}));
  EXPECT_THAT(through(/*float8e5m2*/ 19, 0), Holds({5}, {16, 20, 1024, -kInf, kNan}));
}

TEST(QuantizedTest, EveryNarrowCodeSurvivesDecodingAndEncoding) {
  for (int number = 17; number <= 26; ++number) {
    const onnx::ElementType& type = onnx::ElementType::FromCode(number);
    const int64_t count = 1 << type.bits;
    Builder b;
    const Tensor values = onnx::Decode(type, Cast(DType::kUInt8, Iota(b, count))).tensor;
    const Tensor again = onnx::Decode(type, onnx::Encode(type, values)).tensor;

    const Buffers first = Interpret(b.Finish({{"y", values}}), {});

    EXPECT_THAT(Interpret(b.Finish({{"y", again}}), {}), BitwiseEquals(first)) << type.name;
  }
}

TEST(RecurrentTest, EachDirectionStopsAtItsSequencesLength) {
  const TestBuffer ones = MakeTensor({2, 1, 1}, {1, 1});
  OneNode node{
      "RNN",
      {MakeTensor({3, 1, 1}, {1, 2, 4}), ones, ones, Absent(), MakeTensor({1}, {2}, DType::kInt32)},
      {{"direction", "bidirectional"}, {"activations", std::vector<std::string>{"Relu", "Relu"}}}};

  EXPECT_THAT(node.Evaluate(2).buffers,
              ElementsAre(Holds({3, 2, 1, 1}, {1, 3, 3, 2, 0, 0}), Holds({2, 1, 1}, {3, 3})));
  node.operands[4].Set(0, 4);
  EXPECT_THAT(node, FailsWith("sequence length 4 is outside [0, 3]"));
}

TEST(RecurrentTest, AnEmptyInputLeavesTheStateAsItWas) {
  const TestBuffer one = MakeTensor({1, 1, 1}, {1});

  EXPECT_THAT((OneNode{"RNN", {Count({0, 2, 1}), one, one, Absent(), Absent(), Count({1, 2, 1})}}
                   .Evaluate(2)
                   .buffers),
              ElementsAre(Holds({0, 1, 2, 1}, {}), Holds({1, 2, 1}, {0, 1})));
  EXPECT_THAT((OneNode{"RNN", {Count({3, 0, 1}), one, one}}.Evaluate(2).buffers),
              ElementsAre(Holds({3, 1, 0, 1}, {}), Holds({1, 0, 1}, {})));
}

}  // namespace
}  // namespace cinter::graph
