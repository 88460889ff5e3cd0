#include "api/count_operations.h"

#include <algorithm>

#include "base/dtype.h"
#include "fusion/dataflow.h"

namespace cinter {
namespace {

int64_t FloatOperationsIn(const ir::Expr& e) {
  int64_t count = 0;
  if (IsFloat(e.dtype()) && e.op() >= ir::Op::kAdd && e.op() <= ir::Op::kCall) {
    count = e.op() == ir::Op::kFma ? 2 : 1;
  }
  for (const ir::Expr& operand : e->args) count += FloatOperationsIn(operand);
  return count;
}

bool HasByteProducts(const ir::Expr& e) {
  return e.op() == ir::Op::kDot4 || std::ranges::any_of(e->args, HasByteProducts);
}

int64_t OperationsAtEachPoint(const graph::Primitive& primitive) {
  const ir::Computation& computation = primitive.computation;
  int64_t count = 0;
  for (const ir::Expr& value : computation.values) {
    if (fusion::IsContract(primitive)) {
      count += HasByteProducts(value) ? 8 : 2;
    } else {
      count += FloatOperationsIn(value) + (computation.reducer && IsFloat(value.dtype()) ? 1 : 0);
    }
  }
  return count;
}

}  // namespace

Sym CountOperations(const graph::Primitive& primitive) {
  if (fusion::HasOwnLoops(primitive)) return 0;
  Sym count = Product(ir::ExtentsOf(primitive.computation.axes));
  // How far a reduction runs may depend on where it stands.
  for (const Sym& axis : primitive.computation.reduce_axes) {
    count = count * UpperBound(axis.extent(), &Sym::is_index).value_or(0);
  }
  return count * OperationsAtEachPoint(primitive);
}

}  // namespace cinter
