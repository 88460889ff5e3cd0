// Each rewrite of quantised and half-precision contractions: that it fires, and that the values
// hold.
#include <random>
#include <utility>

#include "cinn_ir/visit.h"
#include "fusion/byte_products.h"
#include "fusion/inline_maps.h"
#include "fusion/packed_weights.h"
#include "fusion/pool_bytes.h"
#include "fusion/skip_padding.h"
#include "fusion/widen_operands.h"
#include "tests/fusion/fusion_testing.h"

namespace cinter::fusion {
namespace {

using graph::Graph;
using testing::HasSubstr;
using testing::Not;

constexpr DType kSigned = DType::kInt8;
constexpr DType kUnsigned = DType::kUInt8;

class QuantizedRewriteTest : public testing::Test {
 protected:
  // Imports the model, rewrites it, checks the values and gives the outline.
  std::string Apply(Graph (*rewrite)(Graph), const std::string& output) {
    const Graph before = m.Import({output});
    after = InlineMaps(rewrite(before));
    m.ExpectSameValues(before, after);
    return Outline(after);
  }

  const ir::Computation& Contraction() const {
    return std::ranges::find(after.primitives, graph::Primitive::Kind::kContract,
                             &graph::Primitive::kind)
        ->computation;
  }

  int Count(ir::Op op) const {
    int count = 0;
    ir::ForEachExpr(Contraction().values[0], [&](const ir::Expr& e) { count += e.op() == op; });
    return count;
  }

  // A weight with values from the whole range of its type.
  std::string Bytes(const std::vector<int64_t>& shape, DType dtype = kUnsigned) {
    TestBuffer tensor = RandomTensor(shape, 1, dtype);
    for (std::byte& byte : tensor.bytes) byte = static_cast<std::byte>(random_());
    return m.Weight(tensor);
  }

  std::string FedBytes(const std::vector<OnnxWriter::Dim>& shape, DType dtype) {
    return m.Node("Cast", {m.Node("Mul", {m.Fed(shape), m.Scalar(300)})}, {{"to", dtype}});
  }

  std::string Dequantized(const std::string& bytes, int zero, DType dtype) {
    return m.Node("DequantizeLinear", {bytes, m.Scalar(0x1p-7), m.Scalar(zero, dtype)});
  }

  std::string PaddedConv(int channels, int groups, int zero, DType dtype) {
    const auto x = Dequantized(FedBytes({"n", channels, 4, 5}, dtype), zero, dtype);
    const auto w =
        m.Node("DequantizeLinear",
               {Bytes({6, channels / groups, 3, 3}, dtype), m.Random({6}), Bytes({6}, dtype)},
               {{"axis", 0}});
    return m.Node("Conv", {x, w}, {{"pads", {1, 1, 1, 1}}, {"strides", {1, 2}}, {"group", groups}});
  }

  std::string MatMulNBits(int depth, int block, int bits, bool has_zeros, int level = 0) {
    const int64_t blocks = (depth + block - 1) / block;
    return m.Node("com.microsoft.MatMulNBits",
                  {m.Node("Mul", {m.Fed({"n", depth}), m.Scalar(0x1p-8)}),
                   Bytes({70, blocks, block * bits / 8}), m.Random({70 * blocks}),
                   has_zeros ? Bytes({70, (blocks * bits + 7) / 8}) : ""},
                  {{"K", depth},
                   {"N", 70},
                   {"bits", bits},
                   {"block_size", block},
                   {"accuracy_level", level}});
  }

  TestModel m;
  Graph after;

