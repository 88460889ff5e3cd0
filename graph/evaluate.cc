#include "graph/evaluate.h"

#include <algorithm>

#include "cinn_ir/interpreter.h"
#include "cinn_ir/visit.h"

namespace cinter::graph {
namespace {

constexpr int64_t kMaxSteps = 1 << 22;

bool IsQuick(const Graph& graph) {
  int64_t steps_left = kMaxSteps;
  for (const Primitive& primitive : graph.primitives) {
    const Sym count = primitive.computation.output().elements();
    const Sym terms = Product(ir::ExtentsOf(primitive.computation.reduce_axes));
    if (!count.is_constant() || !terms.is_constant()) return false;
    steps_left -= std::min(count.value(), kMaxSteps + 1) * std::min(terms.value(), kMaxSteps + 1);
    if (steps_left < 0) return false;
  }
  return true;
}

bool UsesSizes(const ir::Stmt& body) {
  bool found = false;
  ir::ForEachExpr(body, [&](const ir::Expr& e) {
    found |= e.op() == ir::Op::kIndex && !std::ranges::all_of(SymbolsOf(e->index), &Sym::is_index);
  });
  return found;
}

}  // namespace

ir::Function AsFunction(const Graph& graph) {
  ir::Function function{.name = "graph"};
  for (const ir::Buffer& output : graph.outputs) {
    function.params.push_back({output, ir::Access::kOut});
  }
  for (const ir::Buffer& input : graph.inputs) function.params.push_back({input});
  for (const Constant& constant : graph.constants) {
    function.params.push_back({constant.buffer});
  }
  std::vector<ir::Stmt> stmts;
  for (const Primitive& primitive : graph.primitives) {
    stmts.push_back(primitive.kind == Primitive::Kind::kFunction
                        ? primitive.body
                        : ir::ToLoopNest(primitive.computation));
    for (const ir::Buffer& output : primitive.computation.outputs) {
      if (std::ranges::count(graph.outputs, output) == 0) function.buffers.push_back(output);
    }
  }
  function.body = ir::Sequence(stmts);
  return function;
}

std::optional<std::vector<std::byte>> EvaluateConstant(const Graph& graph) {
  if (!graph.inputs.empty() || !IsQuick(graph)) return std::nullopt;
  const ir::Function function = AsFunction(graph);
  if (UsesSizes(function.body)) return std::nullopt;
  std::vector<std::byte> result(graph.outputs.front().bytes().value());
  std::vector<void*> buffers = {result.data()};
  for (const Constant& constant : graph.constants) {
    buffers.push_back(const_cast<std::byte*>(constant.data.bytes.data()));
  }
  ir::Interpret(function, buffers);
  return result;
}

}  // namespace cinter::graph
