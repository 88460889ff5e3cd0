#include "schedule/ir_schedule.h"

#include <algorithm>

#include "base/error.h"
#include "cinn_ir/annotations.h"
#include "cinn_ir/verifier.h"
#include "schedule/primitives.h"
#include "schedule/queries.h"
#include "schedule/trace_values.h"

namespace cinter::schedule {
namespace {

// Puts the name of the request before the reason for refusing it.
template <class Action>
auto NamingErrors(std::string_view name, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    Fail(name, ": ", error.what());
  }
}

std::vector<Handle> HandlesOf(const std::vector<LoopRef>& loops) {
  return {loops.begin(), loops.end()};
}

ir::Attribute Text(std::string_view text) { return {std::string(text)}; }

void RejectRoot(const std::vector<StmtId>& ids) {
  if (std::ranges::count(ids, queries::kRoot) > 0) Fail("the root block is implicit");
}

}  // namespace

IRSchedule::IRSchedule(ir::Function function, ScheduleOptions options)
    : IRSchedule(ir::Module{{std::move(function)}}, options) {}

IRSchedule::IRSchedule(ir::Module module, ScheduleOptions options)
    : module_(std::move(module)), options_(options) {
  if (module_.functions.size() == 1) current_ = 0;
  if (options_.debug) std::ranges::for_each(module_.functions, ir::Verify);
}

size_t IRSchedule::current() const {
  if (!current_) Fail("the module has ", module_.functions.size(), " functions; call WorkOn first");
  return *current_;
}

const ir::Function& IRSchedule::function() const { return module_.functions[current()]; }

void IRSchedule::WorkOn(std::string_view function_name) {
  const auto found = std::ranges::find(module_.functions, function_name, &ir::Function::name);
  if (found == module_.functions.end()) Fail("WorkOn: no function is named '", function_name, "'");
  current_ = found - module_.functions.begin();
  Record<LoopRef>({"WorkOn", {}, {Text(function_name)}}, {});
}

IRSchedule::Ids IRSchedule::Resolve(const std::vector<Handle>& handles) const {
  Ids ids;
  ids.reserve(handles.size());
  for (const Handle handle : handles) ids.push_back(handles_.StatementOf(handle, current()));
  return ids;
}

template <class Ref>
std::vector<Ref> IRSchedule::Record(Request request, const Ids& results) {
  TraceStep step{.name = std::string(request.name), .values = std::move(request.values)};
  for (const Handle handle : request.handles) {
    step.handles.push_back({handle.kind, handles_.NumberOf(handle)});
  }
  std::vector<Ref> refs;
  for (const StmtId id : results) {
    refs.push_back({handles_.HandleTo(current(), id, Ref::kKind)});
    step.results.push_back({Ref::kKind, handles_.NumberOf(refs.back())});
  }
  trace_.steps.push_back(std::move(step));
  return refs;
}

template <class Ref>
std::vector<Ref> IRSchedule::Apply(Request request, const Primitive& primitive) {
  primitives::Result result = NamingErrors(request.name, [&] {
    const Ids ids = Resolve(request.handles);
    RejectRoot(ids);
    primitives::Result planned = primitive(function(), ids);
    if (options_.debug) ir::Verify(planned.function);
    return planned;
  });
  module_.functions[current()] = std::move(result.function);
  return Record<Ref>(std::move(request), result.made);
}

template <class Ref>
std::vector<Ref> IRSchedule::Ask(Request request, const Query& query) {
  const Ids found =
      NamingErrors(request.name, [&] { return query(function(), Resolve(request.handles)); });
  const size_t known = handles_.size();
  std::vector<Ref> refs = Record<Ref>(std::move(request), found);
  if (handles_.size() == known) trace_.steps.pop_back();
  return refs;
}

