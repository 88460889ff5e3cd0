#pragma once

#include <vector>

#include "cinn_ir/function.h"

// Changes to the buffers that live for a whole call.
namespace cinter::optim {

// Makes a buffer the function's last parameter, in global memory, and records its temp space. It
// is taken out of Function::buffers if it is there. Returns the parameter's buffer.
ir::Buffer AddTempSpace(ir::Function& function, ir::Buffer buffer, bool needs_zeroing = false);

// Leads the buffer's accesses in `body` to a new temp space, in which each of `count` owners has a
// copy.
ir::Stmt MoveToTempSpace(const ir::Buffer& buffer, const Sym& owner, const Sym& count,
                         const ir::Stmt& body, ir::Function& function);

// Gives one of Function::buffers the global scope that a parameter has, and returns it.
ir::Buffer MakeGlobal(ir::Function& function, ir::Buffer buffer);

// Moves the allocations at the top of `stmt`, which would tie the statements inside them into one,
// to `buffers`.
ir::Stmt LiftAllocations(const ir::Stmt& stmt, std::vector<ir::Buffer>& buffers);

}  // namespace cinter::optim
