#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cinter/tensor.h"
#include "graph/control/outline.h"

namespace cinter {

using SharedTensor = std::shared_ptr<const Tensor>;

// What a script's variable holds while it runs: a tensor, a sequence, or nothing.
struct ScriptValue {
  SharedTensor tensor;
  // A sequence is the first `length` of a list. Longer ones may share it, so that a loop appends
  // in constant time.
  std::shared_ptr<std::vector<SharedTensor>> list;
  int64_t length = 0;
};

// Does an action that is not traced, on the variables in `values`. Returns whether the script
// goes on at its target. Throws Error for operands that do not fit.
bool Perform(const graph::Action& action, std::span<ScriptValue> values);

}  // namespace cinter
