#pragma once

#include <map>
#include <string>
#include <string_view>

#include "graph/onnx/tensor_proto.h"

namespace cinter::graph::paddle {

// By name, which is the order of their records.
using Parameters = std::map<std::string_view, onnx::TensorProto>;

// Gives each parameter its data, without a copy. The records have no names, so this throws Error
// unless each has its parameter's type and shape and the file ends with the last.
void ReadWeights(const std::string& path, Parameters& parameters);

}  // namespace cinter::graph::paddle
