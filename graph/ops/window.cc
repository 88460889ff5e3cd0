#include "graph/ops/window.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ops/elementwise.h"

namespace cinter::graph {
namespace {

// Whether pooling along one axis after another takes less than half the steps.
bool OverlapsMuch(const Window& window, const Shape& places) {
  // These two keep the counts from overflowing.
  constexpr int64_t kLongestAxis = 1 << 10;
  constexpr int64_t kMostTaps = 1 << 30;
  int64_t together = 1;
  int64_t apart = 0;
  for (size_t d = 0; d < places.size(); ++d) {
    const Window::Axis& axis = window.axes[d];
    if (!axis.size.is_constant() || axis.size.value() > std::min(places[d].upper(), kLongestAxis)) {
      return false;
    }
    together = std::min(together * axis.size.value(), kMostTaps);
    apart += axis.size.value() * axis.stride;
  }
  return together > 2 * apart;
}

}  // namespace

Shape Window::sizes() const {
  Shape result;
  for (const Axis& axis : axes) result.push_back(axis.size);
  return result;
}

Shape Window::Places(Tensor x) const {
  ShapeEnv& shapes = x.shapes();
  if (x.rank() != axes.size() + 2) {
    Fail("a window of ", axes.size(), " axes does not fit ", shapes.Describe(x.shape()));
  }
  Shape places;
  for (const Axis& axis : axes) {
    const Sym& size = x.dim(places.size() + 2);
    const Sym room = axis.before + size + axis.after - axis.reach();
    Sym count = (round_up ? CeilDiv(room, axis.stride) : FloorDiv(room, axis.stride)) + 1;
    if (round_up && shapes.LessEqual(axis.before + size, (count - 1) * axis.stride)) {
      count = count - 1;
    }
    if (shapes.Less(count, size == 0 ? 0 : 1)) {
      Fail("a window of ", shapes.Describe(sizes()), " is larger than its input of ",
           shapes.Describe(x.shape()));
    }
    places.push_back(count);
  }
  return places;
}

Tensor Window::Padded(Tensor x, const Expr& value) const {
  Padding padding{{0, 0}, {0, 0}};
  for (const Axis& axis : axes) {
    padding.before.push_back(axis.before);
    padding.after.push_back(axis.after + (round_up ? axis.stride - 1 : 0));
  }
  return Pad(x, padding, value);
}

Index Window::Position(const Index& place, const Index& tap) const {
  Index position;
  for (size_t d = 0; d < axes.size(); ++d) {
    position.push_back(place[d] * axes[d].stride + tap[d] * axes[d].dilation);
  }
  return position;
}

Tensor Pool(Op op, Tensor x, const Window& window) {
  const Shape shape = Join({Head(x.shape(), 2), window.Places(x)});
  Tensor wide = Widen(x);
  if (OverlapsMuch(window, From(shape, 2))) {
    for (size_t d = 0; d < window.axes.size(); ++d) {
      Window line = window;
      std::ranges::fill(line.axes, Window::Axis{.size = 1});
      line.axes[d] = window.axes[d];
      wide = Pool(op, wide, line);
    }
    return Cast(x.dtype(), wide);
  }
  const Tensor padded = window.Padded(wide, ir::Reducer::Builtin(op, wide.dtype()).identity[0]);
  const auto term = [&](const Index& i, const Index& tap) {
    return padded.At(Join({Head(i, 2), window.Position(From(i, 2), tap)}));
  };
  return Cast(x.dtype(), x.builder().Reduce(op, shape, window.sizes(), term));
}

Tensor AveragePool(Tensor x, const Window& window, bool count_padding) {
  const Tensor sums = Pool(Op::kAdd, Widen(x), window);
  // The taps that land in [low, high) of the padded axis.
  const auto taps_inside = [&](int d, const Sym& place) {
    const Window::Axis& axis = window.axes[d];
    const Sym low = count_padding ? 0 : axis.before;
    const Sym high = axis.before + x.dim(d + 2) + (count_padding ? axis.after : 0);
    const bool may_pass_end = window.round_up || (!count_padding && axis.after != 0);
    const Sym start = place * axis.stride;
    const Sym end = may_pass_end ? Min(CeilDiv(high - start, axis.dilation), axis.size) : axis.size;
    return end - Max(CeilDiv(low - start, axis.dilation), 0);
  };
  return x.builder().Map(sums.shape(), [&](const Index& i) {
    Sym count = 1;
    for (int d = 0; d < window.axes.size(); ++d) count = count * taps_inside(d, i[d + 2]);
    return Cast(x.dtype(), sums.At(i) / ir::Cast(sums.dtype(), count));
  });
}

}  // namespace cinter::graph
