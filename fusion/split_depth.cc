#include "fusion/split_depth.h"

#include <algorithm>

#include "fusion/splicer.h"

namespace cinter::fusion {
namespace {

using ir::Expr;
using Kind = graph::Primitive::Kind;

constexpr int64_t kMinDepth = 4096;
constexpr int64_t kMinChunk = 512;
constexpr int64_t kMaxChunks = 256;
// A longer axis has enough tiles of its own.
constexpr int64_t kMaxSide = 128;
constexpr double kMaxResults = kMaxSide * kMaxSide;

bool IsDeepAndNarrow(const Splicer& splicer, const ir::Computation& sum) {
  const auto is_constant = [&](const ir::Buffer& buffer) { return splicer.IsConstant(buffer); };
  const auto is_short = [](const Sym& axis) { return axis.extent().upper() <= kMaxSide; };
  return sum.reduce_axes.size() == 1 && !sum.where && ir::IsStatic(sum) &&
         sum.reduce_axes[0].extent().value() >= kMinDepth &&
         std::ranges::all_of(sum.axes, is_short) && ir::PointsOf(sum.axes) <= kMaxResults &&
         ir::MatchContraction(sum, is_constant);
}

bool Split(Splicer& splicer, const ir::Computation& sum) {
  if (!IsDeepAndNarrow(splicer, sum)) return false;
  const int64_t depth = sum.reduce_axes[0].extent().value();
  const int64_t size = CeilDiv(depth, kMaxChunks * kMinChunk).value() * kMinChunk;
  const auto add_part = [&](const char* role, const Shape& axes, const Sym& first, int64_t count) {
    const Sym k = Sym::Index("k", count);
    const Expr term = ir::Substitute(sum.values[0], SymMap{{sum.reduce_axes[0], first + k}});
    return splicer.Add(Kind::kContract, role, axes, term, {k});
  };
  const Sym chunk = Sym::Index("chunk", depth / size);
  Shape axes = sum.axes;
  axes.insert(axes.begin(), chunk);
  Expr total = splicer.Add(Kind::kReduce, "total", sum.axes,
                           add_part("chunks", axes, chunk * size, size), {chunk});
  if (const int64_t rest = depth % size; rest > 0)
    total = total + add_part("rest", sum.axes, depth - rest, rest);
  splicer.Finish(Kind::kMap, {sum.outputs, sum.axes, {total}});
  return true;
}

}  // namespace

graph::Graph SplitDepth(graph::Graph graph) { return Splicer::Run(std::move(graph), Split); }

}  // namespace cinter::fusion
