#include <algorithm>
#include <cmath>

#include "cinn_ir/locality.h"
#include "graph/known_values.h"
#include "graph/onnx/operator.h"
#include "graph/ops/reductions.h"
#include "graph/ops/sampling.h"

namespace cinter::graph::onnx {
namespace {

// Coordinates are float32, as in the frameworks that models come from: which element is nearest
// can hang on the last bit.
Expr Real(const Sym& size) { return ir::Cast(DType::kFloat32, size); }

enum class Transform : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCrop,
};

enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

// One axis that is resized.
struct Stretch {
  int axis;
  Sym from;
  Sym to;
  Expr scale;
  Expr exact_length;  // from * scale, of which `to` is a rounding.
  Expr crop_start;
  Expr crop_end;
};

// floor(from * scale) for a scale that is the float32 nearest to a simple fraction, such as 1 /
// 300. The product is inexact, so it would otherwise tie the graph to one size. Its floor is the
// fraction's while it is small, unless the scale is so much below that it can miss a whole number.
std::optional<Sym> TimesFraction(const Sym& from, double scale, ShapeEnv& shapes) {
  constexpr int kMaxDenominator = 1000;
  constexpr int64_t kSmall = 1 << 22;
  for (int denominator = 1; denominator <= kMaxDenominator && scale < kSmall; ++denominator) {
    const double numerator = std::round(scale * denominator);
    const double fraction = numerator / denominator;
    if (static_cast<float>(fraction) != scale) continue;
    if (scale == fraction || scale <= fraction * (1 - 0x1p-25)) break;
    const Sym product = from * static_cast<int64_t>(numerator);
    if (!shapes.Less(product, kSmall)) break;
    return FloorDiv(product, denominator);
  }
  return std::nullopt;
}

Stretch ByScale(int axis, const Sym& from, const Expr& scale, double round_from, ShapeEnv& shapes) {
  const Expr length = Real(from) * scale;
  const std::optional<ir::Scalar> known = AsConst(scale);
  const std::optional<Sym> to =
      known && round_from == 0 ? TimesFraction(from, known->AsDouble(), shapes) : std::nullopt;
  return {axis, from, to ? *to : SizeFrom(Floor(length + round_from), shapes), scale, length};
}

std::vector<Stretch> ByScales(Tensor x, const Ints& axes, const std::vector<Expr>& scales) {
  RequireLength(scales.size(), axes.size(), "scales");
  std::vector<Stretch> stretches;
  for (size_t k = 0; k < axes.size(); ++k) {
    const std::optional<ir::Scalar> known = AsConst(scales[k]);
    if (known && !(known->AsDouble() > 0)) Fail("a scale cannot be ", known->AsDouble());
    stretches.push_back(
        ByScale(x.Axis(axes[k]), x.dim(axes[k]), Cast(DType::kFloat32, scales[k]), 0, x.shapes()));
  }
  return stretches;
}

std::vector<Stretch> BySizes(const Call& c, const Ints& axes) {
  const Tensor x = c[0];
  const Shape sizes = KnownSizes(Reshape(c[3], {std::ssize(axes)}));
  std::vector<Stretch> stretches;
  for (size_t k = 0; k < axes.size(); ++k) {
    const Sym& from = x.dim(axes[k]);
    stretches.push_back(
        {x.Axis(axes[k]), from, sizes[k], Real(sizes[k]) / Real(from), Real(sizes[k])});
  }
  const auto pick = c.Choice<std::optional<Op>>(
      "keep_aspect_ratio_policy",
      {{"stretch", {}}, {"not_larger", Op::kMin}, {"not_smaller", Op::kMax}});
  if (!pick || stretches.empty()) return stretches;
  Expr scale = stretches.front().scale;
  for (const Stretch& s : stretches) scale = ir::Make(*pick, {scale, s.scale});
  for (Stretch& s : stretches) s = ByScale(s.axis, s.from, scale, 0.5, c.shapes());
  return stretches;
}

// Resizes one axis after another. Positions and weights are small tables of their own, so they are
// worked out once for each row or column and not for each element.
class Resizer {
 public:
  // Before opset 11 there was one way to place and to round coordinates.
  Resizer(const Call& c, bool is_legacy) : c_(c), is_legacy_(is_legacy) {
    using enum Filter::Kind;
    filter_ = {
        c.Choice<Filter::Kind>(
            "mode",
            {{"nearest", kNearest}, {"linear", kLinear}, {"bilinear", kLinear}, {"cubic", kCubic}}),
        c.Float("cubic_coeff_a", -0.75)};
    if (is_legacy) return;
    using enum Transform;
    transform_ = c.Choice<Transform>("coordinate_transformation_mode",
                                     {{"half_pixel", kHalfPixel},
                                      {"half_pixel_symmetric", kHalfPixelSymmetric},
                                      {"pytorch_half_pixel", kPytorchHalfPixel},
                                      {"align_corners", kAlignCorners},
                                      {"asymmetric", kAsymmetric},
                                      {"tf_half_pixel_for_nn", kHalfPixelForNearest},
                                      {"tf_crop_and_resize", kCrop}});
    using enum Rounding;
    rounding_ = c.Choice<Rounding>("nearest_mode", {{"round_prefer_floor", kHalfDown},
                                                    {"round_prefer_ceil", kHalfUp},
                                                    {"floor", kDown},
                                                    {"ceil", kUp}});
  }

