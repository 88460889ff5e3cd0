#include "codegen/kernel_parts.h"

#include <glog/logging.h>

#include <algorithm>

namespace cinter::codegen {

Kernel EmptyKernelFor(const ir::Function& function) {
  CHECK(function.buffers.empty()) << function.name << " is not lowered";
  Kernel kernel{.name = function.name,
                .buffer_count = static_cast<int>(function.params.size()),
                .temp_spaces = function.temp_spaces};
  for (const ir::Expr& scalar : function.scalars) {
    kernel.scalars.push_back(ir::AsSym(scalar).value_or(0));
  }
  return kernel;
}

int64_t NumberOfCheck(const std::string& message, std::vector<std::string>& messages) {
  const int64_t index = std::ranges::find(messages, message) - messages.begin();
  if (index == messages.size()) messages.push_back(message);
  return index + 1;
}

}  // namespace cinter::codegen
