#include "graph/onnx/operator.h"
#include "graph/ops/reductions.h"
#include "graph/ops/window.h"

namespace cinter::graph::onnx {
namespace {

double Epsilon(const Call& c) { return c.Float("epsilon", 1e-5); }

Ints TrailingAxes(const Call& c) { return AxisRange(c[0].Axis(c.Int("axis", -1)), c[0].rank()); }

// Input `i`, in the type of `x` and lined up with its channels.
Tensor PerChannel(const Call& c, int i, Tensor x) {
  return AlignAt(Cast(x.dtype(), c[i]), 1, x.rank());
}

std::vector<Tensor> LayerNormalization(const Call& c) {
  const Standardized x = Standardize(c[0], TrailingAxes(c), Epsilon(c));
  const DType stash_type = c.Type("stash_type", DType::kFloat32);
  return {Cast(c[0].dtype(), Affine(x.value, c[1], c.Optional(2))), Cast(stash_type, x.mean),
          Cast(stash_type, x.inverse_deviation)};
}

std::vector<Tensor> BatchNormalization(const Call& c) {
  const Tensor x = Widen(c[0].rank() == 1 ? Unsqueeze(c[0], {1}) : c[0]);
  const auto result = [&](Tensor y) { return Reshape(Cast(c[0].dtype(), y), c[0].shape()); };
  if (!c.Flag("training_mode")) {
    const Tensor scale = PerChannel(c, 1, x) / Sqrt(PerChannel(c, 4, x) + Epsilon(c));
    return {result(Affine(x - PerChannel(c, 3, x), scale, PerChannel(c, 2, x)))};
  }
  Ints axes = AxisRange(2, x.rank());
  axes.push_back(0);
  const Standardized batch = Standardize(x, axes, Epsilon(c));
  const double momentum = c.Float("momentum", 0.9);
  const auto running = [&](Tensor before, Tensor now) {
    return before * momentum + Cast(before.dtype(), Squeeze(now, axes)) * (1 - momentum);
  };
  return {result(Affine(batch.value, PerChannel(c, 1, x), PerChannel(c, 2, x))),
          running(c[3], batch.mean), running(c[4], batch.variance)};
}

Tensor InstanceNormalization(const Call& c) {
  const Tensor x = Standardize(c[0], AxisRange(2, c[0].rank()), Epsilon(c)).value;
  return Cast(c[0].dtype(), Affine(x, PerChannel(c, 1, x), PerChannel(c, 2, x)));
}

// Scale and bias are per group before opset 21, and per channel from then on.
Tensor GroupNormalization(const Call& c) {
  const Shape& shape = c[0].shape();
  const int64_t groups = c.Count("num_groups");
  const Shape channels = {groups, FloorDiv(c[0].dim(1), groups)};
  const Tensor grouped = Reshape(c[0], Join({Head(shape, 1), channels, From(shape, 2)}));
  const Tensor x = Standardize(grouped, AxisRange(2, grouped.rank()), Epsilon(c)).value;
  const auto aligned = [&](Tensor t) {
    return AlignAt(c.opset() < 21 ? t : Reshape(t, channels), 1, x.rank());
  };
  return Reshape(Cast(c[0].dtype(), Affine(x, aligned(c[1]), aligned(c[2]))), shape);
}

Tensor LpNormalization(const Call& c) {
  const Tensor x = Widen(c[0]);
  const Ints axes = {c.Int("axis", -1)};
  const int64_t p = c.Int("p", 2);
  if (p != 1 && p != 2) Fail("p cannot be ", p);
  return Map(x, p == 1 ? Sum(Abs(x), axes) : Sqrt(Sum(x * x, axes)),
             [&](const Expr& e, const Expr& norm) {
               return Cast(c[0].dtype(), Select(Eq(norm, Like(norm, 0)), Like(e, 0), e / norm));
             });
}

Tensor MeanVarianceNormalization(const Call& c) {
  // The two flags are those of opsets before 9.
  const Ints axes = c.IntList("axes", c.Flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3});
  const Standardized x = Standardize(c[0], axes, 0);
  const Tensor centered = Widen(c[0]) - x.mean;
  return Cast(c[0].dtype(),
              c.Flag("normalize_variance", true) ? centered / (Sqrt(x.variance) + 1e-9) : centered);
}

Tensor LocalResponseNormalization(const Call& c) {
  const Tensor x = Widen(c[0]);
  const int64_t size = c.Count("size");
  Window window{std::vector<Window::Axis>(x.Axis(-1), {.size = 1})};
  window.axes.at(x.Axis(1) - 1) = {.size = size, .before = (size - 1) / 2, .after = size / 2};
  const Tensor squares = Squeeze(Pool(Op::kAdd, Unsqueeze(x * x, {1}), window), {1});
  return Map(x, squares, [&](const Expr& e, const Expr& sum) {
    const Expr base = c.Float("bias", 1) + c.Float("alpha", 1e-4) / size * sum;
    return Cast(c[0].dtype(), e / Pow(base, Like(base, c.Float("beta", 0.75))));
  });
}

}  // namespace

std::vector<Tensor> RmsNormalization(const Call& c) {
  const Standardized x = RmsNormalize(c[0], TrailingAxes(c), Epsilon(c));
  return {Cast(c[1].dtype(), Affine(x.value, c[1], {})),
          Cast(c.Type("stash_type", DType::kFloat32), x.inverse_deviation)};
}

std::span<const Operator> NormalizationOperators() {
  static const Operator kOperators[] = {
      {"BatchNormalization", BatchNormalization},
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", InstanceNormalization},
      {"LRN", LocalResponseNormalization},
      {"LayerNormalization", LayerNormalization},
      {"LpNormalization", LpNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"RMSNormalization", RmsNormalization},
      {"SimplifiedLayerNormalization", RmsNormalization,
       "Not in the standard, but saved in its domain."},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
