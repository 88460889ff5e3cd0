#include "fusion/lower.h"

#include <algorithm>

#include "cinn_ir/visit.h"
#include "fusion/coalesce_axes.h"
#include "fusion/refine_axes.h"

namespace cinter::fusion {
namespace {

using ir::Buffer;
using ir::Expr;

// The size symbols that the function uses and does not bind.
std::vector<Expr> SizesOf(const ir::Function& function) {
  std::vector<Sym> sizes;
  std::vector<Sym> bound;
  const auto add = [&](const Sym& e) {
    for (const Sym& symbol : SymbolsOf(e)) {
      if (!symbol.is_index() && std::ranges::count(sizes, symbol) == 0) sizes.push_back(symbol);
    }
  };
  for (const ir::Param& param : function.params) std::ranges::for_each(param.buffer.shape(), add);
  ir::ForEachStmt(function.body, [&](const ir::Stmt& stmt) {
    if (const auto* loop = stmt.As<ir::For>()) add(loop->extent());
    if (const auto* allocate = stmt.As<ir::Allocate>()) add(allocate->buffer.elements());
    if (const auto* let = stmt.As<ir::LetStmt>()) bound.push_back(let->var->index);
  });
  ir::ForEachExpr(function.body, [&](const Expr& e) { add(e->index); });
  std::erase_if(sizes, [&](const Sym& size) { return std::ranges::count(bound, size) > 0; });
  return {sizes.begin(), sizes.end()};
}

class Lowerer {
 public:
  Lowerer(const graph::Graph& graph, const Dataflow& flow, const Group& group)
      : flow_(flow), group_(group) {
    for (const int p : group.members) members_.push_back(graph.primitives[p]);
    for (const int p : group.members) {
      for (const Buffer& input : InputsOf(graph.primitives[p])) {
        if (!IsMember(flow_.WriterOf(input)) && std::ranges::count(lowered_.arguments, input) == 0)
          AddInput(input);
      }
    }
  }

  LoweredGroup Run() && {
    // With the readers outside out of the way, more reshapes can go.
    graph::Graph alone{.primitives = members_};
    for (const auto& [buffer, access] : lowered_.function.params) {
      if (access == ir::Access::kConstant) alone.constants.push_back({buffer});
    }
    alone = RefineAxes(std::move(alone), Refinement::kReshapesAndChoices);
    std::vector<ir::Computation> computations;
    for (graph::Primitive& member : alone.primitives)
      computations.push_back(std::move(member.computation));
    computations = CoalesceAxes(std::move(computations), [&](const Buffer& buffer) {
      return std::ranges::count(alone.constants, buffer, &graph::Constant::buffer) > 0;
    });

    std::vector<ir::Stmt> nests;
    for (size_t m = 0; m < members_.size(); ++m) {
      const std::vector<Buffer>& results = members_[m].computation.outputs;
      for (size_t t = 0; t < results.size(); ++t) AddResult(results[t], computations[m].outputs[t]);
      nests.push_back(HasOwnLoops(members_[m]) ? members_[m].body
                                               : ir::ToLoopNest(computations[m]));
    }
    ir::Function& function = lowered_.function;
    function.body = ir::Sequence(nests);
    function.scalars = SizesOf(function);
    return std::move(lowered_);
  }

 private:
  bool IsMember(int p) const { return std::ranges::binary_search(group_.members, p); }

  void AddParam(const Buffer& argument, const Buffer& buffer, ir::Access access) {
    lowered_.arguments.push_back(argument);
    lowered_.function.params.push_back({buffer, access});
  }

  // Flat, because only offsets matter in it, and they are what can coalesce.
  void AddInput(const Buffer& input) {
    const Buffer flat(input.name(), input.dtype(), {input.elements()});
    const auto rewrite = [&](std::span<const Expr> indices) {
      return std::vector{ir::FlatIndex(input.shape(), indices)};
    };
    for (graph::Primitive& member : members_) Redirect(member, input, flat, rewrite);
    AddParam(input, flat, flow_.IsConstant(input) ? ir::Access::kConstant : ir::Access::kIn);
  }

  void AddResult(const Buffer& result, const Buffer& coalesced) {
    const bool stays_inside =
        !flow_.IsOutput(result) && !HasOwnLoops(members_.front()) &&
        std::ranges::all_of(flow_.ReadersOf(result), [&](int p) { return IsMember(p); });
    if (stays_inside) {
      lowered_.function.buffers.push_back(coalesced);
    } else {
      AddParam(result, coalesced, ir::Access::kOut);
    }
  }

  const Dataflow& flow_;
  const Group& group_;
  std::vector<graph::Primitive> members_;
  LoweredGroup lowered_;
};

}  // namespace

LoweredGroup Lower(const graph::Graph& graph, const Dataflow& flow, const Group& group) {
  return Lowerer(graph, flow, group).Run();
}

}  // namespace cinter::fusion
