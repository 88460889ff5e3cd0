#include "fusion/packed_weights.h"

#include <algorithm>
#include <bit>

#include "cinn_ir/loads.h"
#include "cinn_ir/visit.h"
#include "fusion/quantized_operand.h"
#include "fusion/replace_loads.h"

namespace cinter::fusion {
namespace {

using ir::Computation;
using ir::Expr;
using ir::Op;
using Kind = graph::Primitive::Kind;

constexpr int kBitsPerWord = 32;
// The products that are summed as integers before they are scaled.
constexpr int64_t kIntegerBlock = 32;

// Unfolds the maps and views in `e` down to the loads that `stays` accepts, and to weights.
Expr Expand(const Splicer& splicer, const Expr& e, absl::FunctionRef<bool(const Expr&)> stays) {
  if (e.op() == Op::kLoad && !stays(e) && !splicer.IsConstant(e->buffer)) {
    if (const Expr value = splicer.Unfold(e)) return Expand(splicer, value, stays);
  }
  return ir::MapArgs(e, [&](const Expr& arg) { return Expand(splicer, arg, stays); });
}

Expr ExpandFully(const Splicer& splicer, const Expr& e) {
  return Expand(splicer, e, [](const Expr&) { return false; });
}

// The bits that hold every value of an 8-bit expression, as a power of two of at least 2.
int BitsOf(const Expr& byte) {
  const std::optional<ir::Scalar> constant =
      byte->args.size() == 2 ? AsConst(byte.arg(1)) : std::nullopt;
  if (!constant || constant->AsInt() < 0) return 8;
  const auto value = static_cast<uint64_t>(constant->AsInt());
  uint64_t bits = 8;
  if (byte.op() == Op::kShr && value < 8) bits = 8 - value;
  if (byte.op() == Op::kAnd) bits = std::bit_width(value) + (IsSigned(byte.dtype()) ? 1 : 0);
  return static_cast<int>(std::bit_ceil(std::max<uint64_t>(bits, 2)));
}

// The reduce axis in blocks: k = block * size + offset.
struct Blocks {
  Blocks(const Sym& k, int64_t size)
      : k(k), block(Sym::Index("block", FloorDiv(k.extent(), size))), size(size) {}

  Expr At(const Expr& e, const Sym& offset) const {
    return ir::Substitute(e, SymMap{{k, block * size + offset}});
  }
  bool IsUniform(const Expr& e) const {
    const Sym offset = Sym::Index("offset", size);
    return !Uses(At(e, offset), offset);
  }

  Sym k;
  Sym block;
  int64_t size;
};

class Rewriter {
 public:
  Rewriter(Splicer& splicer, const Computation& sum, const Expr& code)
      : splicer_(splicer),
        sum_(sum),
        code_(code),
        value_(ExpandFully(splicer, code)),
        bits_(BitsOf(value_)),
        per_word_(kBitsPerWord / bits_) {}

  // The left factor stays as it is, and the right one keeps its formula.
  bool TryInFloats(const Expr& weight) {
    const Sym& k = sum_.reduce_axes[0];
    const Expr rest = ExpandFully(splicer_, ReplaceAll(weight, code_, ir::Var("c", code_.dtype())));
    int64_t size = k.extent().value() & -k.extent().value();
    while (size >= per_word_ && !Blocks(k, size).IsUniform(rest)) size /= 2;
    if (size < per_word_) return false;
    const Blocks blocks(k, size);
    const Sym word = Sym::Index("word", size / per_word_);
    const Sym place = Sym::Index("place", per_word_);

    // Stored with a sign, a field needs no subtraction if the zero point is in the middle.
    bool is_centred = false;
    ir::ForEachExpr(weight, [&](const Expr& e) { is_centred = is_centred || IsCentredCode(e); });
    const Expr middle = Int32(is_centred && !IsSigned(code_.dtype()) ? 1 << (bits_ - 1) : 0);
    const Expr words = Pack(blocks, word, middle, [&](const Sym& p) { return p * bits_; });
    const Expr field =
        is_centred || IsSigned(code_.dtype()) ? SignedField(words, place) : Field(words, place);
    const Expr left = blocks.At(sum_.values[0].arg(0), word * per_word_ + place);
    Finish(left * Decode(weight, blocks, field, middle), {blocks.block, word, place});
    return true;
  }

