#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "graph/control/script.h"
#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/model.h"
#include "graph/onnx/import_nodes.h"
#include "graph/onnx/narrow_types.h"
#include "graph/onnx/survey.h"
#include "graph/paddle/files.h"
#include "graph/paddle/program.h"

namespace cinter::graph {
namespace onnx {
namespace {

// Before this version, every initializer had to be listed among the inputs.
constexpr int64_t kFirstIrWithDefaults = 4;

// Only what looks like a setting may shape the graph: with more, each call would compile anew.
bool MayShapeGraph(const Argument& input) {
  return input.shape.size() <= 1 && CountElements(input.shape) <= kMaxFixedElements;
}

DeclaredPort Declare(const ValueInfo& info, bool has_default) {
  DeclaredPort port{
      .name = std::string(info.name), .shape = info.shape, .has_default = has_default};
  if (info.type) port.dtype = info.type->dtype.value_or(DType::kUInt8);
  if (info.type && !info.type->dtype) port.encoding = info.type->name;
  return port;
}

// One import of a model for one call. It starts again each time it learns that two sizes are
// equal, or that an input's values shape the graph.
class CallImporter {
 public:
  CallImporter(const ModelProto& model, const std::vector<DeclaredPort>& ports,
               std::span<const Argument> call, Variants variants)
      : model_(model), call_(call), shapes_(variants), is_fixed_(call.size()) {
    auto port = ports.begin();
    for (const Argument& input : call) {
      port = std::ranges::find(port, ports.end(), input.name, &DeclaredPort::name);
      if (port == ports.end()) Fail("input '", input.name, "' is unknown or out of order");
      input_shapes_.push_back(SymbolicShape(*port, input));
      encodings_.push_back(port->encoding);
    }
  }

  Graph Run() {
    while (true) {
      Builder builder(shapes_);
      try {
        const auto outputs = Build(builder);
        if (!builder.shapes().is_stale()) return builder.Finish(outputs);
      } catch (const DependsOnData& error) {
        if (!FixInputs(error.inputs) && !builder.shapes().is_stale()) throw;
      } catch (const Error&) {
        if (!builder.shapes().is_stale()) throw;
      }
      shapes_ = builder.shapes();
      shapes_.Restart();
    }
  }

 private:
  // A name is no proof that two sizes are equal, so they share a symbol only if they are so now.
  Shape SymbolicShape(const DeclaredPort& port, const Argument& input) {
    Shape shape;
    for (const int64_t size : input.shape) {
      const size_t d = shape.size();
      const DeclaredPort::Dim dim =
          port.shape && d < port.shape->size() ? (*port.shape)[d] : DeclaredPort::Dim();
      const std::string name = dim.name.empty() ? Str(port.name, "_", d) : dim.name;
      if (dim.size || size <= 0) {
        shape.emplace_back(size);
        continue;
      }
      const auto [entry, is_new] = symbols_.try_emplace({name, size});
      if (is_new) entry->second = shapes_.NewSize(name, size);
      shape.push_back(entry->second);
    }
    return shape;
  }

  std::vector<std::pair<std::string, Tensor>> Build(Builder& builder) const {
    NamedValues inputs;
    for (size_t i = 0; i < call_.size(); ++i) {
      builder.SetSource(call_[i].name, "decode");
      const Tensor input = AddInput(i, builder);
      inputs.emplace_back(call_[i].name, encodings_[i].empty()
                                             ? Value{input}
                                             : Decode(ElementType::FromName(encodings_[i]), input));
    }
    const std::vector<Value> values = ImportNodes(model_, inputs, builder);
    std::vector<std::pair<std::string, Tensor>> outputs;
    for (size_t i = 0; i < values.size(); ++i) {
      const ValueInfo& port = model_.graph.outputs[i];
      const Tensor output = values[i].tensor;
      if (!output) Fail("output '", port.name, "' is not a tensor");
      builder.SetSource(std::string(port.name), "encode");
      outputs.emplace_back(
          port.name, port.type && port.type->is_narrow() ? Encode(*port.type, output) : output);
    }
    return outputs;
  }

