// Compiled models on a GPU, against the CPU.
#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>
#include <future>

#include "cinter/session.h"
#include "tests/support/onnx_writer.h"

namespace cinter {
namespace {

// A real GPU affords far more.
int Repeats() {
  const char* chosen = std::getenv("CINTER_TEST_REPEATS");
  return chosen != nullptr ? std::stoi(chosen) : 3;
}

Tensor Random(const std::vector<int64_t>& shape) {
  Tensor tensor(DType::kFloat32, shape);
  std::memcpy(tensor.mutable_data(), RandomTensor(shape).bytes.data(), tensor.bytes());
  return tensor;
}

std::vector<float> ValuesOf(const Tensor& tensor) {
  const Tensor on_cpu = tensor.To("cpu");
  return {on_cpu.values<float>().begin(), on_cpu.values<float>().end()};
}

class GpuModelTest : public testing::TestWithParam<std::string> {
 protected:
  // The first result is the CPU's but for rounding, and two threads at once repeat its bits.
  void ExpectRightAndRepeatable(const std::string& path, const Tensor& x) const {
    const Session session(path, {.device = GetParam()});
    const std::vector<float> first = ValuesOf(session.Run({{"x", x}})[0]);
    const std::vector<float> expected = ValuesOf(Session(model_.Save()).Run({{"x", x}})[0]);
    ASSERT_THAT(first, testing::Pointwise(testing::FloatNear(1e-4), expected));

    const Inputs on_device = {{"x", x.To(GetParam())}};
    const auto repeat = [&] {
      std::vector<Tensor> outputs;
      for (int run = 0; run < Repeats(); ++run) {
        session.Run(on_device, outputs);
        const Tensor result = outputs[0].To("cpu");
        ASSERT_EQ(std::memcmp(result.data(), first.data(), result.bytes()), 0) << "in run " << run;
      }
    };
    std::future<void> other = std::async(std::launch::async, repeat);
    repeat();
    other.get();
  }

  OnnxWriter model_;
};

TEST_P(GpuModelTest, GridReduceThatTheLastBlockFinishes) {
  const auto x = model_.Input("x", {4096, 32});
  model_.Output(model_.Node("ReduceMean", {model_.Node("Mul", {x, x}), model_.Ints({0})}));
  ExpectRightAndRepeatable(model_.Save(), Random({4096, 32}));
}

TEST_P(GpuModelTest, GridReduceWithBarrier) {
  model_.Output(model_.Node("LogSoftmax", {model_.Input("x", {2, 70'000})}));
  ExpectRightAndRepeatable(model_.Save(), Random({2, 70'000}));
}

TEST_P(GpuModelTest, SavedNetworkAtAnotherSize) {
  auto y = model_.Input("x", {"batch", 96});
  for (int layer = 0; layer < 4; ++layer) {
    y = model_.Node("MatMul", {y, model_.Weight(RandomTensor({96, 96}, layer))});
    y = model_.Node("Softmax", {y});
  }
  model_.Output(y);
  const std::string saved = NewTempFolder() + "/program";
  CompileToFile(model_.Save(), {Inputs{{"x", Random({2, 96})}}}, saved, {.device = GetParam()});
  ExpectRightAndRepeatable(saved, Random({37, 96}));
}

TEST_P(GpuModelTest, InputThatShapesTheGraphMustBeOnTheCpu) {
  model_.Output(model_.Node("ReduceSum",
                            {model_.Input("x", {2, 2}), model_.Input("axes", {1}, DType::kInt64)}));
  const Session session(model_.Save(), {.device = GetParam()});
  const Tensor x = Tensor::Of<float>({2, 2}, {1, 2, 3, 4}).To(GetParam());
  const Tensor axes = Tensor::Of<int64_t>({1}, {1});
  EXPECT_THAT(ValuesOf(session.Run({{"x", x}, {"axes", axes}})[0]), testing::ElementsAre(3, 7));
  EXPECT_THAT([&] { session.Run({{"x", x}, {"axes", axes.To(GetParam())}}); },
              FailsWith("input 'axes' shape the graph"));
}

TEST_P(GpuModelTest, SurvivesResultTooLargeForTheDevice) {
  const auto x = model_.Input("x", {"n", 1});
  model_.Output(model_.Node("Add", {x, model_.Node("Transpose", {x})}));
  const Session session(model_.Save(), {.device = GetParam()});
  // HIP bounds the threads of a grid, which comes to light first.
  EXPECT_THAT([&] { session.Run({{"x", Tensor(DType::kFloat32, {1 << 18, 1}, GetParam())}}); },
              FailsWith(GetParam() == "cuda" ? "out of device memory" : "too large for this GPU"));
  EXPECT_THAT(ValuesOf(session.Run({{"x", Tensor::Of<float>({2, 1}, {1, 2})}})[0]),
              testing::ElementsAre(2, 3, 3, 4));
}

INSTANTIATE_TEST_SUITE_P(Devices, GpuModelTest, testing::Values("cuda", "hip"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace cinter
