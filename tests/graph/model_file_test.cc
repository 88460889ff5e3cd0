#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/mapped_file.h"
#include "graph/model.h"
#include "graph/onnx/operators_page.h"
#include "graph/onnx/tensor_file.h"
#include "tests/graph/model_testing.h"
#include "tests/support/seeded.h"

namespace cinter::graph {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

TestBuffer X() { return Named("x", MakeTensor({2}, {1, -2})); }

std::string BytesOf(const TestBuffer& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size()};
}

TestBuffer EvaluateFile(const std::string& path) {
  return Interpret(Model::Open(path)->Import({}), {}).buffers[0];
}

std::string ExternalModel(const std::string& location, int64_t offset = 0) {
  OnnxWriter model;
  model.Output(model.ExternalWeight(Named("w", X()), location, offset));
  return model.Serialize();
}

OnnxWriter SmallNetwork() {
  OnnxWriter model;
  const auto row = model.Node("Reshape", {model.Input(X()), model.Ints({1, 1, -1})});
  const auto conv = model.Node("Conv", {row, model.Weight(RandomTensor({2, 1, 2}))},
                               {{"pads", {1, 1}}, {"strides", {1}}});
  const auto part = model.Node("Slice", {conv, model.Ints({1}), model.Ints({3}), model.Ints({2})});
  model.Output(model.Node("Softmax", {model.Node("Transpose", {part}, {{"perm", {0, 2, 1}}})},
                          {{"axis", 1}}));
  return model;
}

TEST(TensorFileTest, ReadsWhatItWrites) {
  const std::string path = NewTempFolder() + "/x.pb";
  const std::vector<TestBuffer> tensors = {Named("x", RandomTensor({2, 3}, 1, DType::kFloat16))};

  onnx::WriteTensorFile(path, AsArguments(tensors)[0]);

  const onnx::TensorFile file = onnx::ReadTensorFile(path);
  EXPECT_EQ(file.name, "x");
  EXPECT_EQ(file.dtype, DType::kFloat16);
  EXPECT_THAT((TestBuffer{"", file.dtype, file.shape, file.bytes}), Matches(tensors[0]));
}

TEST(TensorFileTest, PacksNarrowTypes) {
  const std::string path = NewTempFolder() + "/x.pb";
  const std::vector<TestBuffer> codes = {MakeTensor({3}, {1, 15, 7}, DType::kUInt8)};

  onnx::WriteTensorFile(path, AsArguments(codes)[0], "int4");

  EXPECT_TRUE(MappedFile(path).text().ends_with("\x02\xf1\x07"));
  EXPECT_EQ(onnx::ReadTensorFile(path).bytes, codes[0].bytes);
}

TEST(TensorFileTest, ReadsTypedFieldsAndChecksTheirLength) {
  // int16 (5) in int32_data (field 5), packed: 7 and 300.
  const auto with_size = [](char size) {
    return WriteFile(NewTempFolder() + "/x.pb", Str("\x08", size, "\x10\x05\x2a\x03\x07\xac\x02"));
  };

  EXPECT_EQ(onnx::ReadTensorFile(with_size(2)).bytes,
            MakeTensor({2}, {7, 300}, DType::kInt16).bytes);
  EXPECT_THAT([&] { onnx::ReadTensorFile(with_size(3)); },
              FailsWith("4 bytes of data, but its shape needs 6"));
}

TEST(ModelFileTest, EveryCutOffFileIsAnErrorThatNamesIt) {
  const std::string bytes = SmallNetwork().Serialize();
  const std::string path = NewTempFolder() + "/cut.onnx";
  // The file ends with domains that it does not use.
  for (size_t size = 0; size < bytes.rfind("com.microsoft") - 4; ++size) {
    EXPECT_THAT([&] { Model::Open(WriteFile(path, bytes.substr(0, size))); }, FailsWith(path))
        << size;
  }
}

