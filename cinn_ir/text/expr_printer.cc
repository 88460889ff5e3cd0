#include "cinn_ir/text/expr_printer.h"

#include <cmath>

namespace cinter::ir::text {
namespace {

Precedence PrecedenceOf(const Sym& sym) {
  if (const SymAtom* atom = sym.atom()) {
    const bool divides =
        atom->kind == SymAtom::Kind::kFloorDiv || atom->kind == SymAtom::Kind::kMod;
    return divides ? kProduct : kPrimary;
  }
  return sym.terms().size() == 1 && sym.offset() == 0 ? kProduct : kSum;
}

const Infix* InfixOf(const Expr& e) {
  return IsElementwise(e.op()) ? FindInfix(e.op(), e.arg(0).dtype()) : nullptr;
}

Precedence PrecedenceOf(const Expr& e) {
  if (e.op() == Op::kIndex) return PrecedenceOf(e->index);
  if (e.op() == Op::kLet) return kLowest;
  const Infix* infix = InfixOf(e);
  return infix ? infix->precedence : kUnary;
}

// Whether "nan" or "-nan" would lose some of its bits.
bool HasPayload(Scalar value) {
  const double number = value.AsDouble();
  return std::isnan(number) && value != ReadNumber("nan", std::signbit(number), value.dtype());
}

DType UnsignedLike(DType dtype) {
  if (IsHalf(dtype)) return DType::kUInt16;
  return dtype == DType::kFloat32 ? DType::kUInt32 : DType::kUInt64;
}

}  // namespace

void ExprPrinter::WriteAccess(std::span<const Expr> indices, const Expr& mask) {
  Write("[");
  WriteList(indices);
  if (mask) Write(" if ", mask);
  Write("]");
}

void ExprPrinter::WriteRange(const Sym& symbol) {
  if (symbol.is_index()) return Write("index < ", symbol.extent());
  Write("size");
  if (symbol.lower() == -Sym::kInfinity) return Write(" >= -inf");
  if (symbol.lower() != 0) Write(" >= ", symbol.lower());
  if (symbol.atom()->typical != 0) Write(" ~ ", symbol.atom()->typical);
}

void ExprPrinter::WriteLet(const Expr& var, const Expr& value) {
  // The name comes first in the text, but is not in scope in what follows it.
  Write("let ");
  const size_t place = text_.size();
  if (var.op() == Op::kIndex) {
    Write(": ");
    WriteRange(var->index);
  }
  Write(" = ");
  WriteOperand(value, kLowest + 1);
  text_.insert(place, Bind(var));
}

std::string ExprPrinter::Bind(const Expr& var) {
  if (var.op() == Op::kVar) return names_.Bind(&*var, var->text);
  return names_.Bind(var->index.atom(), var->index.name());
}

void ExprPrinter::Append(const Sym& sym) {
  if (sym.is_constant()) return Append(sym.value());
  const auto name_of = [this](const SymAtom& atom) { return names_.NameOf(&atom, atom.name); };
  text_ += sym.is_symbol() ? name_of(*sym.atom()) : ToString(sym, name_of);
}

void ExprPrinter::Append(const Expr& e) {
  if (!e) return Write("<null>");
  switch (e.op()) {
    case Op::kConst:
      return WriteConstant(e->value);
    case Op::kIndex:
      return Write(e->index);
    case Op::kVar:
      return Write(names_.NameOf(&*e, e->text));
    case Op::kLoad:
      Write(e->buffer);
      return WriteAccess(e->indices(), e->mask());
    case Op::kLet: {
      const auto scope = names_.Enter();
      WriteLet(e.arg(0), e.arg(1));
      return Write(" in ", e.arg(2));
    }
    case Op::kIf:
      return Write("if_then_else(", e.arg(0), ", ", e.arg(1), ", ", e.arg(2), ")");
    case Op::kCheck:
      return Write("check(", e.arg(0), ", ", e.arg(1), ", ", Quoted(e->text), ")");
    case Op::kCall:
      Write("call(", Quoted(e->text), ", ");
      WriteList(e->args);
      return Write(")");
    case Op::kRamp:
    case Op::kBroadcast:
      Write(NameOf(e.op()), "(");
      WriteList(e->args);
      return Write(", ", e.lanes(), ")");
    case Op::kShuffle:
      Write("shuffle(");
      WriteList(e->args);
      Write(", [");
      WriteList(e->picks);
      return Write("])");
    case Op::kReduceLanes:
      return Write("reduce_lanes(", FindCombiner(e->combine)->name, ", ", e.arg(0), ")");
    case Op::kGridReduce:
      return WriteGridReduce(e);
    case Op::kWarpShuffle:
      return Write("warp_shuffle(", e.arg(0), ", ", e.arg(1), ", ", e.arg(2), ")");
    case Op::kTicket:
      return Write("ticket(", e->buffer, ", ", e.arg(0), ", ", e.arg(1), ")");
    default:
      return WriteElementwise(e);
  }
}

void ExprPrinter::WriteOperand(const Expr& e, int least_precedence) {
  if (e && PrecedenceOf(e) < least_precedence) return Write("(", e, ")");
  Write(e);
}

void ExprPrinter::WriteConstant(Scalar value) {
  const DType dtype = value.dtype();
  if (dtype == DType::kBool) return Write(value.bits() != 0 ? "true" : "false");
  if (HasPayload(value)) {
    return Write("bitcast(", dtype, ", ", UnsignedLike(dtype), "(", std::to_string(value.bits()),
                 "))");
  }
  if (dtype == DType::kInt64 || dtype == DType::kFloat32) return Write(NumberText(value));
  Write(dtype, "(", NumberText(value), ")");
}

void ExprPrinter::WriteElementwise(const Expr& e) {
  if (const Infix* infix = InfixOf(e)) {
    WriteOperand(e.arg(0), infix->precedence);
    Write(" ", infix->text, " ");
    return WriteOperand(e.arg(1), infix->precedence + 1);
  }
  switch (e.op()) {
    case Op::kNeg:
      Write("-");
      return WriteOperand(e.arg(0), kUnary);
    case Op::kNot:
      Write(e.dtype() == DType::kBool ? "!" : "~");
      return WriteOperand(e.arg(0), kUnary);
    case Op::kCast:
      return Write(e.dtype(), "(", e.arg(0), ")");
    case Op::kBitcast:
      return Write("bitcast(", e.dtype(), ", ", e.arg(0), ")");
    default:
      Write(NameOf(e.op()), "(");
      WriteList(e->args);
      return Write(")");
  }
}

void ExprPrinter::WriteGridReduce(const Expr& e) {
  Write(GridReduceName(e->combine, e.dtype()), "(Tensor(", e->buffer, ", [");
  std::string_view separator;
  for (const Sym& size : e->buffer.shape()) Write(std::exchange(separator, ","), size);
  Write("]), ", e.arg(0), ", ", e.arg(1), ")");
}

}  // namespace cinter::ir::text