BlockRef IRSchedule::GetBlock(std::string_view name) {
  return Ask<BlockRef>({"GetBlock", {}, {Text(name)}},
                       [&](auto& f, auto&) { return Ids{queries::GetBlock(f, name)}; })[0];
}

std::vector<BlockRef> IRSchedule::GetAllBlocks() {
  return Ask<BlockRef>({"GetAllBlocks"}, [](auto& f, auto&) { return queries::GetAllBlocks(f); });
}

std::vector<LoopRef> IRSchedule::GetLoops(BlockRef block) {
  return Ask<LoopRef>({"GetLoops", {block}},
                      [](auto& f, auto& ids) { return queries::GetLoops(f, ids[0]); });
}

std::vector<BlockRef> IRSchedule::GetChildBlocks(BlockRef block) {
  return Ask<BlockRef>({"GetChildBlocks", {block}},
                       [](auto& f, auto& ids) { return queries::GetChildBlocks(f, ids[0]); });
}

std::vector<BlockRef> IRSchedule::GetChildBlocks(LoopRef loop) {
  return Ask<BlockRef>({"GetChildBlocks", {loop}},
                       [](auto& f, auto& ids) { return queries::GetChildBlocks(f, ids[0]); });
}

std::vector<BlockRef> IRSchedule::GetProducers(BlockRef block) {
  return Ask<BlockRef>({"GetProducers", {block}},
                       [](auto& f, auto& ids) { return queries::GetProducers(f, ids[0]); });
}

std::vector<BlockRef> IRSchedule::GetConsumers(BlockRef block) {
  return Ask<BlockRef>({"GetConsumers", {block}},
                       [](auto& f, auto& ids) { return queries::GetConsumers(f, ids[0]); });
}

std::vector<BlockRef> IRSchedule::GetOutputBlocks(BlockRef scope) {
  return Ask<BlockRef>({"GetOutputBlocks", {scope}},
                       [](auto& f, auto& ids) { return queries::GetOutputBlocks(f, ids[0]); });
}

ir::Stmt IRSchedule::StatementOf(Handle handle) const {
  const Ids ids = Resolve({handle});
  RejectRoot(ids);
  return Site(function(), ids[0]).stmt();
}

const ir::Block& IRSchedule::Get(BlockRef block) const {
  return *StatementOf(block).As<ir::Block>();
}

const ir::For& IRSchedule::Get(LoopRef loop) const { return *StatementOf(loop).As<ir::For>(); }

void IRSchedule::RemoveHandle(Handle handle) {
  Record<LoopRef>({"Remove", {handle}}, {});
  handles_.Remove(handle);
}

void IRSchedule::Remove(BlockRef block) { RemoveHandle(block); }
void IRSchedule::Remove(LoopRef loop) { RemoveHandle(loop); }

std::vector<LoopRef> IRSchedule::Split(LoopRef loop, const std::vector<int64_t>& factors) {
  return Apply({"Split", {loop}, {EncodeInts(factors)}}, [&](auto& f, auto& ids) {
    return primitives::Split(f, ids[0], {factors.begin(), factors.end()});
  });
}

std::vector<LoopRef> IRSchedule::SplitSymbolic(LoopRef loop, const std::vector<Sym>& factors) {
  std::vector<ir::Attribute> encoded;
  encoded.reserve(factors.size());
  for (const Sym& factor : factors) encoded.push_back(EncodeSym(factor, function(), Get(loop)));
  return Apply({"SplitSymbolic", {loop}, {ir::Attribute{std::move(encoded)}}},
               [&](auto& f, auto& ids) { return primitives::Split(f, ids[0], factors); });
}

LoopRef IRSchedule::Fuse(const std::vector<LoopRef>& loops) {
  return Apply({"Fuse", HandlesOf(loops)}, primitives::Fuse)[0];
}

LoopRef IRSchedule::AddUnitLoop(BlockRef block) {
  return Apply({"AddUnitLoop", {block}},
               [](auto& f, auto& ids) { return primitives::AddUnitLoop(f, ids[0]); })[0];
}