TEST(ModelFileTest, DamagedFilesImportOrGiveAnError) {
  const std::string bytes = SmallNetwork().Serialize();
  const std::string path = NewTempFolder() + "/damaged.onnx";
  int imported = 0;
  ForEachSeed(500, [&](uint64_t seed) {
    Random random(seed);
    std::string damaged = bytes;
    damaged[random.Between(0, std::ssize(bytes) - 1)] = static_cast<char>(random.Bits());
    try {
      imported += Model::Open(WriteFile(path, damaged))->Import(AsArguments({X()})).outputs.size();
    } catch (const Error& error) {
      EXPECT_STRNE(error.what(), "");
    }
  });
  EXPECT_GT(imported, 0);
}

TEST(ModelFileTest, SortsNodesAndIgnoresDeadOnes) {
  OnnxWriter model;
  model.NamedNode({"y"}, "Neg", {"h"});
  model.NamedNode({"unused"}, "NoSuchOperator", {"h"});
  model.NamedNode({"h"}, "Relu", {model.Input(X())});
  model.Output("y");

  EXPECT_THAT(Evaluate(model, {X()})["y"], Holds({2}, {-1, 0}));
}

TEST(ModelFileTest, RefusesCyclesAndUndefinedOrRedefinedValues) {
  const auto open = [](const std::string& output, const std::string& input) {
    return [=] {
      OnnxWriter model;
      model.NamedNode({"y"}, "Neg", {"h"});
      model.NamedNode({output}, "Relu", {input});
      model.Output("y");
      Model::Open(model.Save());
    };
  };

  EXPECT_THAT(open("h", "y"), FailsWith("depends on its own output"));
  EXPECT_THAT(open("h", "x"), FailsWith("nothing defines the value 'x'"));
  EXPECT_THAT(open("y", "h"), FailsWith("'y' is defined twice"));
}

TEST(ModelFileTest, ImportsAVeryLongChain) {
  OnnxWriter model;
  for (int k = 20000; k > 0; --k) model.NamedNode({Str("v", k)}, "Neg", {Str("v", k - 1)});
  model.Input("v0", {2});
  model.Output("v20000");

  EXPECT_THAT(Import(model, {Named("v0", X())}).primitives, SizeIs(20000));
}

TEST(ModelFileTest, MinusOneAndZeroAreSizesThatVary) {
  OnnxWriter model;
  model.Output(model.Input("x", {-1, 0, 3}));

  const auto shape = *Model::Open(model.Save())->inputs()[0].shape;

  EXPECT_THAT((std::vector{shape[0].size, shape[1].size, shape[2].size}),
              ElementsAre(std::nullopt, std::nullopt, 3));
}

TEST(ModelFileTest, InitializersAreDefaultsFromIrVersion4) {
  const auto with_version = [](int ir_version) {
    OnnxWriter model(18, ir_version);
    model.Weight(X());
    model.Output(model.Node("Neg", {model.Input(X())}));
    return model;
  };

  EXPECT_THAT(Model::Open(with_version(3).Save())->inputs(), IsEmpty());
  EXPECT_TRUE(Model::Open(with_version(4).Save())->inputs().at(0).has_default);
  EXPECT_THAT(Evaluate(with_version(4)).buffers[0], Holds({2}, {-1, 2}));
  EXPECT_THAT(Evaluate(with_version(4), {Named("x", MakeTensor({2}, {5, 6}))}).buffers[0],
              Holds({2}, {-5, -6}));
}

TEST(ModelFileTest, ListsEverythingUnsupportedAtOnce) {
  OnnxWriter model;
  model.NamedNode({"a"}, "StringSplit", {model.Input(X())});
  model.NamedNode({"b"}, "my.domain.Custom", {"a"});
  model.NamedNode({"c"}, "StringSplit", {"b"});
  model.Output("c");

  EXPECT_THAT(Model::Open(model.Save())->Unsupported(),
              ElementsAre("operator StringSplit: node 'a', node 'c'",
                          "operator my.domain.Custom: node 'b'"));
  EXPECT_THAT([&] { Import(model, {X()}); }, FailsWith("node 'c'\n  operator my.domain.Custom"));
}

