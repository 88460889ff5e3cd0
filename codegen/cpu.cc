#include "codegen/cpu.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "codegen/backend.h"
#include "codegen/cycles.h"
#include "codegen/emit_phase.h"
#include "codegen/kernel_parts.h"
#include "codegen/link.h"

namespace cinter::codegen {
namespace {

std::string NameOfPhase(size_t index) { return Str("phase", index); }

}  // namespace

Kernel CompileForCpu(const ir::Function& function, const Target& target) {
  Kernel kernel = EmptyKernelFor(function);
  LinkedImage image = Link(CompileToObject(target, [&](llvm::Module& module) {
    for (const ir::Stmt& stmt : ir::MembersOf(function.body)) {
      const ir::For* loop = TaskLoopOf(stmt);
      const Sym scratch_bytes = EmitPhase(function, stmt, NameOfPhase(kernel.phases.size()), target,
                                          module, kernel.messages);
      kernel.phases.push_back({.tasks = loop != nullptr ? Max(loop->extent(), 0) : 1,
                               .scratch_bytes = scratch_bytes,
                               .cycles = EstimateCycles(function, stmt, target)});
    }
  }));

  kernel.image = std::move(image.bytes);
  for (size_t i = 0; i < kernel.phases.size(); ++i) {
    kernel.phases[i].entry = image.functions.at(NameOfPhase(i));
  }
  return kernel;
}

}  // namespace cinter::codegen
