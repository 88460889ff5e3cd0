#include "graph/ops/sampling.h"

#include "graph/known_values.h"
#include "graph/onnx/operator.h"
#include "graph/onnx/operators/window_attributes.h"
#include "graph/ops/contractions.h"

namespace cinter::graph::onnx {
namespace {

// The mirror stands on the outermost elements if `align_corners`, and else just beyond them.
Expr Reflect(const Expr& position, const Sym& size, bool align_corners) {
  const Sym period = align_corners ? 2 * size - 2 : 2 * size;
  const Expr phase = ir::Make(Op::kFloorMod, {position, period});
  return Min(phase, Expr(align_corners ? period : period - 1) - phase);
}

Tensor GridSample(const Call& c) {
  using enum Filter::Kind;
  const Tensor x = c[0];
  const int rank = From(x.shape(), 2).size();
  if (rank == 0 || c[1].rank() != x.rank()) Fail("the grid's rank does not fit the input's");
  const Shape places = Part(c[1].shape(), 1, rank + 1);
  const Tensor grid = Widen(Reshape(c[1], Join({Head(x.shape(), 1), places, Shape{rank}})));
  const Filter filter = {c.Choice<Filter::Kind>("mode", {{"linear", kLinear},
                                                         {"bilinear", kLinear},
                                                         {"nearest", kNearest},
                                                         {"cubic", kCubic},
                                                         {"bicubic", kCubic}})};
  const auto border = c.Choice<std::optional<Border>>(
      "padding_mode", {{"zeros", {}}, {"border", Border::kEdge}, {"reflection", Border::kReflect}});
  const bool align_corners = c.Flag("align_corners");
  return Sample(x, places, [&](const Sym& image, const Index& place) {
    std::vector<Taps> axes;
    for (int d = 0; d < rank; ++d) {
      const Sym& size = x.dim(d + 2);
      const Expr length = ir::Cast(grid.dtype(), size);
      const Expr shifted = grid.At(Join({Index{image}, place, Index{rank - 1 - d}})) + 1.0;
      axes.push_back(TapsAround(
          (align_corners ? shifted * (length - 1.0) : shifted * length - 1.0) * 0.5, filter));
      for (Tap& tap : axes.back()) {
        if (border == Border::kEdge) tap.position = ClampInside(tap.position, size);
        if (border == Border::kReflect) tap.position = Reflect(tap.position, size, align_corners);
      }
    }
    return axes;
  });
}

Tensor AffineGrid(const Call& c) {
  const Shape sizes = KnownSizes(c[1]);
  const Shape places = From(sizes, 2);
  const int rank = places.size();
  const Tensor theta = Widen(Reshape(c[0], {sizes[0], rank, rank + 1}));
  const auto real = [&](const Sym& size) { return ir::Cast(theta.dtype(), size); };
  return c.builder().Map(Join({Head(sizes, 1), places, Shape{rank}}), [&](const Index& i) {
    Expr sum = theta.At({i[0], i.back(), rank});
    for (int d = 0; d < rank; ++d) {
      const Sym span = c.Flag("align_corners") ? Max(places[d] - 1, 1) : places[d];
      const Expr from_center = real(2 * i[d + 1] + 1 - places[d]) / real(span);
      sum = sum + theta.At({i[0], i.back(), rank - 1 - d}) * from_center;
    }
    return Cast(c[0].dtype(), sum);
  });
}

// Samples each tap at each place, and then convolves with a window of all taps of one place.
Tensor DeformConv(const Call& c) {
  const Tensor x = c[0];
  const Window window = ExplicitWindow(c, From(c[1].shape(), 2));
  const Shape places = window.Places(x);
  const int rank = places.size();
  if (rank == 0) Fail("the input has no spatial axes");
  const int64_t groups = c.Count("offset_group", 1);
  const Sym taps = Product(window.sizes());
  // Each group of channels that shares its offsets counts as an image.
  const Sym images = x.dim(0) * groups;
  const Tensor offsets = Widen(Reshape(c[2], Join({Shape{images, taps, rank}, places})));
  const Tensor mask = c.Has(4) ? Widen(Reshape(c[4], Erased(offsets.shape(), 2))) : Tensor();
  const auto taps_at = [&](const Sym& image, const Index& place_and_tap) {
    const Index place = Head(place_and_tap, rank);
    const Index i = Join({Index{image, place_and_tap.back()}, place});
    const Index position = window.Position(place, IndexOf(i[1], window.sizes()));
    std::vector<Taps> axes;
    for (int d = 0; d < rank; ++d) {
      const Expr offset = offsets.At(Inserted(i, 2, d));
      axes.push_back(
          TapsAround(ir::Cast(offset.dtype(), position[d] - window.axes[d].before) + offset, {}));
    }
    for (Tap& tap : axes.front()) tap.weight = mask ? tap.weight * mask.At(i) : tap.weight;
    return axes;
  };
  const Tensor samples = Sample(
      Widen(Reshape(x, Join({Shape{images, FloorDiv(x.dim(1), groups)}, From(x.shape(), 2)}))),
      Join({places, Shape{taps}}), taps_at);
  const Tensor sums = Reshape(Conv(Reshape(samples, {x.dim(0), x.dim(1), Product(places), taps}),
                                   Widen(Reshape(c[1], {c[1].dim(0), c[1].dim(1), 1, taps})),
                                   {{{.size = 1}, {.size = taps}}}, c.Count("group", 1)),
                              Join({Shape{x.dim(0), c[1].dim(0)}, places}));
  return Cast(x.dtype(), c.Has(3) ? sums + AlignAt(Widen(c[3]), 1, sums.rank()) : sums);
}

}  // namespace

std::span<const Operator> SamplingOperators() {
  static const Operator kOperators[] = {
      {"AffineGrid", AffineGrid},
      {"DeformConv", DeformConv},
      {"GridSample", GridSample},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
