#include "schedule/trace_values.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cinn_ir/access.h"
#include "cinn_ir/printer.h"
#include "cinn_ir/text/expr_parser.h"
#include "cinn_ir/visit.h"
#include "schedule/site.h"

namespace cinter::schedule {
namespace {

using NamedSymbols = std::vector<std::pair<std::string, Sym>>;

NamedSymbols SymbolsAt(const ir::Function& function, const ir::For& loop) {
  const Site site(function, loop.id);
  NamedSymbols symbols;
  for (const ir::For* outer : site.EnclosingLoops()) {
    symbols.emplace_back("loop" + std::to_string(symbols.size()), outer->var);
  }
  symbols.emplace_back("loop" + std::to_string(symbols.size()), loop.var);
  for (size_t i = 0; i < function.scalars.size(); ++i) {
    if (const std::optional<Sym> size = ir::AsSym(function.scalars[i])) {
      symbols.emplace_back("size" + std::to_string(i), *size);
    }
  }
  return symbols;
}

std::vector<ir::Expr> NodesOf(const ir::Block& block) {
  std::vector<ir::Expr> nodes;
  ir::ForEachExpr(block.body, [&](const ir::Expr& e) { nodes.push_back(e); });
  return nodes;
}

template <class T>
const T& Expect(const ir::Attribute& value, std::string_view kind) {
  const T* held = std::get_if<T>(&value.value);
  if (held == nullptr) Fail("expected ", kind, ", not ", ir::ToString(value));
  return *held;
}

template <class T>
T MemberAt(const std::vector<T>& members, const ir::Attribute& position, std::string_view kind) {
  const int index = DecodeInt(position);
  if (index < 0 || index >= members.size()) Fail("there is no ", kind, " ", index);
  return members[index];
}

std::vector<ir::Buffer> BuffersOf(const ir::Function& function) {
  std::vector<ir::Buffer> buffers;
  for (const ir::Param& param : function.params) buffers.push_back(param.buffer);
  buffers.insert(buffers.end(), function.buffers.begin(), function.buffers.end());
  return buffers;
}

}  // namespace

int DecodeInt(const ir::Attribute& value) {
  const int64_t wide = DecodeInt64(value);
  if (!std::in_range<int>(wide)) Fail(wide, " is out of range");
  return static_cast<int>(wide);
}

int64_t DecodeInt64(const ir::Attribute& value) { return Expect<int64_t>(value, "an integer"); }

const std::string& DecodeText(const ir::Attribute& value) {
  return Expect<std::string>(value, "a text");
}

const std::vector<ir::Attribute>& DecodeList(const ir::Attribute& value) {
  return Expect<std::vector<ir::Attribute>>(value, "a list");
}

ir::Attribute EncodeScope(ir::Scope scope) {
  return {std::string(ir::text::WordFor(ir::text::kScopeWords, scope))};
}

ir::Scope DecodeScope(const ir::Attribute& value) {
  const auto scope = ir::text::EnumFor<ir::Scope>(ir::text::kScopeWords, DecodeText(value));
  if (!scope) Fail(ir::ToString(value), " is not a scope");
  return *scope;
}

ir::Attribute EncodeLayout(const std::vector<LayoutPart>& parts) {
  std::vector<ir::Attribute> list;
  list.reserve(parts.size());
  for (const LayoutPart& part : parts) {
    list.push_back(EncodeInts<int64_t>({part.dimension, part.divisor, part.modulus}));
  }
  return {std::move(list)};
}

std::vector<LayoutPart> DecodeLayout(const ir::Attribute& value) {
  return DecodeEach(value, [](const ir::Attribute& part) {
    const std::vector<ir::Attribute>& fields = DecodeList(part);
    if (fields.size() != 3)
      Fail("expected [dimension, divisor, modulus], not ", ir::ToString(part));
    return LayoutPart{DecodeInt(fields[0]), DecodeInt64(fields[1]), DecodeInt64(fields[2])};
  });
}

ir::Attribute EncodeSym(const Sym& e, const ir::Function& function, const ir::For& loop) {
  const NamedSymbols symbols = SymbolsAt(function, loop);
  return {ToString(e, [&](const SymAtom& symbol) {
    const auto named = std::ranges::find(symbols, &symbol, [](auto& s) { return s.second.atom(); });
    return named == symbols.end() ? symbol.name : named->first;
  })};
}

Sym DecodeSym(const ir::Attribute& value, const ir::Function& function, const ir::For& loop) {
  const NamedSymbols symbols = SymbolsAt(function, loop);
  ir::text::Tokens tokens(DecodeText(value));
  ir::text::ExprParser parser(tokens);
  for (const auto& [name, symbol] : symbols) parser.names().Bind(name, ir::Expr(symbol));
  Sym e = parser.ParseSym();
  if (!tokens.At(ir::text::Token::Kind::kEnd)) tokens.Unexpected("the end of the expression");
  return e;
}

ir::Attribute EncodeOperand(const ir::Expr& operand, const ir::Block& block) {
  const std::vector<ir::Expr> nodes = NodesOf(block);
  const auto is_it = [&](const ir::Expr& node) { return operand && ir::Identical(node, operand); };
  return {std::ranges::find_if(nodes, is_it) - nodes.begin()};
}

ir::Expr DecodeOperand(const ir::Attribute& value, const ir::Block& block) {
  return MemberAt(NodesOf(block), value, "operand");
}

ir::Attribute EncodeBuffer(const ir::Buffer& buffer, const ir::Function& function) {
  const std::vector<ir::Buffer> buffers = BuffersOf(function);
  return {std::ranges::find(buffers, buffer) - buffers.begin()};
}

ir::Buffer DecodeBuffer(const ir::Attribute& value, const ir::Function& function) {
  return MemberAt(BuffersOf(function), value, "buffer");
}

}  // namespace cinter::schedule