  Tensor AddInput(int i, Builder& builder) const {
    const Argument& input = call_[i];
    Shape shape = input_shapes_[i];
    for (Sym& size : shape) size = builder.shapes().Resolve(size);
    if (!is_fixed_[i]) return builder.Input(input.name, input.dtype, shape);
    for (Sym& size : shape) size = builder.shapes().Fix(size);
    const size_t bytes = CountElements(input.shape) * SizeOf(input.dtype);
    if (input.data == nullptr && bytes > 0) {
      Fail("the values of input '", input.name, "' shape the graph, so it must be on the CPU");
    }
    return builder.FixedInput(input.name, input.dtype, shape,
                              {static_cast<const std::byte*>(input.data), bytes});
  }

  // Returns whether another try can get further.
  bool FixInputs(const std::vector<int>& inputs) {
    if (!std::ranges::all_of(inputs, [&](int i) { return MayShapeGraph(call_[i]); })) return false;
    for (const int i : inputs) is_fixed_[i] = true;
    return !inputs.empty();
  }

  const ModelProto& model_;
  std::span<const Argument> call_;
  ShapeEnv shapes_;
  std::map<std::pair<std::string, int64_t>, Sym> symbols_;  // By name and size.
  std::vector<Shape> input_shapes_;
  std::vector<std::string_view> encodings_;
  std::vector<bool> is_fixed_;
};

std::shared_ptr<const ModelProto> ReadOnnx(const std::string& path) {
  struct Parsed {
    SourceFile file;
    ModelProto model;
  };
  const auto parsed = std::make_shared<Parsed>(Parsed{SourceFile(path)});
  try {
    parsed->model = ParseModel(parsed->file);
  } catch (const Error& error) {
    Fail(path, ": ", error.what());
  }
  return {parsed, &parsed->model};
}

// A model of either format, since Paddle's are read as ONNX graphs.
class OnnxModel final : public Model {
 public:
  explicit OnnxModel(const std::string& path)
      : owner_(paddle::IsPaddlePath(path) ? paddle::ReadProgram(path) : ReadOnnx(path)),
        model_(*owner_) {
    try {
      unsupported_ = ListUnsupported(model_);
    } catch (const Error& error) {
      Fail(path, ": ", error.what());
    }
    absl::flat_hash_set<std::string_view> initialized;
    for (const TensorProto& tensor : model_.graph.initializers) initialized.insert(tensor.name);
    for (const ValueInfo& input : model_.graph.inputs) {
      const bool has_default = initialized.contains(input.name);
      if (has_default && model_.ir_version < kFirstIrWithDefaults) continue;
      inputs_.push_back(Declare(input, has_default));
    }
    for (const ValueInfo& output : model_.graph.outputs) outputs_.push_back(Declare(output, false));
  }

  const std::vector<DeclaredPort>& inputs() const override { return inputs_; }
  const std::vector<DeclaredPort>& outputs() const override { return outputs_; }
  std::vector<std::string> Unsupported() const override { return unsupported_; }

  const ModelProto& proto() const { return model_; }

  Graph Import(std::span<const Argument> call, Variants variants) const override {
    if (!unsupported_.empty()) {
      Fail("the model uses what cinter does not support:\n  ", absl::StrJoin(unsupported_, "\n  "));
    }
    return CallImporter(model_, inputs_, call, variants).Run();
  }

 private:
  std::shared_ptr<const ModelProto> owner_;
  const ModelProto& model_;
  std::vector<DeclaredPort> inputs_;
  std::vector<DeclaredPort> outputs_;
  std::vector<std::string> unsupported_;
};

}  // namespace
}  // namespace onnx

std::unique_ptr<Model> Model::Open(const std::string& path) {
  return std::make_unique<onnx::OnnxModel>(path);
}

Script ScriptOf(const Model& model) {
  return WriteScript(dynamic_cast<const onnx::OnnxModel&>(model).proto(), model.inputs());
}

}  // namespace cinter::graph
