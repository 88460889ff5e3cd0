#include "api/script_values.h"

#include <algorithm>

#include "base/error.h"
#include "cinn_ir/scalar.h"
#include "graph/limits.h"
#include "graph/tensor.h"

namespace cinter {
namespace {

using Kind = graph::Action::Kind;
using Members = std::vector<SharedTensor>;
using Sizes = std::vector<int64_t>;

ScriptValue AsValue(Tensor tensor) { return {std::make_shared<const Tensor>(std::move(tensor))}; }
template <class T>
ScriptValue AsScalar(T value) {
  return AsValue(Tensor::Of<T>({}, {value}));
}
ScriptValue AsSequence(Members members) {
  const int64_t length = std::ssize(members);
  return {.list = std::make_shared<Members>(std::move(members)), .length = length};
}

ir::Scalar ElementOf(const Tensor& tensor, int64_t offset) {
  return ir::Scalar::Read(tensor.dtype(), static_cast<const std::byte*>(tensor.data()) +
                                              offset * SizeOf(tensor.dtype()));
}

// Copies between a tensor and the parts that lie side by side in it along `axis`. `copy` gets an
// offset into the whole, a part, an offset into that, and a length, all in bytes.
template <class Copy>
void ForEachRun(const Tensor& whole, int axis, const Members& parts, const Copy& copy) {
  if (whole.bytes() == 0) return;
  const int64_t rows = graph::CountElements(std::span(whole.shape()).first(axis));
  int64_t offset = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const int64_t length = parts[part]->bytes() / rows;
      copy(offset, part, row * length, length);
      offset += length;
    }
  }
}

const std::byte* BytesOf(const Tensor& t) { return static_cast<const std::byte*>(t.data()); }
std::byte* BytesToFill(Tensor& t) { return static_cast<std::byte*>(t.mutable_data()); }

class Performer {
 public:
  Performer(const graph::Action& action, std::span<ScriptValue> values)
      : action_(action), values_(values) {}

  bool LoopGoesOn(int64_t counter) const {
    return (!Has(0) || counter < Number(0).AsInt()) && Number(1).CastTo(DType::kBool).AsInt() != 0;
  }

  ir::Scalar Number(int i) const {
    const Tensor& tensor = *TensorAt(i);
    if (tensor.size() != 1) Fail("input ", i, " must be one value, but is ", Describe(tensor));
    return ElementOf(tensor, 0);
  }

  ScriptValue Result() const {
    switch (action_.kind) {
      case Kind::kConstruct:
        return Construct();
      case Kind::kInsert:
        return Insert();
      case Kind::kErase:
        return Erase();
      case Kind::kAt:
        if (action_.takes_tensor && ValueAt(0).tensor) return ValueAt(0);
        return {Sequence()[Position(1, std::ssize(Sequence()) - 1)]};
      case Kind::kLength:
        return AsScalar<int64_t>(std::ssize(Sequence()));
      case Kind::kSplit:
        return Split();
      case Kind::kConcat:
        return Concat();
      case Kind::kHasElement:
        return AsScalar(Has(0));
      default:
        if (!Has(0)) Fail("the optional is empty");
        return ValueAt(0);
    }
  }

 private:
  const ScriptValue& ValueAt(int i) const {
    static const ScriptValue kAbsent;
    const std::vector<int>& inputs = action_.inputs;
    return i < inputs.size() && inputs[i] != graph::kNoVariable ? values_[inputs[i]] : kAbsent;
  }
  bool Has(int i) const { return ValueAt(i).tensor || ValueAt(i).list; }

  const SharedTensor& TensorAt(int i) const {
    if (!ValueAt(i).tensor) Fail("input ", i, Has(i) ? " is not a tensor" : " is missing");
    return ValueAt(i).tensor;
  }

  std::span<const SharedTensor> Sequence() const {
    if (!ValueAt(0).list) Fail("input 0 is not a sequence");
    return std::span(*ValueAt(0).list).first(ValueAt(0).length);
  }
  Members CopyOfSequence() const { return {Sequence().begin(), Sequence().end()}; }

  // The position in input `i`, in [0, last]. It is the last by default.
  int64_t Position(int i, int64_t last) const {
    const int64_t given = Has(i) ? Number(i).AsInt() : last;
    const int64_t position = given < 0 ? given + std::ssize(Sequence()) : given;
    if (position < 0 || position > last) {
      Fail("position ", given, " is outside a sequence of ", Sequence().size());
    }
    return position;
  }

  ScriptValue Construct() const {
    Members members;
    for (int i = 0; i < action_.inputs.size(); ++i) members.push_back(TensorAt(i));
    return AsSequence(std::move(members));
  }

