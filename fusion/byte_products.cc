#include "fusion/byte_products.h"

#include <algorithm>
#include <limits>

#include "cinn_ir/visit.h"
#include "fusion/quantized_operand.h"

namespace cinter::fusion {
namespace {

using ir::Computation;
using ir::Expr;
using ir::Op;
using Kind = graph::Primitive::Kind;

// The most terms whose sum surely fits an int32, however far the bytes are from their zero points.
constexpr int64_t kMaxTerms = std::numeric_limits<int32_t>::max() / (255 * 255);

// The tensor's element that a factor reads, before any cast.
Expr LoadOf(const Expr& factor) { return factor.op() == Op::kCast ? factor.arg(0) : factor; }

// Whether the zero point and the scale are the same for all terms of the sum.
bool HasFixedParameters(const QuantizedOperand& operand, const Computation& sum) {
  return ir::AxesUsedBy(operand.zero, sum.reduce_axes).empty() &&
         (!operand.scale || ir::AxesUsedBy(operand.scale, sum.reduce_axes).empty());
}

// The one dimension along which the load steps with `axis`.
std::optional<int> DimensionAlong(const Expr& load, const Sym& axis) {
  const auto uses_it = [&](const Expr& index) { return Uses(index, axis); };
  if (load.op() != Op::kLoad || std::ranges::count_if(load->args, uses_it) != 1)
    return std::nullopt;
  const auto index = std::ranges::find_if(load->args, uses_it);
  if (CoefficientOf(AsSym(*index).value_or(0), axis) != Sym(1)) return std::nullopt;
  return index - load->args.begin();
}

class Rewriter {
 public:
  Rewriter(Splicer& splicer, const Computation& sum)
      : splicer_(splicer),
        sum_(sum),
        k_(sum.reduce_axes[0]),
        word_(Sym::Index("word", CeilDiv(k_.extent(), kBytesPerWord))),
        by_word_(sum.reduce_axes.begin() + 1, sum.reduce_axes.end()) {
    by_word_.push_back(word_);
  }

  // `dimension` is where the words run in the tensor that the left factor reads.
  void Run(QuantizedOperand a, const QuantizedOperand& w, int dimension) {
    a = AsUnsigned(a);
    const bool fills_words = k_.extent() == 1 || Mod(k_.extent(), kBytesPerWord) == 0;
    if (!fills_words || (a.inside && (!IsZero(a.zero) || Uses(a.inside, k_)))) Copy(a, dimension);
    const Expr shift = Int32(IsSigned(w.byte.dtype()) ? 0 : 128);
    const Expr weight = ir::Cast(DType::kInt32, w.byte) - shift;
    const Expr dot = ir::Make(Op::kDot4, {WordsOf(a.byte), PackWeights(weight), Int32(0)});

    // Sums that a zero point of 0 makes needless are dropped later.
    const Expr weight_zero = w.zero - shift;
    const Expr row_sums = SumOf("row_sums", ir::Cast(DType::kInt32, a.byte), a.inside);
    const Expr offsets = AsConst(a.zero) && !IsZero(a.zero) ? SumOf("offsets", a.zero * weight)
                                                            : a.zero * SumOf("weight_sums", weight);
    const Expr terms = ir::Cast(DType::kInt32, Product(ir::ExtentsOf(sum_.reduce_axes)));
    Expr value = splicer_.Add(Kind::kContract, "dots", sum_.axes, dot, by_word_, a.inside) -
                 offsets - weight_zero * (row_sums - terms * a.zero);
    if (a.scale) value = ir::Cast(DType::kFloat32, value) * ScaleOf(a.scale * w.scale);
    splicer_.Finish(Kind::kMap, {sum_.outputs, sum_.axes, {value}});
  }

 private:
  // Moves the byte and its zero point by 128, which leaves their difference as it is.
  QuantizedOperand AsUnsigned(QuantizedOperand operand) {
    if (!IsSigned(operand.byte.dtype())) return operand;
    operand.byte = splicer_.LoadConverted(operand.byte, [](const Expr& byte) {
      return ir::Make(Op::kXor, {ir::Cast(DType::kUInt8, byte), ir::Int(DType::kUInt8, 128)});
    });
    operand.zero = operand.zero + Int32(128);
    return operand;
  }

