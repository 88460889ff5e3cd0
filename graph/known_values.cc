#include "graph/known_values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/sym_rewrite.h"
#include "cinn_ir/visit.h"
#include "graph/builder.h"
#include "graph/evaluate.h"

namespace cinter::graph {
namespace {

using ir::Expr;
using ir::Op;

constexpr int64_t kMaxKnownElements = 1 << 16;
// Float32 holds every integer up to here.
constexpr int64_t kExactInFloat = 1 << 24;

// For a tensor that was not folded. If it comes from constants alone, that was only too much work
// or had loops of its own.
Tensor Evaluated(Tensor tensor) {
  Builder& builder = tensor.builder();
  const Graph graph = builder.GraphBehind(tensor);
  if (const auto bytes = EvaluateConstant(graph)) {
    return builder.Constant(tensor.dtype(), tensor.shape(), *bytes);
  }
  std::vector<int> inputs;
  inputs.reserve(graph.inputs.size());
  for (const ir::Buffer& input : graph.inputs) inputs.push_back(builder.Find(input).info().input);
  throw DependsOnData(inputs, "a size or branch that depends on data is not supported");
}

Expr KnownElement(Tensor tensor) {
  if (tensor.shapes().ValueOf(tensor.elements()) != 1) {
    Fail("expected one value, but got shape ", tensor.shapes().Describe(tensor.shape()));
  }
  return KnownElements(tensor).front();
}

ir::Scalar Fix(const Expr& e, ShapeEnv& shapes) {
  const std::optional<ir::Scalar> value = ir::AsConst(ir::RewriteExprs(e, [&](const Expr& node) {
    return node.op() == Op::kIndex ? Expr(Sym(shapes.Fix(node->index))) : node;
  }));
  if (!value) Fail("a value that shapes the graph cannot be computed");
  return *value;
}

// Models pad x to a multiple of b by (b - x % b) % b. As a quotient, the padded size is plainly
// one.
Sym WithPaddingAsQuotients(const Sym& size) {
  return MapAtoms(size, [](const std::shared_ptr<const SymAtom>& atom) {
    const bool pads = atom->kind == SymAtom::Kind::kMod && atom->b.is_constant() &&
                      atom->b.value() > 0 && atom->a.upper() < atom->b.value();
    if (!pads) return Sym::Of(atom);
    const SymAtom* inner = (-atom->a).atom();
    const bool is_rest = inner && inner->kind == SymAtom::Kind::kMod && inner->b == atom->b;
    const Sym x = is_rest ? inner->a : -atom->a;
    return CeilDiv(x, atom->b) * atom->b - x;
  });
}

// Turns expressions over sizes into Syms, with guards for their conditions. Exporters also send
// sizes through floats, as in floor(float(n) * 0.5); those become polynomials where they are exact,
// and else derived sizes.
class SizeReader {
 public:
  explicit SizeReader(ShapeEnv& shapes) : shapes_(shapes) {}

  Sym Read(const Expr& e) {
    if (const std::optional<Sym> sym = ir::AsSym(e)) return shapes_.WithoutMinMax(*sym);
    if (const std::optional<ir::Scalar> value = ir::AsConst(e)) return value->AsInt();
    const std::optional<Sym> size = IsFloat(e.dtype())          ? Round(e, Op::kTrunc)
                                    : e.dtype() == DType::kBool ? ReadCondition(e)
                                                                : ReadInteger(e);
    return size && Fits(*size, e.dtype()) ? *size : Fix(e, shapes_).AsInt();
  }

 private:
  struct Ratio {
    Sym numerator;
    Sym denominator = 1;  // Positive.
  };

  bool Holds(const Expr& condition) { return Read(condition) != 0; }

  bool Fits(const Sym& size, DType dtype) {
    if (!IsInteger(dtype) || dtype == DType::kInt64) return true;
    return shapes_.LessEqual(ir::Scalar::Lowest(dtype).AsInt(), size) &&
           (dtype == DType::kUInt64 || shapes_.LessEqual(size, ir::Scalar::Highest(dtype).AsInt()));
  }

