#include "cinn_ir/expr.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "cinn_ir/fold.h"

namespace cinter::ir {
namespace {

// Broadcasts the scalars among `args` to the lanes of the rest, and returns those.
int MatchLanes(std::span<Expr> args) {
  int lanes = 1;
  for (const Expr& arg : args) lanes = std::max(lanes, arg.lanes());
  for (Expr& arg : args) arg = Broadcast(arg, lanes);
  return lanes;
}

void RequireType(const Expr& e, DType dtype, std::string_view role) {
  if (e.dtype() != dtype) Fail(role, " must be ", dtype, ", not ", e.dtype());
}

size_t ArityOf(Op op) {
  if (op == Op::kSelect || op == Op::kFma || op == Op::kDot4) return 3;
  const bool unary =
      op == Op::kNot || op == Op::kNeg || op == Op::kAbs || (op >= Op::kSqrt && op <= Op::kCos);
  return unary ? 1 : 2;
}

bool AppliesTo(Op op, DType dtype) {
  if (op >= Op::kLdexp) return IsFloat(dtype);
  if (op == Op::kDot4) return dtype == DType::kInt32;
  if (op >= Op::kAnd && op <= Op::kNot) return !IsFloat(dtype);
  if (op == Op::kFloorDiv || op == Op::kFloorMod || op == Op::kShl || op == Op::kShr) {
    return IsInteger(dtype);
  }
  return dtype != DType::kBool || op == Op::kMin || op == Op::kMax || IsComparison(op);
}

Expr Elementwise(Op op, DType dtype, int lanes, std::vector<Expr> args) {
  if (Expr folded = Fold(op, dtype, lanes, args)) return folded;
  return Expr(ExprNode{op, dtype, lanes, std::move(args)});
}

// Checks and aligns the (condition, then, else) of a select or an if, and returns the lanes. A
// condition that is the same in every lane stays a scalar.
int MatchBranches(std::vector<Expr>& args) {
  RequireType(args[0], DType::kBool, "a condition");
  RequireType(args[2], args[1].dtype(), "the second branch");
  const int lanes = MatchLanes(args);
  if (args[0].op() == Op::kBroadcast) args[0] = Expr(args[0].arg(0));
  return lanes;
}

}  // namespace

Expr::Expr(ExprNode node) : node_(std::make_shared<const ExprNode>(std::move(node))) {}

Expr::Expr(const Sym& index)
    : Expr(index.is_constant()
               ? Int(DType::kInt64, index.value())
               : Expr(ExprNode{.op = Op::kIndex, .dtype = DType::kInt64, .index = index})) {}

bool Identical(const Expr& a, const Expr& b) {
  if (a.SameAs(b)) return true;
  if (!a || !b || a.op() != b.op() || a.op() == Op::kVar) return false;
  return a.dtype() == b.dtype() && a.lanes() == b.lanes() && a->value == b->value &&
         a->index == b->index && a->buffer == b->buffer && a->text == b->text &&
         a->picks == b->picks && a->combine == b->combine &&
         std::ranges::equal(a->args, b->args, Identical);
}

std::optional<Sym> AsSym(const Expr& e) {
  if (e.op() == Op::kIndex) return e->index;
  if (e.op() == Op::kConst && e.dtype() == DType::kInt64) return e->value.AsInt();
  return std::nullopt;
}

std::optional<Scalar> AsConst(const Expr& e) {
  if (e.op() == Op::kBroadcast) return AsConst(e.arg(0));
  return e.op() == Op::kConst ? std::optional(e->value) : std::nullopt;
}

Expr Const(Scalar value) {
  return Expr(ExprNode{.op = Op::kConst, .dtype = value.dtype(), .value = value});
}

Expr Int(DType dtype, int64_t value) { return Const(Scalar::OfInt(dtype, value)); }

Expr Float(DType dtype, double value) { return Const(Scalar::OfFloat(dtype, value)); }

Expr Bool(bool value) { return Int(DType::kBool, value ? 1 : 0); }

Expr Var(std::string name, DType dtype, int lanes) {
  return Expr(ExprNode{.op = Op::kVar, .dtype = dtype, .lanes = lanes, .text = std::move(name)});
}

Expr Load(const Buffer& buffer, std::vector<Expr> indices, const Expr& mask) {
  if (indices.size() != buffer.rank()) {
    Fail(buffer.name(), " has ", buffer.rank(), " dimensions, not ", indices.size());
  }
  for (const Expr& index : indices) RequireType(index, DType::kInt64, "an index");
  if (mask) {
    RequireType(mask, DType::kBool, "a mask");
    if (AsConst(mask) != Scalar::OfInt(DType::kBool, 1)) indices.push_back(mask);
  }
  int lanes = mask ? mask.lanes() : 1;
  for (const Expr& index : indices) lanes = std::max(lanes, index.lanes());
  for (const Expr& index : indices) {
    if (index.lanes() != 1 && index.lanes() != lanes) Fail("the lanes of a load's indices differ");
  }
  // The lanes must show in an operand, or rebuilding the node would lose them.
  const auto has_lanes = [&](const Expr& e) { return e.lanes() == lanes; };
  if (mask && std::ranges::none_of(indices, has_lanes)) {
    return Broadcast(Load(buffer, std::move(indices)), lanes);
  }
  // The back ends take them from the index.
  if (buffer.rank() > 0 &&
      std::ranges::none_of(std::span(indices).first(buffer.rank()), has_lanes)) {
    indices.front() = Broadcast(indices.front(), lanes);
  }
  return Expr(ExprNode{.op = Op::kLoad,
                       .dtype = buffer.dtype(),
                       .lanes = lanes,
                       .args = std::move(indices),
                       .buffer = buffer});
}

Expr Load(const Buffer& buffer, std::span<const Sym> indices) {
  return Load(buffer, std::vector<Expr>(indices.begin(), indices.end()));
}

Expr FlatIndex(std::span<const Sym> shape, std::span<const Expr> indices) {
  const Shape strides = StridesOf(shape);
  // The Syms are summed apart, so that they can cancel whatever else lies between them.
  Sym affine = 0;
  Expr rest = Sym(0);
  for (size_t d = 0; d < indices.size(); ++d) {
    if (const std::optional<Sym> index = AsSym(indices[d])) {
      affine = affine + *index * strides[d];
    } else {
      rest = rest + indices[d] * strides[d];
    }
  }
  return rest + affine;
}

Expr Let(const Expr& var, const Expr& value, const Expr& body) {
  if (var.op() != Op::kVar) Fail("only a let statement can make a symbol");
  RequireType(value, var.dtype(), "a let's value");
  if (body.SameAs(var)) return Broadcast(value, var.lanes());
  return Expr(
      ExprNode{Op::kLet, body.dtype(), body.lanes(), {var, Broadcast(value, var.lanes()), body}});
}

Expr IfThenElse(const Expr& condition, const Expr& then, const Expr& otherwise) {
  std::vector<Expr> args = {condition, then, otherwise};
  const int lanes = MatchBranches(args);
  if (const std::optional<Scalar> known = AsConst(args[0])) return args[known->bits() != 0 ? 1 : 2];
  return Expr(ExprNode{Op::kIf, then.dtype(), lanes, std::move(args)});
}

Expr Check(const Expr& condition, const Expr& value, std::string message) {
  RequireType(condition, DType::kBool, "a condition");
  RequireType(value, DType::kInt64, "a checked value");
  std::vector<Expr> args = {condition, value};
  const int lanes = MatchLanes(args);
  if (AsConst(condition) == Scalar::OfInt(DType::kBool, 1)) return args[1];
  return Expr(ExprNode{.op = Op::kCheck,
                       .dtype = DType::kInt64,
                       .lanes = lanes,
                       .args = std::move(args),
                       .text = std::move(message)});
}

Expr Cast(DType dtype, const Expr& e) {
  return dtype == e.dtype() ? e : Elementwise(Op::kCast, dtype, e.lanes(), {e});
}

Expr Bitcast(DType dtype, const Expr& e) {
  if (SizeOf(dtype) != SizeOf(e.dtype())) Fail("cannot bitcast ", e.dtype(), " to ", dtype);
  return dtype == e.dtype() ? e : Elementwise(Op::kBitcast, dtype, e.lanes(), {e});
}

Expr Make(Op op, std::vector<Expr> args) {
  if (!IsElementwise(op) || op < Op::kSelect) Fail(NameOf(op), " is not made from operands alone");
  if (args.size() != ArityOf(op)) {
    Fail(NameOf(op), " takes ", ArityOf(op), " operands, not ", args.size());
  }
  const DType dtype = args.back().dtype();
  if (op == Op::kSelect) {
    const int lanes = MatchBranches(args);
    return Elementwise(op, dtype, lanes, std::move(args));
  }
  for (const Expr& arg : args) {
    if (arg.dtype() != dtype) Fail(NameOf(op), " of ", arg.dtype(), " and ", dtype);
  }
  if (!AppliesTo(op, dtype)) Fail(NameOf(op), " does not apply to ", dtype);
  const int lanes = MatchLanes(args);
  return Elementwise(op, IsComparison(op) ? DType::kBool : dtype, lanes, std::move(args));
}

Expr Call(std::string function, std::vector<Expr> args) {
  if (args.empty() || !IsFloat(args[0].dtype())) Fail(function, " takes floats");
  const DType dtype = args[0].dtype();
  for (const Expr& arg : args) RequireType(arg, dtype, "each argument");
  const int lanes = MatchLanes(args);
  return Expr(ExprNode{.op = Op::kCall,
                       .dtype = dtype,
                       .lanes = lanes,
                       .args = std::move(args),
                       .text = std::move(function)});
}

Expr Ramp(const Expr& base, const Expr& stride, int lanes) {
  RequireType(stride, base.dtype(), "a ramp's stride");
  if (base.lanes() != 1 || stride.lanes() != 1) Fail("a ramp's base and stride must be scalars");
  if (lanes <= 1 ||
      (IsInteger(base.dtype()) && AsConst(stride) == Scalar::OfInt(base.dtype(), 0))) {
    return Broadcast(base, lanes);
  }
  return Expr(ExprNode{Op::kRamp, base.dtype(), lanes, {base, stride}});
}

Expr Broadcast(const Expr& e, int lanes) {
  if (e.lanes() == lanes) return e;
  if (e.lanes() != 1 || lanes < 1) Fail("cannot use ", e.lanes(), " lanes as ", lanes);
  return Expr(ExprNode{Op::kBroadcast, e.dtype(), lanes, {e}});
}

Expr Shuffle(std::vector<Expr> vectors, std::vector<int> picks) {
  if (vectors.empty() || vectors.size() > 2 || picks.empty()) {
    Fail("a shuffle picks at least one lane from one or two vectors");
  }
  const DType dtype = vectors[0].dtype();
  RequireType(vectors.back(), dtype, "a shuffle's second vector");
  const int available = MatchLanes(vectors) * static_cast<int>(vectors.size());
  for (const int pick : picks) {
    if (pick < 0 || pick >= available) Fail("a shuffle picks lane ", pick, " of ", available);
  }
  const int lanes = static_cast<int>(picks.size());
  return Expr(ExprNode{.op = Op::kShuffle,
                       .dtype = dtype,
                       .lanes = lanes,
                       .args = std::move(vectors),
                       .picks = std::move(picks)});
}

Expr ReduceLanes(Op combine, const Expr& vector) {
  if (vector.lanes() == 1) return vector;
  return Expr(ExprNode{
      .op = Op::kReduceLanes, .dtype = vector.dtype(), .args = {vector}, .combine = combine});
}

Expr GridReduce(Op combine, const Buffer& partials, const Expr& stride, const Expr& index) {
  return Expr(ExprNode{.op = Op::kGridReduce,
                       .dtype = partials.dtype(),
                       .lanes = index.lanes(),
                       .args = {stride, index},
                       .buffer = partials,
                       .combine = combine});
}

Expr WarpShuffle(const Expr& value, const Expr& lane, int64_t width) {
  constexpr int64_t kWidestWarp = 64;
  RequireType(lane, DType::kInt64, "a lane");
  if (value.lanes() != 1 || lane.lanes() != 1) Fail("a warp shuffle takes scalars");
  if (width > kWidestWarp || !std::has_single_bit(static_cast<uint64_t>(width)) || width < 1) {
    Fail("a warp shuffle's width is a power of two up to ", kWidestWarp, ", not ", width);
  }
  return Expr(ExprNode{Op::kWarpShuffle, value.dtype(), 1, {value, lane, Sym(width)}});
}

Expr Ticket(const Buffer& counters, const Expr& offset, const Expr& count) {
  if (counters.dtype() != DType::kInt32 || counters.rank() != 1) {
    Fail("tickets come from a row of int32 counters, which ", counters.name(), " is not");
  }
  for (const Expr& operand : {offset, count}) {
    RequireType(operand, DType::kInt64, "a ticket's offset and count");
    if (operand.lanes() != 1) Fail("a ticket takes scalars");
  }
  return Expr(ExprNode{
      .op = Op::kTicket, .dtype = DType::kInt32, .args = {offset, count}, .buffer = counters});
}

Expr WithArgs(const Expr& e, std::vector<Expr> args) {
  if (std::ranges::equal(args, e->args, &Expr::SameAs)) return e;
  switch (e.op()) {
    case Op::kLoad: {
      const Expr mask = args.size() > e->buffer.rank() ? args.back() : Expr();
      args.resize(e->buffer.rank());
      return Load(e->buffer, std::move(args), mask);
    }
    case Op::kLet:
      return Let(args[0], args[1], args[2]);
    case Op::kIf:
      return IfThenElse(args[0], args[1], args[2]);
    case Op::kCheck:
      return Check(args[0], args[1], e->text);
    case Op::kCast:
      return Cast(e.dtype(), args[0]);
    case Op::kBitcast:
      return Bitcast(e.dtype(), args[0]);
    case Op::kCall:
      return Call(e->text, std::move(args));
    case Op::kRamp:
      return Ramp(args[0], args[1], e.lanes());
    case Op::kBroadcast:
      return Broadcast(args[0], e.lanes());
    case Op::kShuffle:
      return Shuffle(std::move(args), e->picks);
    case Op::kReduceLanes:
      return ReduceLanes(e->combine, args[0]);
    case Op::kGridReduce:
      return GridReduce(e->combine, e->buffer, args[0], args[1]);
    case Op::kWarpShuffle:
      return WarpShuffle(args[0], args[1], e.arg(2)->value.AsInt());
    case Op::kTicket:
      return Ticket(e->buffer, args[0], args[1]);
    default:
      return Make(e.op(), std::move(args));
  }
}

}  // namespace cinter::ir
