#include "schedule/replay.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "schedule/trace_values.h"

namespace cinter::schedule {
namespace {

using HandlesByNumber = std::map<int, Handle>;

// The arguments of one step, and the place for its results.
class Call {
 public:
  Call(const TraceStep& step, HandlesByNumber& handles) : step_(step), handles_(handles) {}

  BlockRef block(size_t i = 0) const { return RefAt<BlockRef>(i); }
  LoopRef loop(size_t i = 0) const { return RefAt<LoopRef>(i); }

  std::vector<LoopRef> loops() const {
    std::vector<LoopRef> all;
    all.reserve(step_.handles.size());
    for (size_t i = 0; i < step_.handles.size(); ++i) all.push_back(loop(i));
    return all;
  }

  // Calls `f` with the only handle, as whichever kind it is.
  template <class F>
  void WithEither(const F& f) const {
    step_.handles.front().kind == HandleKind::kBlock ? f(block()) : f(loop());
  }

  const ir::Attribute& value(size_t i = 0) const { return step_.values[i]; }
  int integer(size_t i = 0) const { return DecodeInt(value(i)); }
  const std::string& text(size_t i = 0) const { return DecodeText(value(i)); }

  template <class Ref>
  void Return(const std::vector<Ref>& results) {
    if (results.size() != step_.results.size()) Fail("it gives ", results.size(), " handles");
    for (size_t i = 0; i < results.size(); ++i) {
      handles_.insert_or_assign(step_.results[i].number, results[i]);
    }
  }
  void Return(BlockRef result) { Return(std::vector{result}); }
  void Return(LoopRef result) { Return(std::vector{result}); }

 private:
  template <class Ref>
  Ref RefAt(size_t i) const {
    const auto found = handles_.find(step_.handles[i].number);
    if (found == handles_.end()) Fail("no earlier step gives argument ", i + 1);
    if (found->second.kind != Ref::kKind) {
      Fail("argument ", i + 1, " is not a ", Ref::kKind == HandleKind::kBlock ? "block" : "loop");
    }
    return {found->second.id};
  }

