#include "runtime/guards.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/error.h"

namespace cinter::runtime {
namespace {

std::string ShapeGuard(const Port& input) {
  return Str(input.name, " is ", input.dtype, ToString(input.shape));
}
std::string SignGuard(const Sym& condition) { return Str(condition, " >= 0"); }
std::string FormulaGuard(const Sym& size) {
  return Str("a formula gives ", size, " >= ", size.lower());
}
std::string ValueGuard(const Port& input) { return input.name + " keeps its values"; }

bool HasValues(const Argument& argument, std::span<const std::byte> values) {
  const auto* data = static_cast<const std::byte*>(argument.data);
  size_t bytes = data == nullptr ? 0 : SizeOf(argument.dtype);
  for (const int64_t size : argument.shape) bytes *= size;
  return std::ranges::equal(values, std::span(data, bytes));
}

// The first guard that the call fails, in words. Binds `symbols` on the way.
std::optional<std::string> FailedGuard(const Signature& signature, std::span<const Argument> call,
                                       SymbolValues& symbols) {
  const std::vector<Port>& ports = signature.inputs;
  if (call.size() != ports.size()) return Str("there are ", ports.size(), " inputs");
  for (size_t i = 0; i < call.size(); ++i) {
    if (ports[i].name != call[i].name || ports[i].dtype != call[i].dtype ||
        ports[i].shape.size() != call[i].shape.size()) {
      return ShapeGuard(ports[i]);
    }
    for (size_t axis = 0; axis < call[i].shape.size(); ++axis) {
      symbols.Bind(ports[i].shape[axis], call[i].shape[axis]);
    }
  }
  if (const SymAtom* symbol = symbols.FindOutOfRange()) {
    return Str(symbol->name, " >= ", symbol->lower);
  }
  for (const auto& [size, formula] : signature.derived) {
    const auto value = formula.Evaluate([&](const Sym& e) { return symbols.Evaluate(e); });
    if (value) symbols.Bind(size, *value);
    if (!value || *value < size.lower() || symbols.Evaluate(size) != *value)
      return FormulaGuard(size);
  }
  for (size_t i = 0; i < call.size(); ++i) {
    if (symbols.Evaluate(ports[i].shape) != call[i].shape) return ShapeGuard(ports[i]);
  }
  for (const Sym& condition : signature.non_negative) {
    if (symbols.Evaluate(condition) < 0) return SignGuard(condition);
  }
  for (const auto& [input, values] : signature.fixed_inputs) {
    if (!HasValues(call[input], values)) return ValueGuard(ports[input]);
  }
  return std::nullopt;
}

// Symbols are kept oldest first, which is how a signature's inputs bring them.
auto PlaceOf(const SymAtom* symbol, const std::vector<std::pair<const SymAtom*, int64_t>>& values) {
  return std::ranges::lower_bound(values, symbol->serial, {},
                                  [](const auto& entry) { return entry.first->serial; });
}

}  // namespace

const int64_t* SymbolValues::Find(const SymAtom* symbol) const {
  const auto entry = PlaceOf(symbol, values_);
  return entry != values_.end() && entry->first == symbol ? &entry->second : nullptr;
}

void SymbolValues::Bind(const Sym& size, int64_t value) {
  if (size.is_symbol() && Find(size.atom()) == nullptr)
    values_.emplace(PlaceOf(size.atom(), values_), size.atom(), value);
}

const SymAtom* SymbolValues::FindOutOfRange() const {
  for (const auto& [symbol, value] : values_) {
    if (value < symbol->lower || value > symbol->upper) return symbol;
  }
  return nullptr;
}

std::string SymbolValues::ToString() const {
  std::string text;
  for (const auto& [symbol, value] : values_) {
    text += Str(text.empty() ? "" : ", ", symbol->name, " = ", value);
  }
  return text;
}

int64_t SymbolValues::Evaluate(const Sym& e) const {
  if (e.is_constant()) return e.offset();
  return cinter::Evaluate(e, [this](const SymAtom& symbol) {
    const int64_t* value = Find(&symbol);
    CHECK(value != nullptr) << "nothing gives a value to the symbol " << symbol.name;
    return *value;
  });
}

std::vector<int64_t> SymbolValues::Evaluate(std::span<const Sym> list) const {
  std::vector<int64_t> values;
  values.reserve(list.size());
  for (const Sym& e : list) values.push_back(Evaluate(e));
  return values;
}

std::optional<SymbolValues> Match(const Signature& signature, std::span<const Argument> call) {
  SymbolValues symbols;
  if (FailedGuard(signature, call, symbols)) return std::nullopt;
  return symbols;
}

std::string WhyNoMatch(const Signature& signature, std::span<const Argument> call) {
  SymbolValues symbols;
  const std::optional<std::string> guard = FailedGuard(signature, call, symbols);
  CHECK(guard) << "the call passes";
  return Str("the call fails the guard \"", *guard, "\"", symbols.empty() ? "" : ", where ",
             symbols.ToString());
}

SymbolValues SymbolsOfCall(const Signature& signature, std::span<const Argument> call) {
  std::optional<SymbolValues> symbols = Match(signature, call);
  CHECK(symbols) << "a call fails the guards of the plan that was chosen for it";
  return *std::move(symbols);
}

bool HasFixedInputs(const Signature& signature, std::span<const Argument> call) {
  return std::ranges::all_of(signature.fixed_inputs, [&](const Signature::FixedInput& fixed) {
    return HasValues(call[fixed.input], fixed.bytes);
  });
}

std::vector<std::string> DescribeGuards(const Signature& signature) {
  std::vector<std::string> guards;
  for (const Port& input : signature.inputs) guards.push_back(ShapeGuard(input));
  for (const DerivedSize& derived : signature.derived) guards.push_back(FormulaGuard(derived.size));
  for (const Sym& condition : signature.non_negative) guards.push_back(SignGuard(condition));
  for (const Signature::FixedInput& fixed : signature.fixed_inputs) {
    guards.push_back(ValueGuard(signature.inputs[fixed.input]));
  }
  return guards;
}

}  // namespace cinter::runtime
