// The device runtime, through a Session on a saved program of hand-written kernels.
#include "cinter/session.h"

#include <future>

#include "runtime/device_name.h"
#include "runtime/saved_program.h"
#include "tests/gpu_runtime/emulated.h"
#include "tests/support/onnx_writer.h"

namespace cinter {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Kind = runtime::Plan::Value::Kind;

// A kernel from a: i32[n] to b: i32[n], with a counter and, as a further input, t: i32[3].
std::shared_ptr<Kernel> KernelOf(const std::string& body, bool cooperative = false) {
  const Sym n = Sym::Size("n");
  return std::make_shared<Kernel>(
      WithSource({.buffer_count = 4,
                  .scalars = {n},
                  .temp_spaces = {{4, 3, /*needs_zeroing=*/true}},
                  .messages = {"index {} is out of range"}},
                 {.grid = {n, 1, 1}, .cooperative = cooperative},
                 "i32* a0, i32* a1, i32* a2, i32* counter, i64 n",
                 "const auto a = Bounded(a0, n), t = Bounded(a1, 3), b = Bounded(a2, n);"
                 "const int i = BlockIdx(0);" +
                     body));
}

// y[i] = 2 * sum over j <= n - 1 - i of (2 * table)[x[j]], where 2 * table is prepared.
runtime::Plan MakePlan() {
  const auto twice = KernelOf("Store(b, i, 2 * Load<i32>(a, i));");
  const auto look_up = KernelOf(R"(
    const i32 j = Load<i32>(a, i);
    if (j < 0 || j > 2) return Report(status, 1, j);
    Store(b, i, Load<i32>(t, j));)");
  // A negative value makes its block skip the ticket, which leaves the counter above 0.
  const auto scan_in_last_block = KernelOf(R"(
    if (Load<i32>(a, i) < 0 || TakeTicket(counter, n) != n - 1) return;
    for (int j = 0, sum = 0; j < n; ++j) Store(b, j, sum += Load<i32>(a, j));)");
  const auto reverse = KernelOf(R"(
    for (int j = i; j < n; j += GridDim(0)) Store(a, j, Load<i32>(a, j) + 1);
    SyncGrid((u32*)counter);
    for (int j = i; j < n; j += GridDim(0)) Store(b, j, Load<i32>(a, n - 1 - j) - 1);)",
                                /*cooperative=*/true);
  const auto copy = KernelOf("Store(b, i, Load<i32>(a, i));");

  static constexpr std::array<int32_t, 3> kValues = {1, 10, 100};
  enum : int { kX, kY, kTable, kDoubled, kA, kB, kC, kD };
  const Sym n = Sym::Size("n");
  const runtime::Plan::Value intermediate = {Kind::kIntermediate, 0, n * 4};
  return {.signature = {{{"x", DType::kInt32, {n}}}, {{"y", DType::kInt32, {n}}}},
          .constants = {{.bytes = std::as_bytes(std::span(kValues))}},
          .values = {{Kind::kInput, 0, n * 4},
                     {Kind::kOutput, 0, n * 4},
                     {Kind::kConstant, 0, 12},
                     {Kind::kPrepared, 0, 12},
                     intermediate,
                     intermediate,
                     intermediate,
                     intermediate},
          .kernels = {twice, look_up, scan_in_last_block, reverse, copy},
          .prepare = {{0, {kTable, kTable, kDoubled}, {3}}},
          .steps = {{1, {kX, kDoubled, kA}, {n}, "look_up", {"gather"}},
                    {2, {kA, kDoubled, kB}, {n}, "scan"},
                    {0, {kB, kDoubled, kC}, {n}, "twice", {"mul"}},
                    {3, {kC, kDoubled, kD}, {n}, "reverse"},
                    {4, {kD, kDoubled, kY}, {n}, "copy"}}};
}

class GpuSessionTest : public EmulatedDevice {
 protected:
  GpuSessionTest() { Save(GetParam() == Target::Device::kCuda ? "sm_90" : "gfx942"); }