  const TraceStep& step_;
  HandlesByNumber& handles_;
};

constexpr int kAny = -1;

struct Method {
  std::string_view name;
  int handles;
  int values;
  void (*call)(IRSchedule& s, Call& c);
};

// clang-format off
constexpr Method kMethods[] = {
    {"WorkOn", 0, 1, [](auto& s, auto& c) { s.WorkOn(c.text()); }},
    {"GetBlock", 0, 1, [](auto& s, auto& c) { c.Return(s.GetBlock(c.text())); }},
    {"GetAllBlocks", 0, 0, [](auto& s, auto& c) { c.Return(s.GetAllBlocks()); }},
    {"GetLoops", 1, 0, [](auto& s, auto& c) { c.Return(s.GetLoops(c.block())); }},
    {"GetChildBlocks", 1, 0, [](auto& s, auto& c) {
       c.WithEither([&](auto parent) { c.Return(s.GetChildBlocks(parent)); }); }},
    {"GetProducers", 1, 0, [](auto& s, auto& c) { c.Return(s.GetProducers(c.block())); }},
    {"GetConsumers", 1, 0, [](auto& s, auto& c) { c.Return(s.GetConsumers(c.block())); }},
    {"GetOutputBlocks", 1, 0, [](auto& s, auto& c) { c.Return(s.GetOutputBlocks(c.block())); }},
    {"Remove", 1, 0, [](auto& s, auto& c) { c.WithEither([&](auto ref) { s.Remove(ref); }); }},

    {"Split", 1, 1, [](auto& s, auto& c) {
       c.Return(s.Split(c.loop(), DecodeEach(c.value(), DecodeInt64))); }},
    {"SplitSymbolic", 1, 1, [](auto& s, auto& c) {
       const auto decode = [&](auto& e) { return DecodeSym(e, s.function(), s.Get(c.loop())); };
       c.Return(s.SplitSymbolic(c.loop(), DecodeEach(c.value(), decode))); }},
    {"Fuse", kAny, 0, [](auto& s, auto& c) { c.Return(s.Fuse(c.loops())); }},
    {"AddUnitLoop", 1, 0, [](auto& s, auto& c) { c.Return(s.AddUnitLoop(c.block())); }},
    {"Reorder", kAny, 0, [](auto& s, auto& c) { s.Reorder(c.loops()); }},
    {"Merge", kAny, 0, [](auto& s, auto& c) { c.Return(s.Merge(c.loops())); }},
    {"Parallel", 1, 0, [](auto& s, auto& c) { s.Parallel(c.loop()); }},
    {"Vectorize", 1, 0, [](auto& s, auto& c) { s.Vectorize(c.loop()); }},
    {"Unroll", 1, 0, [](auto& s, auto& c) { s.Unroll(c.loop()); }},
    {"Bind", 1, 1, [](auto& s, auto& c) { s.Bind(c.loop(), c.text()); }},
    {"Distribute", kAny, 2, [](auto& s, auto& c) {
       const auto thread = [](auto& text) { return DecodeText(text); };
       c.Return(s.Distribute(c.loops(), DecodeEach(c.value(), DecodeInt64),
                             DecodeEach(c.value(1), thread))); }},
    {"PartitionLoop", 1, 0, [](auto& s, auto& c) { s.PartitionLoop(c.loop()); }},

    {"ComputeAt", 2, 0, [](auto& s, auto& c) { s.ComputeAt(c.block(), c.loop(1)); }},
    {"ReverseComputeAt", 2, 0, [](auto& s, auto& c) { s.ReverseComputeAt(c.block(), c.loop(1)); }},
    {"ComputeInline", 1, 0, [](auto& s, auto& c) { s.ComputeInline(c.block()); }},
    {"ReverseComputeInline", 1, 0, [](auto& s, auto& c) { s.ReverseComputeInline(c.block()); }},
    {"CacheRead", 1, 2, [](auto& s, auto& c) {
       c.Return(s.CacheRead(c.block(), c.integer(), DecodeScope(c.value(1)))); }},
    {"CacheWrite", 1, 2, [](auto& s, auto& c) {
       c.Return(s.CacheWrite(c.block(), c.integer(), DecodeScope(c.value(1)))); }},
    {"Rfactor", 1, 1, [](auto& s, auto& c) { c.Return(s.Rfactor(c.loop(), c.integer())); }},
    {"DecomposeReduction", 2, 0, [](auto& s, auto& c) {
       c.Return(s.DecomposeReduction(c.block(), c.loop(1))); }},
    {"SetStorePredicate", 2, 0, [](auto& s, auto& c) {
       c.Return(s.SetStorePredicate(c.block(), c.loop(1))); }},

    {"SetBuffer", 1, 1, [](auto& s, auto& c) { s.SetBuffer(c.block(), DecodeScope(c.value())); }},
    {"CacheOperand", 1, 2, [](auto& s, auto& c) {
       c.Return(s.CacheOperand(c.block(), DecodeOperand(c.value(), s.Get(c.block())),
                               DecodeEach(c.value(1), DecodeInt))); }},
    {"PadAxis", 1, 2, [](auto& s, auto& c) {
       s.PadAxis(c.block(), c.integer(), DecodeInt64(c.value(1))); }},
    {"TransformLayout", 1, 1, [](auto& s, auto& c) {
       s.TransformLayout(c.block(), DecodeLayout(c.value())); }},
    {"Prefetch", 2, 4, [](auto& s, auto& c) {
       s.Prefetch(c.loop(), c.block(1), DecodeBuffer(c.value(), s.function()),
                  DecodeSym(c.value(1), s.function(), s.Get(c.loop())), c.integer(2),
                  DecodeInt64(c.value(3))); }},

    {"Annotate", 1, 2, [](auto& s, auto& c) {
       c.WithEither([&](auto ref) { s.Annotate(ref, c.text(), c.value(1)); }); }},
    {"Unannotate", 1, 1, [](auto& s, auto& c) {
       c.WithEither([&](auto ref) { s.Unannotate(ref, c.text()); }); }},
};
// clang-format on

void ReplayStep(const TraceStep& step, HandlesByNumber& handles, IRSchedule& schedule) {
  const auto* method = std::ranges::find(kMethods, step.name, &Method::name);
  if (method == std::end(kMethods)) Fail("there is no such primitive");
  if ((method->handles != kAny && method->handles != step.handles.size()) ||
      method->values != step.values.size()) {
    Fail("it has the wrong number of arguments");
  }
  Call call(step, handles);
  method->call(schedule, call);
}

}  // namespace

void Replay(const Trace& trace, IRSchedule& schedule) {
  IRSchedule replayed = schedule;
  HandlesByNumber handles;
  for (size_t i = 0; i < trace.steps.size(); ++i) {
    try {
      ReplayStep(trace.steps[i], handles, replayed);
    } catch (const Error& error) {
      Fail("step ", i + 1, " of the trace, ", ToString(trace.steps[i]), ": ", error.what());
    }
  }
  schedule = std::move(replayed);
}

}  // namespace cinter::schedule
