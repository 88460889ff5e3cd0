#include "graph/ops/reductions.h"

#include <limits>

#include "base/error.h"

namespace cinter::graph {
namespace {

// Divides the axes of a tensor into those that are kept and those that are reduced.
struct AxisSplit {
  AxisSplit(Tensor x, const Ints& axes, Dims dims)
      : is_reduced(AxisMask(axes, x.rank())), dims(dims) {
    for (int d = 0; d < x.rank(); ++d) {
      if (is_reduced[d]) reduce_shape.push_back(x.dim(d));
      if (!is_reduced[d] || dims == Dims::kKeep) shape.push_back(is_reduced[d] ? 1 : x.dim(d));
    }
  }

  Index Source(const Index& axes, const Index& reduce_axes) const {
    Index source;
    auto kept = axes.begin();
    auto reduced = reduce_axes.begin();
    for (const bool reduces : is_reduced) {
      source.push_back(reduces ? *reduced++ : *kept);
      if (!reduces || dims == Dims::kKeep) ++kept;
    }
    return source;
  }

  std::vector<bool> is_reduced;
  Dims dims;
  Shape shape;
  Shape reduce_shape;
};

Tensor MinusMaximum(Tensor x, const Ints& axes) { return x - Reduce(Op::kMax, x, axes); }

}  // namespace

Tensor Reduce(Op op, Tensor x, const Ints& axes, Dims dims) {
  const AxisSplit split(x, axes, dims);
  if (Product(split.reduce_shape) == 1) return Reshape(x, split.shape);
  const Tensor wide = Widen(x);
  const auto term = [&](const Index& i, const Index& k) { return wide.At(split.Source(i, k)); };
  return Cast(x.dtype(),
              x.builder().Reduce(OpFor(x.dtype(), op), split.shape, split.reduce_shape, term));
}

Tensor Mean(Tensor x, const Ints& axes, Dims dims) {
  // Narrow integers are widened too, since neither the sum nor the count need fit their type.
  const Tensor wide = IsSigned(x.dtype())     ? Cast(DType::kInt64, x)
                      : IsUnsigned(x.dtype()) ? Cast(DType::kUInt64, x)
                                              : Widen(x);
  const Expr count = Product(AxisSplit(x, axes, dims).reduce_shape);
  return Map(Sum(wide, axes, dims),
             [&](const Expr& sum) { return Cast(x.dtype(), sum / Cast(sum.dtype(), count)); });
}

Tensor LogSumExp(Tensor x, const Ints& axes, Dims dims) {
  const Tensor wide = IsFloat(x.dtype()) ? Widen(x) : Cast(DType::kFloat64, x);
  // An infinite maximum is not subtracted, which would give NaN.
  const Tensor shift = Map(Reduce(Op::kMax, wide, axes), [](const Expr& peak) {
    const Expr infinity = Like(peak, std::numeric_limits<double>::infinity());
    return Select(Lt(Abs(peak), infinity), peak, Like(peak, 0));
  });
  const Tensor result = Cast(x.dtype(), Log(Sum(Exp(wide - shift), axes)) + shift);
  return dims == Dims::kKeep ? result : Squeeze(result, axes);
}

Expr Ranking::Precedes(const Expr& a, const Expr& a_position, const Expr& b,
                       const Expr& b_position) const {
  const auto beats = [&](const Expr& x, const Expr& y) {
    return Or(largest_first ? Gt(x, y) : Lt(x, y),
              nan_first ? And(IsNan(x), Not(IsNan(y))) : And(IsNan(y), Not(IsNan(x))));
  };
  const Expr wins_tie =
      last_position_first ? Gt(a_position, b_position) : Lt(a_position, b_position);
  return Or(beats(a, b), And(Not(beats(b, a)), wins_tie));
}

ir::Reducer Ranking::First(DType dtype) const {
  const Expr worst =
      !nan_first && IsFloat(dtype)
          ? ir::Float(dtype, std::numeric_limits<double>::quiet_NaN())
          : ir::Const(largest_first ? ir::Scalar::Lowest(dtype) : ir::Scalar::Highest(dtype));
  const Expr nowhere = Sym(last_position_first ? -1 : std::numeric_limits<int64_t>::max());
  const std::string name =
      Str(largest_first ? "argmax" : "argmin", last_position_first ? "_last" : "");
  return ir::Reducer::Custom(
      name, {worst, nowhere}, [&](std::span<const Expr> a, std::span<const Expr> b) {
        const Expr take_a = Precedes(a[0], a[1], b[0], b[1]);
        return std::vector{Select(take_a, a[0], b[0]), Select(take_a, a[1], b[1])};
      });
}

Tensor ArgFirst(Tensor x, int64_t axis, const Ranking& ranking, Dims dims) {
  const AxisSplit split(x, {axis}, dims);
  if (x.shapes().Less(x.dim(axis), 1) && Product(split.shape) != 0) {
    Fail("axis ", axis, " is empty");
  }
  const Tensor wide = Widen(x);
  Builder& builder = x.builder();
  if (!ranking.nan_first && IsFloat(wide.dtype())) {
    const auto pair = [&](const Index& i, const Index& k) {
      return std::vector<Expr>{wide.At(split.Source(i, k)), k[0]};
    };
    return builder.Reduce(ranking.First(wide.dtype()), split.shape, split.reduce_shape, pair)[1];
  }
  // Finding the value and then its place takes a third of the instructions that pairs do.
  const Tensor best = Reduce(ranking.largest_first ? Op::kMax : Op::kMin, wide, {axis}, dims);
  const bool is_short = x.shapes().Less(x.dim(axis), std::numeric_limits<int32_t>::max());
  const DType dtype = is_short ? DType::kInt32 : DType::kInt64;
  const Op op = ranking.last_position_first ? Op::kMax : Op::kMin;
  const auto place = [&](const Index& i, const Index& k) {
    const Expr is_best = ir::WithValue(wide.At(split.Source(i, k)), [&](const Expr& value) {
      return Or(Eq(value, best.At(i)), IsNan(value));
    });
    return Select(is_best, ir::Cast(dtype, k[0]), ir::Reducer::Builtin(op, dtype).identity[0]);
  };
  return Cast(DType::kInt64, builder.Reduce(op, split.shape, split.reduce_shape, place));
}

Tensor Softmax(Tensor x, const Ints& axes) {
  const Tensor weights = Exp(MinusMaximum(Widen(x), axes));
  return Cast(x.dtype(), weights / Sum(weights, axes));
}

Tensor LogSoftmax(Tensor x, const Ints& axes) {
  const Tensor shifted = MinusMaximum(Widen(x), axes);
  return Cast(x.dtype(), shifted - Log(Sum(Exp(shifted), axes)));
}

Standardized Standardize(Tensor x, const Ints& axes, double epsilon) {
  const Tensor wide = Widen(x);
  const Tensor mean = Mean(wide, axes);
  Standardized result = RmsNormalize(wide - mean, axes, epsilon);
  result.mean = mean;
  return result;
}

Standardized RmsNormalize(Tensor x, const Ints& axes, double epsilon) {
  const Tensor wide = Widen(x);
  const Tensor variance = Mean(wide * wide, axes);
  const Tensor inverse_deviation = 1.0 / Sqrt(variance + epsilon);
  return {wide * inverse_deviation, {}, variance, inverse_deviation};
}

Tensor Affine(Tensor x, Tensor scale, Tensor bias) {
  const Tensor scaled = x * Cast(x.dtype(), scale);
  return BroadcastTo(bias ? scaled + Cast(x.dtype(), bias) : scaled, x.shape());
}

}  // namespace cinter::graph
