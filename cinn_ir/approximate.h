#pragma once

#include <absl/functional/function_ref.h>

#include "base/sym.h"

namespace cinter::ir {

// The value of `e`, given each symbol's, in floating point, where many symbols cannot overflow.
double Approximate(const Sym& e, absl::FunctionRef<double(const SymAtom& symbol)> value_of);

}  // namespace cinter::ir
