#include <bit>
#include <cmath>
#include <numbers>

#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/ordered.h"

// A random element is a hash of its offset and the node's seed, so it fuses like any other map,
// and is the same in every run and with any number of threads.
namespace cinter::graph::onnx {
namespace {

constexpr int kFractionBits = 24;  // As many as a float32 holds.

Expr Word(uint64_t value) { return ir::Int(DType::kUInt64, static_cast<int64_t>(value)); }
Expr ShiftRight(const Expr& x, int bits) { return Make(Op::kShr, {x, Word(bits)}); }

// The finalizer of SplitMix64.
Expr Mix(Expr x) {
  x = Make(Op::kXor, {x, ShiftRight(x, 30)}) * Word(0xbf58476d1ce4e5b9);
  x = Make(Op::kXor, {x, ShiftRight(x, 27)}) * Word(0x94d049bb133111eb);
  return Make(Op::kXor, {x, ShiftRight(x, 31)});
}

// Nodes without a seed differ by their names. In a script, the operands from the second on are the
// counters of the loops around the node.
Expr SeedOf(const Call& c) {
  Expr seed = Word(0);
  if (c.Find("seed")) {
    seed = Mix(Word(std::bit_cast<uint64_t>(c.Float("seed", 0))));
  } else {
    for (const unsigned char letter : c.node_name()) seed = Mix(seed + Word(letter));
  }
  for (int i = 1; c.Has(i); ++i) seed = Mix(seed + Cast(DType::kUInt64, Reshape(c[i], {}).At({})));
  return seed;
}

// In [0, 1), from the highest bits.
Expr Fraction(const Expr& bits) {
  const Expr high = Cast(DType::kInt32, ShiftRight(bits, 64 - kFractionBits));
  return Cast(DType::kFloat32, high) * std::ldexp(1.0, -kFractionBits);
}

Expr Uniform(const Call& c, const Expr& bits) {
  const double low = c.Float("low", 0);
  return low + Fraction(bits) * (c.Float("high", 1) - low);
}

// By the Box-Muller transform.
Expr Normal(const Call& c, const Expr& bits) {
  const Expr radius = Sqrt(-2.0 * Log(1.0 - Fraction(bits)));
  const Expr angle = Fraction(Make(Op::kShl, {bits, Word(kFractionBits)})) * (2 * std::numbers::pi);
  return c.Float("mean", 0) + radius * Apply(Op::kCos, angle) * c.Float("scale", 1);
}

using Draw = Expr (*)(const Call&, const Expr& bits);

Tensor DrawEach(const Call& c, Draw draw, DType dtype, const Shape& shape) {
  const Expr seed = SeedOf(c);
  return c.builder().Map(shape, [&](const Index& i) {
    const Expr step = Cast(DType::kUInt64, Expr(OffsetOf(i, shape) + 1));
    return Cast(dtype, draw(c, Mix(seed + step * Word(0x9e3779b97f4a7c15))));
  });
}

template <Draw draw>
Tensor Random(const Call& c) {
  const Shape shape = c.Has(0) ? c[0].shape() : c.SizesFrom("shape").value_or(Shape());
  const DType dtype = c.Type("dtype", c.Has(0) ? c[0].dtype() : DType::kFloat32);
  if (!IsFloat(dtype)) Fail("random numbers cannot be ", dtype);
  return DrawEach(c, draw, dtype, shape);
}

Tensor Bernoulli(const Call& c) {
  const Tensor chance = Widen(c[0]);
  return Cast(c.Type("dtype", c[0].dtype()),
              Apply(Op::kLt, DrawEach(c, Uniform, chance.dtype(), chance.shape()), chance));
}

// The class of a draw is the number of running totals that it has passed.
Tensor Multinomial(const Call& c) {
  const Tensor totals = Scan(Op::kAdd, Softmax(Widen(c[0]), {1}), 1);
  const Shape shape = {totals.dim(0), c.Count("sample_size", 1), 1};
  const Tensor draws = DrawEach(c, Uniform, totals.dtype(), shape) *
                       Unsqueeze(Slice(totals, 1, totals.dim(1) - 1, 1), {1});
  const Tensor has_passed = Apply(Op::kLe, Unsqueeze(totals, {1}), draws);
  return Sum(Cast(c.Type("dtype", DType::kInt32), has_passed), {2}, Dims::kDrop);
}

}  // namespace

std::span<const Operator> RandomOperators() {
  static const Operator kOperators[] = {
      {"Bernoulli", Bernoulli},           {"Multinomial", Multinomial},
      {"RandomNormal", Random<Normal>},   {"RandomNormalLike", Random<Normal>},
      {"RandomUniform", Random<Uniform>}, {"RandomUniformLike", Random<Uniform>},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
