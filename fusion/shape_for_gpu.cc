#include "fusion/shape_for_gpu.h"

#include <algorithm>

#include "cinn_ir/loads.h"
#include "cinn_ir/matrix_product.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"

namespace cinter::fusion {
namespace {

using ir::Buffer;
using ir::Computation;
using ir::Expr;

// Makes one axis of `count` neighbours, which `axes` holds from `first` on.
void FlattenAxes(Computation& computation, std::vector<Sym>& axes, size_t first, size_t count) {
  if (count == 1) return;
  const std::span<const Sym> parts = std::span(axes).subspan(first, count);
  const Sym flat = Sym::Index(parts[0].name(), Product(ir::ExtentsOf(parts)));
  SymMap digits;
  Sym rest = flat;
  for (size_t p = count - 1; p > 0; --p) {
    digits.emplace_back(parts[p], Mod(rest, parts[p].extent()));
    rest = FloorDiv(rest, parts[p].extent());
  }
  digits.emplace_back(parts[0], rest);
  ir::MapRoots(computation, [&](const Expr& root) { return ir::Substitute(root, digits); });
  axes.erase(axes.begin() + first + 1, axes.begin() + first + count);
  axes[first] = flat;
}

void Rename(const Buffer& from, const Buffer& to, ir::Function& function) {
  std::ranges::replace(function.buffers, from, to);
  for (ir::Param& param : function.params) {
    if (param.buffer == from) param.buffer = to;
  }
}

void FlattenProduct(std::vector<Computation>& members, ir::Function& function) {
  const std::optional<ir::MatrixProduct> product = ir::MatchMatrixProduct(members[0]);
  if (!product) return;
  std::vector<const Computation*> chain;
  for (const Computation& member : members) {
    chain.push_back(&member);
    if (chain.size() > 1 && !ir::EndsInEpilogue(chain)) return;
  }
  FlattenAxes(members[0], members[0].reduce_axes, 0, members[0].reduce_axes.size());
  for (Computation& member : members) {
    for (const std::vector<int>& run : {product->columns, product->rows}) {
      FlattenAxes(member, member.axes, run.front(), run.size());
    }
  }
  for (Computation& writer : members) {
    const Buffer old = writer.output();
    writer.outputs = {Buffer(old.name(), old.dtype(), ir::ExtentsOf(writer.axes))};
    Rename(old, writer.output(), function);
    for (Computation& reader : members) {
      ir::MapRoots(reader, [&](const Expr& root) {
        return ir::ReplaceBuffer(root, old, writer.output(), [&](std::span<const Expr>) {
          return std::vector<Expr>(reader.axes.begin(), reader.axes.end());
        });
      });
    }
  }
}

// The members' loop nests, with those of the copies.
std::vector<ir::Stmt> WithCopiedOutputs(std::vector<Computation> members, ir::Function& function) {
  std::vector<ir::Stmt> nests;
  for (Computation& member : members) {
    std::vector<ir::Stmt> copies;
    for (Buffer& output : member.outputs) {
      if (std::ranges::count(function.buffers, output) > 0) continue;
      const auto reads_it = [&](const Computation& reader) { return Reads(reader, output); };
      if (!member.reducer && std::ranges::none_of(members, reads_it)) continue;
      const Buffer own(output.name() + "_own", output.dtype(), output.shape());
      function.buffers.push_back(own);
      for (Computation& reader : members) {
        ir::MapRoots(reader, [&](const Expr& e) { return ir::ReplaceBuffer(e, output, own); });
      }
      const std::vector<Sym> axes = ir::AxesFor(own.shape());
      copies.push_back(ir::ToLoopNest({{std::exchange(output, own)}, axes, {ir::Load(own, axes)}}));
    }
    nests.insert(nests.end(), {ir::ToLoopNest(member), ir::Sequence(copies)});
  }
  return nests;
}

}  // namespace

std::vector<Computation> ComputationsOf(const ir::Function& function) {
  std::vector<Computation> members;
  ir::ForEachStmt(function.body, [&](const ir::Stmt& stmt) {
    if (const auto* block = stmt.As<ir::Block>())
      members.push_back(ir::ComputationOf(*block).value());
  });
  return members;
}

ir::Function ShapeForGpu(ir::Function function) {
  std::vector<Computation> members = ComputationsOf(function);
  if (members.empty()) return function;
  FlattenProduct(members, function);
  function.body = ir::Sequence(WithCopiedOutputs(std::move(members), function));
  return function;
}

}  // namespace cinter::fusion
