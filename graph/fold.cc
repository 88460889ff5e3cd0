#include "graph/fold.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cinn_ir/visit.h"
#include "graph/builder.h"

namespace cinter::graph {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kMaxExprNodes = 64;

bool FitsIn(const Expr& e, int& nodes) {
  if (--nodes < 0) return false;
  return std::ranges::all_of(e->args, [&](const Expr& arg) { return FitsIn(arg, nodes); });
}

// However few they are, their bytes let a contraction run on integers.
bool WidensQuantizedWeights(const Expr& load, const ir::Computation& computation) {
  return IsInteger(load.dtype()) && SizeOf(load.dtype()) == 1 && load->buffer.rank() > 1 &&
         SizeOf(computation.output().dtype()) > 1 && !computation.reducer;
}

bool IsFoldable(const ir::Computation& computation, const Builder& builder) {
  int64_t steps = 1;
  for (const Sym& axis : Join({computation.axes, computation.reduce_axes})) {
    if (!axis.extent().is_constant()) return false;
    steps *= axis.extent().value();
    if (steps > kMaxFoldSteps) return false;
  }
  return std::ranges::all_of(ir::LoadsOf(computation), [&](const Expr& load) {
    return builder.Find(load->buffer).is_known() && !WidensQuantizedWeights(load, computation);
  });
}

// Evaluates expressions at one point of their axes, as far as the sizes allow.
class Folder {
 public:
  Folder(const Builder& builder, const Index& axes) : builder_(builder) {
    for (const Sym& axis : axes) point_.emplace_back(axis, 0);
  }

  bool gave_up() const { return gave_up_; }

  // Moves to the next point in row-major order.
  void Advance() {
    for (size_t d = point_.size(); d-- > 0;) {
      auto& [axis, value] = point_[d];
      value = (value.value() + 1) % axis.extent().value();
      if (value != 0) return;
    }
  }

  std::vector<Expr> operator()(const std::vector<Expr>& values) {
    std::vector<Expr> results;
    results.reserve(values.size());
    for (const Expr& value : values) results.push_back(Evaluate(value));
    return results;
  }

 private:
  Expr Evaluate(const Expr& e) {
    switch (e.op()) {
      case Op::kIndex:
        return Substitute(e->index, point_);
      case Op::kVar:
        return Lookup(e);
      case Op::kLet:
        return EvaluateLet(e);
      case Op::kLoad:
        return EvaluateLoad(e);
      case Op::kIf:
        return EvaluateIf(e);
      case Op::kCheck:
        return EvaluateCheck(e);
      default:
        return ir::MapArgs(e, [&](const Expr& arg) { return Evaluate(arg); });
    }
  }

  Expr Lookup(const Expr& var) const {
    return std::ranges::find_if(lets_, [&](const auto& let) { return let.first.SameAs(var); })
        ->second;
  }

  Expr EvaluateLet(const Expr& let) {
    Expr value = Evaluate(let.arg(1));
    lets_.emplace_back(let.arg(0), std::move(value));
    Expr result = Evaluate(let.arg(2));
    lets_.pop_back();
    return result;
  }

  Expr EvaluateLoad(const Expr& load) {
    const Tensor tensor = builder_.Find(load->buffer);
    int64_t offset = 0;
    for (int d = 0; d < tensor.rank(); ++d) {
      const std::optional<ir::Scalar> index = ir::AsConst(Evaluate(load.arg(d)));
      if (tensor.info().uniform && index) continue;
      if (!index || gave_up_) return GiveUp(load);
      const int64_t size = tensor.dim(d).value();
      if (index->AsInt() < 0 || index->AsInt() >= size) return GiveUp(load);
      offset = offset * size + index->AsInt();
    }
    return tensor.KnownElement(offset);
  }

  Expr EvaluateIf(const Expr& e) {
    const std::optional<ir::Scalar> condition = ir::AsConst(Evaluate(e.arg(0)));
    return condition ? Evaluate(e.arg(condition->AsInt() != 0 ? 1 : 2)) : GiveUp(e);
  }

  Expr EvaluateCheck(const Expr& check) {
    const Expr condition = Evaluate(check.arg(0));
    const Expr value = Evaluate(check.arg(1));
    const std::optional<ir::Scalar> holds = ir::AsConst(condition);
    const std::optional<Sym> number = ir::AsSym(value);
    if (holds && holds->AsInt() == 0 && number) {
      Fail(absl::StrReplaceAll(check->text, {{"{}", Str(*number)}}));
    }
    return ir::Check(condition, value, check->text);
  }

  Expr GiveUp(const Expr& e) {
    gave_up_ = true;
    return e;
  }

  const Builder& builder_;
  SymMap point_;
  std::vector<std::pair<Expr, Expr>> lets_;
  bool gave_up_ = false;
};

}  // namespace

bool IsSmall(const Expr& e) {
  int nodes = kMaxExprNodes;
  return FitsIn(e, nodes);
}

std::vector<std::vector<Expr>> Fold(const ir::Computation& computation, const Builder& builder) {
  if (!IsFoldable(computation, builder)) return {};
  const int64_t count = computation.output().elements().value();
  const int64_t terms = Product(ir::ExtentsOf(computation.reduce_axes)).value();
  Folder folder(builder, Join({computation.axes, computation.reduce_axes}));
  std::vector<std::vector<Expr>> outputs(computation.outputs.size());
  for (int64_t element = 0; element < count; ++element) {
    std::vector<Expr> tuple;
    for (int64_t term = 0; term < terms; ++term, folder.Advance()) {
      std::vector<Expr> values = folder(computation.values);
      tuple = term == 0 ? std::move(values) : computation.reducer->Combine(tuple, values);
      if (folder.gave_up() || !std::ranges::all_of(tuple, IsSmall)) return {};
    }
    for (size_t t = 0; t < tuple.size(); ++t) outputs[t].push_back(tuple[t]);
  }
  return outputs;
}

}  // namespace cinter::graph
