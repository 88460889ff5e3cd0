#include "fusion/winograd.h"

#include <algorithm>
#include <cmath>

#include "fusion/legality.h"
#include "fusion/splicer.h"

namespace cinter::fusion {
namespace {

using ir::Buffer;
using ir::Expr;
using Kind = graph::Primitive::Kind;
using Matrix = std::vector<std::vector<double>>;

constexpr int64_t kTaps = 3;
constexpr int64_t kTypicalImageSide = 256;

// The matrices of F(outputs, 3), by Toom and Cook's construction: evaluate both polynomials at some
// points and at infinity, multiply, and interpolate.
struct Transforms {
  explicit Transforms(int outputs) : output(outputs) {
    // Points near 1 and near each other's reciprocals lose the fewest digits.
    const std::vector<double> points =
        outputs == 2 ? std::vector{0.0, 1.0, -1.0} : std::vector{0.0, 0.625, -0.625, 1.5, -1.5};
    for (size_t i = 0; i <= points.size(); ++i) {
      const bool is_infinity = i == points.size();
      std::vector<double> product = {1};  // Of (x - point) over the other points, lowest first.
      double scale = 1;
      for (size_t k = 0; k < points.size(); ++k) {
        if (k == i) continue;
        product.insert(product.begin(), 0);
        for (size_t d = 0; d + 1 < product.size(); ++d) product[d] -= points[k] * product[d + 1];
        if (!is_infinity) scale *= points[i] - points[k];
      }
      const auto power = [&](int degree, int highest) {
        return is_infinity ? static_cast<double>(degree == highest) : std::pow(points[i], degree);
      };
      input.push_back(product);
      weight.push_back({power(0, 2) / scale, power(1, 2) / scale, power(2, 2) / scale});
      for (int p = 0; p < outputs; ++p) output[p].push_back(power(p, outputs - 1));
    }
  }

  Matrix input;
  Matrix weight;
  Matrix output;
};

// A contraction of the form in the header, with a leading batch axis.
struct Convolution {
  double TilesOf(int tile) const {
    return ir::Estimate(batch, 1) *
           ir::Estimate(CeilDiv(height, tile) * CeilDiv(width, tile), kTypicalImageSide);
  }
  static double ElementsOf(int tile) { return std::pow(tile + kTaps - 1, 2); }
  double WeightBytesOf(int tile) const {
    return ElementsOf(tile) * ir::Estimate(channels * filters) * sizeof(float);
  }
  bool RunsByBand(int tile) const {
    return height.is_constant() && WeightBytesOf(tile) <= RereadableBytes(TilesOf(tile));
  }

