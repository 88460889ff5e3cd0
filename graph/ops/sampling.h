#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/ops/elementwise.h"
#include "graph/ops/loops.h"

// Reads tensors between their elements. A coordinate is a float, with element i at i.
namespace cinter::graph {

struct Filter {
  enum class Kind : uint8_t { kNearest, kLinear, kCubic };

  // Weights are 0 from this distance on.
  int radius() const { return kind == Kind::kCubic ? 2 : 1; }
  Expr Weight(const Expr& distance) const;

  Kind kind = Kind::kLinear;
  double cubic_a = -0.75;
};

// One of the elements along an axis that a sample is mixed from.
struct Tap {
  Expr position;  // An int64, which may lie outside the axis.
  Expr weight;
};
using Taps = std::vector<Tap>;

Taps TapsAround(const Expr& coordinate, const Filter& filter);
Expr IsInside(const Expr& position, const Sym& size);
Expr ClampInside(const Expr& position, const Sym& size);

// From [images, channels, places…] to [images, places…, channels], and back.
Tensor ChannelsLast(Tensor x);
Tensor ChannelsFirst(Tensor x);

// Runs vectors along the channels of `x`, which are last. `body` gets a channel's weighted
// elements, one for each choice of a tap on each axis. Elements outside `x` count as 0.
Stmt ForEachChannel(
    Tensor x, const Expr& image, std::span<const Taps> axes,
    absl::FunctionRef<Stmt(const Sym& channel, std::span<const Expr> elements)> body);

// The sums of such elements of [images, channels, spatial…], as [images, channels, places…].
Tensor Sample(Tensor x, const Shape& places,
              absl::FunctionRef<std::vector<Taps>(const Sym& image, const Index& place)> taps_at);

}  // namespace cinter::graph
