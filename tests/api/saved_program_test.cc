#include "runtime/saved_program.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "base/mapped_file.h"
#include "cinter/inspect.h"
#include "cinter/session.h"
#include "runtime/guards.h"
#include "runtime/memory.h"
#include "runtime/serialize.h"
#include "tests/support/onnx_writer.h"

namespace cinter {
namespace {

using ::testing::ElementsAreArray;

TEST(SerializeTest, KeepsValuesRangesAndIdentityOfSymbols) {
  const Sym n = Sym::Size("n", 2);
  const Sym twin = Sym::Size("n");
  const Shape before = {n, twin, FloorDiv(n * n + 3, twin + 1) - Mod(n, 5) * Min(n, twin) * 7,
                        Max(Sym::Index("i", n).extent(), 9), -Sym::kInfinity};
  const auto after = runtime::Deserialize<Shape>(runtime::Serialize(before).message);
  EXPECT_EQ(ToString(after), ToString(before));
  EXPECT_EQ(after[0].lower(), 2);
  const auto values_of = [](const Shape& shape) {
    runtime::SymbolValues symbols;
    symbols.Bind(shape[0], 13);
    symbols.Bind(shape[1], 4);
    return symbols.Evaluate(shape);
  };
  EXPECT_EQ(values_of(after), values_of(before));
}

TEST(SerializeTest, KeepsGpuKernel) {
  const Sym m = Sym::Size("m");
  const GpuKernel gpu = {.source = "text",
                         .binary = {std::byte{0}, std::byte{200}},
                         .launches = {{"entry", {m, 2, 1}, {64, 1, 1}, m * 4, true}},
                         .library_call = MatmulCall{.m = m, .bias = LibraryOperand{3}}};
  const std::string message =
      runtime::Serialize(Kernel{.scalars = {m}, .gpu = std::make_shared<GpuKernel>(gpu)}).message;
  const auto kernel = runtime::Deserialize<Kernel>(message);
  EXPECT_EQ(kernel.gpu->binary, gpu.binary);
  EXPECT_EQ(kernel.gpu->launches.at(0).shared_bytes, kernel.scalars.at(0) * 4);
  EXPECT_EQ(std::get<MatmulCall>(kernel.gpu->library_call).bias->arg_index, 3);
  EXPECT_EQ(runtime::Serialize(kernel).message, message);
  for (size_t size = 0; size < message.size(); ++size) {
    EXPECT_THAT([&] { runtime::Deserialize<Kernel>(message.substr(0, size)); },
                FailsWith("malformed"));
  }
}

TEST(SerializeTest, RefusesUnknownElementType) {
  const std::string message = runtime::Serialize(std::vector{253}).message;
  EXPECT_THAT([&] { runtime::Deserialize<std::vector<DType>>(message); }, FailsWith("malformed"));
}

TEST(SerializeTest, KeepsListLongerThanTheFieldNumbers) {
  const std::vector<int> list(40'000, -3);
  EXPECT_EQ(runtime::Deserialize<std::vector<int>>(runtime::Serialize(list).message), list);
}

TEST(SerializeTest, ReadsMessageFromBeforeAnOptionalMemberWasAdded) {
  struct Old {
    int first;
    std::string second;
  };
  struct New {
    int first;
    std::string second;
    std::optional<int> third;
  };
  const auto read = runtime::Deserialize<New>(runtime::Serialize(Old{1, "two"}).message);
  EXPECT_EQ(read.second, "two");
  EXPECT_EQ(read.third, std::nullopt);
}

class SavedProgramTest : public testing::Test {
 protected:
  SavedProgramTest() {
    OnnxWriter model;
    const auto x = model.Input("x", {"rows", 40});
    const auto product = model.Node("MatMul", {x, model.Weight(RandomTensor({40, 24}))});
    model.Output(model.Node("Add", {product, model.Input("z", {"rows", 24})}));
    model_ = model.Save();
    CompileToFile(model_, {Call(3, 3)}, saved_);
  }

  static Inputs Call(int64_t x_rows, int64_t z_rows) {
    return {{"x", Tensor::Of({x_rows, 40}, std::vector<float>(x_rows * 40, 0.25F))},
            {"z", Tensor::Of({z_rows, 24}, std::vector<float>(z_rows * 24, 3))}};
  }

  std::function<void()> Opening(const std::string& bytes) const {
    return [path = WriteFile(folder_ + "/changed", bytes)] { const Session session(path); };
  }
  std::string SavedBytes() const { return std::string(MappedFile(saved_).text()); }

  const std::string folder_ = NewTempFolder();
  const std::string saved_ = folder_ + "/program.cinter";
  std::string model_;
};

TEST_F(SavedProgramTest, GivesTheModelsBitsAtOtherSizesWithoutTheModel) {
  const Tensor expected = Session(model_).Run(Call(17, 17))[0];
  std::filesystem::remove(model_);
  const Session session(saved_);
  EXPECT_EQ(Describe(session.inputs()[0]), "float32[rows, 40]");
  EXPECT_EQ(Inspect(saved_).outputs.size(), 1);
  const Tensor result = session.Run(Call(17, 17))[0];
  EXPECT_THAT(result.values<float>(), ElementsAreArray(expected.values<float>()));
}

TEST_F(SavedProgramTest, HoldsPreparedWeightsThatAreUsedInPlace) {
  const runtime::Plan plan = runtime::LoadProgram(saved_).plans.at(0);
  EXPECT_THAT(plan.prepare, testing::IsEmpty());
  ASSERT_EQ(plan.constants.size(), 1);
  EXPECT_EQ(reinterpret_cast<intptr_t>(plan.constants[0].bytes.data()) % runtime::kAlignment, 0);
}

TEST_F(SavedProgramTest, HoldsAVariantForEachCallThatNeedsOneAndTheirWeightsOnce) {
  CompileToFile(model_, {Call(3, 3), Call(4, 4), Call(3, 1)}, saved_);
  const std::vector<runtime::Plan> plans = runtime::LoadProgram(saved_).plans;
  ASSERT_EQ(plans.size(), 2);
  EXPECT_EQ(plans[0].constants.at(0).bytes.data(), plans[1].constants.at(0).bytes.data());
  for (const Inputs& call : {Call(5, 5), Call(5, 1)}) {
    const Tensor expected = Session(model_).Run(call)[0];
    EXPECT_THAT(Session(saved_).Run(call)[0].values<float>(),
                ElementsAreArray(expected.values<float>()));
  }
  EXPECT_THAT([&] { CompileToFile(model_, {}, saved_); }, FailsWith("there is no call"));
}

TEST_F(SavedProgramTest, RefusesFailedGuardByName) {
  const Session session(saved_);
  EXPECT_THAT([&] { session.Run(Call(5, 1)); },
              FailsWith("fails the guard \"z is float32[rows, 24]\", where rows = 5"));
  EXPECT_EQ(session.Run(Call(5, 5))[0].size(), 5 * 24);
}

TEST_F(SavedProgramTest, RefusesOtherTargetByName) {
  EXPECT_THAT([&] { Session(saved_, {.device = "hip"}); }, FailsWith("), not for hip"));
  runtime::SaveProgram(
      {Target::Named(Target::Named("x86-64").RunsHere() ? "armv8-a" : "x86-64"), {{}}}, saved_,
      /*threads=*/1);
  EXPECT_THAT([&] { const Session session(saved_); }, FailsWith("cannot run code for '"));
}

TEST_F(SavedProgramTest, RefusesOtherVersionByName) {
  std::string bytes = SavedBytes();
  bytes[8] = 99;
  EXPECT_THAT(Opening(bytes), FailsWith("has format version 99"));
}

TEST_F(SavedProgramTest, RefusesCutOffAndDamagedFiles) {
  const std::string whole = SavedBytes();
  for (size_t at = 9; at < whole.size(); at += at < 64 ? 1 : 97) {
    EXPECT_THAT(Opening(whole.substr(0, at)), FailsWith("changed: it is cut off"));
    std::string bytes = whole;
    bytes[at] ^= 4;
    EXPECT_THAT(Opening(bytes), FailsWith(at < 64 ? "changed: it is " : "checksum")) << at;
  }
}

TEST_F(SavedProgramTest, KeepsAPrivateFilePrivate) {
  using std::filesystem::perms;
  std::filesystem::permissions(saved_, perms::owner_read | perms::owner_write);
  CompileToFile(model_, {Call(3, 3)}, saved_);
  EXPECT_EQ(std::filesystem::status(saved_).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(SavedProgramTest, ReplacesFileWholeOrNotAtAll) {
  const Session old_program(saved_);
  CompileToFile(model_, {Call(3, 1)}, saved_);
  EXPECT_EQ(old_program.Run(Call(2, 2))[0].size(), 2 * 24);
  EXPECT_THAT([&] { CompileToFile(model_, {Call(3, 3)}, folder_); }, FailsWith("regular file"));
  EXPECT_THAT([&] { CompileToFile(model_, {Call(3, 3)}, model_); }, FailsWith("the model itself"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 1);
}

}  // namespace
}  // namespace cinter