  // Leads the operand to a copy that is padded with its zero point, and has room for the last word.
  void Copy(QuantizedOperand& operand, int dimension) {
    const Expr load = LoadOf(sum_.values[0].arg(0));
    Shape shape = load->buffer.shape();
    const Sym channels = shape[dimension];
    if (k_.extent() != 1)
      shape[dimension] = channels + word_.extent() * kBytesPerWord - k_.extent();
    const std::vector<Sym> axes = ir::AxesFor(shape);
    const QuantizedOperand source =
        AsUnsigned(MatchQuantized(splicer_, ir::Load(load->buffer, axes)).value());
    const Expr exists = ir::Lt(axes[dimension], channels);
    const Expr value =
        ir::IfThenElse(source.inside ? And(exists, source.inside) : exists, source.byte,
                       ir::Cast(DType::kUInt8, source.inside ? source.zero : Int32(0)));
    operand.byte = ir::Load(splicer_.Add(Kind::kView, "padded", axes, value)->buffer, load->args);
    operand.inside = {};
  }

  Sym PositionOf(const Sym& place) const { return word_ * kBytesPerWord + place; }

  // What lies past the last byte meets weights of 0. A depthwise convolution has one byte a word.
  Expr WordsOf(const Expr& byte) const {
    if (k_.extent() != 1) return WordAt(byte, k_, PositionOf(0));
    return ir::Cast(DType::kInt32, ir::Substitute(byte, SymMap{{k_, 0}}));
  }

  // Each word is summed from its bytes, since a reduction runs at load even where it enlarges.
  Expr PackWeights(const Expr& weight) {
    const Sym place = Sym::Index("place", Min(k_.extent(), kBytesPerWord));
    const Expr bits = And(ir::Substitute(weight, SymMap{{k_, PositionOf(place)}}), Int32(0xFF));
    const Expr placed =
        ir::Make(Op::kShl, {ir::IfThenElse(ir::Lt(PositionOf(place), k_.extent()), bits, Int32(0)),
                            ir::Cast(DType::kInt32, place * 8)});
    std::vector<Sym> axes = ir::AxesUsedBy(weight, sum_.axes);
    axes.insert(axes.end(), by_word_.begin(), by_word_.end());
    return splicer_.Add(Kind::kReduce, "weights", axes, placed, {place});
  }

  Expr SumOf(const std::string& role, const Expr& term, const Expr& where = {}) {
    const Expr all = where ? ir::IfThenElse(where, term, Int32(0)) : term;
    return splicer_.Add(Kind::kReduce, role, ir::AxesUsedBy(all, sum_.axes), term, sum_.reduce_axes,
                        where);
  }

  // A map of its own, so that a product of weights is taken once.
  Expr ScaleOf(const Expr& product) {
    if (AsConst(product)) return product;
    return splicer_.Add(Kind::kMap, "scale", ir::AxesUsedBy(product, sum_.axes), product);
  }

  Splicer& splicer_;
  const Computation& sum_;
  Sym k_;  // The reduce axis that words run along.
  Sym word_;
  std::vector<Sym> by_word_;  // The reduce axes, with that one last and in words.
};

bool TryToRewrite(Splicer& splicer, const Computation& sum) {
  const Expr& left = sum.values[0].arg(0);
  const std::optional<QuantizedOperand> a = MatchQuantized(splicer, left);
  const std::optional<QuantizedOperand> w = MatchQuantized(splicer, sum.values[0].arg(1));
  if (!a || !w || sum.where || sum.reduce_axes.empty() || w->inside ||
      !splicer.IsConstant(w->byte->buffer) || !HasFixedParameters(*a, sum) ||
      !HasFixedParameters(*w, sum)) {
    return false;
  }
  // An integer sum wraps either way, but a float sum must not begin to.
  const Sym terms = Product(ir::ExtentsOf(sum.reduce_axes));
  const std::optional<int> dimension = DimensionAlong(LoadOf(left), sum.reduce_axes[0]);
  if (!dimension || !terms.is_constant() || (a->scale && terms.value() > kMaxTerms)) return false;
  // A copy has to be possible for all of the tensor, of which a strided window reads only a part.
  const ir::Buffer tensor = LoadOf(left)->buffer;
  if (!MatchQuantized(splicer, ir::Load(tensor, ir::AxesFor(tensor.shape())))) return false;
  Rewriter(splicer, sum).Run(*a, *w, *dimension);
  return true;
}

}  // namespace

graph::Graph UseByteProducts(graph::Graph graph) {
  return Splicer::Run(std::move(graph), TryToRewrite);
}

}  // namespace cinter::fusion
