#pragma once

#include <string>
#include <vector>

#include "graph/control/script.h"
#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/model.h"

namespace cinter::fuzz {

// Takes a model as far as its primitives, for a call in which each size that may vary is 4.
inline void OpenAndImport(const std::string& path) {
  static const std::vector<int64_t> kZeros(graph::kMaxFixedElements);
  const auto model = graph::Model::Open(path);
  std::vector<Argument> call;
  for (const graph::DeclaredPort& port : model->inputs()) {
    // Only a small input's data is read.
    Argument& input = call.emplace_back(Argument{port.name, port.dtype, {}, kZeros.data()});
    if (!port.shape) continue;
    for (const auto& dim : *port.shape) input.shape.push_back(dim.size.value_or(4));
    graph::CountElements(input.shape);
  }
  try {
    model->Import(call);
  } catch (const graph::DependsOnData&) {
    graph::ScriptOf(*model);
  }
}

}  // namespace cinter::fuzz
