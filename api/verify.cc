#include "cinter/verify.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "api/open_model.h"
#include "api/staging.h"
#include "api/unfused.h"
#include "base/error.h"
#include "cinn_ir/scalar.h"
#include "fusion/dataflow.h"
#include "runtime/program.h"

namespace cinter {
namespace {

using Value = Verification::Value;

constexpr double kInfinite = std::numeric_limits<double>::infinity();

double DefaultTolerance(const graph::Graph& graph) {
  const bool has_halves = std::ranges::any_of(graph.primitives, [](const graph::Primitive& p) {
    return IsHalf(p.computation.output().dtype());
  });
  return has_halves ? 0.05 : 1e-4;
}

double RelativeError(const Tensor& actual, const Tensor& expected) {
  const DType dtype = expected.dtype();
  const auto read = [&](const Tensor& tensor, int64_t offset) {
    return ir::Scalar::Read(dtype, static_cast<const std::byte*>(tensor.data()) + offset);
  };
  // Wide enough for the square of any double.
  long double difference = 0;
  long double norm = 0;
  for (int64_t offset = 0; offset < expected.bytes(); offset += SizeOf(dtype)) {
    const ir::Scalar ours = read(actual, offset);
    const ir::Scalar plain = read(expected, offset);
    const long double a = ours.AsDouble();
    const long double b = plain.AsDouble();
    if (IsFloat(dtype) && std::isfinite(a) && std::isfinite(b)) {
      difference += (a - b) * (a - b);
      norm += b * b;
    } else if (ours != plain && !(std::isnan(a) && std::isnan(b))) {
      return kInfinite;
    }
  }
  if (difference == 0) return 0;
  return norm == 0 ? kInfinite : static_cast<double>(std::sqrt(difference / norm));
}

// The first `count` primitives. Its outputs are all that the rest of the graph needs of them.
graph::Graph Prefix(const graph::Graph& graph, const fusion::Dataflow& flow, int count) {
  graph::Graph prefix = {.signature = graph.signature, .inputs = graph.inputs};
  prefix.signature.outputs.clear();
  absl::flat_hash_set<ir::Buffer> needed;
  for (int p = count - 1; p >= 0; --p) {
    const graph::Primitive& primitive = graph.primitives[p];
    bool is_needed = false;
    for (const ir::Buffer& buffer : primitive.computation.outputs) {
      const bool is_read_later =
          std::ranges::any_of(flow.ReadersOf(buffer), [&](int reader) { return reader >= count; });
      if (flow.IsOutput(buffer) || (is_read_later && !flow.IsConstant(buffer))) {
        prefix.outputs.push_back(buffer);
        prefix.signature.outputs.push_back({buffer.name(), buffer.dtype(), buffer.shape()});
        needed.insert(buffer);
      }
      is_needed |= needed.contains(buffer);
    }
    if (!is_needed) continue;
    prefix.primitives.push_back(primitive);
    for (const ir::Buffer& input : fusion::InputsOf(primitive)) needed.insert(input);
  }
  std::ranges::reverse(prefix.primitives);
  std::ranges::copy_if(
      graph.constants, std::back_inserter(prefix.constants),
      [&](const graph::Constant& weight) { return needed.contains(weight.buffer); });
  return prefix;
}

class Verifier {
 public:
  Verifier(OpenModel& model, const Inputs& inputs, std::optional<double> tolerance)
      : device_(model.OpenDevice()), options_(model.options()), plain_options_(options_) {
    if (device_ != nullptr) plain_options_.target = Target::Host();
    for (const auto& [name, tensor] : inputs) inputs_.push_back({name, tensor.To("cpu")});
    model.Arrange(inputs_, call_);
    graph_ = model.Import(call_.arguments);
    tolerance_ = tolerance.value_or(DefaultTolerance(graph_));
  }

  Verification Verify() const {
    Verification result = {Compare(graph_)};
    if (!std::ranges::all_of(result.outputs, &Value::agrees)) {
      result.first_node = FindNode(Worst(result.outputs));
    }
    return result;
  }

 private:
  static Value Worst(const std::vector<Value>& values) {
    return values.empty() ? Value() : std::ranges::max(values, {}, &Value::error);
  }

  // A fused kernel stores few of its nodes' results, so this bisects on where the model is cut.
  Value FindNode(Value worst) const {
    const std::vector<graph::Primitive>& primitives = graph_.primitives;
    std::vector<int> cuts = {0};
    for (int p = 1; p <= primitives.size(); ++p) {
      if (p == primitives.size() || primitives[p].nodes != primitives[p - 1].nodes) {
        cuts.push_back(p);
      }
    }
    const fusion::Dataflow flow(graph_);
    size_t good = 0;
    size_t bad = cuts.size() - 1;
    while (bad - good > 1) {
      const size_t middle = (good + bad) / 2;
      const Value value = Worst(Compare(Prefix(graph_, flow, cuts[middle])));
      (value.agrees ? good : bad) = middle;
      if (!value.agrees) worst = value;
    }
    worst.name = absl::StrJoin(primitives[cuts[bad] - 1].nodes, ", ");
    return worst;
  }

  std::vector<Value> Compare(const graph::Graph& graph) const {
    const std::vector<Tensor> actual = Run(Compile(graph, options_).plan, device_);
    const std::vector<Tensor> expected = Run(CompileUnfused(graph, plain_options_).plan, nullptr);
    std::vector<Value> values;
    for (size_t i = 0; i < actual.size(); ++i) {
      const double error = RelativeError(actual[i], expected[i]);
      values.push_back({graph.signature.outputs[i].name, error, error <= tolerance_});
    }
    return values;
  }

  std::vector<Tensor> Run(runtime::Plan plan, const runtime::gpu::Device* device) const {
    runtime::WeightIndex weights;
    runtime::SizedProgram program(std::make_shared<const runtime::Program>(
                                      std::move(plan), weights, options_.threads, device),
                                  call_.arguments);
    std::vector<Tensor> outputs;
    std::vector<void*> addresses;
    for (const Port& port : program.program()->plan().signature.outputs) {
      const std::vector<int64_t>& shape = program.output_shape(static_cast<int>(outputs.size()));
      addresses.push_back(outputs.emplace_back(port.dtype, shape).mutable_data());
    }
    runtime::Workspace workspace(options_.threads, device);
    if (!workspace.gpu) {
      program.Run(call_.arguments, addresses, workspace);
      return outputs;
    }
    Staging staging(workspace.gpu->stream);
    staging.CopyIn(call_, outputs);
    program.Run(staging.arguments(), staging.outputs(), workspace);
    staging.CopyOut(outputs);
    return outputs;
  }

  const runtime::gpu::Device* device_;
  CompileOptions options_;
  CompileOptions plain_options_;
  Inputs inputs_;
  Call call_;
  graph::Graph graph_;
  double tolerance_;
};

}  // namespace

Verification Verify(const std::string& model_path, const Inputs& inputs,
                    const SessionOptions& options, std::optional<double> tolerance) {
  if (tolerance && !(*tolerance >= 0)) {
    Fail("the tolerance is ", *tolerance, ", but must be 0 or more");
  }
  OpenModel model(model_path, options);
  return Verifier(model, inputs, tolerance).Verify();
}

}  // namespace cinter
