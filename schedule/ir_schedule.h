#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cinn_ir/function.h"
#include "schedule/definition.h"
#include "schedule/handles.h"
#include "schedule/trace.h"

namespace cinter::schedule {

namespace primitives {
struct Result;
}

struct ScheduleOptions {
  bool debug = false;  // Verifies the function at the start and after each primitive.
};

// Changes how a function computes, never what. A primitive checks, plans, then commits: an illegal
// request throws Error with the reason and leaves the schedule as it was.
//
// A copy is independent, and the handles given out until then work in both.
class IRSchedule {
 public:
  explicit IRSchedule(ir::Function function, ScheduleOptions options = {});
  // With several functions, WorkOn comes first.
  explicit IRSchedule(ir::Module module, ScheduleOptions options = {});

  const ir::Module& module() const { return module_; }
  // The function that queries and primitives work on.
  const ir::Function& function() const;
  void WorkOn(std::string_view function_name);

  // All that was done so far. See replay.h.
  const Trace& trace() const { return trace_; }

  // Queries. A returned reference lasts until the next primitive.

  // "root" names the implicit block around the function's body, unless a block has that name. It
  // serves as a scope in queries, and for nothing else.
  BlockRef GetBlock(std::string_view name);
  std::vector<BlockRef> GetAllBlocks();           // In program order.
  std::vector<LoopRef> GetLoops(BlockRef block);  // Outermost first.
  // The blocks inside that no other block inside holds.
  std::vector<BlockRef> GetChildBlocks(BlockRef block);
  std::vector<BlockRef> GetChildBlocks(LoopRef loop);
  // Among the children of the block's parent: the earlier ones that write what it reads, and the
  // later ones that read what it writes.
  std::vector<BlockRef> GetProducers(BlockRef block);
  std::vector<BlockRef> GetConsumers(BlockRef block);
  // The blocks in `scope`, nested ones too, that write a buffer which outlives it.
  std::vector<BlockRef> GetOutputBlocks(BlockRef scope);
  const ir::Block& Get(BlockRef block) const;
  const ir::For& Get(LoopRef loop) const;
  // Gives the handle up. Its statement stays.
  void Remove(BlockRef block);
  void Remove(LoopRef loop);

  // Loops.

  // Makes one loop per factor, outermost first. One factor may be -1, to be inferred. Where the
  // split is uneven the inner loops end early, with extents such as min(8, n - i * 8). An inner
  // factor is cut down to a constant extent that is smaller. Loops of extent 1 are kept.
  std::vector<LoopRef> Split(LoopRef loop, const std::vector<int64_t>& factors);
  // The same, with factors in terms of the function's sizes and the loops around `loop`.
  std::vector<LoopRef> SplitSymbolic(LoopRef loop, const std::vector<Sym>& factors);
  // Makes an outer loop of `parts` iterations, and an inner one.
  std::vector<LoopRef> SplitIntoParts(LoopRef loop, int64_t parts) {
    return Split(loop, {parts, -1});
  }
  // Makes one loop of several, each the whole body of the one before. A loop whose extent depends
  // on another of them takes its upper bound, and the blocks inside get a predicate.
  LoopRef Fuse(const std::vector<LoopRef>& loops);
  // Puts a loop of one iteration around the block's whole nest, for a block that has none to share.
  LoopRef AddUnitLoop(BlockRef block);
  // Puts loops of one perfect nest in this order, in the places that they held. A loop that leaves
  // one that its extent depends on takes its upper bound, and the blocks inside get a predicate.
  void Reorder(const std::vector<LoopRef>& loops);
  // Makes one loop of siblings with equal extents, running their bodies in program order. What an
  // iteration reads of an earlier body's results, that iteration must have finished. Statements
  // in between move out of the way. Every given handle then names the merged loop.
  LoopRef Merge(const std::vector<LoopRef>& loops);
  // Refuses a reduce loop, and a loop that carries a dependence.
  void Parallel(LoopRef loop);
  // These two need a constant upper bound on the extent. A vectorized reduce loop combines lanes.
  void Vectorize(LoopRef loop);
  void Unroll(LoopRef loop);
  // To a blockIdx, threadIdx or vthread, such as "blockIdx.x". A reduce loop may be bound too.
  void Bind(LoopRef loop, std::string_view thread);
  // Fuses the loops and deals their iterations out in turns, so that neighbours get neighbours.
  // Returns a loop over the turns and then one for each count, which keeps its whole extent. Each
  // is bound to its entry of `threads`, unless that is empty, and bound loops go outside the
  // others.
  std::vector<LoopRef> Distribute(const std::vector<LoopRef>& loops,
                                  const std::vector<int64_t>& counts,
                                  const std::vector<std::string>& threads);
  // Asks for the iterations that need no guard or short inner loop to get a loop of their own.
  void PartitionLoop(LoopRef loop);

  // Blocks.

