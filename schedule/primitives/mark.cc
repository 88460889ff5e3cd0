// Primitives that move nothing: they tell later passes how a loop or block is to run.
#include <algorithm>
#include <array>

#include "base/cache_line.h"
#include "base/error.h"
#include "schedule/dependence.h"
#include "schedule/primitives.h"

namespace cinter::schedule::primitives {
namespace {

constexpr std::array<std::string_view, 10> kThreads = {
    "blockIdx.x",  "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y",
    "threadIdx.z", "vthread",    "vthread.x",  "vthread.y",   "vthread.z"};

Result MarkLoop(const ir::Function& function, StmtId id, ir::LoopKind kind,
                std::string_view thread) {
  const Site site(function, id);
  ir::For loop = site.loop();
  if (loop.kind != ir::LoopKind::kSerial && (loop.kind != kind || loop.thread != thread)) {
    Fail(Describe(loop), " is not serial");
  }
  loop.kind = kind;
  loop.thread = thread;
  Result result{Replace(function, site, std::move(loop))};
  CheckLoopKind(result.function, Site(result.function, id));
  return result;
}

template <class Edit>
Result EditAnnotations(const ir::Function& function, StmtId id, const Edit& edit) {
  const Site site(function, id);
  const auto edited = [&](auto node) -> ir::Stmt {
    edit(node.annotations);
    return node;
  };
  return {Replace(function, site,
                  site.stmt().As<ir::For>() ? edited(site.loop()) : edited(site.block()))};
}

}  // namespace

Result SetLoopKind(const ir::Function& function, StmtId loop, ir::LoopKind kind) {
  return MarkLoop(function, loop, kind, "");
}

Result Bind(const ir::Function& function, StmtId loop, std::string_view thread) {
  if (std::ranges::count(kThreads, thread) == 0) {
    Fail("'", thread, "' is not a blockIdx, a threadIdx or a vthread");
  }
  return MarkLoop(function, loop, ir::LoopKind::kBound, thread);
}

Result Annotate(const ir::Function& function, StmtId stmt, std::string_view key,
                ir::Attribute value) {
  return EditAnnotations(function, stmt, [&](ir::Annotations& annotations) {
    ir::SetAnnotation(annotations, std::string(key), std::move(value));
  });
}

Result Unannotate(const ir::Function& function, StmtId stmt, std::string_view key) {
  return EditAnnotations(function, stmt, [&](ir::Annotations& annotations) {
    if (std::erase_if(annotations, [&](const auto& entry) { return entry.first == key; }) == 0) {
      Fail("there is no annotation '", key, "'");
    }
  });
}

Result Prefetch(const ir::Function& function, StmtId loop, StmtId block, const ir::Buffer& buffer,
                const Sym& offset, int cache_level, int64_t count) {
  const Site site(function, loop);
  const Site reader(function, block);
  if (!site.Contains(reader)) Fail(Describe(site.loop()), " is not around the block");
  if (!ir::UsesOf(function.body).Touches(buffer)) Fail("the function does not use that buffer");
  if (cache_level < 1 || cache_level > 3) Fail("the cache level must be 1, 2 or 3");
  if (count < 0) Fail("the count is negative");
  RequireInScope(function, reader.Ancestor(site.depth() + 1), offset);
  const int64_t step = kCacheLine / SizeOf(buffer.dtype());
  const Sym line = Sym::Index("line", CeilDiv(count, step));
  const ir::Stmt requests =
      line.extent() == 1 ? ir::Stmt(ir::Prefetch{buffer, offset, cache_level})
                         : ir::For{line, ir::Prefetch{buffer, offset + line * step, cache_level},
                                   ir::LoopKind::kUnrolled};
  ir::For prefetching = site.loop();
  prefetching.body = ir::Sequence({requests, prefetching.body});
  return {Replace(function, site, std::move(prefetching))};
}

}  // namespace cinter::schedule::primitives
