#include "optim/align_rows.h"

#include "base/cache_line.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/footprint.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Stmt;

// Rows of a multiple of this many lines use only four of the L1 cache's 64 sets.
constexpr int64_t kCrowdingLines = 16;

Stmt Align(const Stmt& stmt) {
  const auto* allocate = stmt.As<ir::Allocate>();
  if (allocate == nullptr) return stmt;
  const ir::Buffer& buffer = allocate->buffer;
  const int64_t line = kCacheLine / SizeOf(buffer.dtype());
  if (buffer.scope() != ir::Scope::kShared || buffer.rank() < 2 ||
      buffer.shape().back().upper() < 2 * line || TupleOf(stmt, buffer).size() > 1)
    return stmt;
  Sym lines = CeilDiv(buffer.shape().back(), line);
  if (!lines.is_constant() || lines.value() % kCrowdingLines == 0)
    lines = FloorDiv(lines, 2) * 2 + 1;
  Shape shape = buffer.shape();
  shape.back() = lines * line;
  if (shape == buffer.shape()) return stmt;
  const ir::Buffer aligned(buffer.name(), buffer.dtype(), shape, buffer.scope());
  return ir::Allocate{aligned, ir::ReplaceBuffer(allocate->body, buffer, aligned)};
}

}  // namespace

ir::Function AlignRows(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, Align));
}

}  // namespace cinter::optim
