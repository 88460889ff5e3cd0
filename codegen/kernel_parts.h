#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/kernel.h"
#include "cinn_ir/function.h"

// The parts of a Kernel that are the same on every device.
namespace cinter::codegen {

// A kernel with the name and the arguments of a lowered function, and no code yet.
Kernel EmptyKernelFor(const ir::Function& function);

// The KernelStatus::failed_check that stands for `message`, which is added if it is new.
int64_t NumberOfCheck(const std::string& message, std::vector<std::string>& messages);

}  // namespace cinter::codegen
