#include "base/math_helpers.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/shared_library.h"

namespace cinter {
namespace {

using UnaryFunction = double (*)(double);
using BinaryFunction = double (*)(double, double);

MathHelper Unary(std::string_view name, UnaryFunction function) {
  return {name, 1, reinterpret_cast<void*>(function)};
}

MathHelper Binary(std::string_view name, BinaryFunction function) {
  return {name, 2, reinterpret_cast<void*>(function)};
}

// Room for the scalar helpers, and again for each vector form.
constexpr int kPlacesPerForm = 32;

// Finds each function of libmvec by the name that x86's vector function ABI gives it.
[[maybe_unused]] void AddVectorForms(std::vector<const void*>& table) {
  const SharedLibrary library(std::array{"libmvec.so.1"});
  for (const MathHelper& helper : MathHelpers()) {
    for (const auto& [isa, bytes] : {std::pair('b', 16), {'d', 32}, {'e', 64}}) {
      for (const int element : {4, 8}) {
        const std::optional<int> place = VectorFormOf(helper, bytes, element);
        if (!place) continue;
        const std::string name =
            Str("_ZGV", isa, "N", bytes / element, std::string(helper.arity, 'v'), "_", helper.name,
                element == 4 ? "f" : "");
        table.resize(std::max<size_t>(table.size(), *place + 1));
        table[*place] = library.Find(name.c_str()).address;
      }
    }
  }
}

}  // namespace

double MathHelper::operator()(std::span<const double> operands) const {
  CHECK_EQ(operands.size(), arity) << name;
  if (arity == 1) return reinterpret_cast<UnaryFunction>(address)(operands[0]);
  return reinterpret_cast<BinaryFunction>(address)(operands[0], operands[1]);
}

std::span<const MathHelper> MathHelpers() {
  static const MathHelper kHelpers[] = {
      Unary("exp", std::exp),      Unary("log", std::log),      Unary("tanh", std::tanh),
      Unary("erf", std::erf),      Unary("sin", std::sin),      Unary("cos", std::cos),
      Binary("pow", std::pow),     Binary("fmod", std::fmod),   Unary("tan", std::tan),
      Unary("asin", std::asin),    Unary("acos", std::acos),    Unary("atan", std::atan),
      Unary("sinh", std::sinh),    Unary("cosh", std::cosh),    Unary("asinh", std::asinh),
      Unary("acosh", std::acosh),  Unary("atanh", std::atanh),  Unary("expm1", std::expm1),
      Unary("log1p", std::log1p),  Unary("exp2", std::exp2),    Unary("log2", std::log2),
      Unary("log10", std::log10),  Unary("erfc", std::erfc),    Unary("cbrt", std::cbrt),
      Binary("atan2", std::atan2), Binary("hypot", std::hypot),
  };
  static_assert(std::size(kHelpers) <= kPlacesPerForm);
  return kHelpers;
}

const MathHelper* FindMathHelper(std::string_view name) {
  const std::span<const MathHelper> helpers = MathHelpers();
  const auto found = std::ranges::find(helpers, name, &MathHelper::name);
  return found == helpers.end() ? nullptr : &*found;
}

std::optional<int> VectorFormOf(const MathHelper& helper, int vector_bytes, int element_bytes) {
  if (helper.name == "fmod") return std::nullopt;
  // The scalars are form 0. Then come two forms, of 4 and 8 bytes, for each size of vector.
  const int form = vector_bytes / 32 * 2 + element_bytes / 4;
  return form * kPlacesPerForm + static_cast<int>(&helper - MathHelpers().data());
}

const void* const* MathHelperTable() {
  static const std::vector<const void*> kTable = [] {
    std::vector<const void*> table;
    for (const MathHelper& helper : MathHelpers()) table.push_back(helper.address);
#ifdef __x86_64__
    AddVectorForms(table);
#endif
    return table;
  }();
  return kTable.data();
}

}  // namespace cinter
