#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/onnx/proto.h"

namespace cinter::graph::onnx {

// The newest version of the standard whose operators cinter knows.
inline constexpr int64_t kNewestOpset = 28;

// One line for each operator or feature of `model` that cinter lacks, with where it is used.
// Throws Error for a model that passes graph/limits.h once its function calls are expanded.
std::vector<std::string> ListUnsupported(const ModelProto& model);

}  // namespace cinter::graph::onnx