  bool TryInIntegers() {
    const Sym& k = sum_.reduce_axes[0];
    const std::optional<QuantizedOperand> a = MatchQuantized(splicer_, sum_.values[0].arg(0));
    const std::optional<QuantizedOperand> w = MatchQuantized(splicer_, sum_.values[0].arg(1));
    if (!a || !w || a->inside || w->inside || !a->scale || !IsSigned(a->byte.dtype()) ||
        !IsZero(a->zero) || IsSigned(code_.dtype()) || Mod(k.extent(), kIntegerBlock) != 0) {
      return false;
    }
    const Blocks blocks(k, kIntegerBlock);
    const auto expanded = [&](const Expr& e) { return Expand(splicer_, e, IsByte); };
    const Expr zero = expanded(w->zero);
    // The left scale is read through the view that repeats it, and no further.
    const Expr left_scale = splicer_.Unfold(a->scale) ? splicer_.Unfold(a->scale) : a->scale;
    const Expr scale = left_scale * expanded(w->scale);
    if (!blocks.IsUniform(ExpandFully(splicer_, zero)) || !blocks.IsUniform(scale)) return false;
    const Expr exact = DotOfBlock(a->byte, blocks, Correction(a->byte, zero, blocks));
    Finish(ir::Cast(DType::kFloat32, exact) * blocks.At(scale, 0), {blocks.block});
    return true;
  }

 private:
  static Expr Places(const Sym& count) { return ir::Cast(DType::kInt32, count); }
  Expr Mask() const { return Int32((1 << bits_) - 1); }

  Expr Field(const Expr& word, const Sym& place) const {
    return And(ir::Make(Op::kShr, {word, Places(place * bits_)}), Mask());
  }
  Expr SignedField(const Expr& word, const Sym& place) const {
    const Expr on_top = ir::Make(Op::kShl, {word, Places(kBitsPerWord - (place + 1) * bits_)});
    return ir::Make(Op::kShr, {on_top, Places(kBitsPerWord - bits_)});
  }

  bool IsCastCode(const Expr& e) const { return e.op() == Op::kCast && Identical(e.arg(0), code_); }
  bool IsCentredCode(const Expr& e) const {
    return e.op() == Op::kSub && e.dtype() == DType::kInt32 && IsCastCode(e.arg(0));
  }

  // Adds the words that hold code - `offset`. `position` gives the lowest bit of each place.
  Expr Pack(const Blocks& blocks, const Sym& word, const Expr& offset,
            absl::FunctionRef<Sym(const Sym&)> position) {
    const Sym place = Sym::Index("place", per_word_);
    const Expr code = ir::Cast(DType::kInt32, blocks.At(value_, word * per_word_ + place));
    const Expr field = And(code - offset, Mask());
    std::vector<Sym> axes = ir::AxesUsedBy(code_, sum_.axes);
    axes.insert(axes.end(), {blocks.block, word});
    return splicer_.Add(Kind::kReduce, "words", axes,
                        ir::Make(Op::kShl, {field, Places(position(place))}), {place});
  }

  // `e` for one block, where the code is `field` + `middle`. Zero points are unpacked at load.
  Expr Decode(const Expr& e, const Blocks& blocks, const Expr& field, const Expr& middle) {
    const auto decode = [&](const Expr& arg) { return Decode(arg, blocks, field, middle); };
    if (IsCentredCode(e)) return field - (decode(e.arg(1)) - middle);
    if (IsCastCode(e) || Identical(e, code_)) return ir::Cast(e.dtype(), field + middle);
    if (e.op() == Op::kIndex) return blocks.At(e, 0);
    if (e.op() != Op::kLoad || splicer_.IsConstant(e->buffer)) return ir::MapArgs(e, decode);
    const Expr value = blocks.At(ExpandFully(splicer_, e), 0);
    std::vector<Sym> axes = sum_.axes;
    axes.push_back(blocks.block);
    return splicer_.AddAtLoad("zeros", ir::AxesUsedBy(value, axes), value);
  }