  Buffer input;  // Already padded.
  Buffer weights;
  Sym batch;
  Sym filters;
  Sym channels;
  Sym height;
  Sym width;
};

std::optional<Convolution> Match(const Splicer& splicer, const ir::Computation& sum) {
  if (sum.axes.size() != 4 || sum.reduce_axes.size() != 3 || sum.where ||
      sum.output().dtype() != DType::kFloat32) {
    return std::nullopt;
  }
  const std::vector<Sym>& i = sum.axes;
  const std::vector<Sym>& k = sum.reduce_axes;
  const auto loads = [](const Expr& e, const Shape& indices) {
    return e.op() == ir::Op::kLoad && std::ranges::equal(e->args, indices, {}, ir::AsSym);
  };
  const auto as_stored = [](const Expr& e) { return e.op() == ir::Op::kCast ? e.arg(0) : e; };
  const Expr x = as_stored(sum.values[0].arg(0));
  const Expr w = as_stored(sum.values[0].arg(1));
  if (k[1].extent() != kTaps || k[2].extent() != kTaps ||
      !loads(x, {i[0], k[0], i[2] + k[1], i[3] + k[2]}) || !loads(w, {i[1], k[0], k[1], k[2]}) ||
      !splicer.IsConstant(w->buffer) || splicer.IsConstant(x->buffer)) {
    return std::nullopt;
  }
  return Convolution{x->buffer,     w->buffer,     i[0].extent(), i[1].extent(),
                     k[0].extent(), i[2].extent(), i[3].extent()};
}

// The side of the best output tile, or 1 for the direct method.
int ChooseTile(const Convolution& conv, const Target& target) {
  constexpr double kBytesPerCycle = 3.5;  // From memory, for one core among many.
  constexpr double kTransformCycles = 6;  // For one vector of a transformed tile.
  constexpr double kCacheBytes = 8 << 20;
  const double channels = ir::Estimate(conv.channels);
  const double filters = ir::Estimate(conv.filters);
  if (std::min(channels, filters) < target.lanes()) return 1;
  const auto cycles = [&](int tile) {
    const double elements = conv.TilesOf(tile) * Convolution::ElementsOf(tile);
    const double multiplying = elements * channels * filters / (2 * target.lanes());
    const double fetching = conv.WeightBytesOf(tile) / kBytesPerCycle;
    // The transformed inputs and the products are each written and read.
    const double bytes = tile == 1 ? 0 : elements * (channels + filters) * sizeof(float);
    const bool stays_in_cache = bytes <= kCacheBytes || conv.RunsByBand(tile);
    const double transforming = stays_in_cache ? bytes / target.vector_bytes * kTransformCycles
                                               : 2 * bytes / kBytesPerCycle;
    // The two overlap, but not perfectly.
    return std::max(multiplying, fetching) + std::min(multiplying, fetching) / 3 + transforming;
  };
  return std::ranges::min({1, 2, 4}, {}, cycles);
}

// choices[index], for an index that is known once its loop is unrolled.
Expr Choose(const Sym& index, std::span<const Expr> choices) {
  Expr chosen = choices.back();
  for (int64_t c = std::ssize(choices) - 2; c >= 0; --c)
    chosen = ir::IfThenElse(ir::Eq(index, Sym(c)), choices[c], chosen);
  return chosen;
}

Expr Float(double value) { return ir::Float(DType::kFloat32, value); }
Expr Widened(const Expr& e) { return ir::Cast(DType::kFloat32, e); }

// One element of the matrix times a vector, whose k-th element is at `place(k)` in `source`. Each
// row is written out without its zeros.
Expr Multiply(const Matrix& matrix, const Sym& row, const Buffer& source,
              const std::function<Shape(int)>& place) {
  std::vector<Expr> sums;
  for (const std::vector<double>& factors : matrix) {
    Expr& sum = sums.emplace_back();
    for (int k = static_cast<int>(factors.size()) - 1; k >= 0; --k) {
      if (factors[k] == 0) continue;
      const Expr term = ir::Load(source, place(k)) * Float(factors[k]);
      sum = sum ? sum + term : term;
    }
  }
  return Choose(row, sums);
}

class Rewriter {
 public:
  Rewriter(Splicer& splicer, const Convolution& conv, int tile)
      : splicer_(splicer),
        conv_(conv),
        tile_(tile),
        transforms_(tile),
        side_(tile + kTaps - 1),
        down_(CeilDiv(conv.height, tile)),
        across_(CeilDiv(conv.width, tile)) {}

  void Run(const ir::Computation& sum) {
    const Buffer inputs = TransformInputs();
    const Buffer weights = TransformWeights(TransformWeights(conv_.weights));
    const Buffer result = TransformProducts(AddProducts(inputs, weights));
    // This copy stays only where it writes an output of the graph, and so changes the layout.
    splicer_.Finish(Kind::kView, {sum.outputs, sum.axes, {ir::Load(result, sum.axes)}});
  }

 private:
  // Each transform works first down the columns of a whole band of tiles, then along each row.
  Buffer TransformInputs() {
    const Shape band_shape = {conv_.batch, down_, side_, across_ * tile_ + kTaps - 1,
                              conv_.channels};
    const Buffer band = Add(Kind::kView, "band", band_shape, [&](const Shape& i) {
      const Sym h = i[1] * tile_ + i[2];
      const Expr is_inside =
          And(ir::Lt(h, conv_.input.shape()[2]), ir::Lt(i[3], conv_.input.shape()[3]));
      const Expr element = ir::Load(conv_.input, Shape{i[0], i[4], h, i[3]});
      const Expr unpadded = splicer_.IsView(conv_.input) ? splicer_.Unfold(element) : Expr();
      return ir::IfThenElse(is_inside, Widened(unpadded ? unpadded : element), Float(0));
    });
    splicer_.KeepLayout();
    const Buffer columns = Add(Kind::kMap, "columns", band_shape, [&](const Shape& i) {
      return Multiply(transforms_.input, i[2], band,
                      [&](int k) { return Shape{i[0], i[1], k, i[3], i[4]}; });
    });
    return Add(Kind::kMap, "inputs", {conv_.batch, down_, across_, side_, side_, conv_.channels},
               [&](const Shape& i) {
                 return Multiply(transforms_.input, i[4], columns, [&](int k) {
                   return Shape{i[0], i[1], i[3], i[2] * tile_ + k, i[5]};
                 });
               });
  }

