#include "fusion/pool_bytes.h"

#include <cmath>

#include "fusion/quantized_operand.h"

namespace cinter::fusion {
namespace {

using ir::Expr;
using Kind = graph::Primitive::Kind;

bool KeepsOrder(const Expr& scale) {
  return scale && AsConst(scale) && AsConst(scale)->AsDouble() > 0 &&
         std::isfinite(AsConst(scale)->AsDouble());
}

bool TryToRewrite(Splicer& splicer, const ir::Computation& pool) {
  if (pool.reducer->builtin() != ir::Op::kMax) return false;
  const std::optional<QuantizedOperand> x = MatchQuantized(splicer, pool.values[0]);
  if (!x || x->inside || !KeepsOrder(x->scale) || !AsConst(x->zero)) return false;
  const Expr peak = splicer.Add(Kind::kReduce, "bytes", pool.axes, ir::Cast(DType::kInt32, x->byte),
                                pool.reduce_axes, pool.where, ir::Op::kMax);
  // A window may hold nothing but padding.
  const Expr is_empty = ir::Eq(peak, ir::Const(ir::Scalar::Lowest(DType::kInt32)));
  const Expr value = ir::Select(is_empty, pool.reducer->identity[0],
                                ir::Cast(DType::kFloat32, peak - x->zero) * x->scale);
  splicer.Finish(Kind::kMap, {pool.outputs, pool.axes, {value}});
  return true;
}

}  // namespace

graph::Graph PoolBytes(graph::Graph graph) {
  return Splicer::Run(std::move(graph), TryToRewrite, Kind::kReduce);
}

}  // namespace cinter::fusion
