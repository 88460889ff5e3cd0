#include "optim/temp_space.h"

#include <algorithm>
#include <utility>

#include "cinn_ir/substitute.h"

namespace cinter::optim {

ir::Buffer AddTempSpace(ir::Function& function, ir::Buffer buffer, bool needs_zeroing) {
  buffer = MakeGlobal(function, std::move(buffer));
  std::erase(function.buffers, buffer);
  function.temp_spaces.push_back(
      {buffer.bytes(), static_cast<int>(function.params.size()), needs_zeroing});
  function.params.push_back({buffer, ir::Access::kTemp});
  return buffer;
}

ir::Stmt MoveToTempSpace(const ir::Buffer& buffer, const Sym& owner, const Sym& count,
                         const ir::Stmt& body, ir::Function& function) {
  Shape shape = buffer.shape();
  shape.insert(shape.begin(), Max(count, 0));
  const ir::Buffer space = AddTempSpace(function, ir::Buffer(buffer.name(), buffer.dtype(), shape));
  return ir::ReplaceBuffer(body, buffer, space, [&](std::span<const ir::Expr> old) {
    std::vector<ir::Expr> indices = {owner};
    indices.insert(indices.end(), old.begin(), old.end());
    return indices;
  });
}

ir::Buffer MakeGlobal(ir::Function& function, ir::Buffer buffer) {
  if (buffer.scope() == ir::Scope::kGlobal) return buffer;
  ir::Buffer global(buffer.name(), buffer.dtype(), buffer.shape());
  function.body = ir::ReplaceBuffer(function.body, buffer, global);
  std::ranges::replace(function.buffers, buffer, global);
  return global;
}

ir::Stmt LiftAllocations(const ir::Stmt& stmt, std::vector<ir::Buffer>& buffers) {
  std::vector<ir::Stmt> members = ir::MembersOf(stmt);
  for (ir::Stmt& member : members) {
    const auto* allocate = member.As<ir::Allocate>();
    if (!allocate || std::ranges::count(buffers, allocate->buffer) > 0) continue;
    buffers.push_back(allocate->buffer);
    member = LiftAllocations(allocate->body, buffers);
  }
  return ir::Sequence(members);
}

}  // namespace cinter::optim
