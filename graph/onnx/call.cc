#include "graph/onnx/call.h"

#include "graph/known_values.h"
#include "graph/limits.h"

namespace cinter::graph::onnx {
namespace {

// A writer may leave out a value that is 0 or empty.
template <class T>
T OnlyValue(const Attribute& attribute, const std::vector<T>& values) {
  const size_t all = attribute.ints.size() + attribute.floats.size() + attribute.strings.size();
  if (values.size() > 1 || values.size() != all) {
    Fail("attribute '", attribute.name, "' has the wrong type");
  }
  return values.empty() ? T() : values.front();
}

}  // namespace

const Value& Call::value(int i) const {
  static const Value kAbsent;
  return i >= 0 && i < inputs_.size() ? inputs_[i] : kAbsent;
}

Tensor Call::operator[](int i) const {
  if (!value(i).tensor) Fail("input ", i, Has(i) ? " is not a tensor" : " is missing");
  return value(i).tensor;
}

std::vector<Tensor> Call::All() const {
  std::vector<Tensor> tensors = {(*this)[0]};
  for (int i = 1; i < inputs_.size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const std::vector<Tensor>& Call::Sequence(int i) const {
  if (!value(i).sequence) Fail("input ", i, " is not a sequence");
  return *value(i).sequence;
}

const ElementType& Call::TypeOf(int i) const {
  return value(i).narrow_type ? *value(i).narrow_type : ElementType::Of((*this)[i].dtype());
}

const Attribute* Call::Find(std::string_view name) const {
  for (const auto& [key, attribute] : attributes_) {
    if (key == name) return attribute;
  }
  return nullptr;
}

const GraphProto& Call::Subgraph(std::string_view name) const {
  const Attribute& attribute = Require(name);
  if (!attribute.graph) Fail("attribute '", name, "' is not a graph");
  return *attribute.graph;
}

const Attribute& Call::Require(std::string_view name) const {
  const Attribute* attribute = Find(name);
  if (!attribute) Fail("attribute '", name, "' is missing");
  return *attribute;
}

int64_t Call::Int(std::string_view name) const {
  const Attribute& attribute = Require(name);
  return OnlyValue(attribute, attribute.ints);
}

int64_t Call::Int(std::string_view name, int64_t otherwise) const {
  return Find(name) ? Int(name) : otherwise;
}

int64_t Call::Count(std::string_view name, std::optional<int64_t> otherwise) const {
  const int64_t count = otherwise ? Int(name, *otherwise) : Int(name);
  if (count < 1 || count > kMaxElements) Fail(name, " cannot be ", count);
  return count;
}

double Call::Float(std::string_view name, double otherwise) const {
  const Attribute* attribute = Find(name);
  // The standard's defaults are float32 too.
  return attribute ? OnlyValue(*attribute, attribute->floats) : static_cast<float>(otherwise);
}

std::string_view Call::String(std::string_view name, std::string_view otherwise) const {
  const Attribute* attribute = Find(name);
  return attribute ? OnlyValue(*attribute, attribute->strings) : otherwise;
}

Ints Call::IntList(std::string_view name, Ints otherwise) const {
  const Attribute* attribute = Find(name);
  if (attribute && !attribute->ints.empty()) return attribute->ints;
  return otherwise;
}

DType Call::Type(std::string_view name, DType otherwise) const {
  return Int(name, 0) == 0 ? otherwise : ElementType::FromCode(Int(name)).RequireDType();
}

void Call::RefuseInputs(std::initializer_list<int> inputs) const {
  for (const int i : inputs) {
    if (Has(i)) Fail("input ", i, " is not supported");
  }
}

void Call::RefuseFlags(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (Flag(name)) Fail("attribute '", name, "' is not supported");
  }
}

std::optional<Shape> Call::SizesFrom(std::string_view name, int i) const {
  if (Has(i)) return KnownSizes((*this)[i]);
  const Attribute* attribute = Find(name);
  if (!attribute) return std::nullopt;
  return Shape(attribute->ints.begin(), attribute->ints.end());
}

std::optional<Ints> Call::IntsFrom(std::string_view name, int i) const {
  if (Has(i)) return KnownInts((*this)[i]);
  return Find(name) ? std::optional(IntList(name)) : std::nullopt;
}

}  // namespace cinter::graph::onnx
