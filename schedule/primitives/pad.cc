#include <algorithm>

#include "base/error.h"
#include "cinn_ir/lookup.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "schedule/dependence.h"
#include "schedule/guards.h"
#include "schedule/primitives.h"

namespace cinter::schedule::primitives {
namespace {

// A dimension that the padded axis indexes.
struct PaddedDimension {
  friend bool operator==(const PaddedDimension&, const PaddedDimension&) = default;

  ir::Buffer buffer;
  int dimension;
};

// Finds the dimensions that the axis indexes. The new points compute on zeros, so no index or check
// may depend on the axis in another way.
class PaddedDimensions {
 public:
  PaddedDimensions(const ir::Stmt& block, const Sym& axis) : axis_(axis) {
    ir::ForEachExpr(block, [&](const ir::Expr& e) { Inspect(e); });
  }

  void Add(const ir::Buffer& buffer, std::span<const ir::Expr> indices) {
    for (int d = 0; d < buffer.rank(); ++d) {
      if (!Depends(indices[d])) continue;
      if (ir::AsSym(indices[d]) != axis_) {
        Fail("an index of ", Describe(buffer), " depends on the axis, but is not the axis itself");
      }
      const PaddedDimension found{buffer, d};
      if (std::ranges::count(found_, found) == 0) found_.push_back(found);
    }
  }

  const std::vector<PaddedDimension>& found() const { return found_; }

 private:
  void Inspect(const ir::Expr& e) {
    if (e.op() == ir::Op::kLet) lets_.push_back(e);
    if (e.op() == ir::Op::kLoad && !ir::IsLookup(e)) Add(e->buffer, e->indices());
    if (e.op() == ir::Op::kCheck && Depends(e)) Fail("a check depends on the axis");
  }

  bool Depends(const ir::Expr& e) const {
    if (e.op() == ir::Op::kIndex) return Uses(e->index, axis_);
    if (e.op() == ir::Op::kVar) {
      return std::ranges::any_of(
          lets_, [&](const ir::Expr& let) { return let.arg(0).SameAs(e) && Depends(let.arg(1)); });
    }
    return std::ranges::any_of(e->args, [&](const ir::Expr& arg) { return Depends(arg); });
  }

  Sym axis_;
  std::vector<ir::Expr> lets_;
  std::vector<PaddedDimension> found_;
};

// The loop that the axis is bound to, which must serve nothing else.
Site OwnLoopOf(const Site& site, const ir::BlockAxis& axis) {
  const ir::Block& block = site.block();
  const auto uses_loop = [&](const ir::BlockAxis& a) { return Uses(a.binding, axis.binding); };
  for (size_t depth = 0; depth < site.depth(); ++depth) {
    const auto* loop = site.path()[depth].As<ir::For>();
    if (loop == nullptr || loop->var != axis.binding) continue;
    const std::vector<const ir::For*> nest = PerfectNest(*loop);
    const auto ends_with_loop = [&](const ir::For* l) { return Uses(l->extent(), loop->var); };
    if (nest.back()->body.SameAs(site.stmt()) && ProveEqual(loop->extent(), axis.var.extent()) &&
        std::ranges::count_if(block.axes, uses_loop) == 1 &&
        std::ranges::none_of(nest, ends_with_loop) && !ir::Uses(block.predicate, loop->var)) {
      return site.Ancestor(depth);
    }
  }
  Fail("axis '", axis.var, "' of ", Describe(block), " is not bound to a loop of its own");
}

// Makes the stores write 0, and the updates do nothing, where `inside` fails.
ir::Stmt ZeroOutside(const ir::Stmt& stmt, const ir::Expr& inside) {
  if (const auto* store = stmt.As<ir::Store>()) {
    ir::Store padded = *store;
    padded.value = ir::IfThenElse(inside, store->value, ir::Int(store->value.dtype(), 0));
    return padded;
  }
  if (const auto* branch = stmt.As<ir::If>()) {
    return ir::If{AllOf({}, std::vector{inside, branch->condition}), branch->then};
  }
  if (stmt.As<ir::Update>()) return ir::If{inside, stmt};
  return ir::MapChildren(stmt, [&](const ir::Stmt& child) { return ZeroOutside(child, inside); });
}

// Whether a step adds the identity where all that is loaded along the axis is 0.
bool IgnoresZeros(const ir::Block& block, const Sym& axis) {
  const auto* update = block.body.As<ir::Update>();
  if (update == nullptr || update->values.size() != 1) return false;
  const ir::Expr step = ir::RewriteExprs(update->values[0], [&](const ir::Expr& e) {
    return e.op() == ir::Op::kLoad && Uses(e, axis) ? ir::Int(e.dtype(), 0) : e;
  });
  return ir::Identical(step, update->reducer.identity[0]);
}

class Padder {
 public:
  Padder(ir::Function function, Sym extent)
      : function_(std::move(function)), extent_(std::move(extent)) {}

