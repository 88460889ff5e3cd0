#pragma once

#include "base/signature.h"
#include "cinter/inspect.h"
#include "graph/model.h"

// A model's inputs and outputs, as the public headers describe them.
namespace cinter {

ModelInfo InfoOf(const graph::Model& model);
ModelInfo InfoOf(const Signature& signature);

}  // namespace cinter