  Tensor Run(std::vector<Stretch> stretches) const {
    if (transform_ == Transform::kCrop) {
      const Tensor box = Reshape(Cast(DType::kFloat32, c_[1]), {2, std::ssize(stretches)});
      for (int k = 0; k < stretches.size(); ++k) {
        stretches[k].crop_start = box.At({0, k});
        stretches[k].crop_end = box.At({1, k});
      }
    } else {
      std::erase_if(stretches, KeepsAxis);
    }
    // Vectors along the last axis take gathers, so it is resized while the tensor is smallest.
    if (!stretches.empty() &&
        ir::Estimate(stretches.back().to) > ir::Estimate(stretches.back().from)) {
      std::ranges::reverse(stretches);
    }
    const bool mixes = filter_.kind != Filter::Kind::kNearest;
    Tensor x = mixes && c_[0].dtype() != DType::kFloat64 ? Cast(DType::kFloat32, c_[0]) : c_[0];
    for (const Stretch& s : stretches) {
      if (c_.shapes().Less(s.from, 1) && c_.shapes().Less(0, s.to)) {
        Fail("axis ", s.axis, " is empty");
      }
      x = mixes ? Mix(x, s) : PickNearest(x, s);
    }
    if (transform_ == Transform::kCrop) x = Extrapolate(x, stretches);
    return Cast(c_[0].dtype(), mixes && IsInteger(c_[0].dtype()) ? Round(x) : x);
  }

 private:
  static bool KeepsAxis(const Stretch& s) {
    return s.from == s.to && Identical(s.exact_length, Real(s.to));
  }

  Expr Coordinate(const Stretch& s, const Sym& position) const {
    const Expr x = Real(position);
    Expr centered = (x + 0.5) / s.scale - 0.5;
    const Expr is_single = Le(s.exact_length, Like(x, 1));
    const Expr last = Real(s.from - 1);
    switch (transform_) {
      case Transform::kHalfPixel:
        return centered;
      case Transform::kHalfPixelSymmetric:
        return Real(s.from) * 0.5 * (1.0 - Real(s.to) / s.exact_length) + centered;
      case Transform::kPytorchHalfPixel:
        return Select(ir::Le(s.to, Sym(1)), Like(x, 0), centered);
      case Transform::kAlignCorners:
        return Select(is_single, Like(x, 0), x * last / (s.exact_length - 1.0));
      case Transform::kAsymmetric:
        return x / s.scale;
      case Transform::kHalfPixelForNearest:
        return (x + 0.5) / s.scale;
      case Transform::kCrop:
        break;
    }
    const Expr extent = (s.crop_end - s.crop_start) * last;
    return s.crop_start * last +
           Select(is_single, extent * 0.5, x * extent / (s.exact_length - 1.0));
  }

  Expr Nearest(const Stretch& s, const Expr& x) const {
    const Expr up = Apply(Op::kCeil, x);
    if (is_legacy_) return Select(Lt(s.scale, Like(x, 1)), up, Floor(x));
    if (rounding_ == Rounding::kHalfDown) return Apply(Op::kCeil, x - 0.5);
    if (rounding_ == Rounding::kHalfUp) return Floor(x + 0.5);
    return rounding_ == Rounding::kUp ? up : Floor(x);
  }

  // Whether a whole-number scale just repeats each element.
  bool RepeatsEvenly() const {
    if (transform_ == Transform::kAsymmetric) return rounding_ == Rounding::kDown;
    return transform_ <= Transform::kPytorchHalfPixel && rounding_ <= Rounding::kHalfUp;
  }