  // -zero times the sum of the block's bytes, with a constant zero point taken into that sum.
  Expr Correction(const Expr& byte, const Expr& zero, const Blocks& blocks) {
    const Sym offset = Sym::Index("offset", blocks.size);
    const Expr term = ir::Cast(DType::kInt32, blocks.At(byte, offset));
    std::vector<Sym> axes = ir::AxesUsedBy(byte, sum_.axes);
    axes.push_back(blocks.block);
    const Expr sums = splicer_.Add(Kind::kReduce, "block_sums", axes, term, {offset});
    if (AsConst(zero)) return splicer_.Add(Kind::kMap, "offsets", axes, sums * -zero);
    return splicer_.Add(Kind::kMap, "offsets", axes, -sums) * Decode(zero, blocks, {}, {});
  }

  // The block's products, added to `total`. Four neighbouring codes lie in the four bytes of a
  // word, so one shift and one mask give them.
  Expr DotOfBlock(const Expr& byte, const Blocks& blocks, Expr total) {
    const Sym word = Sym::Index("word", blocks.size / per_word_);
    const Expr words = Pack(blocks, word, Int32(0), [&](const Sym& p) {
      return Mod(p, kBytesPerWord) * 8 + FloorDiv(p, kBytesPerWord) * bits_;
    });
    for (int64_t first = 0; first < blocks.size; first += kBytesPerWord) {
      Expr codes = ir::Substitute(words, SymMap{{word, first / per_word_}});
      if (const int64_t below = first % per_word_ / kBytesPerWord * bits_; below > 0)
        codes = ir::Make(Op::kShr, {codes, Int32(below)});
      if (bits_ < 8) codes = And(codes, Int32(0x01010101) * Mask());
      total = ir::Make(Op::kDot4,
                       {codes, WordAt(byte, blocks.k, blocks.block * blocks.size + first), total});
    }
    return total;
  }

  void Finish(const Expr& term, std::vector<Sym> summed) {
    splicer_.Finish(Kind::kContract,
                    {sum_.outputs, sum_.axes, {term}, std::move(summed), sum_.reducer});
  }

  Splicer& splicer_;
  const Computation& sum_;
  Expr code_;   // The 8-bit load that the right factor is computed from.
  Expr value_;  // The same, in terms of weights.
  int bits_;
  int64_t per_word_;
};

// Of the 8-bit loads in `weight`, the first is the code. Any other is a zero point. Null if there
// is none, or if a guard or a gather stands in the way of loading ahead.
Expr CodeIn(const Expr& weight) {
  Expr code;
  bool is_plain = true;
  ir::ForEachExpr(weight, [&](const Expr& e) {
    const bool loads_byte = e.op() == Op::kLoad && IsByte(e);
    is_plain = is_plain && e.op() != Op::kIf && (!loads_byte || IsDirectLoad(e));
    if (!code && loads_byte) code = e;
  });
  return is_plain ? code : Expr();
}

bool TryToRewrite(Splicer& splicer, const Computation& sum) {
  if (sum.output().dtype() != DType::kFloat32 || sum.where || sum.reduce_axes.size() != 1 ||
      !sum.reduce_axes[0].extent().is_constant()) {
    return false;
  }
  const Expr& right = sum.values[0].arg(1);
  if (!splicer.DecodesWeights(right)) return false;
  const Expr weight = Expand(splicer, right, IsByte);
  const Expr code = CodeIn(weight);
  if (!code || !Uses(code, sum.reduce_axes[0])) return false;
  Rewriter rewriter(splicer, sum, code);
  return rewriter.TryInIntegers() || rewriter.TryInFloats(weight);
}

}  // namespace

graph::Graph PackNarrowWeights(graph::Graph graph) {
  return Splicer::Run(std::move(graph), TryToRewrite);
}

}  // namespace cinter::fusion
