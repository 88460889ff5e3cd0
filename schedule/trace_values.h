#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cinn_ir/function.h"
#include "schedule/definition.h"

// A primitive's arguments as a trace holds them: by position, so that the trace also applies to a
// function that is equal up to renaming. Each Decode throws Error for a value of another form.
namespace cinter::schedule {

int DecodeInt(const ir::Attribute& value);
int64_t DecodeInt64(const ir::Attribute& value);
const std::string& DecodeText(const ir::Attribute& value);
const std::vector<ir::Attribute>& DecodeList(const ir::Attribute& value);

template <class Int>
ir::Attribute EncodeInts(const std::vector<Int>& values) {
  std::vector<ir::Attribute> list;
  list.reserve(values.size());
  for (const Int value : values) list.push_back({int64_t{value}});
  return {std::move(list)};
}

// `decode` is the function for one member.
template <class Decode>
auto DecodeEach(const ir::Attribute& list, const Decode& decode) {
  std::vector<decltype(decode(list))> members;
  for (const ir::Attribute& member : DecodeList(list)) members.push_back(decode(member));
  return members;
}

ir::Attribute EncodeScope(ir::Scope scope);
ir::Scope DecodeScope(const ir::Attribute& value);

ir::Attribute EncodeLayout(const std::vector<LayoutPart>& parts);
std::vector<LayoutPart> DecodeLayout(const ir::Attribute& value);

// As in "loop1 * 48 + size0": the second of the loops at or around the given one, and the
// function's first scalar.
ir::Attribute EncodeSym(const Sym& e, const ir::Function& function, const ir::For& loop);
Sym DecodeSym(const ir::Attribute& value, const ir::Function& function, const ir::For& loop);

// The position of the first such node among all in the block's body, parents first.
ir::Attribute EncodeOperand(const ir::Expr& operand, const ir::Block& block);
ir::Expr DecodeOperand(const ir::Attribute& value, const ir::Block& block);

// The position among the function's parameters, and then its own buffers.
ir::Attribute EncodeBuffer(const ir::Buffer& buffer, const ir::Function& function);
ir::Buffer DecodeBuffer(const ir::Attribute& value, const ir::Function& function);

}  // namespace cinter::schedule
