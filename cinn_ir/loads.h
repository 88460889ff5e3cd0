#pragma once

#include <algorithm>
#include <vector>

#include "cinn_ir/computation.h"

// What a computation reads and writes.
namespace cinter::ir {

// Whether `e` loads from a place that does not depend on data.
inline bool IsDirectLoad(const Expr& e) {
  const auto is_sym = [](const Expr& index) { return AsSym(index).has_value(); };
  return e.op() == Op::kLoad && std::ranges::all_of(e->args, is_sym);
}

// Drops each expression that is identical to an earlier one.
inline std::vector<Expr> Distinct(const std::vector<Expr>& all) {
  std::vector<Expr> kept;
  for (const Expr& e : all) {
    const auto is_same = [&](const Expr& other) { return Identical(e, other); };
    if (std::ranges::none_of(kept, is_same)) kept.push_back(e);
  }
  return kept;
}

inline bool Reads(const Computation& computation, const Buffer& buffer) {
  return std::ranges::any_of(LoadsOf(computation),
                             [&](const Expr& load) { return load->buffer == buffer; });
}

inline bool Writes(const Computation& computation, const Buffer& buffer) {
  return std::ranges::count(computation.outputs, buffer) > 0;
}

}  // namespace cinter::ir
