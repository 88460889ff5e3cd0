#include "graph/ops/quantization.h"

#include "base/error.h"
#include "graph/ops/reductions.h"

namespace cinter::graph {
namespace {

// For a float32 and a zero point of at most 16 bits. Every quantised layer ends in this, so it is
// worth its few instructions: adding 1.5 * 2^23 rounds, and leaves the integer in the low bits.
// NaN gives the lowest value.
Expr RoundIntoShort(const Expr& x, const Expr& zero) {
  constexpr double kRounder = 0x1.8p23;
  const auto less_zero = [&](ir::Scalar bound) { return bound.AsDouble() - Cast(x.dtype(), zero); };
  const Expr low = less_zero(ir::Scalar::Lowest(zero.dtype()));
  const Expr high = less_zero(ir::Scalar::Highest(zero.dtype()));
  const Expr raised = Select(Gt(x, low), x, low);
  const Expr rounded = Bitcast(DType::kInt32, Select(Lt(raised, high), raised, high) + kRounder);
  return Cast(zero.dtype(), rounded + Cast(DType::kInt32, zero));
}

}  // namespace

Tensor Unpack(Tensor bytes, int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) Fail("elements of ", bits, " bits are not supported");
  if (bits == 8) return bytes;
  const int last = bytes.Axis(-1);
  const int64_t per_byte = 8 / bits;
  return bytes.builder().Map(
      Replaced(bytes.shape(), last, bytes.dim(last) * per_byte), [&](const Index& i) {
        const Expr byte = bytes.At(Replaced(i, last, FloorDiv(i[last], per_byte)));
        const Expr below = ir::Cast(DType::kUInt8, Mod(i[last], per_byte) * bits);
        return And(ir::Make(Op::kShr, {byte, below}), ir::Int(DType::kUInt8, (1 << bits) - 1));
      });
}

bool IsSingle(Tensor parameter) { return parameter.shapes().Equal(parameter.elements(), 1); }

Tensor Spread(Tensor parameter, Tensor x, int64_t any_axis, int64_t block) {
  if (!parameter) return {};
  if (IsSingle(parameter)) return Reshape(parameter, {});
  const int axis = x.Axis(any_axis);
  if (block == 0) return AlignAt(Reshape(parameter, {x.dim(axis)}), axis, x.rank());
  if (block < 0) Fail("a block size cannot be ", block);
  const Tensor blocks = Reshape(parameter, Replaced(x.shape(), axis, CeilDiv(x.dim(axis), block)));
  return x.builder().View(x.shape(), [&](const Index& i) {
    return blocks.At(Replaced(i, axis, FloorDiv(i[axis], block)));
  });
}

Tensor Centered(Tensor x, Tensor zero) {
  if (!zero) return x;
  const Expr& uniform = zero.info().uniform;
  if (uniform && AsConst(uniform) == AsConst(Like(uniform, 0))) return x;
  const DType dtype = IsFloat(x.dtype()) ? x.dtype() : DType::kInt32;
  const Tensor difference =
      Map(x, zero, [&](const Expr& a, const Expr& b) { return Cast(dtype, a) - Cast(dtype, b); });
  return BroadcastTo(difference, x.shape());
}

Tensor Dequantize(Tensor x, Tensor scale, Tensor zero) {
  return Map(Centered(x, zero), Widen(scale),
             [](const Expr& a, const Expr& b) { return Cast(b.dtype(), a) * b; });
}

Tensor RoundInto(DType dtype, Tensor x, Tensor zero) {
  const Tensor wide = Widen(x);
  if (wide.dtype() == DType::kFloat32 && IsInteger(dtype) && SizeOf(dtype) <= 2) {
    return Map(wide, zero ? Cast(dtype, zero) : x.builder().Full({}, ir::Int(dtype, 0)),
               RoundIntoShort);
  }
  return Cast(dtype, zero ? Round(wide) + Cast(wide.dtype(), zero) : Round(wide));
}

Quantized QuantizeDynamically(Tensor x) {
  const Ints all = AxisRange(0, x.rank());
  const Tensor low = Min(Reduce(Op::kMin, x, all, Dims::kDrop), Like(x, 0));
  const Tensor range = Relu(Reduce(Op::kMax, x, all, Dims::kDrop)) - low;
  const Tensor scale =
      Map(range, [](const Expr& r) { return Select(Eq(r, Like(r, 0)), Like(r, 1), r / 255); });
  const Tensor zero = RoundInto(DType::kUInt8, -low / scale, {});
  return {RoundInto(DType::kUInt8, x / scale, zero), scale, zero};
}

Tensor RoundBlocksToBytes(Tensor x, int64_t block) {
  constexpr double kHighest = 127;
  const int last = x.Axis(-1);
  const Sym count = CeilDiv(x.dim(last), block);
  const Shape none(x.rank(), 0);
  const Padding tail = {none, Replaced(none, last, count * block - x.dim(last))};
  const Tensor blocks = Reshape(Widen(Pad(x, tail, ir::Int(x.dtype(), 0))),
                                Inserted(Replaced(x.shape(), last, block), last, count));
  const Tensor peaks = Reduce(Op::kMax, Abs(blocks), {-1}, Dims::kDrop);
  const Tensor steps = Map(peaks, [](const Expr& peak) {
    return Select(Eq(peak, Like(peak, 0)), Like(peak, 0), kHighest / peak);
  });
  const Tensor bytes = RoundInto(DType::kInt8, Widen(x) * Spread(steps, x, last, block), {});
  return Dequantize(bytes, Spread(peaks / kHighest, x, last, block), {});
}

}  // namespace cinter::graph