 private:
  std::mt19937 random_{1};
};

TEST_F(QuantizedRewriteTest, MultipliesBytesInFoursWhateverTheirSigns) {
  std::string total = m.Scalar(0, DType::kInt32);
  for (const DType left : {kSigned, kUnsigned}) {
    for (const DType right : {kSigned, kUnsigned}) {
      const auto y = m.Node("MatMulInteger", {FedBytes({"n", 7}, left), Bytes({7, 200}, right),
                                              m.Scalar(5, left), Bytes({200}, right)});
      total = m.Node("Add", {total, y});
    }
  }
  const std::string outline =
      Apply(UseByteProducts, m.Node("Cast", {total}, {{"to", DType::kFloat32}}));
  EXPECT_THAT(outline, HasSubstr("[n, 200]/[2]"));
  EXPECT_THAT(outline, Not(HasSubstr("[n, 200]/[7]")));
}

TEST_F(QuantizedRewriteTest, ConvolutionSkipsPaddingWhoseZeroPointAddsNothing) {
  EXPECT_THAT(Apply(UseByteProducts, PaddedConv(8, 1, -128, kSigned)), HasSubstr("/[3, 3, 2]"));
  EXPECT_TRUE(Contraction().where);
}

TEST_F(QuantizedRewriteTest, ConvolutionReadsACopyPaddedWithItsZeroPoint) {
  EXPECT_THAT(Apply(UseByteProducts, PaddedConv(8, 1, 77, kUnsigned)), HasSubstr("[n, 8, 6, 7]"));
  EXPECT_FALSE(Contraction().where);
  EXPECT_EQ(Count(ir::Op::kDot4), 1);
}

TEST_F(QuantizedRewriteTest, GroupsThatDoNotFillAWordReadIntoTheNext) {
  EXPECT_THAT(Apply(UseByteProducts, PaddedConv(6, 2, 0, kSigned)), HasSubstr("[n, 7, 6, 7]"));
  EXPECT_EQ(Count(ir::Op::kDot4), 1);
}

TEST_F(QuantizedRewriteTest, DepthwiseConvolutionHasOneByteInAWord) {
  Apply(UseByteProducts, PaddedConv(6, 6, 0, kUnsigned));
  EXPECT_EQ(Count(ir::Op::kDot4), 1);
  EXPECT_EQ(Count(ir::Op::kLoad), 2);
}

TEST_F(QuantizedRewriteTest, ScalesAlongTheSumStayInIt) {
  const auto w = m.Node("DequantizeLinear", {Bytes({8, 200}), m.Random({8})}, {{"axis", 0}});
  Apply(UseByteProducts, m.Node("MatMul", {Dequantized(FedBytes({3, 8}, kSigned), 1, kSigned), w}));
  EXPECT_EQ(Count(ir::Op::kDot4), 0);
}

TEST_F(QuantizedRewriteTest, FloatSumThatCouldOverflowStaysFloat) {
  const auto x = Dequantized(FedBytes({1, 40000}, kUnsigned), 0, kUnsigned);
  const auto y = m.Node("MatMul", {x, Dequantized(Bytes({40000, 1}), 0, kUnsigned)});
  Apply(UseByteProducts, y);
  EXPECT_EQ(Count(ir::Op::kDot4), 0);
}

TEST_F(QuantizedRewriteTest, ZeroPointThatNoByteCanHoldStaysFloat) {
  const auto wide = m.Node("Cast", {FedBytes({1, 8, 4, 5}, kUnsigned)}, {{"to", DType::kInt32}});
  const auto x = m.Node("Cast", {m.Node("Sub", {wide, m.Scalar(-5, DType::kInt32)})},
                        {{"to", DType::kFloat32}});
  const auto w = Dequantized(Bytes({6, 8, 3, 3}, kSigned), 0, kSigned);
  Apply(UseByteProducts, m.Node("Conv", {x, w}, {{"pads", {1, 1, 1, 1}}}));
  EXPECT_EQ(Count(ir::Op::kDot4), 0);
}

TEST_F(QuantizedRewriteTest, LongFormulaOfWeightsIsNotUnfoldedIntoTheProduct) {
  auto older = Dequantized(Bytes({8, 8}, kSigned), 0, kSigned);
  auto w = older;
  for (int i = 0; i < 60; ++i) w = m.Node("Tanh", {m.Node("Add", {std::exchange(older, w), w})});
  Apply(PackNarrowWeights, m.Node("MatMul", {m.Fed({2, 8}), w}));
  EXPECT_LT(Count(ir::Op::kTanh), 10);
}

TEST_F(QuantizedRewriteTest, NibblesAreReadInWordsBlockByBlock) {
  EXPECT_THAT(Apply(PackNarrowWeights, MatMulNBits(96, 32, 4, true)), HasSubstr("/[3, 4, 8]"));
  EXPECT_EQ(Count(ir::Op::kLoad), 4);
}

TEST_F(QuantizedRewriteTest, BlocksAreCutToFitAShortLastOne) {
  EXPECT_THAT(Apply(PackNarrowWeights, MatMulNBits(96, 64, 2, false)), HasSubstr("/[3, 2, 16]"));
}

TEST_F(QuantizedRewriteTest, DepthThatEndsInsideAWordIsLeftAlone) {
  EXPECT_THAT(Apply(PackNarrowWeights, MatMulNBits(37, 16, 4, true)), HasSubstr("/[37]"));
}

TEST_F(QuantizedRewriteTest, Int4ThatIsPackedAlongTheColumnsIsRepacked) {
  constexpr int kInt4 = 22;
  std::string bytes(32 * 70 / 2, 0);
  std::ranges::generate(bytes, std::mt19937(2));
  const auto w =
      m.Node("DequantizeLinear", {m.RawWeight(kInt4, {32, 70}, bytes), m.Random({2, 70})},
             {{"axis", 0}, {"block_size", 16}});
  EXPECT_THAT(Apply(PackNarrowWeights, m.Node("MatMul", {m.Fed({"n", 32}), w})),
              HasSubstr("/[2, 2, 8]"));
}

TEST_F(QuantizedRewriteTest, RoundedActivationsMeetNarrowWeightsAsIntegers) {
  const auto y = m.Node("Add", {MatMulNBits(96, 64, 4, true, 4), MatMulNBits(96, 32, 8, false, 4)});
  EXPECT_THAT(Apply(PackNarrowWeights, y), Not(HasSubstr("/[96]")));
  EXPECT_EQ(Count(ir::Op::kDot4), 8);
}

TEST_F(QuantizedRewriteTest, MaximumIsTakenOverBytesEvenOfAnEmptyWindow) {
  const auto x = Dequantized(FedBytes({"n", 3, 6}, kSigned), 9, kSigned);
  const auto y = m.Node("MaxPool", {x}, {{"kernel_shape", {2}}, {"pads", {2, 1}}});
  Apply([](Graph graph) { return PoolBytes(SkipPadding(std::move(graph))); }, y);
  EXPECT_TRUE(std::ranges::any_of(after.primitives, [](const graph::Primitive& primitive) {
    return primitive.computation.reducer && primitive.computation.output().dtype() == DType::kInt32;
  }));
}

TEST_F(QuantizedRewriteTest, HalfActivationsAreWidenedOnceAndWeightsWhereTheyAreUsed) {
  const auto x = m.Node("Cast", {m.Fed({"n", 9})}, {{"to", DType::kFloat16}});
  const auto y = m.Node("MatMul", {x, m.Weight(RandomTensor({9, 200}, 1, DType::kFloat16))});
  Apply(WidenOperands, m.Node("Cast", {y}, {{"to", DType::kFloat32}}));
  const std::vector<ir::Expr> loads = ir::LoadsOf(Contraction());
  EXPECT_EQ(loads.at(0).dtype(), DType::kFloat32);
  EXPECT_EQ(loads.at(1).dtype(), DType::kFloat16);
}

}  // namespace
}  // namespace cinter::fusion
