#pragma once

#include <cstdint>
#include <vector>

#include "cinn_ir/locality.h"

namespace cinter::fusion {

// A contraction whose last axis is shorter than this leaves its vectors part empty.
inline constexpr int64_t kFewColumns = 16;

// Makes one axis of two neighbours wherever all the computations walk them as one, so that loops
// are long and few. No element moves. In the buffers of others, only offsets are kept right,
// so an index may leave its dimension unless the buffer is flat.
//
// Before:
//   y[b, s, n] = sum over k of x[(b * S + s) * K + k] * w[k * N + n]
// After:
//   y[m, n] = sum over k of x[m * K + k] * w[k * N + n]
[[nodiscard]] std::vector<ir::Computation> CoalesceAxes(std::vector<ir::Computation> computations,
                                                        const ir::ConstantTest& is_constant);

}  // namespace cinter::fusion
