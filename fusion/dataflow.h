#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <span>
#include <vector>

#include "cinn_ir/locality.h"
#include "cinn_ir/substitute.h"
#include "graph/graph.h"

namespace cinter::fusion {

// The most instructions that a contraction spends on decoding a weight, each time it reads it.
inline constexpr int kMaxDecodingCost = 100;

inline bool HasOwnLoops(const graph::Primitive& primitive) {
  return primitive.kind == graph::Primitive::Kind::kFunction;
}

inline bool IsContract(const graph::Primitive& primitive) {
  return primitive.kind == graph::Primitive::Kind::kContract;
}

// The buffers that a primitive reads, each once, apart from its own.
std::vector<ir::Buffer> InputsOf(const graph::Primitive& primitive);

// Leads the primitive's reads of one buffer to another.
void Redirect(graph::Primitive& reader, const ir::Buffer& from, const ir::Buffer& to,
              const ir::IndexRewriter& rewrite);

// Who writes and who reads each buffer of a graph. Primitives go by their positions.
class Dataflow {
 public:
  static constexpr int kNone = -1;

  explicit Dataflow(const graph::Graph& graph);

  int WriterOf(const ir::Buffer& buffer) const;  // kNone for an input or a weight.
  std::span<const int> ReadersOf(const ir::Buffer& buffer) const;
  bool IsOutput(const ir::Buffer& buffer) const { return outputs_.contains(buffer); }

  // Whether the buffer is a weight, or is computed from weights once, at load. A map that enlarges
  // a weight is not: it runs in each call, so that memory holds only the small form. But a
  // table of elementary functions is, up to a size.
  bool IsConstant(const ir::Buffer& buffer) const { return constants_.contains(buffer); }
  ir::ConstantTest constant_test() const {
    return [this](const ir::Buffer& buffer) { return IsConstant(buffer); };
  }

  // Gives a computation of `graph` other spatial axes, over the same elements. Its outputs become
  // new buffers of that shape, and `rewrite` leads their readers there.
  void SetAxes(graph::Graph& graph, int primitive, std::vector<Sym> axes,
               const ir::IndexRewriter& rewrite);

 private:
  bool RunsAtLoad(const graph::Primitive& primitive, std::span<const ir::Buffer> inputs) const;

  absl::flat_hash_map<ir::Buffer, int> writers_;
  absl::flat_hash_map<ir::Buffer, std::vector<int>> readers_;
  absl::flat_hash_map<ir::Buffer, int> outputs_;  // With their positions.
  absl::flat_hash_set<ir::Buffer> constants_;
};

}  // namespace cinter::fusion