  Tensor PickNearest(Tensor x, const Stretch& s) const {
    const Shape shape = Replaced(x.shape(), s.axis, s.to);
    const Sym factor = ExactDiv(s.to, s.from).value_or(0);
    const std::optional<ir::Scalar> scale = AsConst(s.scale);
    if (RepeatsEvenly() && factor.is_constant() && factor != 0 &&
        (!scale || scale->AsDouble() == factor.value())) {
      return c_.builder().View(shape, [&](const Index& i) {
        return x.At(Replaced(i, s.axis, FloorDiv(i[s.axis], factor)));
      });
    }
    const Tensor positions = c_.builder().Map({s.to}, [&](const Index& i) {
      return ClampInside(Cast(DType::kInt64, Nearest(s, Coordinate(s, i[0]))), s.from);
    });
    return c_.builder().View(
        shape, [&](const Index& i) { return Pick(x, i, s, positions.At({i[s.axis]})); });
  }

  Tensor Mix(Tensor x, const Stretch& s) const {
    Builder& builder = c_.builder();
    // To avoid aliasing, the filter widens as the axis shrinks.
    const bool widens = c_.Flag("antialias") && c_.shapes().Less(s.to, s.from);
    const Expr narrowing = widens ? s.scale : Like(s.scale, 1);
    const Sym radius = SizeFrom(Apply(Op::kCeil, filter_.radius() / narrowing), c_.shapes());
    const Tensor coordinates =
        builder.Map({s.to}, [&](const Index& i) { return Coordinate(s, i[0]); });
    const Tensor taps = builder.Map({2 * radius, s.to}, [&](const Index& i) {
      return Floor(coordinates.At({i[1]})) + Real(i[0] + 1 - radius);
    });
    const Tensor positions =
        Map(taps, [&](const Expr& tap) { return ClampInside(Cast(DType::kInt64, tap), s.from); });
    const bool excludes = c_.Flag("exclude_outside");
    Tensor weights = Map(taps, coordinates, [&](const Expr& tap, const Expr& coordinate) {
      const Expr counts = excludes ? IsInside(Cast(DType::kInt64, tap), s.from) : ir::Bool(true);
      return Cast(x.dtype(),
                  Select(counts, filter_.Weight((tap - coordinate) * narrowing), Like(tap, 0)));
    });
    if (widens || excludes) weights = weights / Sum(weights, {0});

    const Shape shape = Replaced(x.shape(), s.axis, s.to);
    const auto term = [&](const Index& i, const Index& tap) {
      return Pick(x, i, s, positions.At({tap[0], i[s.axis]})) * weights.At({tap[0], i[s.axis]});
    };
    if (widens) return builder.Reduce(Op::kAdd, shape, {2 * radius}, term);
    return builder.Map(shape, [&](const Index& i) {
      Expr sum = term(i, {0});
      for (int tap = 1; tap < 2 * filter_.radius(); ++tap) sum = sum + term(i, {tap});
      return sum;
    });
  }

  static Expr Pick(Tensor x, const Index& i, const Stretch& s, const Expr& position) {
    std::vector<Expr> source = AsExprs(i);
    source[s.axis] = position;
    return x.Load(source);
  }

  Tensor Extrapolate(Tensor x, const std::vector<Stretch>& stretches) const {
    return c_.builder().Map(x.shape(), [&](const Index& i) {
      Expr is_outside = ir::Bool(false);
      for (const Stretch& s : stretches) {
        const Expr coordinate = Coordinate(s, i[s.axis]);
        is_outside = Or(is_outside, Or(IsNegative(coordinate), Gt(coordinate, Real(s.from - 1))));
      }
      return Select(is_outside, ir::Float(x.dtype(), c_.Float("extrapolation_value", 0)), x.At(i));
    });
  }

  const Call& c_;
  bool is_legacy_;
  Filter filter_;
  Transform transform_ = Transform::kAsymmetric;
  Rounding rounding_ = Rounding::kDown;
};

Tensor Upsample(const Call& c) {
  std::vector<Expr> scales;
  if (c.Has(1)) {
    scales = KnownElements(c[1]);
  } else {
    for (const double s : c.Require("scales").floats)
      scales.push_back(ir::Float(DType::kFloat32, s));
  }
  return Resizer(c, /*is_legacy=*/true).Run(ByScales(c[0], AxisRange(0, c[0].rank()), scales));
}

Tensor Resize(const Call& c) {
  if (c.opset() < 11) return Upsample(c);
  const Ints axes = c.IntList("axes", AxisRange(0, c[0].rank()));
  AxisMask(axes, c[0].rank());
  const bool has_sizes = c.Has(3) && c[3].elements() != 0;
  return Resizer(c, /*is_legacy=*/false)
      .Run(has_sizes ? BySizes(c, axes) : ByScales(c[0], axes, KnownElements(c[2])));
}

}  // namespace

std::span<const Operator> ResizeOperators() {
  static const Operator kOperators[] = {
      {"Resize", Resize,
       "With `align_corners` and `scales`, the last corner lies at the unrounded length, as in "
       "ONNX's tests."},
      {"Upsample", Upsample},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
