// What the runtime-only library has in place of api/model_compiler.cc.

#include "api/model_compiler.h"
#include "base/error.h"

namespace cinter {

std::unique_ptr<ModelCompiler> ModelCompiler::Open(const std::string& path) {
  Fail(path, " is not a saved program, and the runtime-only library has no compiler: save the ",
       "model with 'cinter compile', or link cinter::cinter");
}

}  // namespace cinter
