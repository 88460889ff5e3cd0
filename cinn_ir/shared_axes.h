#pragma once

#include <span>
#include <vector>

#include "cinn_ir/computation.h"

namespace cinter::ir {

// A spatial axis that several computations have in common: for each, its position among the axes.
// What one of them reads of another's results, it reads at its own value of that axis, so they
// can all run tile by tile along it.
using SharedAxis = std::vector<int>;

// All such axes, in the order of the largest computation's. There are none unless loads of each
// other's results connect the computations.
std::vector<SharedAxis> SharedAxesOf(std::span<const Computation* const> computations);

// Whether the shared axes include the axis at `position` of the computation `member`.
bool IsShared(std::span<const SharedAxis> shared, int member, int position);

// Whether each point of the shared axes has the same work in every call.
bool HasStaticTiles(std::span<const Computation* const> computations,
                    std::span<const SharedAxis> shared);

// The shared axes as one member has them.
std::vector<Sym> AxesOfMember(std::span<const SharedAxis> shared, int member,
                              const Computation& computation);

// The position of the computation with the most points.
int LargestOf(std::span<const Computation* const> computations);

}  // namespace cinter::ir