  ScriptValue Insert() const {
    const int64_t position = Position(2, std::ssize(Sequence()));
    if (ScriptValue longer = ValueAt(0); position == longer.list->size()) {
      longer.list->push_back(TensorAt(1));
      ++longer.length;
      return longer;
    }
    Members members = CopyOfSequence();
    members.insert(members.begin() + position, TensorAt(1));
    return AsSequence(std::move(members));
  }

  ScriptValue Erase() const {
    Members members = CopyOfSequence();
    members.erase(members.begin() + Position(1, std::ssize(members) - 1));
    return AsSequence(std::move(members));
  }

  Sizes PartSizes(int64_t total) const {
    Sizes sizes;
    if (Has(1) && !TensorAt(1)->shape().empty()) {
      int64_t left = total;
      for (int64_t k = 0; k < TensorAt(1)->size(); ++k) {
        const int64_t size = sizes.emplace_back(ElementOf(*TensorAt(1), k).AsInt());
        left = size < 0 || size > left ? -1 : left - size;
      }
      if (left != 0) Fail("the sizes of the parts do not add up to ", total);
      return sizes;
    }
    const int64_t size = Has(1) ? Number(1).AsInt() : 1;
    if (size < 1) Fail("split cannot be ", size);
    if (total / size > graph::kMaxSequenceLength) {
      Fail("a sequence of ", total / size, " is over the limit of ", graph::kMaxSequenceLength);
    }
    for (int64_t left = total; left > 0; left -= size) sizes.push_back(std::min(size, left));
    return sizes;
  }

  ScriptValue Split() const {
    const Tensor& whole = *TensorAt(0);
    const int axis = graph::NormalizeAxis(action_.axis, whole.shape().size());
    Members parts;
    std::vector<std::byte*> to_fill;
    for (const int64_t size : PartSizes(whole.shape()[axis])) {
      Sizes shape = whole.shape();
      shape[axis] = size;
      if (action_.is_stacked) shape.erase(shape.begin() + axis);
      const auto part = std::make_shared<Tensor>(whole.dtype(), shape);
      to_fill.push_back(BytesToFill(*part));
      parts.push_back(part);
    }
    ForEachRun(whole, axis, parts, [&](int64_t from, size_t part, int64_t to, int64_t length) {
      std::copy_n(BytesOf(whole) + from, length, to_fill[part] + to);
    });
    return AsSequence(std::move(parts));
  }

  // The stack of no members, of which only a declaration can tell the type and shape.
  ScriptValue EmptyStack() const {
    if (!action_.member) Fail("the sequence is empty");
    auto [name, dtype, shape] = *action_.member;
    if (!dtype) Fail("no round ran, and '", name, "' declares no type that a run can hold");
    shape.insert(shape.begin() + graph::NormalizeAxis(action_.axis, shape.size() + 1), 0);
    return AsValue(Tensor(*dtype, shape));
  }

  ScriptValue Concat() const {
    Members parts = CopyOfSequence();
    if (parts.empty()) return EmptyStack();
    if (action_.is_reversed) std::ranges::reverse(parts);
    const Tensor& first = *parts.front();
    const bool is_stacked = action_.is_stacked;
    Sizes shape = first.shape();
    const int axis = graph::NormalizeAxis(action_.axis, shape.size() + (is_stacked ? 1 : 0));
    int64_t total = 0;
    for (const SharedTensor& part : parts) {
      if (!is_stacked && part->shape().size() == shape.size()) shape[axis] = part->shape()[axis];
      if (part->dtype() != first.dtype() || part->shape() != shape) {
        Fail("cannot join ", Describe(first), " and ", Describe(*part));
      }
      total += is_stacked ? 1 : shape[axis];
    }
    if (is_stacked) shape.insert(shape.begin() + axis, 0);
    shape[axis] = total;
    Tensor whole(first.dtype(), shape);
    std::byte* const to_fill = BytesToFill(whole);
    ForEachRun(whole, axis, parts, [&](int64_t to, size_t part, int64_t from, int64_t length) {
      std::copy_n(BytesOf(*parts[part]) + from, length, to_fill + to);
    });
    return AsValue(std::move(whole));
  }

  const graph::Action& action_;
  std::span<const ScriptValue> values_;
};

}  // namespace

bool Perform(const graph::Action& action, std::span<ScriptValue> values) {
  const Performer performer(action, values);
  if (action.kind == Kind::kEnterLoop) {
    values[action.outputs[0]] = AsScalar<int64_t>(0);
    return !performer.LoopGoesOn(0);
  }
  if (action.kind == Kind::kRepeatLoop) {
    const int64_t counter = performer.Number(2).AsInt() + 1;
    values[action.inputs[2]] = AsScalar(counter);
    return performer.LoopGoesOn(counter);
  }
  for (const int output : action.outputs) values[output] = performer.Result();
  return false;
}

}  // namespace cinter
