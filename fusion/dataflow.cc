#include "fusion/dataflow.h"

#include <algorithm>

#include "cinn_ir/access.h"
#include "cinn_ir/visit.h"

namespace cinter::fusion {
namespace {

// Whether the result depends on a size that varies between calls.
bool UsesSizes(const ir::Computation& computation) {
  bool found = !ir::IsStatic(computation);
  ir::ForEachRoot(computation, [&](const ir::Expr& root) {
    ir::ForEachExpr(root, [&](const ir::Expr& e) {
      found = found || !std::ranges::all_of(SymbolsOf(e->index), &Sym::is_index);
    });
  });
  return found;
}

double BytesOf(std::span<const ir::Buffer> buffers) {
  double bytes = 0;
  for (const ir::Buffer& buffer : buffers) bytes += ir::Estimate(buffer.bytes());
  return bytes;
}

// Such as the sines of a Fourier transform, which take much longer to compute than to read.
bool IsTableWorthKeeping(const ir::Computation& computation) {
  constexpr double kLargestTable = 32 << 20;
  bool is_costly = false;
  ir::ForEachExpr(computation.values.front(), [&](const ir::Expr& e) {
    is_costly = is_costly || (e.op() >= ir::Op::kExp && e.op() <= ir::Op::kCall);
  });
  return is_costly && BytesOf(computation.outputs) <= kLargestTable;
}

template <class Container>
void Rekey(Container& container, const ir::Buffer& from, const ir::Buffer& to) {
  auto node = container.extract(from);
  if (!node) return;
  if constexpr (requires { node.mapped(); }) {
    container.emplace(to, std::move(node.mapped()));
  } else {
    container.insert(to);
  }
}

}  // namespace

std::vector<ir::Buffer> InputsOf(const graph::Primitive& primitive) {
  std::vector<ir::Buffer> inputs;
  if (HasOwnLoops(primitive)) {
    const ir::BufferUses uses = ir::UsesOf(primitive.body);
    inputs = uses.reads;
    std::erase_if(inputs, [&](const ir::Buffer& buffer) { return uses.Writes(buffer); });
  }
  for (const ir::Expr& load : ir::LoadsOf(primitive.computation)) {
    if (std::ranges::count(inputs, load->buffer) == 0) inputs.push_back(load->buffer);
  }
  return inputs;
}

void Redirect(graph::Primitive& reader, const ir::Buffer& from, const ir::Buffer& to,
              const ir::IndexRewriter& rewrite) {
  reader.body = ir::ReplaceBuffer(reader.body, from, to, rewrite);
  ir::MapRoots(reader.computation,
               [&](const ir::Expr& root) { return ir::ReplaceBuffer(root, from, to, rewrite); });
}

Dataflow::Dataflow(const graph::Graph& graph) {
  for (int o = 0; o < graph.outputs.size(); ++o) outputs_[graph.outputs[o]] = o;
  for (const graph::Constant& constant : graph.constants) constants_.insert(constant.buffer);
  for (int p = 0; p < graph.primitives.size(); ++p) {
    const graph::Primitive& primitive = graph.primitives[p];
    const std::vector<ir::Buffer> inputs = InputsOf(primitive);
    for (const ir::Buffer& input : inputs) readers_[input].push_back(p);
    const bool at_load = RunsAtLoad(primitive, inputs);
    for (const ir::Buffer& output : primitive.computation.outputs) {
      writers_[output] = p;
      if (at_load) constants_.insert(output);
    }
  }
}

bool Dataflow::RunsAtLoad(const graph::Primitive& primitive,
                          std::span<const ir::Buffer> inputs) const {
  const std::vector<ir::Buffer>& outputs = primitive.computation.outputs;
  return !HasOwnLoops(primitive) && std::ranges::all_of(inputs, constant_test()) &&
         std::ranges::none_of(outputs,
                              [&](const ir::Buffer& buffer) { return IsOutput(buffer); }) &&
         !UsesSizes(primitive.computation) &&
         (primitive.kind == graph::Primitive::Kind::kReduce ||
          BytesOf(outputs) <= BytesOf(inputs) || IsTableWorthKeeping(primitive.computation));
}

int Dataflow::WriterOf(const ir::Buffer& buffer) const {
  const auto entry = writers_.find(buffer);
  return entry == writers_.end() ? kNone : entry->second;
}

std::span<const int> Dataflow::ReadersOf(const ir::Buffer& buffer) const {
  const auto entry = readers_.find(buffer);
  return entry == readers_.end() ? std::span<const int>() : entry->second;
}

void Dataflow::SetAxes(graph::Graph& graph, int primitive, std::vector<Sym> axes,
                       const ir::IndexRewriter& rewrite) {
  ir::Computation& computation = graph.primitives[primitive].computation;
  computation.axes = std::move(axes);
  for (ir::Buffer& output : computation.outputs) {
    const ir::Buffer reshaped(output.name(), output.dtype(), ir::ExtentsOf(computation.axes));
    for (const int reader : ReadersOf(output))
      Redirect(graph.primitives[reader], output, reshaped, rewrite);
    if (IsOutput(output)) graph.outputs[outputs_.at(output)] = reshaped;
    Rekey(writers_, output, reshaped);
    Rekey(readers_, output, reshaped);
    Rekey(outputs_, output, reshaped);
    Rekey(constants_, output, reshaped);
    output = reshaped;
  }
}

}  // namespace cinter::fusion
