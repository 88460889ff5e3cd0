#include "graph/builder.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <glog/logging.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "cinn_ir/visit.h"
#include "graph/fold.h"
#include "graph/limits.h"
#include "graph/share_repeats.h"

namespace cinter::graph {
namespace {

using ir::Expr;
using Kind = Primitive::Kind;

bool IsEmpty(const Shape& shape) { return std::ranges::count(shape, Sym(0)) > 0; }

bool IsConst(const Expr& e) { return e.op() == ir::Op::kConst; }

// The one value that all elements have, or null.
Expr UniformValue(DType dtype, std::span<const std::byte> bytes) {
  if (bytes.empty()) return ir::Int(dtype, 0);
  const size_t size = SizeOf(dtype);
  if (std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) != 0) return {};
  return ir::Const(ir::Scalar::Read(dtype, bytes.data()));
}

// Whether `value` has neither loads nor axes.
bool IsUniform(const Expr& value) {
  if (value.op() == ir::Op::kLoad) return false;
  if (value.op() == ir::Op::kIndex) {
    return std::ranges::none_of(SymbolsOf(value->index), &Sym::is_index);
  }
  return std::ranges::all_of(value->args, IsUniform);
}

bool IsPlainCopy(const Expr& value, const Index& axes) {
  if (value.op() != ir::Op::kLoad || value->buffer.shape() != ir::ExtentsOf(axes)) return false;
  return std::ranges::equal(value->indices(), axes, [](const Expr& index, const Sym& axis) {
    const std::optional<Sym> sym = ir::AsSym(index);
    return sym && (*sym == axis || (*sym == 0 && axis.extent() == 1));
  });
}

// The element at `offset`, found by bisection so that the expression stays shallow.
Expr Pick(std::span<const Expr> elements, const Sym& offset) {
  if (elements.size() == 1) return elements.front();
  const int64_t half = elements.size() / 2;
  return ir::Select(ir::Lt(offset, Sym(half)), Pick(elements.first(half), offset),
                    Pick(elements.subspan(half), offset - half));
}

}  // namespace

void Builder::SetSource(std::string node, std::string_view op) {
  node_ = std::move(node);
  buffer_name_ = absl::AsciiStrToLower(std::string(op));
}

Tensor Builder::Input(std::string name, DType dtype, Shape shape) {
  CheckLimits(shape);
  TensorInfo& info = Register(ir::Buffer(std::move(name), dtype, std::move(shape)));
  if (IsEmpty(info.buffer.shape())) info.uniform = ir::Int(dtype, 0);
  info.input = inputs_.size();
  inputs_.push_back(info.buffer);
  return Tensor(&info);
}

Tensor Builder::FixedInput(std::string name, DType dtype, const Shape& shape,
                           std::span<const std::byte> bytes) {
  const Tensor input = Input(std::move(name), dtype, shape);
  fixed_inputs_.push_back({input.info().input, {bytes.begin(), bytes.end()}});
  return Constant(dtype, shape, bytes);
}

Tensor Builder::Constant(DType dtype, Shape shape, ConstantData data) {
  CheckLimits(shape);
  TensorInfo& info = Register(ir::Buffer("weight", dtype, std::move(shape)));
  CHECK_EQ(info.buffer.bytes().value(), data.bytes.size());
  info.uniform = UniformValue(dtype, data.bytes);
  info.data = std::move(data);
  return Tensor(&info);
}

Tensor Builder::Constant(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const std::string>(reinterpret_cast<const char*>(bytes.data()),
                                                        bytes.size());
  std::string key = Str(dtype, ToString(shape), absl::Base64Escape(*copy));
  return Constant(dtype, std::move(shape), {std::move(key), std::as_bytes(std::span(*copy)), copy});
}

Tensor Builder::Full(const Shape& shape, const Expr& value) {
  return Map(shape, [&](const Index&) { return value; });
}

Tensor Builder::FromElements(DType dtype, const Shape& shape, std::span<const Expr> elements) {
  if (!std::ranges::all_of(elements, IsConst)) {
    return Map(shape, [&](const Index& i) { return Pick(elements, OffsetOf(i, shape)); });
  }
  std::vector<std::byte> bytes(elements.size() * SizeOf(dtype));
  for (size_t k = 0; k < elements.size(); ++k) elements[k]->value.Write(&bytes[k * SizeOf(dtype)]);
  return Constant(dtype, shape, bytes);
}

