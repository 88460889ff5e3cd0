#include <numbers>

#include "graph/known_values.h"
#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/fourier.h"

namespace cinter::graph::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Expr Real(const Sym& size) { return ir::Cast(DType::kFloat64, size); }

// a0 - a1 cos(t) + a2 cos(2t), over one turn of t.
Tensor CosineWindow(const Call& c, double a0, double a1, double a2) {
  const Sym size = KnownSize(c[0]);
  return c.builder().Map({size}, [&](const Index& i) {
    const Expr t = Real(i[0]) * kTurn / Real(c.Flag("periodic", true) ? size : size - 1);
    return Cast(c.Type("output_datatype", DType::kFloat32),
                a0 - a1 * Apply(Op::kCos, t) + a2 * Apply(Op::kCos, 2.0 * t));
  });
}

Tensor Dft(const Call& c) {
  const int axis = c[0].Axis(c.opset() < 20 ? c.Int("axis", 1) : c.Has(2) ? KnownInt(c[2]) : -2);
  if (axis == c[0].Axis(-1)) Fail("the last axis holds the real and imaginary parts");
  Ints swap = AxisRange(0, c[0].rank());
  std::swap(swap[axis], swap[c[0].Axis(-2)]);
  Fourier fourier = {c[0].dim(axis), c.Flag("onesided"), c.Flag("inverse")};
  if (fourier.onesided && fourier.inverse) fourier.length = 2 * (fourier.length - 1);
  if (c.Has(1)) fourier.length = KnownSize(c[1]);
  return Transpose(Transform(Transpose(c[0], swap), fourier), swap);
}

Tensor Stft(const Call& c) {
  const Tensor signal = c[0].rank() == 2 ? Unsqueeze(c[0], {2}) : c[0];
  const int64_t step = KnownInt(c[1]);
  if (step < 1) Fail("frame_step cannot be ", step);
  const Sym length = c.Has(3) ? KnownSize(c[3]) : c[2].dim(0);
  const Shape shape = {signal.dim(0), FloorDiv(signal.dim(1) - length, step) + 1, length,
                       signal.dim(2)};
  const Tensor frames = c.builder().View(
      shape, [&](const Index& i) { return signal.At({i[0], i[1] * step + i[2], i[3]}); });
  return Transform(c.Has(2) ? frames * Reshape(c[2], {length, 1}) : frames,
                   {length, c.Flag("onesided", true)});
}

Tensor MelWeightMatrix(const Call& c) {
  const Sym bands = KnownSize(c[0]);
  const Sym length = KnownSize(c[1]);
  const auto scalar = [&](int i) { return Cast(DType::kFloat64, Reshape(c[i], {}).At({})); };
  // The mel scale, but for a factor that cancels.
  const auto pitch = [&](int i) { return Log(1.0 + scalar(i) / 700); };
  const Tensor edges = c.builder().Map({bands + 2}, [&](const Index& i) {
    const Expr hertz =
        700 * (Exp(pitch(3) + Real(i[0]) * (pitch(4) - pitch(3)) / Real(bands + 2)) - 1.0);
    return Floor(Real(length + 1) * hertz / scalar(2));
  });
  return c.builder().Map({FloorDiv(length, 2) + 1, bands}, [&](const Index& i) {
    const Expr bin = Real(i[0]);
    const Expr peak = edges.At({i[1] + 1});
    const Expr foot = Select(Lt(bin, peak), edges.At({i[1]}), edges.At({i[1] + 2}));
    const Expr slope = Select(Eq(foot, peak), Like(bin, 0), Relu((bin - foot) / (peak - foot)));
    return Cast(c.Type("output_datatype", DType::kFloat32),
                Select(Eq(bin, peak), Like(bin, 1), slope));
  });
}

}  // namespace

std::span<const Operator> SignalOperators() {
  static const Operator kOperators[] = {
      {"BlackmanWindow", [](const Call& c) { return CosineWindow(c, 0.42, 0.5, 0.08); }},
      {"DFT", Dft, "A length that varies has a variant for each power of 2 above 64."},
      {"HammingWindow", [](const Call& c) { return CosineWindow(c, 25.0 / 46, 21.0 / 46, 0); }},
      {"HannWindow", [](const Call& c) { return CosineWindow(c, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", MelWeightMatrix},
      {"STFT", Stft, "As DFT, for each frame."},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