void IRSchedule::Reorder(const std::vector<LoopRef>& loops) {
  Apply({"Reorder", HandlesOf(loops)}, primitives::Reorder);
}

LoopRef IRSchedule::Merge(const std::vector<LoopRef>& loops) {
  const LoopRef merged = Apply({"Merge", HandlesOf(loops)}, primitives::Merge)[0];
  const StmtId kept = Resolve({merged})[0];
  for (const StmtId id : Resolve(HandlesOf(loops))) handles_.Redirect(current(), id, kept);
  return merged;
}

void IRSchedule::MarkLoop(std::string_view name, LoopRef loop, ir::LoopKind kind) {
  Apply({name, {loop}},
        [&](auto& f, auto& ids) { return primitives::SetLoopKind(f, ids[0], kind); });
}

void IRSchedule::Parallel(LoopRef loop) { MarkLoop("Parallel", loop, ir::LoopKind::kParallel); }
void IRSchedule::Vectorize(LoopRef loop) { MarkLoop("Vectorize", loop, ir::LoopKind::kVectorized); }
void IRSchedule::Unroll(LoopRef loop) { MarkLoop("Unroll", loop, ir::LoopKind::kUnrolled); }

void IRSchedule::Bind(LoopRef loop, std::string_view thread) {
  Apply({"Bind", {loop}, {Text(thread)}},
        [&](auto& f, auto& ids) { return primitives::Bind(f, ids[0], thread); });
}

std::vector<LoopRef> IRSchedule::Distribute(const std::vector<LoopRef>& loops,
                                            const std::vector<int64_t>& counts,
                                            const std::vector<std::string>& threads) {
  std::vector<ir::Attribute> texts;
  for (const std::string& thread : threads) texts.push_back(Text(thread));
  return Apply({"Distribute", HandlesOf(loops), {EncodeInts(counts), {std::move(texts)}}},
               [&](auto& f, auto& ids) { return primitives::Distribute(f, ids, counts, threads); });
}

void IRSchedule::PartitionLoop(LoopRef loop) {
  Apply({"PartitionLoop", {loop}}, [](auto& f, auto& ids) {
    return primitives::Annotate(f, ids[0], ir::kPartitionAnnotation, {1});
  });
}

void IRSchedule::ComputeAt(BlockRef block, LoopRef loop) {
  Apply({"ComputeAt", {block, loop}},
        [](auto& f, auto& ids) { return primitives::ComputeAt(f, ids[0], ids[1]); });
}

void IRSchedule::ReverseComputeAt(BlockRef block, LoopRef loop) {
  Apply({"ReverseComputeAt", {block, loop}},
        [](auto& f, auto& ids) { return primitives::ReverseComputeAt(f, ids[0], ids[1]); });
}

void IRSchedule::ComputeInline(BlockRef block) {
  Apply({"ComputeInline", {block}},
        [](auto& f, auto& ids) { return primitives::ComputeInline(f, ids[0]); });
}

void IRSchedule::ReverseComputeInline(BlockRef block) {
  Apply({"ReverseComputeInline", {block}},
        [](auto& f, auto& ids) { return primitives::ReverseComputeInline(f, ids[0]); });
}

BlockRef IRSchedule::CacheRead(BlockRef block, int read_index, ir::Scope scope) {
  return Apply<BlockRef>(
      {"CacheRead", {block}, {{read_index}, EncodeScope(scope)}},
      [&](auto& f, auto& ids) { return primitives::CacheRead(f, ids[0], read_index, scope); })[0];
}

BlockRef IRSchedule::CacheWrite(BlockRef block, int write_index, ir::Scope scope) {
  return Apply<BlockRef>(
      {"CacheWrite", {block}, {{write_index}, EncodeScope(scope)}},
      [&](auto& f, auto& ids) { return primitives::CacheWrite(f, ids[0], write_index, scope); })[0];
}

