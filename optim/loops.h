#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cinn_ir/function.h"
#include "cinn_ir/threads.h"

// Small facts about loops, and ways to rebuild them, that several passes need.
namespace cinter::optim {

inline bool IsBlockBound(const ir::For& loop) { return ir::LevelOf(loop) == ir::Level::kBlock; }

// The bound loops in `stmt`, parents first.
std::vector<const ir::For*> BoundLoopsIn(const ir::Stmt& stmt);
bool HasBlockLoop(const ir::Stmt& stmt);

// Whether any expression in `stmt` is of this kind.
bool Contains(const ir::Stmt& stmt, ir::Op op);

// A bound of `size` in terms of the function's scalars, which is not negative.
std::optional<Sym> ScalarBound(const Sym& size, const ir::Function& function);
// The same, but a constant if there is one.
std::optional<Sym> InvariantBound(const Sym& size, const ir::Function& function);

// The most iterations that the loop can run, if that is a constant.
std::optional<int64_t> ConstantBound(const ir::For& loop);
// The lanes of a vector that holds every iteration: a power of two. 0 if no vector does.
int LanesFor(const ir::For& loop);

// The parallel loops that start at `stmt` and have nothing between them, outermost first.
std::vector<const ir::For*> ParallelNest(const ir::Stmt& stmt);

// The loop, as a serial one.
ir::For Serial(ir::For loop);
ir::For WithoutAnnotation(ir::For loop, std::string_view key);
// The loop around another body, or null around nothing.
ir::Stmt WithBody(ir::For loop, ir::Stmt body);
// A new loop that runs `extent` of the loop's iterations, starting with `begin`.
ir::For Slice(ir::For loop, const Sym& begin, const Sym& extent);
// The loop's body for one value of its variable.
ir::Stmt Iteration(const ir::For& loop, const Sym& value);

// An If, or just one side where the condition is constant.
ir::Stmt Branch(const ir::Expr& condition, ir::Stmt then, ir::Stmt otherwise = {});

// The function with another body.
ir::Function WithBody(ir::Function function, ir::Stmt body);

}  // namespace cinter::optim