  Buffer AddProducts(const Buffer& inputs, const Buffer& weights) {
    const Sym c = Sym::Index("c", conv_.channels);
    return Add(Kind::kContract, "products",
               {side_, side_, conv_.batch, down_, across_, conv_.filters},
               [&](const Shape& i) {
                 return ir::Load(inputs, Shape{i[2], i[3], i[4], i[0], i[1], c}) *
                        ir::Load(weights, Shape{i[0], i[1], i[5], c});
               },
               {c});
  }

  Buffer TransformProducts(const Buffer& products) {
    // The rows of a band share an axis either with the products, if those can run band by band with
    // the transform before them, or else with the result.
    const bool by_band = conv_.RunsByBand(tile_);
    const Sym rows_per_band = by_band ? Sym(tile_) : conv_.height;
    const Buffer rows =
        Add(Kind::kMap, "rows",
            {conv_.batch, by_band ? down_ : 1, rows_per_band, across_, side_, conv_.filters},
            [&](const Shape& i) {
              const Sym h = by_band ? i[1] * tile_ + i[2] : i[2];
              return Multiply(transforms_.output, Mod(h, tile_), products, [&](int k) {
                return Shape{k, i[4], i[0], FloorDiv(h, tile_), i[3], i[5]};
              });
            });
    return Add(Kind::kMap, "result", {conv_.batch, conv_.filters, conv_.height, conv_.width},
               [&](const Shape& i) {
                 return Multiply(transforms_.output, Mod(i[3], tile_), rows, [&](int k) {
                   return Shape{i[0],
                                FloorDiv(i[2], rows_per_band),
                                Mod(i[2], rows_per_band),
                                FloorDiv(i[3], tile_),
                                k,
                                i[1]};
                 });
               });
  }

  Buffer Add(Kind kind, const std::string& role, const Shape& shape,
             const std::function<Expr(const Shape&)>& value, const Shape& summed_axes = {}) {
    const Shape axes = ir::AxesFor(shape);
    return splicer_.Add(kind, role, axes, value(axes), summed_axes)->buffer;
  }

  // Multiplies the last dimension by the matrix and makes it the first. As a reduction it runs at
  // load, although it enlarges the weights.
  Buffer TransformWeights(const Buffer& source) {
    const Matrix& matrix = transforms_.weight;
    const Sym tap = Sym::Index("tap", kTaps);
    Shape shape = {std::ssize(matrix)};
    shape.insert(shape.end(), source.shape().begin(), source.shape().end() - 1);
    return Add(Kind::kReduce, "weights", shape,
               [&](const Shape& axes) {
                 std::vector<Expr> rows;
                 for (const std::vector<double>& row : matrix)
                   rows.push_back(Choose(tap, {{Float(row[0]), Float(row[1]), Float(row[2])}}));
                 Shape indices(axes.begin() + 1, axes.end());
                 indices.push_back(tap);
                 return Widened(ir::Load(source, indices)) * Choose(axes[0], rows);
               },
               {tap});
  }

  Splicer& splicer_;
  const Convolution& conv_;
  int tile_;  // The side of a tile of results.
  Transforms transforms_;
  Sym side_;  // Of a transformed tile.
  // How many tiles cover the image.
  Sym down_;
  Sym across_;
};

}  // namespace

graph::Graph UseWinograd(graph::Graph graph, const Target& target) {
  return Splicer::Run(std::move(graph), [&](Splicer& splicer, const ir::Computation& sum) {
    const std::optional<Convolution> conv = Match(splicer, sum);
    const int tile = conv ? ChooseTile(*conv, target) : 1;
    if (tile > 1) Rewriter(splicer, *conv, tile).Run(sum);
    return tile > 1;
  });
}

}  // namespace cinter::fusion