BlockRef IRSchedule::Rfactor(LoopRef loop, int factor_axis) {
  return Apply<BlockRef>({"Rfactor", {loop}, {{factor_axis}}}, [&](auto& f, auto& ids) {
    return primitives::Rfactor(f, ids[0], factor_axis);
  })[0];
}

BlockRef IRSchedule::DecomposeReduction(BlockRef block, LoopRef loop) {
  return Apply<BlockRef>({"DecomposeReduction", {block, loop}}, [](auto& f, auto& ids) {
    return primitives::DecomposeReduction(f, ids[0], ids[1]);
  })[0];
}

BlockRef IRSchedule::SetStorePredicate(BlockRef block, LoopRef thread_loop) {
  return Apply<BlockRef>({"SetStorePredicate", {block, thread_loop}}, [](auto& f, auto& ids) {
    return primitives::SetStorePredicate(f, ids[0], ids[1]);
  })[0];
}

void IRSchedule::SetBuffer(BlockRef block, ir::Scope scope) {
  Apply({"SetBuffer", {block}, {EncodeScope(scope)}},
        [&](auto& f, auto& ids) { return primitives::SetBuffer(f, ids[0], scope); });
}

BlockRef IRSchedule::CacheOperand(BlockRef block, const ir::Expr& operand,
                                  const std::vector<int>& axes) {
  return Apply<BlockRef>(
      {"CacheOperand", {block}, {EncodeOperand(operand, Get(block)), EncodeInts(axes)}},
      [&](auto& f, auto& ids) { return primitives::CacheOperand(f, ids[0], operand, axes); })[0];
}

void IRSchedule::PadAxis(BlockRef block, int axis, int64_t multiple) {
  Apply({"PadAxis", {block}, {{axis}, {multiple}}},
        [&](auto& f, auto& ids) { return primitives::PadAxis(f, ids[0], axis, multiple); });
}

void IRSchedule::TransformLayout(BlockRef block, const std::vector<LayoutPart>& parts) {
  Apply({"TransformLayout", {block}, {EncodeLayout(parts)}},
        [&](auto& f, auto& ids) { return primitives::TransformLayout(f, ids[0], parts); });
}

void IRSchedule::Prefetch(LoopRef loop, BlockRef block, const ir::Buffer& buffer, const Sym& offset,
                          int cache_level, int64_t count) {
  const std::vector<ir::Attribute> values = {EncodeBuffer(buffer, function()),
                                             EncodeSym(offset, function(), Get(loop)),
                                             {cache_level},
                                             {count}};
  Apply({"Prefetch", {loop, block}, values}, [&](auto& f, auto& ids) {
    return primitives::Prefetch(f, ids[0], ids[1], buffer, offset, cache_level, count);
  });
}

void IRSchedule::AnnotateHandle(Handle handle, std::string_view key, ir::Attribute value) {
  Apply({"Annotate", {handle}, {Text(key), value}},
        [&](auto& f, auto& ids) { return primitives::Annotate(f, ids[0], key, std::move(value)); });
}

void IRSchedule::Annotate(BlockRef block, std::string_view key, ir::Attribute value) {
  AnnotateHandle(block, key, std::move(value));
}

void IRSchedule::Annotate(LoopRef loop, std::string_view key, ir::Attribute value) {
  AnnotateHandle(loop, key, std::move(value));
}

void IRSchedule::UnannotateHandle(Handle handle, std::string_view key) {
  Apply({"Unannotate", {handle}, {Text(key)}},
        [&](auto& f, auto& ids) { return primitives::Unannotate(f, ids[0], key); });
}

void IRSchedule::Unannotate(BlockRef block, std::string_view key) { UnannotateHandle(block, key); }
void IRSchedule::Unannotate(LoopRef loop, std::string_view key) { UnannotateHandle(loop, key); }

}  // namespace cinter::schedule
