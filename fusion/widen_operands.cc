#include "fusion/widen_operands.h"

#include <algorithm>

#include "cinn_ir/visit.h"
#include "fusion/splicer.h"

namespace cinter::fusion {
namespace {

using ir::Expr;
using ir::Op;

bool IsWidenedLoad(const Expr& factor) {
  return factor.op() == Op::kCast && factor.arg(0).op() == Op::kLoad &&
         IsHalf(factor.arg(0).dtype());
}

bool TryToWiden(Splicer& splicer, const ir::Computation& sum) {
  if (std::ranges::none_of(sum.values[0]->args, IsWidenedLoad)) return false;
  ir::Computation widened = sum;
  widened.values[0] = ir::MapArgs(sum.values[0], [&](const Expr& factor) {
    const auto widen = [&](const Expr& half) { return ir::Cast(factor.dtype(), half); };
    return IsWidenedLoad(factor) ? splicer.LoadConverted(factor.arg(0), widen) : factor;
  });
  splicer.Finish(graph::Primitive::Kind::kContract, std::move(widened));
  return true;
}

}  // namespace

graph::Graph WidenOperands(graph::Graph graph) {
  return Splicer::Run(std::move(graph), TryToWiden);
}

}  // namespace cinter::fusion