Tensor Builder::FromSizes(const Shape& sizes) {
  return FromElements(DType::kInt64, {std::ssize(sizes)}, AsExprs(sizes));
}

Tensor Builder::Map(const Shape& shape, ElementFn element) {
  return Compute(Kind::kMap, shape, element);
}

Tensor Builder::View(const Shape& shape, ElementFn element) {
  return Compute(Kind::kView, shape, element);
}

Tensor Builder::Reduce(ir::Op op, const Shape& shape, const Shape& reduce_shape, TermFn term) {
  const auto terms = [&](const Index& i, const Index& r) { return std::vector{term(i, r)}; };
  return Accumulate(Kind::kReduce, shape, reduce_shape, terms, nullptr, op).front();
}

std::vector<Tensor> Builder::Reduce(const ir::Reducer& reducer, const Shape& shape,
                                    const Shape& reduce_shape, TupleFn terms) {
  return Accumulate(Kind::kReduce, shape, reduce_shape, terms, &reducer, {});
}

Tensor Builder::Contract(const Shape& shape, const Shape& reduce_shape, TermFn product) {
  const auto terms = [&](const Index& i, const Index& r) { return std::vector{product(i, r)}; };
  return Accumulate(Kind::kContract, shape, reduce_shape, terms, nullptr, ir::Op::kAdd).front();
}

ir::Buffer Builder::NewBuffer(DType dtype, Shape shape, ir::Scope scope) {
  CheckLimits(shape);
  return {buffer_name_, dtype, std::move(shape), scope};
}

std::vector<Tensor> Builder::Function(std::vector<ir::Buffer> outputs, ir::Stmt body) {
  return Add({Kind::kFunction, {.outputs = std::move(outputs)}, std::move(body)});
}

Expr Builder::Check(const Expr& condition, const Expr& value, std::string_view message) const {
  const std::string node = absl::StrReplaceAll(node_, {{"{}", "{ }"}});
  return ir::Check(condition, value, Str("node '", node, "': ", message));
}

Tensor Builder::Find(const ir::Buffer& buffer) const {
  const auto found = by_buffer_.find(buffer.id());
  return Tensor(found == by_buffer_.end() ? nullptr : found->second);
}

Graph Builder::Finish(const std::vector<std::pair<std::string, Tensor>>& outputs) {
  CHECK(!shapes_.is_stale()) << "sizes that must be equal were given different symbols";
  Signature signature{.non_negative = shapes_.guards(),
                      .fixed_inputs = fixed_inputs_,
                      .derived = shapes_.ResolvedDerivations()};
  for (const ir::Buffer& input : inputs_) {
    signature.inputs.push_back({input.name(), input.dtype(), input.shape()});
  }
  std::vector<ir::Buffer> buffers;
  absl::flat_hash_set<ir::Buffer> taken;
  for (auto [name, tensor] : outputs) {
    if (tensor.info().producer < 0 || !taken.insert(tensor.buffer()).second) {
      tensor = Copy(tensor, name);
    }
    buffers.push_back(tensor.buffer());
    signature.outputs.push_back({name, tensor.dtype(), tensor.shape()});
  }
  Graph graph = Trace(std::move(buffers));
  graph.signature = std::move(signature);
  graph.inputs = inputs_;
  return graph;
}

TensorInfo& Builder::Register(ir::Buffer buffer) {
  for (const Sym& size : buffer.shape()) shapes_.NoteSize(size);
  TensorInfo& info = tensors_.emplace_back(TensorInfo{this, std::move(buffer)});
  by_buffer_[info.buffer.id()] = &info;
  return info;
}

void Builder::CheckLimits(const Shape& shape) const {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Sym& size : shape) sizes.push_back(shapes_.ValueOf(size));
  CountElements(sizes);
}

Tensor Builder::Compute(Kind kind, const Shape& shape, ElementFn element) {
  CheckLimits(shape);
  const Index axes = ir::AxesFor(shape);
  Expr value = element(axes);
  if (IsEmpty(shape)) value = ir::Int(value.dtype(), 0);
  if (IsPlainCopy(value, axes)) return Find(value->buffer);
  const ir::Buffer output(buffer_name_, value.dtype(), shape);
  if (!IsUniform(value) || !IsSmall(value)) {
    return FoldOrAdd(kind, {{output}, axes, {ShareRepeats(value)}}).front();
  }
  const Tensor result = Add({Kind::kMap, {{output}, axes, {value}}}).front();
  by_buffer_[output.id()]->uniform = value;
  return result;
}

