#include "graph/ops/fourier.h"

#include <bit>
#include <numbers>

#include "base/error.h"
#include "graph/ops/contractions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/views.h"

// The functions here take and give [rows, points, parts]. `sign` is that of the exponent.
namespace cinter::graph {
namespace {

constexpr int64_t kLongestProduct = 512;  // Up to here, one product is the fastest.
constexpr int64_t kLongestFactor = 64;    // Of a transform that is longer.

Expr Real(const Sym& size) { return ir::Cast(DType::kFloat64, size); }

// What a turn by `steps` / `length` takes from one part of a number to another.
Expr Turn(const Sym& steps, const Sym& length, int sign, const Sym& from, const Sym& to) {
  const Expr angle = Real(Mod(steps, length)) * (sign * 2 * std::numbers::pi) / Real(length);
  return Select(ir::Eq(from, to), Apply(Op::kCos, angle), Apply(Op::kSin, angle) * Real(to - from));
}

// Gives the leading points and parts of the result, as many as `to` says.
Tensor ByProduct(Tensor x, const Sym& length, int sign, const Shape& to) {
  const Shape from = From(x.shape(), 1);
  const Tensor matrix = x.builder().Map(Join({from, to}), [&](const Index& i) {
    return Cast(Widened(x.dtype()), Turn(i[0] * i[2], length, sign, i[1], i[3]));
  });
  return Reshape(
      MatMul(Reshape(x, {x.dim(0), Product(from)}), Reshape(matrix, {Product(from), Product(to)})),
      Inserted(to, 0, x.dim(0)));
}

// The product of complex numbers, with the same `factors` for each row. `x` may be real.
Tensor Times(Tensor x, Tensor factors) {
  const int last = x.rank() - 1;
  return x.builder().Map(Replaced(x.shape(), last, 2), [&](const Index& i) {
    const auto factor = [&](const Sym& part) {
      return factors.At(From(Replaced(i, last, part), 1));
    };
    Expr of_real = x.At(Replaced(i, last, 0)) * factor(i[last]);
    if (x.dim(last) == 1) return of_real;
    const Expr of_imaginary = x.At(Replaced(i, last, 1)) * factor(1 - i[last]);
    return Select(ir::Eq(i[last], Sym(0)), of_real - of_imaginary, of_real + of_imaginary);
  });
}

Tensor PaddedTo(Tensor x, const Sym& points) {
  return Pad(x, {Shape(3), {0, points - x.dim(1), 0}}, ir::Int(x.dtype(), 0));
}

// The divisor of `length` for the first of two steps, or 1 if it is a prime.
int64_t FirstFactor(int64_t length) {
  int64_t best = 1;
  for (int64_t d = 2; d * d <= length && (d <= kLongestFactor || best == 1); ++d) {
    if (length % d == 0) best = d;
  }
  return best;
}

Tensor InSteps(Tensor x, int sign);

// Cooley and Tukey's method: transforms down the columns of a matrix, turns each result, and
// transforms along the rows.
Tensor ByFactors(Tensor x, int64_t first, int sign) {
  const Sym& rows = x.dim(0);
  const int64_t second = x.dim(1).value() / first;
  const auto across = [&](Tensor y, const Sym& a, const Sym& b) {
    const Tensor swapped = Transpose(Reshape(y, {rows, a, b, y.dim(-1)}), {0, 2, 1, 3});
    return Reshape(InSteps(Reshape(swapped, {rows * b, a, y.dim(-1)}), sign), {rows, b, a, 2});
  };
  const Tensor turns = x.builder().Map({second, first, 2}, [&](const Index& i) {
    return Cast(x.dtype(), Turn(i[0] * i[1], x.dim(1), sign, 0, i[2]));
  });
  const Tensor result = across(Times(across(x, first, second), turns), second, first);
  return Reshape(Transpose(result, {0, 2, 1, 3}), {rows, x.dim(1), 2});
}

// Bluestein's method, for a prime length or one that varies: between two products with a chirp,
// the transform is a convolution, which transforms of a power of two can do.
Tensor ByConvolution(Tensor x, int sign) {
  const Sym& length = x.dim(1);
  const auto room =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(x.shapes().ValueOf(2 * length - 1)));
  x.shapes().LessEqual(2 * length - 1, room);
  const auto chirp_at = [&](const Sym& k, int its_sign, const Sym& part) {
    return Turn(k * k, 2 * length, its_sign, 0, part);
  };
  const Tensor chirp = x.builder().Map(
      {length, 2}, [&](const Index& i) { return Cast(x.dtype(), chirp_at(i[0], sign, i[1])); });
  const Tensor filter = x.builder().Map({1, room, 2}, [&](const Index& i) {
    return Cast(x.dtype(), chirp_at(Min(i[1], room - i[1]), -sign, i[2]) / Real(room));
  });
  const Tensor spectrum =
      Times(InSteps(PaddedTo(Times(x, chirp), room), -1), Squeeze(InSteps(filter, -1), {0}));
  return Times(Slice(InSteps(spectrum, 1), 1, 0, length), chirp);
}

Tensor InSteps(Tensor x, int sign) {
  const Sym& length = x.dim(1);
  if (!length.is_constant()) return ByConvolution(x, sign);
  const int64_t first = length.value() <= kLongestFactor ? 1 : FirstFactor(length.value());
  if (first > 1) return ByFactors(x, first, sign);
  if (length.value() > kLongestProduct) return ByConvolution(x, sign);
  return ByProduct(x, length, sign, {length, 2});
}

}  // namespace

Tensor Transform(Tensor x, const Fourier& fourier) {
  const auto& [length, onesided, inverse] = fourier;
  ShapeEnv& shapes = x.shapes();
  if (shapes.Less(length, 1)) Fail("the length cannot be ", shapes.Describe(length));
  if (shapes.Less(2, x.dim(-1))) Fail("the last axis must have size 1 or 2");
  const Sym half = FloorDiv(length, 2) + 1;
  const bool to_real = inverse && onesided;
  const Shape batch = Head(x.shape(), x.rank() - 2);
  const Sym points = shapes.Min(x.dim(-2), to_real ? half : length);
  const Shape to = {onesided && !inverse ? half : length, to_real ? 1 : 2};

  Tensor rows = Widen(Reshape(Slice(x, -2, 0, points), {Product(batch), points, x.dim(-1)}));
  if (inverse) {
    rows = rows * x.builder().Map({points, 1}, [&](const Index& i) {
      // In half a spectrum, a point also stands for its mirror image unless it is its own.
      const Expr has_twin = And(ir::Bool(onesided), ir::Ne(Mod(2 * i[0], length), Sym(0)));
      return Cast(rows.dtype(), Select(has_twin, Real(2), Real(1)) / Real(length));
    });
  }
  const int sign = inverse ? 1 : -1;
  // The matrix for a length that varies is computed in each run.
  if (shapes.LessEqual(length, length.is_constant() ? kLongestProduct : kLongestFactor)) {
    rows = ByProduct(rows, length, sign, to);
  } else {
    shapes.Fix(x.dim(-1));
    rows = Slice(InSteps(PaddedTo(rows, length), sign), WholeRanges(Inserted(to, 0, rows.dim(0))));
  }
  return Cast(x.dtype(), Reshape(rows, Join({batch, to})));
}

}  // namespace cinter::graph
