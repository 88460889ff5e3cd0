#pragma once

#include "graph/onnx/call.h"
#include "graph/ops/window.h"

namespace cinter::graph::onnx {

// A window of these sizes, with the node's `strides`, `dilations` and `pads`.
Window ExplicitWindow(const Call& c, const Shape& sizes);
// The same with `auto_pad` and `ceil_mode` applied, for sliding over `x`.
Window WindowOver(const Call& c, Tensor x, const Shape& sizes);
// The one of a pooling, which has `kernel_shape` and slides over the first input.
Window PoolingWindow(const Call& c);

// The convolution that the node's attributes describe, in the type that it accumulates in.
Tensor ConvOf(const Call& c, Tensor x, Tensor weights);

}  // namespace cinter::graph::onnx