  std::optional<Sym> ReadCondition(const Expr& e) {
    if (IsFloat(e.arg(0).dtype())) return std::nullopt;
    switch (e.op()) {
      case Op::kNot:
        return !Holds(e.arg(0));
      case Op::kAnd:
        return Holds(e.arg(0)) && Holds(e.arg(1));
      case Op::kOr:
        return Holds(e.arg(0)) || Holds(e.arg(1));
      case Op::kSelect:
        return Holds(e.arg(Holds(e.arg(0)) ? 1 : 2));
      case Op::kCast:
        return !shapes_.Equal(Read(e.arg(0)), 0);
      case Op::kEq:
        return shapes_.Equal(Read(e.arg(0)), Read(e.arg(1)));
      case Op::kXor:
      case Op::kNe:
        return !shapes_.Equal(Read(e.arg(0)), Read(e.arg(1)));
      case Op::kLt:
        return shapes_.Less(Read(e.arg(0)), Read(e.arg(1)));
      case Op::kLe:
        return shapes_.LessEqual(Read(e.arg(0)), Read(e.arg(1)));
      default:
        return std::nullopt;
    }
  }

  std::optional<Sym> ReadInteger(const Expr& e) {
    if (e.op() == Op::kSelect) return Read(e.arg(Holds(e.arg(0)) ? 1 : 2));
    if (e.op() == Op::kCheck && Holds(e.arg(0))) return Read(e.arg(1));
    Sym a = Read(e.arg(0));
    const Sym b = e->args.size() == 2 ? Read(e.arg(1)) : 0;
    switch (e.op()) {
      case Op::kCast:
        return a;
      case Op::kNeg:
        return -a;
      case Op::kAbs:
        return shapes_.Max(a, -a);
      case Op::kAdd:
        return a + b;
      case Op::kSub:
        return a - b;
      case Op::kMul:
        return a * b;
      case Op::kMin:
        return shapes_.Min(a, b);
      case Op::kMax:
        return shapes_.Max(a, b);
      case Op::kFloorDiv:
        return FloorDiv(a, b);
      case Op::kFloorMod:
        return Mod(a, b);
      case Op::kDiv:
        return TruncDiv(a, b);
      case Op::kRem:
        return a - TruncDiv(a, b) * b;
      default:
        return std::nullopt;
    }
  }

  Sym TruncDiv(const Sym& a, const Sym& b) {
    return shapes_.LessEqual(0, a) == shapes_.LessEqual(0, b) ? FloorDiv(a, b) : -FloorDiv(-a, b);
  }

  // A quotient of small integers is inexact as a float, but rounds to the right integer.
  std::optional<Sym> Round(const Expr& e, Op rounding) {
    std::optional<Ratio> ratio = Exact(e);
    if (!ratio && e.op() == Op::kDiv) ratio = Quotient(e);
    if (!ratio) return Derive(ir::Make(rounding, {e}));
    const auto& [a, b] = *ratio;
    if (rounding == Op::kTrunc) return TruncDiv(a, b);
    return rounding == Op::kFloor ? FloorDiv(a, b) : CeilDiv(a, b);
  }

  std::optional<Sym> Derive(const Expr& e) {
    Formula formula;
    return AppendSteps(e, formula) ? shapes_.Derive(formula) : std::nullopt;
  }

  // Returns whether a formula can do all of the float expression.
  bool AppendSteps(const Expr& e, Formula& formula) {
    using enum Formula::Kind;
    static const std::map<Op, Formula::Kind> kKinds = {
        {Op::kConst, kConstant}, {Op::kCast, kCast},   {Op::kSqrt, kSqrt},   {Op::kFloor, kFloor},
        {Op::kCeil, kCeil},      {Op::kRound, kRound}, {Op::kTrunc, kTrunc}, {Op::kAdd, kAdd},
        {Op::kSub, kSub},        {Op::kMul, kMul},     {Op::kDiv, kDiv},     {Op::kMin, kMin},
        {Op::kMax, kMax}};
    const auto kind = kKinds.find(e.op());
    if (kind == kKinds.end() || IsHalf(e.dtype())) return false;
    Formula::Step step{kind->second, e.dtype() == DType::kFloat32};
    if (step.kind == kConstant) {
      step.constant = std::bit_cast<uint64_t>(e->value.AsDouble());
    } else if (!IsFloat(e.arg(0).dtype())) {
      step.kind = kSize;
      step.size = Read(e.arg(0));
    } else if (!std::ranges::all_of(e->args,
                                    [&](const Expr& a) { return AppendSteps(a, formula); })) {
      return false;
    }
    formula.steps.push_back(step);
    return true;
  }

