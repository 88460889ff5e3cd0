#include "graph/onnx/operators/control.h"

#include <algorithm>

#include "graph/known_values.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/selections.h"
#include "graph/ops/suppression.h"

namespace cinter::graph::onnx {
namespace {

Tensor NeedsScript(const Call& /*call*/) {
  throw DependsOnData({}, "a loop or size that depends on data is not supported");
}

std::vector<Tensor> PaddedNonZero(const Call& c) {
  const Selection found = NonZero(c[0]);
  return {found.positions, found.count};
}

std::vector<Tensor> PaddedSuppression(const Call& c) {
  const auto scalar = [&](int i, DType dtype) {
    return c.Has(i) ? Cast(dtype, Reshape(c[i], {}).At({})) : ir::Int(dtype, 0);
  };
  const Selection kept =
      SuppressOverlaps(Cast(DType::kFloat32, c[0]), Cast(DType::kFloat32, c[1]),
                       {.is_centered = c.Flag("center_point_box"),
                        .most = scalar(2, DType::kInt64),
                        .most_overlap = scalar(3, DType::kFloat32),
                        .score_floor = c.Has(4) ? scalar(4, DType::kFloat32) : Expr()});
  return {kept.positions, kept.count};
}

std::vector<Tensor> PaddedUnique(const Call& c) {
  const Tensor x = c.Find("axis") ? c[0] : Reshape(c[0], {c[0].elements()});
  const Distinct found = Unique(x, c.Int("axis", 0), c.Flag("sorted", true));
  return {found.positions, found.inverse, found.repeats, found.count};
}

}  // namespace

std::span<const Operator> ControlOperators() {
  static const Operator kOperators[] = {
      {"Compress", NeedsScript},
      {"Loop", NeedsScript},
      {"NonMaxSuppression", NeedsScript},
      {"NonZero", NeedsScript},
      {"Scan", NeedsScript, "No `sequence_lens`, which only opset 8 has."},
      {"SequenceMap", NeedsScript},
      {"Unique", NeedsScript},
  };
  return kOperators;
}

const Operator& PaddedOperator(std::string_view name) {
  static const Operator kOperators[] = {
      {"NonMaxSuppression", PaddedSuppression},
      {"NonZero", PaddedNonZero},
      {"Unique", PaddedUnique},
  };
  return *std::ranges::find(kOperators, name, &Operator::name);
}

}  // namespace cinter::graph::onnx
