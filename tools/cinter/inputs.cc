#include "tools/cinter/inputs.h"

#include <algorithm>
#include <map>
#include <random>
#include <span>

#include "base/dtype.h"
#include "base/error.h"
#include "cinn_ir/scalar.h"
#include "cinter/inspect.h"
#include "tools/cinter/report.h"

namespace cinter::cli {
namespace {

// For axes whose size nothing tells: a batch of one, and a modest length, height or width.
constexpr int64_t kFirstAxisGuess = 1;
constexpr int64_t kOtherAxisGuess = 64;

using NamedSizes = std::map<std::string, int64_t>;

// Notes the sizes that `shape` gives to the input's named axes.
void Learn(const TensorInfo& input, const std::vector<int64_t>& shape, NamedSizes& sizes) {
  if (!input.shape || input.shape->size() != shape.size()) return;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string& name = (*input.shape)[axis].name;
    if (!name.empty()) sizes.emplace(name, shape[axis]);
  }
}

std::vector<int64_t> InferShape(const TensorInfo& input, NamedSizes& sizes) {
  if (!input.shape) {
    Fail("input '", input.name, "' has no declared shape: give --shape=", input.name, ":SIZES");
  }
  std::vector<int64_t> shape;
  bool guessed = false;
  for (const TensorInfo::Dim& dim : *input.shape) {
    if (dim.size) {
      shape.push_back(*dim.size);
    } else if (sizes.contains(dim.name)) {
      shape.push_back(sizes.at(dim.name));
    } else {
      shape.push_back(shape.empty() ? kFirstAxisGuess : kOtherAxisGuess);
      if (!dim.name.empty()) sizes.emplace(dim.name, shape.back());
      guessed = true;
    }
  }
  if (guessed) {
    Say(Str("taking input '", input.name, "' to be ", Describe(input.dtype, shape),
            "; --shape chooses another"));
  }
  return shape;
}

// Floats lie in [-1, 1). Everything else is 0 or 1, which is valid as an index, a token, a class
// or a mask; the first of each row is 1, so that no mask hides a whole row.
Tensor Generate(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random) {
  Tensor tensor(dtype, shape);
  const int64_t row = shape.empty() ? 1 : shape.back();
  const int width = SizeOf(dtype);
  auto* data = static_cast<std::byte*>(tensor.mutable_data());
  std::uniform_real_distribution<float> real(-1, 1);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const float value = real(random);
    const ir::Scalar element = IsFloat(dtype)
                                   ? ir::Scalar::OfFloat(dtype, value)
                                   : ir::Scalar::OfInt(dtype, i % row == 0 || value > 0 ? 1 : 0);
    element.Write(data + i * width);
  }
  return tensor;
}

}  // namespace

Inputs LoadInputs(const Invocation& invocation, size_t call) {
  Inputs inputs;
  for (const auto& [name, path] : invocation.calls[call].files) {
    inputs.push_back({name, LoadTensor(path)});
  }
  return inputs;
}

Inputs LoadOrGenerateInputs(const Invocation& invocation, size_t call) {
  const std::vector<TensorInfo> declared = Inspect(invocation.model).inputs;
  const GivenInputs& stated = invocation.calls[call];
  Inputs inputs = LoadInputs(invocation, call);
  // It leaves out those generated last, which may be very many.
  const auto given = [&](const std::string& name) {
    const auto named = std::span(inputs).first(
        std::min(inputs.size(), stated.files.size() + stated.shapes.size()));
    const auto found = std::ranges::find(named, name, &NamedTensor::name);
    return found == named.end() ? nullptr : &found->tensor;
  };

  NamedSizes sizes;
  for (const TensorInfo& input : declared) {
    if (const Tensor* tensor = given(input.name)) Learn(input, tensor->shape(), sizes);
  }
  std::mt19937 random;  // The default seed, so that every run gets the same values.
  for (const auto& [name, shape] : stated.shapes) {
    const auto input = std::ranges::find(declared, name, &TensorInfo::name);
    if (input == declared.end()) Fail("--shape names '", name, "', which is no input of the model");
    Learn(*input, shape, sizes);
    inputs.push_back({name, Generate(input->dtype, shape, random)});
  }
  for (const TensorInfo& input : declared) {
    if (input.has_default || given(input.name) != nullptr) continue;
    inputs.push_back({input.name, Generate(input.dtype, InferShape(input, sizes), random)});
  }
  ShowProgress("loading the model");
  return inputs;
}

}  // namespace cinter::cli
