#include "graph/ops/sampling.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>

#include "base/error.h"
#include "graph/ops/views.h"
#include "graph/share_repeats.h"

namespace cinter::graph {
namespace {

// Each is a load in one expression.
constexpr size_t kMaxTaps = 256;
// From here on, vectors run along the channels. With fewer they run along the places, and gather.
constexpr int64_t kManyChannels = 8;

// One choice of a tap on each axis.
struct Corner {
  std::vector<Expr> index;
  Expr weight;
  Expr is_inside = ir::Bool(true);
};

// `keep` is given each value that several elements need.
std::vector<Corner> CornersOf(ShapeEnv& shapes, const Shape& sizes, std::span<const Taps> axes,
                              absl::FunctionRef<Expr(const Expr&)> keep) {
  std::vector<Corner> corners = {{{}, Like(axes.front().front().weight, 1)}};
  for (size_t d = 0; d < axes.size(); ++d) {
    if (shapes.Less(sizes[d], 1)) Fail("an empty axis cannot be sampled");
    if (corners.size() * axes[d].size() > kMaxTaps) Fail("too many axes are sampled at once");
    std::vector<Corner> next;
    for (const Tap& tap : axes[d]) {
      const Expr position = keep(tap.position);
      const Expr weight = keep(tap.weight);
      const Expr inside = keep(ClampInside(position, sizes[d]));
      for (const Corner& corner : corners) {
        next.push_back({corner.index, keep(corner.weight * weight),
                        keep(And(corner.is_inside, IsInside(position, sizes[d])))});
        next.back().index.push_back(inside);
      }
    }
    corners = std::move(next);
  }
  return corners;
}

std::vector<Expr> WeightedElements(Tensor x, const std::vector<Expr>& before,
                                   std::span<const Corner> corners,
                                   const std::vector<Expr>& after) {
  std::vector<Expr> elements;
  for (auto [index, weight, is_inside] : corners) {
    index.insert(index.begin(), before.begin(), before.end());
    index.insert(index.end(), after.begin(), after.end());
    elements.push_back(Select(is_inside, Cast(weight.dtype(), x.Load(index)), Like(weight, 0)) *
                       weight);
  }
  return elements;
}

Expr SumOf(std::span<const Expr> terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms.front());
}

}  // namespace

Expr Filter::Weight(const Expr& distance) const {
  const Expr x = Abs(distance);
  if (kind != Kind::kCubic) return Relu(1.0 - x);
  const Expr inner = ((cubic_a + 2) * x - (cubic_a + 3)) * x * x + 1.0;
  const Expr outer = cubic_a * (((x - 5.0) * x + 8.0) * x - 4.0);
  return Select(Le(x, Like(x, 1)), inner, Select(Ge(x, Like(x, 2)), Like(x, 0), outer));
}

Taps TapsAround(const Expr& coordinate, const Filter& filter) {
  // Through int32, which saturates, so that adding to a position cannot wrap.
  const auto position = [](const Expr& x) { return Cast(DType::kInt64, Cast(DType::kInt32, x)); };
  if (filter.kind == Filter::Kind::kNearest) {
    return {{position(Round(coordinate)), Like(coordinate, 1)}};
  }
  const Expr floor = Floor(coordinate);
  const Expr base = position(floor);
  const Expr fraction = coordinate - floor;
  Taps taps;
  for (int offset = 1 - filter.radius(); offset <= filter.radius(); ++offset) {
    taps.push_back({base + offset, filter.Weight(fraction - offset)});
  }
  return taps;
}

Expr IsInside(const Expr& position, const Sym& size) {
  return And(Not(IsNegative(position)), Lt(position, size));
}

Expr ClampInside(const Expr& position, const Sym& size) {
  return Min(Relu(position), Expr(size - 1));
}

Tensor ChannelsLast(Tensor x) {
  Ints order = AxisRange(0, x.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Transpose(x, order);
}

Tensor ChannelsFirst(Tensor x) {
  Ints order = AxisRange(0, x.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return Transpose(x, order);
}

Stmt ForEachChannel(Tensor x, const Expr& image, std::span<const Taps> axes,
                    absl::FunctionRef<Stmt(const Sym&, std::span<const Expr>)> body) {
  // All that the channels have in common is worked out before their loop.
  std::vector<ir::LetStmt> lets;
  const auto once = [&](const Expr& value) {
    return lets.emplace_back(ir::LetStmt{ir::Var("t", value.dtype()), ShareRepeats(value)}).var;
  };
  const std::vector<Corner> corners =
      CornersOf(x.shapes(), Part(x.shape(), 1, x.rank() - 1), axes, once);
  const Expr fixed_image = once(image);
  Stmt loop = VectorLoop(x.dim(-1), [&](const Sym& channel) {
    return body(channel, WeightedElements(x, {fixed_image}, corners, {channel}));
  });
  for (ir::LetStmt& let : std::views::reverse(lets)) {
    let.body = loop;
    loop = let;
  }
  return loop;
}

Tensor Sample(Tensor x, const Shape& places,
              absl::FunctionRef<std::vector<Taps>(const Sym&, const Index&)> taps_at) {
  Builder& builder = x.builder();
  const Shape shape = Join({Head(x.shape(), 2), places});
  if (x.shapes().Less(Product(shape), 1) || x.shapes().Less(x.dim(1), kManyChannels)) {
    return builder.Map(shape, [&](const Index& i) {
      const std::vector<Corner> corners =
          CornersOf(x.shapes(), From(x.shape(), 2), taps_at(i[0], From(i, 2)), std::identity());
      return Cast(x.dtype(), SumOf(WeightedElements(x, {i[0], i[1]}, corners, {})));
    });
  }
  const Tensor pixels = ChannelsLast(x);
  const ir::Buffer result = builder.NewBuffer(x.dtype(), Join({Erased(shape, 1), Shape{x.dim(1)}}));
  const Stmt body = ParallelTasks(Head(result.shape(), places.size()), [&](const Index& row) {
    return Loop(places.back(), [&](const Sym& column) {
      const Index i = Join({row, Index{column}});
      const auto write = [&](const Sym& channel, std::span<const Expr> elements) {
        return Cell(result, AsExprs(Join({i, Index{channel}})))
            .Set(Cast(x.dtype(), SumOf(elements)));
      };
      return ForEachChannel(pixels, i[0], taps_at(i[0], From(i, 1)), write);
    });
  });
  return ChannelsFirst(builder.Function({result}, body).front());
}

}  // namespace cinter::graph
