#pragma once

#include <memory>
#include <string>

#include "graph/onnx/proto.h"

namespace cinter::graph::paddle {

// Reads a Paddle 3 inference model as an ONNX graph whose nodes are Paddle's own operators, which
// operators.h defines. Branches, loops and arrays become ONNX's. `path` is as for FindFiles. Throws
// Error, naming the file, if one is missing, cut off or malformed.
std::shared_ptr<const onnx::ModelProto> ReadProgram(const std::string& path);

}  // namespace cinter::graph::paddle
