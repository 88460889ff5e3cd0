#pragma once

#include "cinn_ir/function.h"

namespace cinter::optim {

// Replaces each step of a reduction by loads and stores. A tuple is computed whole before any of
// it is stored, and a sum of products becomes a fused multiply-add. Lanes that go into one element
// are combined first, in a fixed order.
//
// Before:
//   C[i] += A[k] * B[k]
// After:
//   C[i] = fma(A[k], B[k], C[i])
[[nodiscard]] ir::Function LowerUpdates(const ir::Function& function);

// Whether each lane of the step surely has an element of its own.
bool HasDistinctTargets(const ir::Update& update);

// Lowers one step whose lanes have one element or distinct ones, where the optional mask holds.
ir::Stmt LowerUpdate(const ir::Update& update, const ir::Expr& mask = {});

}  // namespace cinter::optim
