#include "optim/loop_over_blocks.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/error.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/footprint.h"
#include "optim/loops.h"
#include "optim/temp_space.h"

namespace cinter::optim {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::For;
using ir::Scope;
using ir::Stmt;

bool WaitsForGrid(const Stmt& stmt) { return ir::WidestMeeting(stmt) == ir::Level::kBlock; }

class KernelCutter {
 public:
  explicit KernelCutter(ir::Function& function) : function_(function) {}

  Stmt Run(const Stmt& kernel) {
    Stmt body = SinkStarts(Open(kernel));
    std::erase_if(buffers_, [&](const Buffer& buffer) {
      if (PiecesThatTouch(body, buffer) <= 1) return false;
      std::vector<For> owners = blocks_;
      if (buffer.scope() == Scope::kLocal)
        owners.insert(owners.end(), threads_.begin(), threads_.end());
      Sym owner = 0;
      for (const For& loop : owners) owner = owner * loop.extent() + loop.var;
      body = MoveToTempSpace(buffer, owner, CountOf(owners), body, function_);
      return true;
    });
    return MapPieces(body, [&](const Stmt& piece) { return Wrap(piece); });
  }

 private:
  static Sym CountOf(std::span<const For> loops) {
    Sym count = 1;
    for (const For& loop : loops) count = count * Max(loop.extent(), 0);
    return count;
  }

  // Takes away what is around the grid's barriers, all but sequences and serial loops.
  Stmt Open(const Stmt& stmt) {
    if (!WaitsForGrid(stmt)) return stmt;
    if (const auto* loop = stmt.As<For>(); loop && loop->kind == ir::LoopKind::kBound) {
      (IsBlockBound(*loop) ? blocks_ : threads_).push_back(*loop);
      return Open(loop->body);
    }
    if (const auto* allocate = stmt.As<ir::Allocate>()) {
      buffers_.push_back(allocate->buffer);
      return Open(allocate->body);
    }
    if (const auto* let = stmt.As<ir::LetStmt>(); let && let->var.op() == ir::Op::kVar) {
      const Expr lanes = ir::Ramp(Sym(0), Sym(1), let->value.lanes());
      const Buffer held = buffers_.emplace_back(let->var->text, let->var.dtype(),
                                                Shape{lanes.lanes()}, Scope::kLocal);
      const Stmt rest = ir::Substitute(let->body, ir::ExprMap{{let->var, ir::Load(held, {lanes})}});
      return ir::Sequence(
          {ir::LetStmt{let->var, let->value, ir::Store{held, {lanes}, let->var}}, Open(rest)});
    }
    if (!stmt.As<ir::Seq>() && !stmt.As<For>() && !stmt.As<ir::Barrier>()) {
      Fail("the grid's barrier in ", function_.name, " must not depend on data");
    }
    return ir::MapChildren(stmt, [&](const Stmt& child) { return Open(child); });
  }

  // Moves the start values that come right before a barrier to after it, so they need not be kept.
  Stmt SinkStarts(const Stmt& body) const {
    const auto is_start = [&](const Stmt& stmt) {
      const ir::BufferUses uses = ir::UsesOf(stmt);
      return !WaitsForGrid(stmt) && uses.reads.empty() &&
             std::ranges::all_of(uses.writes,
                                 [&](auto& b) { return std::ranges::count(buffers_, b) > 0; });
    };
    std::vector<Stmt> result;
    for (const Stmt& member : ir::MembersOf(body)) {
      const bool is_barrier = member.As<ir::Barrier>() && WaitsForGrid(member);
      const auto place = is_barrier
                             ? std::find_if_not(result.rbegin(), result.rend(), is_start).base()
                             : result.end();
      const bool has_sunk = place != result.end();
      result.insert(place, member);
      // What follows counted on the barrier for these stores too.
      if (has_sunk) result.emplace_back(ir::Barrier{});
    }
    return ir::Sequence(result);
  }

  // Replaces each longest run of statements that has none of the grid's barriers.
  static Stmt MapPieces(const Stmt& stmt, const ir::StmtRewriter& f) {
    std::vector<Stmt> result;
    const std::vector<Stmt> members = ir::MembersOf(stmt);
    for (auto first = members.begin(); first != members.end();) {
      const auto last = std::find_if(first, members.end(), WaitsForGrid);
      result.push_back(first != last
                           ? f(ir::Sequence({first, last}))
                           : ir::MapChildren(*first, [&](auto& s) { return MapPieces(s, f); }));
      first = std::max(first + 1, last);
    }
    return ir::Sequence(result);
  }

  // A piece in a loop counts twice, since it may hand a value to its next run.
  static int PiecesThatTouch(const Stmt& body, const Buffer& buffer) {
    int count = 0;
    for (const Stmt& member : ir::MembersOf(body)) {
      if (WaitsForGrid(member) && Touches(member, {&buffer, 1})) return 2;
    }
    MapPieces(body, [&](const Stmt& piece) {
      count += Touches(piece, {&buffer, 1}) ? 1 : 0;
      return piece;
    });
    return count;
  }

  Stmt Wrap(Stmt piece) const {
    std::vector<Buffer> shared;
    for (const Buffer& buffer : buffers_) {
      if (!Touches(piece, {&buffer, 1})) continue;
      if (buffer.scope() == Scope::kShared) {
        shared.push_back(buffer);
      } else {
        piece = ir::Allocate{buffer, piece};
      }
    }
    // The next logical block gets the same shared memory.
    if (!shared.empty()) piece = ir::Sequence({piece, ir::Barrier{}});
    for (For loop : threads_ | std::views::reverse) {
      loop.body = piece;
      piece = Slice(loop, 0, loop.extent());
    }
    for (const Buffer& buffer : shared) piece = ir::Allocate{buffer, piece};
    const Sym block = Sym::Index("block", CountOf(blocks_));
    SymMap digits;
    Sym rest = block;
    for (const For& loop : blocks_) {
      digits.emplace_back(loop.var, Mod(rest, Max(loop.extent(), 1)));
      rest = FloorDiv(rest, Max(loop.extent(), 1));
    }
    return WithBody(For{block, {}, ir::LoopKind::kBound, "blockIdx.x"},
                    ir::Substitute(piece, digits));
  }

  ir::Function& function_;
  std::vector<For> blocks_;
  std::vector<For> threads_;
  std::vector<Buffer> buffers_;
};

}  // namespace

ir::Function LoopOverBlocks(const ir::Function& function) {
  ir::Function result = function;
  std::vector<Stmt> kernels = ir::MembersOf(function.body);
  for (Stmt& kernel : kernels) {
    if (WaitsForGrid(kernel)) kernel = KernelCutter(result).Run(kernel);
  }
  result.body = ir::Sequence(kernels);
  return result;
}

}  // namespace cinter::optim
