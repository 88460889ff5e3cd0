#pragma once

#include <cstdint>

namespace cinter {

// In bytes, on every CPU that kernels are made for.
inline constexpr int64_t kCacheLine = 64;

}  // namespace cinter
