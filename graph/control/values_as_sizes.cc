#include "graph/control/values_as_sizes.h"

#include <algorithm>

#include "graph/limits.h"

namespace cinter::graph {

ir::Scalar ElementOf(const Argument& tensor, int64_t offset) {
  return ir::Scalar::Read(
      tensor.dtype, static_cast<const std::byte*>(tensor.data) + offset * SizeOf(tensor.dtype));
}

std::array<int64_t, 3> Spell(const ir::Scalar& value) {
  const int64_t whole = value.AsInt();
  const bool is_size = value.dtype() != DType::kBool && -kMaxElements <= whole &&
                       whole <= kMaxElements && ir::Scalar::OfInt(value.dtype(), whole) == value;
  if (!is_size) return {0, 0, static_cast<int64_t>(value.bits())};
  return {std::max<int64_t>(whole, 0), std::max<int64_t>(-whole, 0), 0};
}

std::span<const Argument> WithValuesAsSizes(std::span<Argument> call,
                                            std::span<const int> read_inputs) {
  Argument& sizes = call.back();
  sizes.name = kSizesName;
  sizes.dtype = DType::kInt64;
  sizes.shape.assign(1, 0);
  for (const int input : read_inputs) {
    // Another variant's guess: the input may be absent or large, and then fails the guards.
    if (input >= call.size() - 1) break;
    const int64_t count = std::min(CountElements(call[input].shape), kMaxFixedElements);
    for (int64_t k = 0; k < count; ++k) {
      const std::array<int64_t, 3> parts = Spell(ElementOf(call[input], k));
      sizes.shape.insert(sizes.shape.end(), parts.begin(), parts.end());
    }
  }
  return call;
}

}  // namespace cinter::graph