  // Moves a producer to the start of a loop around its consumers. It gets new loops, one for each
  // axis, over just what an iteration reads.
  void ComputeAt(BlockRef block, LoopRef loop);
  // Moves a consumer to the end of a loop around its producers. It gets new loops, one for each
  // axis, over just what an iteration finishes.
  void ReverseComputeAt(BlockRef block, LoopRef loop);
  // Computes the block's value where it is read, and removes the block and its buffer.
  void ComputeInline(BlockRef block);
  // Makes the block's one producer compute the block's value too, and removes the block and the
  // buffer between them.
  void ReverseComputeInline(BlockRef block);
  // Makes `block` read a copy of one of its inputs, counted in order of appearance. Returns the
  // block that copies, which precedes the top-level statement that holds `block`.
  BlockRef CacheRead(BlockRef block, int read_index, ir::Scope scope);
  // Makes `block` write a new buffer, and returns the block that copies this to the old one. That
  // has one loop for each spatial axis, and follows the top-level statement that holds `block`.
  BlockRef CacheWrite(BlockRef block, int write_index, ir::Scope scope);
  // Makes a reduce loop spatial. The returned block computes partial results into new buffers,
  // which have the loop as dimension `factor_axis` (-1 is the last), and `block` combines them.
  //
  // Loops outside the outermost reduce loop stay shared. From that loop inwards, the new block
  // takes over the loops and their handles, and `block` follows with new ones: the factored loop
  // and the spatial ones, in the same order. If the factored loop's extent depends on other reduce
  // loops, the dimension is its constant upper bound, and unused entries hold the identity.
  BlockRef Rfactor(LoopRef loop, int factor_axis);
  // Hoists the block's init into a block of its own before `loop`, and returns that.
  BlockRef DecomposeReduction(BlockRef block, LoopRef loop);
  // Where all the threads of `thread_loop`, a loop of the block's kernel, would store the same
  // result, lets only the first do so. Returns the block that stores: `block` itself, under a new
  // bound loop; or, if it reduces across those threads, a new one that copies the total from a
  // local buffer.
  BlockRef SetStorePredicate(BlockRef block, LoopRef thread_loop);

  // Memory.

  // Moves the buffers that `block` writes, which must be the function's own, to another scope.
  void SetBuffer(BlockRef block, ir::Scope scope);
  // Computes `operand`, a subexpression of the block's body, ahead into a new buffer that has one
  // dimension for each of `axes`: positions among the block's axes, which include all that the
  // operand uses. Returns the new block, which has one loop for each of them and precedes the
  // top-level statement that holds `block`.
  BlockRef CacheOperand(BlockRef block, const ir::Expr& operand, const std::vector<int>& axes);
  // Rounds the extent of an axis, bound to a loop of its own, up to a multiple. Each buffer
  // that the axis indexes must be the function's own, and grows. The blocks that produce the ones
  // that are read grow too, and write zeros to the new elements, which a reduce axis must ignore.
  void PadAxis(BlockRef block, int axis, int64_t multiple);
  // Stores the buffer that `block` writes, one of the function's own, in another order: dimension
  // d of the new buffer is parts[d]. No loop changes.
  using LayoutPart = schedule::LayoutPart;
  void TransformLayout(BlockRef block, const std::vector<LayoutPart>& parts);
  // At the start of each iteration of `loop`, which is around `block`, prefetches `count` elements
  // from this flat offset of a buffer that the function uses. The offset is in terms of `loop`
  // and the loops around it.
  void Prefetch(LoopRef loop, BlockRef block, const ir::Buffer& buffer, const Sym& offset,
                int cache_level, int64_t count = 1);

  void Annotate(BlockRef block, std::string_view key, ir::Attribute value);
  void Annotate(LoopRef loop, std::string_view key, ir::Attribute value);
  void Unannotate(BlockRef block, std::string_view key);
  void Unannotate(LoopRef loop, std::string_view key);

 private:
  using Ids = std::vector<int64_t>;
  // A call, as its step in the trace will show it.
  struct Request {
    std::string_view name;
    std::vector<Handle> handles;
    std::vector<ir::Attribute> values;
  };
  using Primitive = std::function<primitives::Result(const ir::Function&, const Ids&)>;
  using Query = std::function<Ids(const ir::Function&, const Ids&)>;

  // Run a primitive or a query on the statements that the request's handles name, record it, and
  // return handles to the statements that it gives.
  template <class Ref = LoopRef>
  std::vector<Ref> Apply(Request request, const Primitive& primitive);
  template <class Ref>
  std::vector<Ref> Ask(Request request, const Query& query);
  template <class Ref>
  std::vector<Ref> Record(Request request, const Ids& results);

  size_t current() const;
  Ids Resolve(const std::vector<Handle>& handles) const;
  ir::Stmt StatementOf(Handle handle) const;
  void MarkLoop(std::string_view name, LoopRef loop, ir::LoopKind kind);
  void AnnotateHandle(Handle handle, std::string_view key, ir::Attribute value);
  void UnannotateHandle(Handle handle, std::string_view key);
  void RemoveHandle(Handle handle);

  ir::Module module_;
  ScheduleOptions options_;
  std::optional<size_t> current_;  // The function being worked on.
  HandleTable handles_;
  Trace trace_;
};

}  // namespace cinter::schedule