// Reduces with `reducer` if there is one, and else with `op`.
std::vector<Tensor> Builder::Accumulate(Kind kind, const Shape& shape, const Shape& reduce_shape,
                                        TupleFn terms, const ir::Reducer* reducer, ir::Op op) {
  CheckLimits(shape);
  CheckLimits(reduce_shape);
  ir::Computation computation{.axes = ir::AxesFor(shape),
                              .reduce_axes = ir::AxesFor(reduce_shape, "k")};
  computation.values = terms(computation.axes, computation.reduce_axes);
  computation.reducer =
      reducer ? *reducer : ir::Reducer::Builtin(op, computation.values.front().dtype());
  if (IsEmpty(shape) || IsEmpty(reduce_shape)) {
    std::vector<Tensor> results;
    for (const Expr& identity : computation.reducer->identity) {
      results.push_back(Full(shape, identity));
    }
    return results;
  }
  for (const Expr& value : computation.values) {
    computation.outputs.emplace_back(buffer_name_, value.dtype(), shape);
  }
  return FoldOrAdd(kind, std::move(computation));
}

// Elements that depend on sizes keep their primitive, in case data needs them.
std::vector<Tensor> Builder::FoldOrAdd(Kind kind, ir::Computation computation) {
  std::vector<std::vector<Expr>> folded = Fold(computation, *this);
  std::vector<Tensor> results = Add({kind, std::move(computation)});
  for (size_t t = 0; t < folded.size(); ++t) {
    TensorInfo& info = *by_buffer_[results[t].buffer().id()];
    if (std::ranges::all_of(folded[t], IsConst)) {
      results[t] = FromElements(results[t].dtype(), results[t].shape(), folded[t]);
    } else if (folded[t].size() == 1) {
      results[t] = Full(results[t].shape(), folded[t].front());
    } else {
      info.elements = std::move(folded[t]);
    }
  }
  return results;
}

std::vector<Tensor> Builder::Add(Primitive primitive) {
  std::vector<Tensor> results;
  for (const ir::Buffer& output : primitive.computation.outputs) {
    TensorInfo& info = Register(output);
    info.producer = primitives_.size();
    results.emplace_back(&info);
  }
  if (!node_.empty()) primitive.nodes = {node_};
  primitives_.push_back(std::move(primitive));
  return results;
}

Tensor Builder::Copy(Tensor tensor, std::string name) {
  node_ = name;
  const ir::Buffer output(std::move(name), tensor.dtype(), tensor.shape());
  const Index axes = ir::AxesFor(tensor.shape());
  const Kind kind = tensor.info().uniform ? Kind::kMap : Kind::kView;
  return Add({kind, {{output}, axes, {tensor.At(axes)}}}).front();
}

// The primitives, inputs and constants that lead to `outputs`.
Graph Builder::Trace(std::vector<ir::Buffer> outputs) const {
  Graph graph{.outputs = std::move(outputs)};
  std::vector<bool> is_needed(primitives_.size());
  absl::flat_hash_set<ir::Buffer> seen;
  const auto mark = [&](const ir::Buffer& buffer) {
    const Tensor tensor = Find(buffer);
    if (!tensor || !seen.insert(buffer).second) return;  // A function's scratch is no tensor.
    if (tensor.info().producer >= 0) is_needed[tensor.info().producer] = true;
    if (tensor.info().input >= 0) graph.inputs.push_back(buffer);
    if (tensor.info().data) graph.constants.push_back({buffer, *tensor.info().data});
  };
  const auto mark_load = [&](const Expr& e) {
    if (e.op() == ir::Op::kLoad) mark(e->buffer);
  };
  std::ranges::for_each(graph.outputs, mark);
  for (size_t p = primitives_.size(); p-- > 0;) {
    if (!is_needed[p]) continue;
    const Primitive& primitive = graph.primitives.emplace_back(primitives_[p]);
    std::ranges::for_each(ir::LoadsOf(primitive.computation), mark_load);
    if (primitive.body) ir::ForEachExpr(primitive.body, mark_load);
  }
  std::ranges::reverse(graph.inputs);
  std::ranges::reverse(graph.constants);
  std::ranges::reverse(graph.primitives);
  return graph;
}

}  // namespace cinter::graph
