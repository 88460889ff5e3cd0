#include "runtime/serialize.h"

#include <algorithm>

#include "base/error.h"
#include "base/sym_rewrite.h"

namespace cinter::runtime::serialize_internal {
namespace {

using Kind = SymAtom::Kind;

// Protobuf reserves the field numbers from 19000 on, so those of a long list start again.
uint32_t Next(uint32_t field) { return field % 18'999 + 1; }

}  // namespace

void FailMalformed() { Fail("it is damaged: a message is malformed"); }

uint32_t Writer::NextField() { return field_ = Next(field_); }

void Writer::Put(const std::vector<std::byte>& bytes) {
  out_.add_bytes(NextField(), reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void Writer::Put(const ConstantData& constant) {
  Put(tables_.constants.size());
  tables_.constants.push_back(constant);
}

// The offset, and for each term its coefficient, the number of its factors, and those.
void Writer::PutParts(const Sym& e) {
  Put(e.offset());
  for (const SymTerm& term : e.terms()) {
    Put(term.coefficient);
    Put(term.factors.size());
    for (const auto& factor : term.factors) PutAtom(*factor);
  }
}

// A symbol is its place in the table, followed by its definition the first time.
void Writer::PutAtom(const SymAtom& atom) {
  Put(atom.kind);
  if (!atom.is_symbol()) {
    Put(atom.a);
    Put(atom.b);
    return;
  }
  const auto known = std::ranges::find(tables_.written, &atom);
  Put(known - tables_.written.begin());
  if (known != tables_.written.end()) return;
  Put(atom.name);
  Put(atom.kind == Kind::kIndex ? atom.a : Sym(atom.lower));
  tables_.written.push_back(&atom);
}

void Reader::Require(bool condition) {
  if (!condition) FailMalformed();
}

void Reader::NextField(protozero::pbf_wire_type type) {
  field_ = Next(field_);
  Require(in_.next() && in_.tag() == field_ && in_.wire_type() == type);
}

int64_t Reader::TakeInteger() {
  NextField(protozero::pbf_wire_type::varint);
  return in_.get_sint64();
}

std::string_view Reader::TakeBytes() {
  NextField(protozero::pbf_wire_type::length_delimited);
  const protozero::data_view view = in_.get_view();
  return {view.data(), view.size()};
}

void Reader::Take(std::vector<std::byte>& bytes) {
  const std::span<const std::byte> taken = std::as_bytes(std::span<const char>(TakeBytes()));
  bytes.assign(taken.begin(), taken.end());
}

void Reader::Take(ConstantData& constant) {
  const size_t index = TakeInteger();
  Require(index < tables_.constants.size());
  constant = tables_.constants[index];
}

void Reader::TakeParts(Sym& e) {
  e = TakeInteger();
  while (!AtEnd()) {
    Sym term = TakeInteger();
    for (int64_t factors = TakeInteger(); factors > 0; --factors) term = term * TakeAtom();
    e = e + term;
  }
}

Sym Reader::TakeAtom() {
  Kind kind{};
  Take(kind);
  Require(kind <= Kind::kMax);
  Sym a;
  if (kind != Kind::kSize && kind != Kind::kIndex) {
    Sym b;
    Take(a);
    Take(b);
    return Rebuild(kind, a, b);
  }
  const size_t place = TakeInteger();
  if (place < tables_.read.size()) return tables_.read[place];
  std::string name;
  Take(name);
  Take(a);
  return tables_.read.emplace_back(kind == Kind::kIndex ? Sym::Index(name, a)
                                                        : Sym::Size(name, a.offset()));
}

}  // namespace cinter::runtime::serialize_internal