  void Save(const std::string& arch) {
    runtime::SaveProgram({Target::Named(arch), {MakePlan()}}, path_, 1);
  }

  static Tensor Ints(const std::vector<int32_t>& values) {
    return Tensor::Of({std::ssize(values)}, values);
  }
  static std::vector<int32_t> ValuesOf(const Tensor& tensor) {
    const Tensor on_cpu = tensor.To("cpu");
    return {on_cpu.values<int32_t>().begin(), on_cpu.values<int32_t>().end()};
  }
  static std::vector<int32_t> RunOn(const Session& session, const std::vector<int32_t>& x) {
    return ValuesOf(session.Run({{"x", Ints(x)}})[0]);
  }
  static void ExpectUsable(const Session& session) {
    EXPECT_THAT(RunOn(session, {0, 1, 2}), ElementsAre(444, 44, 4));
  }

  const std::string path_ = NewTempFolder() + "/program";
  const std::string device_{runtime::NameOf(GetParam())};
};

TEST_P(GpuSessionTest, RunsOnTheDeviceOfTheSavedProgramAtAnySize) {
  const Session session(path_);
  EXPECT_EQ(session.device(), device_);
  ExpectUsable(session);
  EXPECT_THAT(RunOn(session, {}), ElementsAre());
  EXPECT_EQ(RunOn(session, std::vector<int32_t>(1000, 1))[0], 40'000);
}

TEST_P(GpuSessionTest, RefusesProgramForAnotherArchitecture) {
  const bool is_cuda = GetParam() == Target::Device::kCuda;
  Save(is_cuda ? "sm_80" : "gfx90a");
  EXPECT_THAT([&] { const Session session(path_); },
              FailsWith(is_cuda ? "this GPU is sm_90 and cannot run code for 'sm_80'"
                                : "this GPU is gfx942 and cannot run code for 'gfx90a'"));
  settings_.cuda_architecture = "sm_86";
  settings_.hip_architecture = "gfx90a";
  ExpectUsable(Session(path_));
}

TEST_P(GpuSessionTest, ReplaysGraphWhileBuffersAndArenaMove) {
  const Session session(path_);
  for (int run = 0; run < 2; ++run) ExpectUsable(session);
  const int64_t launches = counters_.launches;
  const Tensor moved = session.Run({{"x", Ints({2, 0, 0}).To(device_)}})[0];
  EXPECT_THAT(ValuesOf(moved), ElementsAre(408, 404, 400));
  EXPECT_EQ(counters_.graph_launches, 2);
  EXPECT_EQ(counters_.launches - launches, GetParam() == Target::Device::kCuda ? 2 : 3);

  RunOn(session, std::vector<int32_t>(500));
  for (int run = 0; run < 2; ++run) ExpectUsable(session);
  EXPECT_EQ(counters_.graph_launches, 3);
}

TEST_P(GpuSessionTest, LaunchesOneByOneIfCaptureIsSpoiled) {
  settings_.spoils_captures = true;
  const Session session(path_);
  for (int run = 0; run < 3; ++run) ExpectUsable(session);
  EXPECT_EQ(counters_.graph_launches, 0);
}

TEST_P(GpuSessionTest, SizesCooperativeLaunchFromOccupancy) {
  settings_.multiprocessors = 5;
  settings_.blocks_per_multiprocessor = 3;
  const Session session(path_);
  EXPECT_EQ(RunOn(session, std::vector<int32_t>(100))[1], 396);
  EXPECT_EQ(counters_.last_cooperative_blocks, 15);
  ExpectUsable(session);
  EXPECT_EQ(counters_.last_cooperative_blocks, 3);
}

TEST_P(GpuSessionTest, RepeatedCallOnDeviceAllocatesAndZeroesNothing) {
  const Session session(path_);
  const Inputs inputs = {{"x", Ints({1, 1}).To(device_)}};
  std::vector<Tensor> outputs = session.Run(inputs);
  EXPECT_EQ(outputs[0].device(), device_);
  EXPECT_THAT([&] { outputs[0].values<int32_t>(); }, FailsWith("use To(\"cpu\")"));
  const emulator::Counters before = counters_;
  EXPECT_GT(session.TimeRun(inputs, outputs), 0);
  EXPECT_EQ(counters_.allocations, before.allocations);
  EXPECT_EQ(counters_.fills, before.fills);
  EXPECT_EQ(counters_.copies, before.copies + 1) << "the statuses alone";
  EXPECT_THAT(ValuesOf(outputs[0]), ElementsAre(80, 40));
  EXPECT_THAT(session.Profile(inputs, 3),
              Each(testing::Field(&StepProfile::median_seconds, testing::Gt(0))));
}

TEST_P(GpuSessionTest, TakesMisalignedDeviceMemory) {
  Tensor memory = Ints({9, 0, 1, 9, 9, 9, 9, 9}).To(device_);
  auto* words = static_cast<int32_t*>(memory.mutable_data());
  std::vector<Tensor> outputs = {Tensor::Borrow({2}, words + 5, device_)};
  Session(path_).Run({{"x", Tensor::Borrow({2}, words + 1, device_)}}, outputs);
  EXPECT_THAT(ValuesOf(memory), ElementsAre(9, 0, 1, 9, 9, 44, 4, 9));
}

TEST_P(GpuSessionTest, RefusesTensorOnAnotherDevice) {
  const Tensor elsewhere = Ints({1}).To(device_).To(device_ == "hip" ? "cuda" : "hip");
  EXPECT_THAT([&] { Session(path_).Run({{"x", elsewhere}}); },
              FailsWith("but the model runs on '" + device_));
}

TEST_P(GpuSessionTest, NamesFailedCheckAndZeroesCountersAgain) {
  const Session session(path_);
  // The failed lookup leaves its element as fresh memory has it: negative.
  EXPECT_THAT([&] { RunOn(session, {0, 7, 0}); },
              FailsWith("index 7 is out of range (in node 'gather')"));
  for (int run = 0; run < 3; ++run) ExpectUsable(session);
}

TEST_P(GpuSessionTest, SurvivesLaunchThatTheDriverRefuses) {
  const Session session(path_);
  session.Prepare({{"x", Ints({0})}});
  settings_.launches_until_failure = 2;
  EXPECT_THAT([&] { RunOn(session, {0, 1, 2}); },
              FailsWith("LaunchKernel failed: a planned failure (error 719) (in node 'mul')"));
  ExpectUsable(session);
}

TEST_P(GpuSessionTest, SurvivesRunningOutOfMemoryAtEveryAllocation) {
  const Session session(path_);
  int failures = 0;
  for (settings_.memory_limit = 0; settings_.memory_limit < 1024; settings_.memory_limit += 4) {
    try {
      ExpectUsable(session);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("out of device memory"));
      ++failures;
    }
  }
  EXPECT_GT(failures, 0);
  EXPECT_THAT([&] { RunOn(session, std::vector<int32_t>(80)); }, FailsWith("out of device memory"));
  ExpectUsable(session);
}

TEST_P(GpuSessionTest, ConcurrentRunsShareNothing) {
  const Session session(path_);
  std::vector<std::future<void>> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.push_back(std::async(std::launch::async, [&, caller] {
      const std::vector<int32_t> x(8, caller);
      const int32_t expected = 32 * std::array{1, 10, 100}[caller];
      for (int run = 0; run < 30; ++run) EXPECT_EQ(RunOn(session, x)[0], expected);
    }));
  }
  for (std::future<void>& caller : callers) caller.get();
}

INSTANTIATE_TEST_SUITE_P(Devices, GpuSessionTest, kBothDevices);

}  // namespace
}  // namespace cinter
