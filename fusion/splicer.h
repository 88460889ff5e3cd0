#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "fusion/dataflow.h"

namespace cinter::fusion {

// Replaces each contraction of a graph, or each reduction, by the primitives that a rewrite adds
// for it.
class Splicer {
 public:
  // Adds what writes the result and returns true, or adds nothing. A contraction has a product of
  // two factors.
  using Rewrite = absl::FunctionRef<bool(Splicer&, const ir::Computation&)>;

  static graph::Graph Run(graph::Graph graph, Rewrite rewrite,
                          graph::Primitive::Kind kind = graph::Primitive::Kind::kContract);

  // These four know the graph as it was.
  bool IsConstant(const ir::Buffer& buffer) const { return flow_.IsConstant(buffer); }
  bool IsView(const ir::Buffer& buffer) const;
  // Whether all that `e` loads is a weight, or made from weights by a few maps of fixed size.
  bool DecodesWeights(const ir::Expr& e) const { return DecodingCostOf(e) <= kMaxDecodingCost; }
  // What `e` stands for, if it loads the result of a map or a view and its indices stay short. Null
  // otherwise.
  ir::Expr Unfold(const ir::Expr& e) const;

  // Adds `value` over `axes`, and returns the load of the result at those axes. With `summed` axes
  // it is a reduction with `op`, of the terms for which `where` holds.
  ir::Expr Add(graph::Primitive::Kind kind, const std::string& role, const std::vector<Sym>& axes,
               const ir::Expr& value, const std::vector<Sym>& summed = {},
               const ir::Expr& where = {}, ir::Op op = ir::Op::kAdd);
  // Adds a map of weights that runs at load, even if it enlarges them.
  ir::Expr AddAtLoad(const std::string& role, const std::vector<Sym>& axes, const ir::Expr& value);
  // Pins the order of the axes of what was added last.
  void KeepLayout() { added_.back().keeps_layout = true; }
  // Adds what writes the replaced primitive's own result.
  void Finish(graph::Primitive::Kind kind, ir::Computation computation);

  // The same element of a copy of the load's buffer, made with `convert` once for all who ask.
  ir::Expr LoadConverted(const ir::Expr& load,
                         absl::FunctionRef<ir::Expr(const ir::Expr&)> convert);

 private:
  explicit Splicer(const graph::Graph& graph) : graph_(graph), flow_(graph) {}

  // Of `e` with all its maps unfolded. More than the most if it reads anything but weights.
  int DecodingCostOf(const ir::Expr& e) const;

  const graph::Graph& graph_;
  Dataflow flow_;
  const graph::Primitive* source_ = nullptr;
  std::vector<graph::Primitive> added_;                  // For `source_`.
  absl::flat_hash_map<ir::Buffer, int> decoding_costs_;  // Of such maps, up to `source_`.
  absl::flat_hash_map<ir::Buffer, ir::Buffer> converted_;
};

}  // namespace cinter::fusion
