#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/onnx/operator.h"

// Sequences and optionals exist only on import: their members are ordinary tensors.
namespace cinter::graph::onnx {
namespace {

// The position in input `i`, in [0, last]. It is the last by default.
int64_t Position(const Call& c, int i, int64_t last) {
  const int64_t given = c.Has(i) ? KnownInt(c[i]) : last;
  const int64_t position = given < 0 ? given + std::ssize(c.Sequence(0)) : given;
  if (position < 0 || position > last) {
    Fail("position ", given, " is outside a sequence of ", c.Sequence(0).size());
  }
  return position;
}

Value SequenceInsert(const Call& c) {
  std::vector<Tensor> members = c.Sequence(0);
  members.insert(members.begin() + Position(c, 2, std::ssize(members)), c[1]);
  return SequenceOf(std::move(members));
}

Value SequenceErase(const Call& c) {
  std::vector<Tensor> members = c.Sequence(0);
  members.erase(members.begin() + Position(c, 1, std::ssize(members) - 1));
  return SequenceOf(std::move(members));
}

Value SplitToSequence(const Call& c) {
  const int axis = c[0].Axis(c.Int("axis", 0));
  if (c.Has(1) && c[1].rank() > 0) return SequenceOf(Split(c[0], axis, KnownSizes(c[1])));
  const Sym size = c.Has(1) ? KnownSize(c[1]) : 1;
  if (c.shapes().Less(size, 1)) Fail("split cannot be ", c.shapes().Describe(size));
  const int64_t count = c.shapes().Fix(CeilDiv(c[0].dim(axis), size));
  if (count > kMaxSequenceLength) {
    Fail("a sequence of ", count, " is over the limit of ", kMaxSequenceLength);
  }
  Shape sizes(count, size);
  if (count > 0) sizes.back() = c[0].dim(axis) - size * (count - 1);
  std::vector<Tensor> parts = Split(c[0], axis, sizes);
  for (Tensor& part : parts) {
    if (!c.Has(1) && !c.Flag("keepdims", true)) part = Squeeze(part, {axis});
  }
  return SequenceOf(std::move(parts));
}

Tensor ConcatFromSequence(const Call& c) {
  const std::vector<Tensor>& parts = c.Sequence(0);
  if (parts.empty()) Fail("the sequence is empty");
  return c.Flag("new_axis") ? Stack(parts, c.Int("axis")) : Concat(parts, c.Int("axis"));
}

Value OptionalGetElement(const Call& c) {
  if (!c.Has(0)) Fail("the optional is empty");
  return c.value(0);
}

}  // namespace

std::span<const Operator> SequenceOperators() {
  static const Operator kOperators[] = {
      {"ConcatFromSequence", ConcatFromSequence},
      {"Optional", [](const Call& c) { return c.value(0); }},
      {"OptionalGetElement", OptionalGetElement},
      {"OptionalHasElement",
       [](const Call& c) { return c.builder().Full({}, ir::Bool(c.Has(0))); }},
      {"SequenceAt",
       [](const Call& c) { return c.Sequence(0)[Position(c, 1, std::ssize(c.Sequence(0)) - 1)]; }},
      {"SequenceConstruct", [](const Call& c) { return SequenceOf(c.All()); }},
      {"SequenceEmpty", [](const Call&) { return SequenceOf({}); }},
      {"SequenceErase", SequenceErase},
      {"SequenceInsert", SequenceInsert},
      {"SequenceLength",
       [](const Call& c) { return c.builder().Full({}, Sym(std::ssize(c.Sequence(0)))); }},
      {"SplitToSequence", SplitToSequence},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