  // Lengthens the block's axis and its loop, and notes that its outputs must grow.
  void GrowAxis(StmtId id, size_t position, bool with_zeros) {
    const Site site(function_, id);
    ir::Block block = site.block();
    const ir::BlockAxis old = block.axes[position];
    const Site loop_site = OwnLoopOf(site, old);
    const Definition definition = DefinitionOf(block);
    PaddedDimensions written({}, old.var);
    for (const ir::Buffer& output : definition.outputs) {
      written.Add(output,
                  std::vector<ir::Expr>(definition.element.begin(), definition.element.end()));
    }
    for (const PaddedDimension& padded : written.found()) {
      RequireInternal(function_, padded.buffer);
      RequireOnlyWriter(site, padded.buffer);
      to_grow_.push_back(padded);
    }

    ir::For loop = loop_site.loop();
    loop.var = Sym::Index(loop.var.name(), extent_);
    const Sym axis = Sym::Index(old.var.name(), extent_);
    block.axes[position] = {axis, loop.var, old.is_reduce};
    for (ir::Stmt* part : {&block.init, &block.body}) {
      *part = ir::Substitute(*part, SymMap{{old.var, axis}});
      if (with_zeros) *part = ZeroOutside(*part, ir::Lt(axis, old.var.extent()));
    }
    block.reads.clear();
    block.writes.clear();
    loop.body = Site::Find(loop.body, id)->BodyWith(std::move(block));
    function_.body = loop_site.BodyWith(std::move(loop));
  }

  // Makes the producer of a dimension that is read fill all of it.
  void GrowProducer(const PaddedDimension& read) {
    RequireInternal(function_, read.buffer);
    const std::vector<const ir::Block*> blocks = BlocksIn(function_.body);
    const auto found = std::find_if(blocks.rbegin(), blocks.rend(), [&](const ir::Block* block) {
      return ir::UsesOf(block->body).Writes(read.buffer);
    });
    if (found == blocks.rend()) Fail("no block produces ", Describe(read.buffer));
    const ir::Block& producer = **found;
    const Sym index = DefinitionOf(producer).element[read.dimension];
    const auto axis = std::ranges::find(producer.axes, index, &ir::BlockAxis::var);
    if (axis == producer.axes.end()) {
      Fail(Describe(producer), " has no axis for dimension ", read.dimension, " of its buffer");
    }
    if (ProveLessEqual(extent_, index.extent())) return;
    if (!ProveLessEqual(index.extent(), extent_)) {
      Fail(Describe(producer), " may be longer or shorter than the padded axis");
    }
    GrowAxis(producer.id, axis - producer.axes.begin(), /*with_zeros=*/true);
  }

  ir::Function GrowBuffers() && {
    for (const ir::Buffer& old : std::vector(function_.buffers)) {
      Shape shape = old.shape();
      for (const auto& [buffer, d] : to_grow_) {
        if (buffer == old) shape[d] = Max(shape[d], extent_);
      }
      if (shape == old.shape()) continue;
      SwapBuffer(old, {old.name(), old.dtype(), std::move(shape), old.scope()}, {}, function_);
    }
    return std::move(function_);
  }

 private:
  ir::Function function_;
  Sym extent_;
  std::vector<PaddedDimension> to_grow_;
};

}  // namespace

Result PadAxis(const ir::Function& function, StmtId block, int axis, int64_t multiple) {
  const Site site(function, block);
  const std::vector<ir::BlockAxis>& axes = site.block().axes;
  if (axis < 0 || axis >= axes.size()) Fail("there is no axis ", axis);
  if (axes[axis].is_reduce && !IgnoresZeros(site.block(), axes[axis].var)) {
    Fail("axis ", axis, " is a reduce axis, and zeros along it would change the result");
  }
  if (multiple < 1) Fail("the multiple must be at least 1");
  const Sym& var = axes[axis].var;
  const Sym extent = CeilDiv(var.extent(), multiple) * multiple;
  if (extent == var.extent()) return {function};

  Padder padder(function, extent);
  padder.GrowAxis(block, axis, /*with_zeros=*/false);
  const PaddedDimensions reads(site.stmt(), var);
  for (const PaddedDimension& read : reads.found()) padder.GrowProducer(read);
  return {std::move(padder).GrowBuffers()};
}

}  // namespace cinter::schedule::primitives
