#include "cinter/session.h"

#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "base/target.h"
#include "cinter/inspect.h"
#include "tests/support/onnx_writer.h"

namespace {
thread_local int64_t allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace cinter {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor Floats(const std::vector<int64_t>& shape, uint64_t seed = 1) {
  const std::vector<double> values = RandomTensor(shape, seed).values();
  return Tensor::Of(shape, std::vector<float>(values.begin(), values.end()));
}

std::vector<float> ValuesOf(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

std::vector<std::string> BitsOf(const std::vector<Tensor>& tensors) {
  std::vector<std::string> bits;
  for (const Tensor& t : tensors) bits.emplace_back(static_cast<const char*>(t.data()), t.bytes());
  return bits;
}

// A contraction, a reduction along rows and one across them, for any batch and length.
std::string EncoderModel() {
  OnnxWriter model;
  const auto x = model.Input("x", {"batch", "length", 48});
  const auto hidden = model.Node("MatMul", {x, model.Weight(RandomTensor({48, 40}))});
  model.Output(model.Node("Softmax", {hidden}));
  model.Output(model.Node("ReduceSum", {hidden, model.Ints({0, 1})}));
  return model.Save();
}

// Gives rows = x[index] and negated = -x.
class SessionTest : public testing::Test {
 protected:
  static std::string Model() {
    OnnxWriter model;
    const auto x = model.Input("x", {"n", 2});
    model.NamedNode({"rows"}, "Gather", {x, model.Input("index", {"m"}, DType::kInt64)});
    model.NamedNode({"negated"}, "Neg", {x});
    model.Output("rows");
    model.Output("negated");
    return model.Save();
  }

  void ExpectWorks() {
    const std::vector<Tensor> outputs = session_.Run({{"index", index_}, {"x", x_}});
    EXPECT_THAT(outputs[0].shape(), ElementsAre(1, 2));
    EXPECT_THAT(ValuesOf(outputs[0]), ElementsAre(3, 4));
    EXPECT_THAT(ValuesOf(outputs[1]), ElementsAre(-1, -2, -3, -4));
  }

  void ExpectRefused(const Inputs& inputs, const std::string& message,
                     std::vector<Tensor> outputs = {}) {
    EXPECT_THAT([&] { session_.Run(inputs, outputs); }, FailsWith(message));
    ExpectWorks();
  }

  const Session session_{Model()};
  const Tensor x_ = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  const Tensor index_ = Tensor::Of<int64_t>({1}, {1});
  const Inputs inputs_ = {{"x", x_}, {"index", index_}};
};

TEST_F(SessionTest, DescribesItsPorts) {
  ASSERT_EQ(session_.inputs().size(), 2);
  EXPECT_EQ(Describe(session_.inputs()[0]), "float32[n, 2]");
  EXPECT_EQ(session_.outputs()[1].name, "negated");
}

TEST_F(SessionTest, RefusesBadInputsAndStaysUsable) {
  ExpectRefused({{"x", x_}}, "input 'index' (int64[m]) is missing");
  ExpectRefused({{"x", x_}, {"idx", index_}}, "no input 'idx': it needs 'x', 'index'");
  ExpectRefused({{"x", x_}, {"index", index_}, {"x", x_}}, "input 'x' is given twice");
  ExpectRefused({{"x", x_}, {"index", Tensor::Of<int32_t>({1}, {1})}},
                "input 'index' has the wrong type: it is int32[1], but the model takes int64[m]");
  ExpectRefused({{"x", Floats({4})}, {"index", index_}}, "input 'x' has the wrong rank");
  ExpectRefused({{"x", Floats({2, 3})}, {"index", index_}}, "wrong size on axis 1");
  const Inputs out_of_range = {{"x", x_}, {"index", Tensor::Of<int64_t>({1}, {77})}};
  ExpectRefused(out_of_range, "77");
  ExpectRefused(out_of_range, "rows");
}

TEST_F(SessionTest, WritesIntoBorrowedBuffers) {
  std::array<float, 8> memory = {9, 9, 9, 9, 9, 9, 9, 9};
  std::vector outputs = {Tensor::Borrow({1, 2}, &memory[1]), Tensor::Borrow({2, 2}, &memory[3])};
  session_.Run(inputs_, outputs);
  EXPECT_THAT(memory, ElementsAre(9, 3, 4, -1, -2, -3, -4, 9));
}

TEST_F(SessionTest, RefusesBadOutputsAndStaysUsable) {
  std::array<float, 8> memory{};
  const Tensor rows = Tensor::Borrow({1, 2}, memory.data());
  ExpectRefused(inputs_, "gives 1 output tensors, but the model has 2", {rows});
  ExpectRefused(inputs_, "output 'negated' is float32[2, 2], but the buffer given for it is",
                {rows, Tensor::Borrow({4}, &memory[2])});
  ExpectRefused(inputs_, "output 'rows' overlaps that of output 'negated'",
                {rows, Tensor::Borrow({2, 2}, &memory[1])});
  ExpectRefused(inputs_, "input 'x'", {rows, x_});
  ExpectRefused(inputs_, "read-only", {rows, Tensor::Borrow({2, 2}, &std::as_const(memory)[2])});
}

TEST_F(SessionTest, LeavesResultThatWasMovedAwayAlone) {
  std::vector<Tensor> outputs = session_.Run(inputs_);
  const Tensor kept = std::move(outputs[0]);
  session_.Run({{"x", x_}, {"index", Tensor::Of<int64_t>({1}, {0})}}, outputs);
  EXPECT_THAT(ValuesOf(kept), ElementsAre(3, 4));
  EXPECT_THAT(ValuesOf(outputs[0]), ElementsAre(1, 2));
}

TEST_F(SessionTest, TakesEmptyInputWithoutAddress) {
  const Tensor none = Tensor::Borrow({0}, static_cast<const int64_t*>(nullptr));
  EXPECT_THAT(session_.Run({{"x", x_}, {"index", none}})[0].shape(), ElementsAre(0, 2));
}

TEST_F(SessionTest, ProfilesEachStep) {
  const std::vector<StepProfile> steps = session_.Profile(inputs_, /*runs=*/3);
  ASSERT_EQ(steps.size(), session_.Prepare(inputs_).steps);
  std::vector<std::string> nodes;
  for (const StepProfile& step : steps) {
    EXPECT_GE(step.bytes, x_.bytes());
    nodes.insert(nodes.end(), step.nodes.begin(), step.nodes.end());
  }
  EXPECT_THAT(nodes, testing::IsSupersetOf({"rows", "negated"}));
}

TEST_F(SessionTest, StopsBeforeAnyKernelAndStaysUsable) {
  const int steps = session_.Prepare(inputs_).steps;
  std::vector<Tensor> outputs;
  int answers_left = 0;
  const RunOptions options = {.should_stop = [&] { return answers_left-- == 0; }};
  for (int step = 0; step < steps; ++step) {
    answers_left = step;
    EXPECT_THROW(session_.Run(inputs_, outputs, options), Cancelled);
    ExpectWorks();
  }
  answers_left = steps;
  session_.Run(inputs_, outputs, options);
  EXPECT_THAT(ValuesOf(outputs[0]), ElementsAre(3, 4));
}

TEST(ProfileTest, CountsTheOperationsOfTheCall) {
  OnnxWriter model;
  const auto x = model.Input("x", {"rows", 48});
  const auto product = model.Node("MatMul", {x, model.Weight(RandomTensor({48, 40}))});
  model.Output(model.Node("ReduceSum", {model.Node("Exp", {product})}));
  const Session session(model.Save());
  for (const int64_t rows : {3, 10}) {
    int64_t operations = 0;
    for (const StepProfile& step : session.Profile({{"x", Floats({rows, 48})}}, /*runs=*/1)) {
      operations += step.operations;
    }
    EXPECT_EQ(operations, rows * 40 * (2 * 48 + 1 + 1));
  }
}

TEST(OpenTest, TellsOfEachKernelThatIsReady) {
  std::vector<int> left;
  const auto note = [&](int done, int total) { left.push_back(total - done); };
  const Session session(EncoderModel(), {.threads = 4, .on_progress = note});
  const int kernels = session.Prepare({{"x", Floats({2, 3, 48})}}).kernels;
  ASSERT_GE(left.size(), kernels);
  for (size_t i = 0; i < left.size(); ++i) EXPECT_EQ(left[i], left.size() - 1 - i);
}

TEST(OpenTest, RefusesBadOptionsByName) {
  const std::string path = EncoderModel();
  EXPECT_THAT([&] { Session(path, {.device = "tpu"}); }, FailsWith("'tpu'"));
  EXPECT_THAT([&] { Session(path, {.threads = -1}); }, FailsWith("threads is -1"));
  EXPECT_THAT([&] { Session(path, {.arch = "vax"}); }, FailsWith("vax"));
  EXPECT_THAT([&] { Session(path, {.max_variants = 0}); }, FailsWith("max_variants"));
  const std::string foreign = Target::Host().isa == Target::Isa::kNeon ? "x86-64" : "armv8-a";
  EXPECT_THAT([&] { Session(path, {.arch = foreign}); }, FailsWith("cannot run code for"));
  EXPECT_GT(Explain(path, {{"x", Floats({2, 3, 48})}}, {.arch = foreign}).stats.kernels, 0);
}

TEST(OpenTest, RefusesMissingAndCutOffFiles) {
  const std::string path = NewTempFolder() + "/model.onnx";
  EXPECT_THAT([&] { const Session session(path); }, FailsWith(path));
  OnnxWriter model;
  model.Output(model.Node("Add", {model.Input("x", {64}), model.Weight(RandomTensor({64}))}));
  WriteFile(path, model.Serialize().substr(0, 200));
  EXPECT_THAT([&] { const Session session(path); }, FailsWith(path));
}

TEST(OpenTest, ListsAllUnsupportedOperatorsAtOnce) {
  OnnxWriter model;
  model.NamedNode({"first"}, "Frobnicate", {model.Input("x", {1})});
  model.NamedNode({"second"}, "Twiddle", {"first"});
  model.Output("second");
  const std::string path = model.Save();
  EXPECT_THAT([&] { const Session session(path); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("Frobnicate"), HasSubstr("first"),
                                                  HasSubstr("Twiddle"), HasSubstr("second"))));
}

TEST(VariantTest, NewBatchOrLengthCompilesNothing) {
  const Session session(EncoderModel());
  for (const int64_t batch : {1, 3, 8}) {
    for (const int64_t length : {7, 1, 50, 129}) {
      const Tensor softmax = session.Run({{"x", Floats({batch, length, 48})}})[0];
      EXPECT_THAT(softmax.shape(), ElementsAre(batch, length, 40));
      double sum = 0;
      for (const float value : softmax.values<float>()) sum += value;
      EXPECT_NEAR(sum, batch * length, 1e-2);
    }
  }
  EXPECT_EQ(session.compilations(), 1);
}

TEST(VariantTest, BrokenGuardCompilesAnotherVariantOnce) {
  OnnxWriter model;
  model.Output(model.Node("Add", {model.Input("a", {"n"}), model.Input("b", {"m"})}));
  const Session session(model.Save());
  const Tensor a = Tensor::Of<float>({2}, {1, 2});
  const auto add = [&](const Tensor& b) { return ValuesOf(session.Run({{"a", a}, {"b", b}})[0]); };
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(add(a), ElementsAre(2, 4));
    EXPECT_THAT(add(Tensor::Of<float>({1}, {10})), ElementsAre(11, 12));
    EXPECT_THROW(add(Floats({3})), Error);
  }
  EXPECT_EQ(session.compilations(), 2);
}

TEST(VariantTest, SeesNewValuesInAnInputThatShapedTheGraph) {
  OnnxWriter model;
  model.Output(
      model.Node("ReduceSum", {model.Input("x", {2, 2}), model.Input("axes", {1}, DType::kInt64)}));
  const Session session(model.Save(), {.max_variants = 1});
  int64_t axis = 0;
  const Inputs inputs = {{"x", Tensor::Of<float>({2, 2}, {1, 2, 3, 4})},
                         {"axes", Tensor::Borrow({1}, &axis)}};
  for (int round = 0; round < 2; ++round) {
    axis = 0;
    EXPECT_THAT(ValuesOf(session.Run(inputs)[0]), ElementsAre(4, 6));
    axis = 1;
    EXPECT_THAT(ValuesOf(session.Run(inputs)[0]), ElementsAre(3, 7));
  }
  EXPECT_EQ(session.compilations(), 4);
}

TEST(VariantTest, InputWithDefaultMayBeLeftOut) {
  OnnxWriter model;
  model.Weight(Named("b", MakeTensor({1}, {10})));
  model.Output(model.Node("Add", {model.Input("a", {1}), model.Input("b", {1})}));
  const Session session(model.Save());
  const Tensor one = Tensor::Of<float>({1}, {1});
  EXPECT_THAT(ValuesOf(session.Run({{"a", one}})[0]), ElementsAre(11));
  EXPECT_THAT(ValuesOf(session.Run({{"a", one}, {"b", one}})[0]), ElementsAre(2));
}

TEST(RunTest, RepeatedCallAllocatesNothing) {
  const Session session(EncoderModel(), {.threads = 2});
  const Inputs large = {{"x", Floats({4, 200, 48})}};
  const Inputs small = {{"x", Floats({1, 3, 48})}};
  std::vector<Tensor> outputs;
  const auto run_both = [&] {
    session.Run(large, outputs);
    session.Run(small, outputs);
  };
  run_both();
  const int64_t before = allocations;
  run_both();
  EXPECT_EQ(allocations, before);
}

TEST(RunTest, ThreadCountsGiveTheSameBits) {
  const std::string path = EncoderModel();
  const Inputs inputs = {{"x", Floats({7, 901, 48})}};
  const auto expected = BitsOf(Session(path, {.threads = 1}).Run(inputs));
  for (const int threads : {2, 3, 8}) {
    EXPECT_TRUE(BitsOf(Session(path, {.threads = threads}).Run(inputs)) == expected) << threads;
  }
}

TEST(RunTest, EightCallersGetTheSameBitsAsOne) {
  const std::string path = EncoderModel();
  const Session alone(path, {.threads = 1});
  std::vector<Inputs> calls;
  std::vector<std::vector<std::string>> expected;
  for (int i = 0; i < 5; ++i) {
    calls.push_back({{"x", Floats({2, 3 + 70 * i, 48}, i)}});
    expected.push_back(BitsOf(alone.Run(calls.back())));
  }

  const Session shared(path, {.threads = 4});
  std::vector<std::jthread> callers;
  for (size_t caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (size_t i = caller; i < caller + 40; ++i) {
        EXPECT_TRUE(BitsOf(shared.Run(calls[i % calls.size()])) == expected[i % calls.size()]);
      }
    });
  }
  callers.clear();
  EXPECT_EQ(shared.compilations(), 1);
}

TEST(RunTest, NarrowerInstructionSetsAgree) {
  const std::string path = EncoderModel();
  const Inputs inputs = {{"x", Floats({3, 11, 48})}};
  const std::vector<float> expected = ValuesOf(Session(path).Run(inputs)[0]);
  for (const char* arch : {"x86-64", "x86-64-v3", "x86-64-v4", "armv8-a"}) {
    if (!Target::Named(arch).RunsHere()) continue;
    EXPECT_THAT(ValuesOf(Session(path, {.arch = arch}).Run(inputs)[0]),
                testing::Pointwise(testing::FloatNear(1e-5), expected))
        << arch;
  }
}

}  // namespace
}  // namespace cinter
