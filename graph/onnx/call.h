#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/onnx/proto.h"
#include "graph/ops/views.h"

namespace cinter::graph::onnx {

// What flows along an edge of the model: a tensor, a sequence of tensors, or nothing.
struct Value {
  Tensor tensor;
  // Set where the model's element type is one that kernels lack, so `tensor` has a wider one.
  const ElementType* narrow_type = nullptr;
  std::shared_ptr<const std::vector<Tensor>> sequence;
};

inline Value SequenceOf(std::vector<Tensor> members) {
  return {.sequence = std::make_shared<const std::vector<Tensor>>(std::move(members))};
}

// For the list that an attribute or input of this name gives.
inline void RequireLength(size_t length, size_t expected, std::string_view name) {
  if (length != expected) Fail(name, " has ", length, " values, not ", expected);
}

// One use of an operator: what its definition gets. Whatever is missing or of the wrong kind
// throws Error.
class Call {
 public:
  Call(Builder& builder, int64_t opset, std::vector<Value> inputs,
       std::vector<std::pair<std::string_view, const Attribute*>> attributes, const Node& node)
      : builder_(builder),
        opset_(opset),
        inputs_(std::move(inputs)),
        attributes_(std::move(attributes)),
        node_(node) {}

  Builder& builder() const { return builder_; }
  ShapeEnv& shapes() const { return builder_.shapes(); }
  int64_t opset() const { return opset_; }
  std::string_view node_name() const { return node_.name; }
  int output_count() const { return node_.outputs.size(); }
  bool WantsOutput(int i) const { return i < output_count() && !node_.outputs[i].empty(); }

  bool Has(int i) const { return value(i).tensor || value(i).sequence; }
  const Value& value(int i) const;
  Tensor operator[](int i) const;
  Tensor Optional(int i) const { return Has(i) ? (*this)[i] : Tensor(); }
  std::vector<Tensor> All() const;  // At least one.
  const std::vector<Tensor>& Sequence(int i) const;
  const ElementType& TypeOf(int i) const;

  const Attribute* Find(std::string_view name) const;
  const Attribute& Require(std::string_view name) const;
  const GraphProto& Subgraph(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t otherwise) const;
  bool Flag(std::string_view name, bool otherwise = false) const {
    return Int(name, otherwise) != 0;
  }
  // An attribute that counts something, so that it is at least 1 and not huge.
  int64_t Count(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  double Float(std::string_view name, double otherwise) const;
  std::string_view String(std::string_view name, std::string_view otherwise = "") const;
  Ints IntList(std::string_view name, Ints otherwise = {}) const;
  // The element type that an attribute names.
  DType Type(std::string_view name, DType otherwise) const;

  // What the text of an attribute stands for. The first choice is the default.
  template <class T>
  T Choice(std::string_view name,
           std::initializer_list<std::pair<std::string_view, T>> choices) const {
    const std::string_view text = String(name, choices.begin()->first);
    for (const auto& [key, choice] : choices) {
      if (key == text) return choice;
    }
    Fail(name, " '", text, "' is unknown");
  }

  // Throw Error if the node uses one of these, which cinter does not support.
  void RefuseInputs(std::initializer_list<int> inputs) const;
  void RefuseFlags(std::initializer_list<std::string_view> names) const;

  // A list that is an attribute in older opsets and input `i` in newer ones.
  std::optional<Shape> SizesFrom(std::string_view name, int i = -1) const;
  std::optional<Ints> IntsFrom(std::string_view name, int i) const;

 private:
  Builder& builder_;
  int64_t opset_;
  std::vector<Value> inputs_;
  std::vector<std::pair<std::string_view, const Attribute*>> attributes_;
  const Node& node_;
};

}  // namespace cinter::graph::onnx
