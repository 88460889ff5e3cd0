#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/shape_env.h"
#include "graph/tensor.h"

namespace cinter::graph {

// Builds a Graph from primitives; graph/ops/ has the usual operations on top of it.
//
//   Builder b;
//   const Tensor x = b.Input("x", DType::kFloat32, {b.shapes().NewSize("n", 3), 64});
//   const Graph graph = b.Finish({{"y", Softmax(x * 0.5, {1})}});
//
// A primitive that only copies is its operand, and small work on known values is done at once.
// An expression that is used twice in a map or view is computed once.
class Builder {
 public:
  using ElementFn = absl::FunctionRef<ir::Expr(const Index& axes)>;
  using TermFn = absl::FunctionRef<ir::Expr(const Index& axes, const Index& reduce_axes)>;
  using TupleFn =
      absl::FunctionRef<std::vector<ir::Expr>(const Index& axes, const Index& reduce_axes)>;

  explicit Builder(ShapeEnv shapes = ShapeEnv()) : shapes_(std::move(shapes)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  ShapeEnv& shapes() { return shapes_; }

  // Says which node the next primitives come from. Their buffers are named after its operator.
  void SetSource(std::string node, std::string_view op);

  Tensor Input(std::string name, DType dtype, Shape shape);
  // An input that has these bytes in every call that the graph serves.
  Tensor FixedInput(std::string name, DType dtype, const Shape& shape,
                    std::span<const std::byte> bytes);
  Tensor Constant(DType dtype, Shape shape, ConstantData data);
  // A constant that holds a copy of `bytes`.
  Tensor Constant(DType dtype, Shape shape, std::span<const std::byte> bytes);
  // From expressions without loads.
  Tensor Full(const Shape& shape, const ir::Expr& value);
  Tensor FromElements(DType dtype, const Shape& shape, std::span<const ir::Expr> elements);
  Tensor FromSizes(const Shape& sizes);

  Tensor Map(const Shape& shape, ElementFn element);
  Tensor View(const Shape& shape, ElementFn element);
  Tensor Reduce(ir::Op op, const Shape& shape, const Shape& reduce_shape, TermFn term);
  std::vector<Tensor> Reduce(const ir::Reducer& reducer, const Shape& shape,
                             const Shape& reduce_shape, TupleFn terms);
  // The sum of `product`, which multiplies two loads that may be cast.
  Tensor Contract(const Shape& shape, const Shape& reduce_shape, TermFn product);
  // An output for Function, or its scratch.
  ir::Buffer NewBuffer(DType dtype, Shape shape, ir::Scope scope = ir::Scope::kGlobal);
  std::vector<Tensor> Function(std::vector<ir::Buffer> outputs, ir::Stmt body);

  // An ir::Check whose message names the current node.
  ir::Expr Check(const ir::Expr& condition, const ir::Expr& value, std::string_view message) const;

  // Throws Error for a shape that, in this call, is negative or past graph/limits.h.
  void CheckLimits(const Shape& shape) const;

  // The tensor that has this buffer.
  Tensor Find(const ir::Buffer& buffer) const;
  // What leads to `tensor`, with only the inputs whose elements it depends on, and no signature.
  Graph GraphBehind(Tensor tensor) const { return Trace({tensor.buffer()}); }

  // The graph of what leads to `outputs`. The shape environment must not be stale.
  Graph Finish(const std::vector<std::pair<std::string, Tensor>>& outputs);

 private:
  TensorInfo& Register(ir::Buffer buffer);
  Tensor Compute(Primitive::Kind kind, const Shape& shape, ElementFn element);
  std::vector<Tensor> Accumulate(Primitive::Kind kind, const Shape& shape,
                                 const Shape& reduce_shape, TupleFn terms,
                                 const ir::Reducer* reducer, ir::Op op);
  std::vector<Tensor> FoldOrAdd(Primitive::Kind kind, ir::Computation computation);
  std::vector<Tensor> Add(Primitive primitive);
  Tensor Copy(Tensor tensor, std::string name);
  Graph Trace(std::vector<ir::Buffer> outputs) const;

  ShapeEnv shapes_;
  std::string node_;
  std::string buffer_name_ = "t";
  std::deque<TensorInfo> tensors_;
  std::unordered_map<const void*, TensorInfo*> by_buffer_;
  std::vector<Primitive> primitives_;
  std::vector<ir::Buffer> inputs_;
  std::vector<Signature::FixedInput> fixed_inputs_;
};

}  // namespace cinter::graph
