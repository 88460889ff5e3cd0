#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cinn_ir/computation.h"

// How much a computation does and how it walks memory. Fusion and the tactics both choose by
// these. They depend on the model alone, never on a call, so every call gets the same kernels.
namespace cinter::ir {

// What a size that varies between calls counts as, where a choice needs a number.
inline constexpr int64_t kTypicalSize = 64;

// The value of `e` with each size symbol at `size`, and each index at 0. Unless `size` is a small
// one, a symbol's own typical value counts where that is larger.
double Estimate(const Sym& e, int64_t size = kTypicalSize);
// The product of the axes' extents.
double PointsOf(std::span<const Sym> axes, int64_t size = kTypicalSize);
// The number of times that the computation's values are evaluated.
double PointsOf(const Computation& computation);
// Whether no extent varies between calls.
bool IsStatic(const Computation& computation);

// Roughly the number of vector instructions that one evaluation takes, loads aside.
int CostOf(const Expr& value);

// The index by whose value `e` chooses between formulas, if it is a kIf on an equality.
std::optional<Sym> SelectorOf(const Expr& e);

// The spatial axes, then the reduce axes.
std::vector<Sym> AllAxesOf(const Computation& computation);
// Those of `axes` that `e` uses.
std::vector<Sym> AxesUsedBy(const Expr& e, std::span<const Sym> axes);

// How many elements a load moves when `axis` grows by 1. Empty if that is not always the same.
std::optional<Sym> StrideOf(const Expr& load, const Sym& axis);

// The computation's loads, for judging how it walks memory. A variable in an index is replaced by a
// stand-in that uses the same axes as its value, so a gather shows what it depends on.
std::vector<Expr> WalksOf(const Computation& computation);

// The first of the loads that cover the most points of the computation. Null if it has none.
Expr DominantLoad(const Computation& computation);

// Tells whether a buffer is the same in every call.
using ConstantTest = std::function<bool(const Buffer&)>;

// A reduction in which each loaded value serves many results, as in a matmul. Vectors run along its
// last spatial axis. Axes are given by their positions among the spatial ones.
struct Contraction {
  std::vector<Expr> panels;  // The loads along that axis and a reduce axis: the right operand.
  std::vector<int> rows;     // The axes that no panel uses.
  std::vector<int> columns;  // The axes that only panels use, the last one among them.
  bool has_constant_panels = false;
};

// Empty unless there are rows, or else constant panels that can be packed at load.
std::optional<Contraction> MatchContraction(const Computation& computation,
                                            const ConstantTest& is_constant);

}  // namespace cinter::ir
