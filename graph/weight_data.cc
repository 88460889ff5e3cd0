#include "graph/weight_data.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cinter::graph {

static_assert(std::endian::native == std::endian::little, "weights are used where they lie");

ConstantData Borrow(const std::shared_ptr<const MappedFile>& file, std::string_view part) {
  const auto bytes = std::as_bytes(std::span(part));
  return {.bytes = bytes, .owner = file, .release_pages = [=] { file->ReleasePages(bytes); }};
}

ConstantData Own(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {.bytes = std::as_bytes(std::span(*owner)), .owner = owner};
}

void NormalizeBools(ConstantData& data) {
  if (std::ranges::all_of(data.bytes, [](std::byte b) { return b <= std::byte{1}; })) return;
  std::string bools;
  for (const std::byte b : data.bytes) bools += static_cast<char>(b != std::byte{0});
  data = Own(std::move(bools));
}

}  // namespace cinter::graph
