#include "cinn_ir/text/expr_parser.h"

#include <algorithm>
#include <utility>

#include "cinn_ir/printer.h"

namespace cinter::ir::text {
namespace {

using Kind = Token::Kind;

constexpr int kMaxLanes = 1 << 16;

// A Sym multiplies its products out, so a short text could make one of exponential size.
constexpr int kMaxAtoms = 1000;

void SpendAtoms(const Sym& sym, int& budget) {
  for (const SymTerm& term : sym.terms()) {
    for (const auto& factor : term.factors) {
      if (--budget < 0) Fail("an integer expression has more than ", kMaxAtoms, " parts");
      if (factor->is_symbol()) continue;
      SpendAtoms(factor->a, budget);
      SpendAtoms(factor->b, budget);
    }
  }
}

// A vector's base and stride are Syms too.
void CheckSize(const Expr& e) {
  int budget = kMaxAtoms;
  SpendAtoms(e->index, budget);
  if (e.op() == Op::kRamp || e.op() == Op::kBroadcast) std::ranges::for_each(e->args, CheckSize);
}

std::optional<Op> ElementwiseNamed(std::string_view name) {
  for (Op op = Op::kSelect; IsElementwise(op); op = static_cast<Op>(static_cast<int>(op) + 1)) {
    if (NameOf(op) == name) return op;
  }
  return std::nullopt;
}

// Rounds up for either sign, and without overflow.
Expr CeilDivide(const Expr& a, const Expr& b) {
  const std::optional<Sym> dividend = AsSym(a);
  const std::optional<Sym> divisor = AsSym(b);
  if (dividend && divisor && divisor->lower() > 0) return CeilDiv(*dividend, *divisor);
  return WithValue(a, [&](const Expr& x) {
    return WithValue(b, [&](const Expr& y) {
      const Expr inexact = Ne(Make(Op::kFloorMod, {x, y}), Int(x.dtype(), 0));
      return Make(Op::kFloorDiv, {x, y}) + Cast(x.dtype(), inexact);
    });
  });
}

Expr Slice(const Expr& begin, const Expr& end) {
  const std::optional<Sym> width = AsSym(end - begin);
  if (!width || !width->is_constant() || width->value() < 1 || width->value() > kMaxLanes) {
    Fail("the width of a slice must be a constant from 1 to ", kMaxLanes);
  }
  return Ramp(begin, Sym(1), static_cast<int>(width->value()));
}

}  // namespace

Expr ExprParser::ParseExpr(std::optional<DType> hint) { return Typed(ParseOperand(), hint); }

Sym ExprParser::ParseSym() {
  const Token& start = tokens_.Peek();
  const Expr e = ParseExpr();
  if (const std::optional<Sym> sym = AsSym(e)) return *sym;
  tokens_.Blame(start);
  Fail("expected an integer made of sizes, loop variables and axes, but found ", e);
}

Shape ExprParser::ParseShape() {
  Shape shape;
  tokens_.Expect("[");
  tokens_.ParseList("]", [&] { shape.push_back(ParseSym()); });
  return shape;
}

int64_t ExprParser::ParseInteger(int64_t least, int64_t most) {
  const Sym sym = ParseSym();
  if (!sym.is_constant() || sym.value() < least || sym.value() > most) {
    Fail("expected a constant from ", least, " to ", most, ", but found ", sym);
  }
  return sym.value();
}

DType ExprParser::ParseType() {
  const std::optional<DType> dtype = EnumFor<DType>(kTypeWords, tokens_.Peek().text);
  if (!dtype) tokens_.Unexpected("a type such as f32");
  tokens_.Next();
  return *dtype;
}

Buffer ExprParser::ParseBufferName() {
  const std::string_view name = tokens_.ExpectName();
  const auto* meaning = names_.Find(name);
  if (!meaning) Fail("unknown buffer '", name, "'");
  if (!std::holds_alternative<Buffer>(*meaning)) Fail("'", name, "' is not a buffer");
  return std::get<Buffer>(*meaning);
}

ExprParser::Subscript ExprParser::ParseSubscript(const Buffer& buffer) {
  const Token& start = tokens_.Peek();
  tokens_.Expect("[");
  Subscript subscript;
  if (!tokens_.At("]") && !tokens_.At("if")) {
    do {
      subscript.indices.push_back(ParseIndex());
    } while (tokens_.Accept(","));
  }
  if (tokens_.Accept("if")) subscript.mask = ParseExpr();
  tokens_.Expect("]");
  tokens_.Blame(start);
  if (subscript.indices.size() != buffer.rank()) {
    Fail("'", buffer.name(), "' takes ", buffer.rank(), " indices, not ", subscript.indices.size());
  }
  return subscript;
}

Expr ExprParser::ParseIndex() {
  const auto parse_int64 = [this] {
    const Expr index = ParseExpr();
    if (!IsInteger(index.dtype())) Fail("an index must be an integer, not ", index.dtype());
    return Cast(DType::kInt64, index);
  };
  const Expr begin = parse_int64();
  return tokens_.Accept(":") ? Slice(begin, parse_int64()) : begin;
}

Sym ExprParser::ParseRange(std::string_view name) {
  if (tokens_.Accept("index")) {
    tokens_.Expect("<");
    return Sym::Index(std::string(name), ParseSym());
  }
  tokens_.Expect("size");
  int64_t least = 0;
  if (tokens_.Accept(">=")) {
    if (tokens_.At("inf", 1) && tokens_.Accept("-")) {
      tokens_.Next();
      return Sym::Size(std::string(name), -Sym::kInfinity);
    }
    least = ParseInteger(-Sym::kInfinity, Sym::kInfinity - 1);
  }
  const int64_t typical = tokens_.Accept("~") ? ParseInteger(1, Sym::kInfinity - 1) : 0;
  return Sym::Size(std::string(name), least, typical);
}

ExprParser::Binding ExprParser::ParseBinding() {
  const std::string_view name = tokens_.ExpectName();
  Binding binding;
  if (tokens_.Accept(":")) binding.var = ParseRange(name);
  tokens_.Expect("=");
  binding.value = ParseExpr();
  const Expr& value = binding.value;
  if (!binding.var) binding.var = Var(std::string(name), value.dtype(), value.lanes());
  if (binding.var.dtype() != value.dtype() || binding.var.lanes() != value.lanes()) {
    Fail("the symbol '", name, "' needs a value that is one i64");
  }
  names_.Bind(name, binding.var);
  return binding;
}

Expr ExprParser::Typed(const Operand& operand, std::optional<DType> hint) {
  if (!operand.number) return operand.expr;
  const std::string_view digits = operand.number->text;
  const DType dtype = hint.value_or(IsWholeNumber(digits) ? DType::kInt64 : DType::kFloat32);
  const Token& blamed = tokens_.blamed();
  tokens_.Blame(*operand.number);
  const Scalar value = ReadNumber(digits, operand.negative, dtype);
  tokens_.Blame(blamed);
  return Const(value);
}

// Gives the numbers among the operands the type of the others.
std::vector<Expr> ExprParser::Unified(std::span<const Operand> operands) {
  std::optional<DType> dtype;
  for (const Operand& operand : operands) {
    if (!operand.number) {
      dtype = operand.expr.dtype();
      break;
    }
    if (!IsWholeNumber(operand.number->text)) dtype = DType::kFloat32;
  }
  std::vector<Expr> result;
  for (const Operand& operand : operands) result.push_back(Typed(operand, dtype));
  return result;
}

ExprParser::Operand ExprParser::ParseOperand(int least_precedence) {
  const Tokens::Level level(tokens_);
  const int outer_height = std::exchange(height_, 0);
  Operand left = ParseUnary();
  while (true) {
    if (left.expr) CheckSize(left.expr);
    const Infix* infix = FindInfix(tokens_.Peek().text, DType::kBool);
    if (!infix || infix->precedence < least_precedence) break;
    const Token& symbol = tokens_.Next();
    std::vector<Expr> args = Unified(std::array{left, ParseOperand(infix->precedence + 1)});
    tokens_.Blame(symbol);
    infix = FindInfix(symbol.text, args[0].dtype());
    if (!infix) Fail("'", symbol.text, "' takes bools, not ", args[0].dtype());
    if (infix->swapped) std::swap(args[0], args[1]);
    left = {Make(infix->op, std::move(args))};
    // A long chain of operators makes a tall tree without any recursion here.
    if (!left.expr->args.empty()) tokens_.CheckNesting(++height_);
  }
  height_ = std::max(outer_height, height_);
  return left;
}

ExprParser::Operand ExprParser::ParseUnary() {
  const Token& symbol = tokens_.Peek();
  if (!tokens_.Accept("-") && !tokens_.Accept("!") && !tokens_.Accept("~")) return ParsePrimary();
  const Operand operand = ParseOperand(kUnary);
  const bool negates = symbol.text == "-";
  if (negates && operand.number) return {.number = operand.number, .negative = !operand.negative};
  const Expr value = Typed(operand);
  tokens_.Blame(symbol);
  if (symbol.text == "!" && value.dtype() != DType::kBool) {
    Fail("'!' takes a bool, not ", value.dtype());
  }
  ++height_;
  return {negates ? -value : Not(value)};
}

ExprParser::Operand ExprParser::ParsePrimary() {
  if (tokens_.At(Kind::kNumber) || tokens_.At("inf") || tokens_.At("nan")) {
    return {.number = &tokens_.Next()};
  }
  if (tokens_.Accept("(")) {
    Operand inner = ParseOperand();
    tokens_.Expect(")");
    return inner;
  }
  if (!tokens_.At(Kind::kName)) tokens_.Unexpected("an expression");
  Expr e = ParseNamed();
  if (!e->args.empty()) ++height_;
  return {std::move(e)};
}

Expr ExprParser::ParseNamed() {
  if (tokens_.At("true") || tokens_.At("false")) return Bool(tokens_.Next().text == "true");
  if (tokens_.Accept("let")) {
    const auto scope = names_.Enter();
    const Binding binding = ParseBinding();
    tokens_.Expect("in");
    return Let(binding.var, binding.value, ParseExpr());
  }
  // On a new line, a parenthesis starts the update of a tuple.
  if (tokens_.At("(", 1) && tokens_.Peek(1).line == tokens_.Peek().line) return ParseCall();
  if (tokens_.At("[", 1)) {
    const Buffer buffer = ParseBufferName();
    Subscript subscript = ParseSubscript(buffer);
    return Load(buffer, std::move(subscript.indices), subscript.mask);
  }
  const std::string_view name = tokens_.ExpectName();
  if (!names_.Find(name) && implicit_sizes_) {
    names_.Bind(name, implicit_sizes_->emplace_back(Sym::Size(std::string(name))));
  }
  const auto* meaning = names_.Find(name);
  if (!meaning) Fail("unknown name '", name, "'");
  if (!std::holds_alternative<Expr>(*meaning)) Fail("the buffer '", name, "' needs indices");
  return std::get<Expr>(*meaning);
}

Expr ExprParser::ParseCall() {
  const Token& name = tokens_.Next();
  tokens_.Expect("(");
  if (const std::optional<DType> dtype = EnumFor<DType>(kTypeWords, name.text)) {
    return ParseCast(*dtype);
  }
  if (name.text.starts_with(kGridReducePrefix)) return ParseGridReduce(name);
  if (name.text == "shuffle") return ParseShuffle();
  if (name.text == "ramp" || name.text == "broadcast") return ParseVectorCall(name);
  if (name.text == "call") {
    std::string function = tokens_.ExpectString();
    tokens_.Expect(",");
    std::vector<Expr> args = Unified(ParseArguments());
    if (args.empty()) Fail("call takes operands");
    return Call(std::move(function), std::move(args));
  }
  Expr result;
  if (name.text == "bitcast") {
    const DType dtype = ParseType();
    tokens_.Expect(",");
    result = Bitcast(dtype, ParseExpr());
  } else if (name.text == "reduce_lanes") {
    const Op combine = ParseCombiner();
    tokens_.Expect(",");
    result = ReduceLanes(combine, ParseExpr());
  } else if (name.text == "warp_shuffle") {
    const Expr value = ParseExpr();
    tokens_.Expect(",");
    const Expr lane = ParseExpr();
    tokens_.Expect(",");
    result = WarpShuffle(value, lane, ParseInteger(1, kMaxLanes));
  } else if (name.text == "ticket") {
    const Buffer counters = ParseBufferName();
    tokens_.Expect(",");
    const Expr offset = ParseExpr();
    tokens_.Expect(",");
    result = Ticket(counters, offset, ParseExpr());
  } else if (name.text == "check") {
    const Expr condition = ParseExpr();
    tokens_.Expect(",");
    const Expr value = ParseExpr();
    tokens_.Expect(",");
    result = Check(condition, value, tokens_.ExpectString());
  } else {
    return ParseUniformCall(name);
  }
  tokens_.Expect(")");
  return result;
}

Expr ExprParser::ParseCast(DType dtype) {
  const Operand operand = ParseOperand();
  tokens_.Expect(")");
  const bool adopts = operand.number && (IsFloat(dtype) || IsWholeNumber(operand.number->text));
  return Cast(dtype, Typed(operand, adopts ? std::optional(dtype) : std::nullopt));
}

Expr ExprParser::ParseVectorCall(const Token& name) {
  const bool is_ramp = name.text == "ramp";
  std::vector<Operand> operands;
  for (int i = is_ramp ? 2 : 1; i > 0; --i) {
    operands.push_back(ParseOperand());
    tokens_.Expect(",");
  }
  const int lanes = static_cast<int>(ParseInteger(1, kMaxLanes));
  tokens_.Expect(")");
  tokens_.Blame(name);
  const std::vector<Expr> args = Unified(operands);
  return is_ramp ? Ramp(args[0], args[1], lanes) : Broadcast(args[0], lanes);
}

Expr ExprParser::ParseShuffle() {
  std::vector<Expr> vectors;
  int lanes = 0;
  do {
    lanes += vectors.emplace_back(ParseExpr()).lanes();
    tokens_.Expect(",");
  } while (vectors.size() < 2 && !tokens_.At("["));
  std::vector<int> picks;
  tokens_.Expect("[");
  tokens_.ParseList("]", [&] { picks.push_back(static_cast<int>(ParseInteger(0, lanes - 1))); });
  if (picks.empty()) Fail("a shuffle picks at least one lane");
  tokens_.Expect(")");
  return Shuffle(std::move(vectors), std::move(picks));
}

Expr ExprParser::ParseGridReduce(const Token& name) {
  tokens_.Expect("Tensor");
  tokens_.Expect("(");
  const Buffer partials = ParseBufferName();
  tokens_.Expect(",");
  if (ParseShape() != partials.shape()) {
    Fail("'", partials.name(), "' has the shape ", ToString(partials.shape()));
  }
  tokens_.Expect(")");
  tokens_.Expect(",");
  const std::vector<Expr> args = Unified(ParseArguments());
  tokens_.Blame(name);
  if (args.size() != 2) Fail("a grid reduction takes a tensor, a stride and an index");
  for (const Combiner& combiner : kCombiners) {
    if (GridReduceName(combiner.op, partials.dtype()) == name.text) {
      return GridReduce(combiner.op, partials, args[0], args[1]);
    }
  }
  Fail("'", name.text, "' is no grid reduction of ", partials.dtype());
}

// Reads the call of a function whose operands, a condition apart, have one type.
Expr ExprParser::ParseUniformCall(const Token& name) {
  const std::vector<Operand> operands = ParseArguments();
  tokens_.Blame(name);
  const auto expect_operands = [&](size_t count) {
    if (operands.size() != count) Fail(name.text, " takes ", count, " operands");
  };
  if (name.text == "select" || name.text == "if_then_else") {
    expect_operands(3);
    const std::vector<Expr> sides = Unified(std::span(operands).subspan(1));
    return (name.text == "select" ? Select : IfThenElse)(Typed(operands[0]), sides[0], sides[1]);
  }
  std::vector<Expr> args = Unified(operands);
  if (name.text == "ceildiv") {
    expect_operands(2);
    return CeilDivide(args[0], args[1]);
  }
  const std::optional<Op> op = ElementwiseNamed(name.text);
  if (!op) Fail("unknown function '", name.text, "'");
  if (args.empty()) Fail(name.text, " takes operands");
  return Make(*op, std::move(args));
}

std::vector<ExprParser::Operand> ExprParser::ParseArguments() {
  std::vector<Operand> operands;
  tokens_.ParseList(")", [&] { operands.push_back(ParseOperand()); });
  return operands;
}

Op ExprParser::ParseCombiner() {
  const Combiner* combiner = FindCombiner(tokens_.Peek().text);
  if (!combiner) tokens_.Unexpected("sum, prod, min, max, all or any");
  tokens_.Next();
  return combiner->op;
}

}  // namespace cinter::ir::text
