#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cinn_ir/function.h"
#include "schedule/definition.h"
#include "schedule/site.h"

// The primitives as pure functions, one family a file under primitives/. ir_schedule.h says what
// each does. They throw Error for an illegal request. An id must be of the kind that its name says.
namespace cinter::schedule::primitives {

// The new function, and the statements that the caller gets handles to.
struct Result {
  ir::Function function;
  std::vector<StmtId> made;
};

// split.cc
Result Split(const ir::Function& function, StmtId loop, std::vector<Sym> factors);
Result Fuse(const ir::Function& function, const std::vector<StmtId>& loops);
Result Distribute(const ir::Function& function, const std::vector<StmtId>& loops,
                  const std::vector<int64_t>& counts, const std::vector<std::string>& threads);
Result AddUnitLoop(const ir::Function& function, StmtId block);

// reorder.cc
Result Reorder(const ir::Function& function, const std::vector<StmtId>& loops);

// merge.cc
Result Merge(const ir::Function& function, const std::vector<StmtId>& loops);

// mark.cc
Result SetLoopKind(const ir::Function& function, StmtId loop, ir::LoopKind kind);
Result Bind(const ir::Function& function, StmtId loop, std::string_view thread);
Result Annotate(const ir::Function& function, StmtId stmt, std::string_view key,
                ir::Attribute value);
Result Unannotate(const ir::Function& function, StmtId stmt, std::string_view key);
Result Prefetch(const ir::Function& function, StmtId loop, StmtId block, const ir::Buffer& buffer,
                const Sym& offset, int cache_level, int64_t count);

// compute_at.cc
Result ComputeAt(const ir::Function& function, StmtId block, StmtId loop);
Result ReverseComputeAt(const ir::Function& function, StmtId block, StmtId loop);

// inline.cc
Result ComputeInline(const ir::Function& function, StmtId block);
Result ReverseComputeInline(const ir::Function& function, StmtId block);

// cache_read.cc
Result CacheRead(const ir::Function& function, StmtId block, int read_index, ir::Scope scope);
Result CacheOperand(const ir::Function& function, StmtId block, const ir::Expr& operand,
                    const std::vector<int>& axes);

// cache_write.cc
Result CacheWrite(const ir::Function& function, StmtId block, int write_index, ir::Scope scope);
Result SetStorePredicate(const ir::Function& function, StmtId block, StmtId thread_loop);

// reduction.cc
Result Rfactor(const ir::Function& function, StmtId loop, int factor_axis);
Result DecomposeReduction(const ir::Function& function, StmtId block, StmtId loop);

// layout.cc
Result SetBuffer(const ir::Function& function, StmtId block, ir::Scope scope);
Result TransformLayout(const ir::Function& function, StmtId block,
                       const std::vector<LayoutPart>& parts);

// pad.cc
Result PadAxis(const ir::Function& function, StmtId block, int axis, int64_t multiple);

}  // namespace cinter::schedule::primitives
