#include "graph/paddle/standard.h"

#include "graph/known_values.h"
#include "graph/onnx/operator_table.h"
#include "graph/paddle/operators.h"

namespace cinter::graph::paddle {

std::vector<Tensor> StandardResults(const Call& c, std::string_view op,
                                    const std::vector<Tensor>& operands, const Settings& settings) {
  std::vector<onnx::Value> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(), [](Tensor x) { return onnx::Value{x}; });
  std::vector<std::pair<std::string_view, const onnx::Attribute*>> attributes;
  for (const Setting& setting : settings) attributes.emplace_back(setting.name, &setting);
  const onnx::Node node{.name = std::string(c.node_name()), .op = op, .outputs = {"result"}};
  const Call call(c.builder(), kStandardOpset, std::move(inputs), std::move(attributes), node);
  std::vector<Tensor> results;
  for (const onnx::Value& value : (*onnx::FindOperator("", op))(call)) {
    results.push_back(value.tensor);
  }
  return results;
}

Shape SizesOf(const Call& c, int i) {
  if (!c.value(i).sequence) return KnownSizes(c[i]);
  Shape sizes;
  for (const Tensor size : c.Sequence(i)) sizes.push_back(KnownSize(size));
  return sizes;
}

Ints IntsOf(const Call& c, int i) {
  Ints values;
  for (const Sym& size : SizesOf(c, i)) values.push_back(c.shapes().Fix(size));
  return values;
}

Tensor Vector(const Call& c, const Ints& values) {
  return c.builder().FromSizes({values.begin(), values.end()});
}

double Number(const Call& c, std::string_view name) {
  return c.Require(name).ints.empty() ? c.Float(name, 0) : static_cast<double>(c.Int(name));
}

}  // namespace cinter::graph::paddle
