#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/signature.h"
#include "base/sym.h"

namespace cinter::runtime {

// A number for each of some symbols, which must outlive it.
class SymbolValues {
 public:
  // Does nothing if `size` is more than a symbol, or a symbol that has its number already.
  void Bind(const Sym& size, int64_t value);

  bool empty() const { return values_.empty(); }
  // A symbol whose number is outside its range, or null.
  const SymAtom* FindOutOfRange() const;
  std::string ToString() const;  // As in "batch = 2, length = 7".

  // Throws Error on overflow.
  int64_t Evaluate(const Sym& e) const;
  std::vector<int64_t> Evaluate(std::span<const Sym> list) const;

 private:
  const int64_t* Find(const SymAtom* symbol) const;

  std::vector<std::pair<const SymAtom*, int64_t>> values_;
};

// The numbers that a call gives to the signature's symbols, if it passes the guards.
std::optional<SymbolValues> Match(const Signature& signature, std::span<const Argument> call);

// The first guard that the call fails, in a sentence. It must fail one.
std::string WhyNoMatch(const Signature& signature, std::span<const Argument> call);

// The numbers, for a call that is known to pass.
SymbolValues SymbolsOfCall(const Signature& signature, std::span<const Argument> call);

// Whether the inputs whose values shaped the graph still have those values. The call's types and
// shapes must fit the signature.
bool HasFixedInputs(const Signature& signature, std::span<const Argument> call);

// Each guard in words.
std::vector<std::string> DescribeGuards(const Signature& signature);

}  // namespace cinter::runtime