TEST(ExternalDataTest, IsReadInPlaceAtAnyOffset) {
  const std::string folder = NewTempFolder();
  WriteFile(folder + "/weights", "abc" + BytesOf(X()));
  const std::string path = WriteFile(folder + "/model.onnx", ExternalModel("weights", 3));

  EXPECT_THAT(EvaluateFile(path), Matches(X()));
  EXPECT_TRUE(Model::Open(path)->Import({}).constants.at(0).data.release_pages);
  EXPECT_THAT([&] { Model::Open(WriteFile(path, ExternalModel("weights", 4))); },
              FailsWith("tensor 'w': its data ends past the 11 bytes of 'weights'"));
  EXPECT_THAT([&] { Model::Open(WriteFile(path, ExternalModel("missing"))); },
              FailsWith("/missing'"));
}

TEST(ExternalDataTest, MayLinkBesideTheFileThatTheModelLinksTo) {
  const std::string blobs = NewTempFolder();
  const std::string snapshot = NewTempFolder();
  fs::create_symlink(WriteFile(blobs + "/1", ExternalModel("weights")), snapshot + "/model.onnx");
  fs::create_symlink(WriteFile(blobs + "/2", BytesOf(X())), snapshot + "/weights");

  EXPECT_THAT(EvaluateFile(snapshot + "/model.onnx"), Matches(X()));
}

TEST(ExternalDataTest, NeverLeavesTheModelsFolder) {
  const std::string root = NewTempFolder();
  const std::string outside = WriteFile(root + "/outside", BytesOf(X()));
  fs::create_directory(root + "/out");
  fs::create_symlink(outside, root + "/out/link");

  for (const std::string& location : std::vector<std::string>{outside, "../outside", "link"}) {
    EXPECT_THAT([&] { Model::Open(WriteFile(root + "/out/model.onnx", ExternalModel(location))); },
                FailsWith("lies outside the model's folder"))
        << location;
  }
}

TEST(LocalFunctionTest, NestsBindsAttributesAndOmitsArguments) {
  using Attribute = OnnxWriter::Attribute;
  OnnxWriter inner;
  const auto leaky =
      inner.Node("LeakyRelu", {inner.Input("x", {})}, {Attribute::Reference("alpha", "slope")});
  inner.Output(inner.Node("Clip", {leaky, inner.Input("low", {})}));
  OnnxWriter outer;
  outer.Output(
      outer.Node("local.Inner", {outer.Input("x", {})}, {Attribute::Reference("slope", "gain")}));
  OnnxWriter model;
  model.Function("Inner", inner, {{"slope", 0.5}});
  model.Function("Outer", outer);
  const auto x = model.Input(X());
  model.Output(model.Node("local.Outer", {x}, {{"gain", 3.0}}));
  model.Output(model.Node("local.Outer", {x}));
  model.Output(model.Node("local.Inner", {x, model.Scalar(-0.25)}));

  EXPECT_THAT(Evaluate(model, {X()}).buffers,
              ElementsAre(Holds({2}, {1, -6}), Holds({2}, {1, -1}), Holds({2}, {1, -0.25})));
}

TEST(LocalFunctionTest, RefusesRecursionAndExplosiveExpansion) {
  const auto open_chain = [](int length, int last_calls) {
    return [=] {
      OnnxWriter model;
      for (int k = 0; k <= length; ++k) {
        const std::string callee = k < length       ? Str("local.F", k + 1)
                                   : last_calls < 0 ? "Neg"
                                                    : Str("local.F", last_calls);
        OnnxWriter body;
        body.Output(body.Node(callee, {body.Node(callee, {body.Input("x", {})})}));
        model.Function(Str("F", k), body);
      }
      model.Output(model.Node("local.F0", {model.Input(X())}));
      Model::Open(model.Save());
    };
  };

  EXPECT_THAT(open_chain(1, 0), FailsWith("nest past the limit"));
  EXPECT_THAT(open_chain(40, -1), FailsWith("expands past the limit"));
}

TEST(OperatorsPageTest, IsCurrent) {
  if (std::getenv("CINTER_UPDATE_DOCS")) WriteFile(OPERATORS_PAGE, onnx::OperatorsPage());

  EXPECT_EQ(MappedFile(OPERATORS_PAGE).text(), onnx::OperatorsPage())
      << "Run this test with CINTER_UPDATE_DOCS=1.";
}

}  // namespace
}  // namespace cinter::graph