  std::optional<Ratio> Quotient(const Expr& e) {
    const std::optional<Ratio> a = Exact(e.arg(0));
    const std::optional<Ratio> b = Exact(e.arg(1));
    if (!a || !b || !shapes_.Less(0, b->numerator)) return std::nullopt;
    return Small({a->numerator * b->denominator, a->denominator * b->numerator});
  }

  // The value of a float expression in which no operation rounds: its denominator is a power of 2.
  std::optional<Ratio> Exact(const Expr& e) {
    if (IsHalf(e.dtype())) return std::nullopt;
    switch (e.op()) {
      case Op::kConst:
        return ExactConstant(e->value.AsDouble());
      case Op::kCast:
        return IsFloat(e.arg(0).dtype()) ? Exact(e.arg(0)) : Small({Read(e.arg(0))});
      case Op::kFloor:
      case Op::kCeil:
      case Op::kTrunc: {
        const std::optional<Sym> rounded = Round(e.arg(0), e.op());
        return rounded ? std::optional(Ratio{*rounded}) : std::nullopt;
      }
      case Op::kAdd:
      case Op::kSub:
      case Op::kMul:
        return ExactArithmetic(e);
      default:
        return std::nullopt;
    }
  }

  std::optional<Ratio> ExactArithmetic(const Expr& e) {
    const std::optional<Ratio> a = Exact(e.arg(0));
    const std::optional<Ratio> b = Exact(e.arg(1));
    if (!a || !b) return std::nullopt;
    const Sym denominator = a->denominator * b->denominator;
    if (e.op() == Op::kMul) return Small({a->numerator * b->numerator, denominator});
    const Sym sign = e.op() == Op::kAdd ? 1 : -1;
    return Small(
        {a->numerator * b->denominator + sign * b->numerator * a->denominator, denominator});
  }

  static std::optional<Ratio> ExactConstant(double value) {
    for (int64_t denominator = 1; denominator <= 256; denominator *= 2, value *= 2) {
      if (value == std::trunc(value) && std::abs(value) < kExactInFloat) {
        return Ratio{static_cast<int64_t>(value), denominator};
      }
    }
    return std::nullopt;
  }

  std::optional<Ratio> Small(const Ratio& ratio) {
    const bool is_small = shapes_.Less(ratio.numerator, kExactInFloat) &&
                          shapes_.Less(-kExactInFloat, ratio.numerator) &&
                          shapes_.Less(ratio.denominator, kExactInFloat);
    return is_small ? std::optional(ratio) : std::nullopt;
  }

  ShapeEnv& shapes_;
};

}  // namespace

std::vector<Expr> KnownElements(Tensor tensor) {
  if (!tensor.is_known()) tensor = Evaluated(tensor);
  const int64_t count = tensor.shapes().Fix(tensor.elements());
  if (count > kMaxKnownElements) Fail("a list of ", count, " values is too long");
  std::vector<Expr> elements;
  elements.reserve(count);
  for (int64_t k = 0; k < count; ++k) elements.push_back(tensor.KnownElement(k));
  return elements;
}

Sym SizeFrom(const Expr& e, ShapeEnv& shapes) {
  return WithPaddingAsQuotients(SizeReader(shapes).Read(e));
}

std::vector<Sym> KnownSizes(Tensor tensor) {
  std::vector<Sym> sizes;
  for (const Expr& e : KnownElements(tensor)) sizes.push_back(SizeFrom(e, tensor.shapes()));
  return sizes;
}

std::vector<int64_t> KnownInts(Tensor tensor) {
  std::vector<int64_t> values;
  for (const Sym& size : KnownSizes(tensor)) values.push_back(tensor.shapes().Fix(size));
  return values;
}

std::vector<double> KnownFloats(Tensor tensor) {
  std::vector<double> values;
  for (const Expr& e : KnownElements(tensor)) values.push_back(Fix(e, tensor.shapes()).AsDouble());
  return values;
}

Sym KnownSize(Tensor tensor) { return SizeFrom(KnownElement(tensor), tensor.shapes()); }

int64_t KnownInt(Tensor tensor) { return tensor.shapes().Fix(KnownSize(tensor)); }

double KnownFloat(Tensor tensor) { return Fix(KnownElement(tensor), tensor.shapes()).AsDouble(); }

}  // namespace cinter::graph
