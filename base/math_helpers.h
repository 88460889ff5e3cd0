#pragma once

#include <optional>
#include <span>
#include <string_view>

// The libm functions that a CPU kernel may call. A kernel has no outside symbols, so it gets their
// addresses in a table, and finds each by its place there.
namespace cinter {

// A function of `arity` doubles that returns a double.
struct MathHelper {
  double operator()(std::span<const double> operands) const;

  std::string_view name;  // As in C, such as "log1p".
  int arity;              // 1 or 2.
  void* address;
};

// Compiled kernels depend on the order, so new helpers go at the end.
std::span<const MathHelper> MathHelpers();

// The member of MathHelpers() with this name, or null.
const MathHelper* FindMathHelper(std::string_view name);

// The place in the table of the helper's form for x86 vectors of this size, 16 to 64 bytes, with
// elements of 4 or 8 bytes. These are glibc's, and within 4 ulp. Only fmod has none.
std::optional<int> VectorFormOf(const MathHelper& helper, int vector_bytes, int element_bytes);

// What a PhaseFunction takes as `helpers`: the addresses of MathHelpers(), in order, and then those
// of their vector forms, which need glibc 2.35.
const void* const* MathHelperTable();

}  // namespace cinter
