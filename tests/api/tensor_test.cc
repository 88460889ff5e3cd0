#include "cinter/tensor.h"

#include <gmock/gmock.h>

#include <array>

#include "tests/support/onnx_writer.h"

namespace cinter {
namespace {

using ::testing::ElementsAre;

static_assert(DTypeOf<const bool>() == DType::kBool && DTypeOf<uint16_t>() == DType::kUInt16 &&
              DTypeOf<long long>() == DType::kInt64 && DTypeOf<double>() == DType::kFloat64);

TEST(TensorTest, OwnsAlignedMemoryThatCopiesShare) {
  const Tensor tensor = Tensor::Of<int16_t>({3, 1}, {1, 2, 3});
  EXPECT_EQ(Describe(tensor), "int16[3, 1]");
  EXPECT_EQ(tensor.bytes(), 6);
  EXPECT_FALSE(tensor.is_borrowed());
  EXPECT_EQ(reinterpret_cast<intptr_t>(tensor.data()) % 64, 0);
  Tensor(tensor).mutable_values<int16_t>()[0] = 7;
  EXPECT_EQ(tensor.values<int16_t>()[0], 7);
}

TEST(TensorTest, ResetKeepsMemoryOnlyIfItIsUnshared) {
  Tensor tensor(DType::kFloat32, {8});
  const void* memory = tensor.data();
  tensor.Reset(DType::kInt8, {2, 2});
  tensor.Reset(DType::kInt64, {4});
  EXPECT_EQ(tensor.data(), memory);
  const Tensor copy = tensor;
  tensor.Reset(DType::kInt64, {1});
  EXPECT_NE(tensor.data(), memory);
  EXPECT_THAT(copy.shape(), ElementsAre(4));
}

TEST(TensorTest, ResetLeavesRoomToGrowOn) {
  Tensor tensor(DType::kFloat32, {100});
  tensor.Reset(DType::kFloat32, {101});
  const void* memory = tensor.data();
  tensor.Reset(DType::kFloat32, {120});
  EXPECT_EQ(tensor.data(), memory);
  EXPECT_EQ(tensor.bytes(), 480);
}

TEST(TensorTest, RefusesMisuse) {
  alignas(float) const std::array<char, 8> bytes{};
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THAT([] { Tensor(DType::kInt8, {2, -1}); }, FailsWith("negative size"));
  EXPECT_THAT([] { Tensor(DType::kInt8, {0, kHuge, kHuge}); }, FailsWith("too large"));
  EXPECT_THAT([] { Tensor::Of<float>({3}, {1, 2}); }, FailsWith("holds 3 values, not 2"));
  EXPECT_THAT([] { Tensor::Of<float>({}, {1}).values<int>(); }, FailsWith("as int32"));
  EXPECT_THAT([] { Tensor::Borrow<float>({1}, nullptr); }, FailsWith("null pointer"));
  EXPECT_THAT([&] { Tensor::Borrow(DType::kFloat32, {1}, &bytes[1]); }, FailsWith("multiple of 4"));
}

TEST(TensorFileTest, ReadsBackWhatItWrites) {
  const Tensor tensor = Tensor::Of<int32_t>({2, 1}, {-5, 6});
  for (const char* name : {"/t.npy", "/t.pb"}) {
    const std::string path = NewTempFolder() + name;
    SaveTensor(path, tensor);
    const Tensor read = LoadTensor(path);
    EXPECT_EQ(Describe(read), "int32[2, 1]");
    EXPECT_EQ(read.values<int32_t>()[0], -5);
    EXPECT_EQ(read.values<int32_t>()[1], 6);
  }
}

TEST(TensorFileTest, NamesFileAndFault) {
  const std::string folder = NewTempFolder();
  const auto load = [&](const std::string& dictionary) {
    const std::string prefix = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0};
    const std::string length = {static_cast<char>(dictionary.size()), 0};
    const std::string path = WriteFile(folder + "/t.npy", prefix + length + dictionary);
    return [path] { LoadTensor(path); };
  };
  const std::string start = "{'descr': '<f4', 'fortran_order': False, ";
  EXPECT_THAT(load(start + "'shape': (2,)}"), FailsWith("t.npy: the file is cut off"));
  EXPECT_THAT(load(start + "'shape': (999999999999,)}"), FailsWith("cut off"));
  EXPECT_THAT(load(start + "'shape': (-2,)}"), FailsWith("the shape (-2,) is malformed"));
  EXPECT_THAT(load(start + "}"), FailsWith("no plain 'shape'"));
  EXPECT_THAT(load("{'descr': '<c8'}"), FailsWith("'c8' is not supported"));
  EXPECT_THAT([&] { LoadTensor(WriteFile(folder + "/e.npy", "")); }, FailsWith("not a .npy file"));
  EXPECT_THAT([&] { LoadTensor(folder + "/t.txt"); }, FailsWith("must end in .npy or .pb"));
  EXPECT_THAT([&] { SaveTensor(folder + "/no/t.npy", Tensor()); }, FailsWith("cannot write"));
}

}  // namespace
}  // namespace cinter
