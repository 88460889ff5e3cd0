#include <gmock/gmock.h>

#include <numeric>
#include <thread>
#include <vector>

#include "cinter/inspect.h"
#include "cinter/session.h"
#include "tests/support/onnx_writer.h"

namespace cinter {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::IsEmpty;

constexpr DType kInt = DType::kInt64;

Tensor Row(const std::vector<float>& values) { return Tensor::Of({1, std::ssize(values)}, values); }
Tensor Count(int64_t value) { return Tensor::Of<int64_t>({}, {value}); }

template <class T = float>
std::vector<T> ValuesOf(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

// A loop's body that always goes on. Its counter is "i".
OnnxWriter Body() {
  OnnxWriter body;
  body.Input("i", {}, kInt);
  body.Output(body.Input("go_on", {}, DType::kBool), DType::kBool);
  return body;
}

// Gives 2x if the sum of x is positive, and else x beside itself.
std::string BranchModel() {
  OnnxWriter model;
  const auto x = model.Input("x", {1, "n"});
  OnnxWriter doubled;
  doubled.Output(doubled.Node("Add", {x, x}));
  OnnxWriter joined;
  joined.Output(joined.Node("Concat", {x, x}, {{"axis", 1}}));
  const auto is_positive = model.Node("Greater", {model.Node("ReduceSum", {x}), model.Scalar(0)});
  model.Output(
      model.Node("If", {is_positive}, {{"then_branch", doubled}, {"else_branch", joined}}));
  return model.Save();
}

TEST(ControlFlowTest, EachBranchIsCompiledOnce) {
  const Session session(BranchModel());
  EXPECT_THAT(ValuesOf(session.Run({{"x", Row({1, 2})}})[0]), ElementsAre(2, 4));
  EXPECT_THAT(ValuesOf(session.Run({{"x", Row({1, -2})}})[0]), ElementsAre(1, -2, 1, -2));
  EXPECT_THAT(ValuesOf(session.Run({{"x", Row({3, 4, 5})}})[0]), ElementsAre(6, 8, 10));
  EXPECT_THAT(ValuesOf(session.Run({{"x", Row({-7})}})[0]), ElementsAre(-7, -7));
  EXPECT_EQ(session.compilations(), 3);  // The condition, and the two branches.
}

TEST(ControlFlowTest, ThreadsTakeTheirOwnBranches) {
  const Session session(BranchModel(), {.threads = 1});
  std::vector<std::jthread> threads;
  for (const float x : {1.0F, -2.0F, 3.0F, -4.0F}) {
    threads.emplace_back([&session, x] {
      for (int run = 0; run < 50; ++run) {
        EXPECT_THAT(ValuesOf(session.Run({{"x", Row({x})}})[0]), Each(x > 0 ? 2 * x : x));
      }
    });
  }
}

TEST(ControlFlowTest, WhatCannotHoldABranchNamesIt) {
  const Inputs inputs = {{"x", Row({1})}};
  EXPECT_THAT(
      [&] {
        CompileToFile(BranchModel(), {inputs}, NewTempFolder() + "/saved", {.arch = "sm_90"});
      },
      FailsWith("(If): a size or branch that depends on data is not supported on a GPU"));
}

TEST(ControlFlowTest, ASavedProgramHoldsTheBranchThatItsCallDidNotTake) {
  const std::string saved = NewTempFolder() + "/saved";
  CompileToFile(BranchModel(), {Inputs{{"x", Row({1, 2})}}}, saved);
  const Session session(saved);
  EXPECT_EQ(Describe(session.inputs()[0]), "float32[1, n]");
  EXPECT_THAT(ValuesOf(session.Run({{"x", Row({3, 4, 5})}})[0]), ElementsAre(6, 8, 10));
  EXPECT_THAT(ValuesOf(session.Run({{"x", Row({-7})}})[0]), ElementsAre(-7, -7));
  EXPECT_THAT([&] { session.Run({{"x", Row({})}}); },
              FailsWith("(ReduceSum): the call fails the guard \"n0 >= 1\""));
}

TEST(ControlFlowTest, ABranchThatDoesNotCompileIsLeftOutOfASavedProgram) {
  OnnxWriter model;
  const auto x = model.Input("x", {1, 3});
  OnnxWriter good;
  good.Output(good.Node("Neg", {x}));
  OnnxWriter bad;
  bad.Output(bad.Node("MatMul", {x, x}));
  const auto flag = model.Input("flag", {}, DType::kBool);
  model.Output(model.Node("If", {flag}, {{"then_branch", good}, {"else_branch", bad}}));
  const auto call = [](bool holds) {
    Tensor condition(DType::kBool, {});
    *static_cast<bool*>(condition.mutable_data()) = holds;
    return Inputs{{"x", Row({1, 2, 3})}, {"flag", condition}};
  };
  const std::string saved = NewTempFolder() + "/saved";
  CompileToFile(model.Save(), {call(true)}, saved);
  EXPECT_THAT(ValuesOf(Session(saved).Run(call(true))[0]), ElementsAre(-1, -2, -3));
  EXPECT_THAT([&] { Session(saved).Run(call(false)); }, FailsWith("other calls: node 'If"));
  EXPECT_THAT([&] { CompileToFile(model.Save(), {call(false)}, saved); }, FailsWith("(MatMul)"));
}

TEST(ControlFlowTest, AProfileCoversThePiecesThatRan) {
  const Session session(BranchModel());
  const std::vector<StepProfile> steps = session.Profile({{"x", Row({1, 2})}}, 3);
  EXPECT_EQ(steps.size(), session.Prepare({{"x", Row({1, 2})}}).steps);
  EXPECT_THAT(steps.back().nodes, ElementsAre(testing::StartsWith("Add")));
}

TEST(ControlFlowTest, AGrowingCacheDoesNotRecompile) {
  OnnxWriter body = Body();
  const auto step = body.Node(
      "Reshape", {body.Node("Cast", {"i"}, {{"to", DType::kFloat32}}), body.Ints({1, 1})});
  body.Output(body.Node("Concat", {body.Input("cache", {1, "length"}), step}, {{"axis", 1}}));
  OnnxWriter model;
  model.Output(model.Node(
      "Loop", {model.Input("rounds", {}, kInt), "", model.Weight(MakeTensor({1, 1}, {-1}))},
      {{"body", body}}));
  const Session session(model.Save());

  EXPECT_THAT(ValuesOf(session.Run({{"rounds", Count(1)}})[0]), ElementsAre(-1, 0));
  const int64_t compilations = session.compilations();
  std::vector<float> expected(101);
  std::iota(expected.begin(), expected.end(), -1);
  EXPECT_THAT(ValuesOf(session.Run({{"rounds", Count(100)}})[0]), ElementsAreArray(expected));
  EXPECT_THAT(ValuesOf(session.Run({{"rounds", Count(0)}})[0]), ElementsAre(-1));
  EXPECT_EQ(session.compilations(), compilations);
}

TEST(ControlFlowTest, AGrowingSequenceOfGrowingSlicesDoesNotRecompile) {
  OnnxWriter body = Body();
  const auto end =
      body.Node("Reshape", {body.Node("Add", {"i", body.Scalar(1, kInt)}), body.Ints({1})});
  const auto head = body.Node("Slice", {"x", body.Ints({0}), end, body.Ints({1})});
  body.Output(body.Node("SequenceInsert", {body.Input("heads", {}), head}));
  OnnxWriter model;
  model.Input("x", {1, "n"});
  const auto heads =
      model.Node("Loop", {model.Input("rounds", {}, kInt), "", model.Node("SequenceEmpty", {})},
                 {{"body", body}});
  model.Output(model.Node("ConcatFromSequence", {heads}, {{"axis", 1}}));
  const Session session(model.Save());
  const auto run = [&](int64_t rounds) {
    return ValuesOf(session.Run({{"x", Row({1, 2, 3, 4, 5})}, {"rounds", Count(rounds)}})[0]);
  };

  EXPECT_THAT(run(1), ElementsAre(1));
  const int64_t compilations = session.compilations();
  EXPECT_THAT(run(4), ElementsAre(1, 1, 2, 1, 2, 3, 1, 2, 3, 4));
  EXPECT_EQ(session.compilations(), compilations);
  EXPECT_THAT([&] { run(0); }, FailsWith("(ConcatFromSequence): the sequence is empty"));
  EXPECT_THAT(run(2), ElementsAre(1, 1, 2));
}

TEST(ControlFlowTest, ALoopMaySwapWhatItCarries) {
  OnnxWriter body = Body();
  const auto a = body.Input("a", {1, 1});
  body.Output(body.Input("b", {1, 1}));
  body.Output(a);
  body.Output(a);
  OnnxWriter model;
  for (const auto& output : model.MultiNode(
           3, "Loop",
           {model.Scalar(3, kInt), "", model.Input("x", {1, 1}), model.Input("y", {1, 1})},
           {{"body", body}})) {
    model.Output(output);
  }

  const std::vector<Tensor> outputs = Session(model.Save()).Run({{"x", Row({1})}, {"y", Row({2})}});
  EXPECT_THAT(ValuesOf(outputs[0]), ElementsAre(2));
  EXPECT_THAT(ValuesOf(outputs[1]), ElementsAre(1));
  EXPECT_THAT(ValuesOf(outputs[2]), ElementsAre(1, 2, 1));
}

TEST(ControlFlowTest, ABodyThatDoesNotFitIsRefused) {
  OnnxWriter model;
  model.Output(model.Node("Loop", {model.Scalar(3, kInt), "", model.Input("x", {1, 1})},
                          {{"body", Body()}}));
  EXPECT_THAT([&] { Session(model.Save()).Run({{"x", Row({1})}}); },
              FailsWith("(Loop): its subgraph has 2 inputs, not 3"));
}

TEST(ControlFlowTest, ANewCountDoesNotRecompile) {
  OnnxWriter model;
  model.Output(model.Node("NonZero", {model.Input("x", {1, "n"})}), kInt);
  const Session session(model.Save());
  const auto run = [&](const std::vector<float>& x) {
    return ValuesOf<int64_t>(session.Run({{"x", Row(x)}})[0]);
  };

  EXPECT_THAT(run({0, 5, 0}), ElementsAre(0, 1));
  EXPECT_THAT(run({1, 0, 2, 3}), ElementsAre(0, 0, 0, 0, 2, 3));
  EXPECT_THAT(run({1, 1}), ElementsAre(0, 0, 0, 1));
  EXPECT_EQ(session.compilations(), 2);
  EXPECT_THAT(run({0, 0}), IsEmpty());
}

TEST(ControlFlowTest, ASettingThatKeepsChangingBecomesData) {
  OnnxWriter model;
  const auto limit = model.Input("limit", {});
  model.Output(model.Node("Range", {model.Scalar(0), limit, model.Scalar(1)}));
  const Session session(model.Save());

  for (int count = 1; count < 20; ++count) {
    const Tensor given = Tensor::Of<float>({}, {static_cast<float>(count)});
    EXPECT_EQ(session.Run({{"limit", given}})[0].size(), count);
  }
  EXPECT_EQ(session.compilations(), 5);
  EXPECT_THAT(ValuesOf(session.Run({{"limit", Tensor::Of<float>({}, {2.5})}})[0]),
              ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace cinter
