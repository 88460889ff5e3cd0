#include <cmath>

#include "graph/onnx/operator.h"
#include "graph/ops/contractions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/loops.h"

// The layers of language models that carry a state of fixed size from call to call.
namespace cinter::graph::onnx {
namespace {

std::vector<Tensor> CausalConv(const Call& c) {
  const Tensor x = c[0];
  const Sym& size = c[1].dim(2);
  const Shape state = {x.dim(0), x.dim(1), size - 1};
  const Tensor past = BroadcastTo(c.Has(3) ? c[3] : Like(x, 0), state);
  const Tensor whole = Concat({past, x}, 2);
  Tensor y = Conv(whole, c[1], {{{.size = size}}}, std::max<int64_t>(c.shapes().Fix(x.dim(1)), 1));
  if (c.Has(2)) y = y + AlignAt(Widen(c[2]), 1, 3);
  if (c.Choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = Map(y, [](const Expr& e) { return e * Sigmoid(e); });
  }
  return {Cast(x.dtype(), y), Slice(whole, 2, x.dim(2), size - 1)};
}

// Each head has a matrix that maps keys to values. A step lets it decay, adds one key with its
// value, and then applies it to the queries.
class LinearAttention {
 public:
  explicit LinearAttention(const Call& c) : c_(c), heads_(c.Count("kv_num_heads")) {
    const auto [decays, corrects] =
        c.Choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                        {"gated", {true, false}},
                                                        {"delta", {false, true}},
                                                        {"linear", {false, false}}});
    keys_ = ByHead(c[1]);
    values_ = ByHead(c[2]);
    const Shape steps = Head(keys_.shape(), 3);
    const Sym group = FloorDiv(c.Count("q_num_heads"), heads_);
    const double scale = c.Float("scale", 0);
    queries_ = Reshape(Widen(c[0]), Join({steps, Shape{group, keys_.dim(3)}})) *
               (scale != 0 ? scale : 1 / std::sqrt(c.shapes().Fix(keys_.dim(3))));
    if (decays) decays_ = BroadcastTo(Exp(ByHead(c[4])), keys_.shape());
    if (corrects) rates_ = BroadcastTo(Widen(c[5]), steps);
  }

  std::vector<Tensor> Run() {
    Builder& builder = c_.builder();
    const DType dtype = keys_.dtype();
    const Sym& width = values_.dim(3);
    state_ = builder.NewBuffer(dtype, {keys_.dim(0), heads_, keys_.dim(3), width});
    results_ = builder.NewBuffer(dtype, Replaced(queries_.shape(), 4, width));
    update_ = builder.NewBuffer(dtype, {width}, ir::Scope::kShared);
    const Tensor past = c_.Has(3) ? c_[3] : Like(c_[0], 0);
    const Stmt start = CopyInto(state_, BroadcastTo(Cast(dtype, past), state_.shape()));
    const Stmt steps = ParallelLoops(Head(state_.shape(), 2), [&](const Index& head) {
      return ir::Allocate{
          update_, Loop(keys_.dim(1), [&](const Sym& t) { return Step({head[0], t, head[1]}); })};
    });
    const std::vector<Tensor> made =
        builder.Function({results_, state_}, ir::Sequence({start, steps}));
    const Shape packed = Inserted(Head(keys_.shape(), 2), 2, Product(From(results_.shape(), 2)));
    return {Cast(c_[0].dtype(), Reshape(made[0], packed)), Cast(past.dtype(), made[1])};
  }

 private:
  // [batch, steps, heads, size], from a tensor whose heads lie side by side.
  Tensor ByHead(Tensor x) const {
    const Shape shape = {c_[0].dim(0), c_[0].dim(1), heads_, FloorDiv(x.dim(2), heads_)};
    if (c_.shapes().Less(Product(shape), 1)) Fail("an input is empty");
    return Reshape(Widen(x), shape);
  }

  // `at` is a batch, a step and a head.
  Stmt Step(const Index& at) const {
    const auto of = [&](Tensor x, const Index& rest) { return x.At(Join({at, rest})); };
    const auto state = [&](const Sym& i, const Sym& j) {
      return Cell(state_, {at[0], at[2], i, j});
    };
    const auto update = [&](const Sym& j) { return Cell(update_, {j}); };
    const auto each_column = [&](const auto& body) { return VectorLoop(values_.dim(3), body); };
    // Sets `target(i, j)` to itself plus `term(i, j)`, for each element of the state.
    const auto add = [&](const auto& target, const auto& term) {
      return Loop(keys_.dim(3), [&](const Sym& i) {
        return each_column(
            [&](const Sym& j) { return target(i, j).Set(target(i, j).Get() + term(i, j)); });
      });
    };
    const auto decayed = [&](const Sym& i, const Sym& j) {
      return decays_ ? state(i, j).Get() * of(decays_, {i}) : state(i, j).Get();
    };

    std::vector<Stmt> body = {
        each_column([&](const Sym& j) { return update(j).Set(of(values_, {j})); })};
    if (rates_) {
      body.push_back(
          add([&](const Sym&, const Sym& j) { return update(j); },
              [&](const Sym& i, const Sym& j) { return -decayed(i, j) * of(keys_, {i}); }));
    }
    body.push_back(Loop(keys_.dim(3), [&](const Sym& i) {
      const Expr key = rates_ ? of(keys_, {i}) * rates_.At(at) : of(keys_, {i});
      return each_column(
          [&](const Sym& j) { return state(i, j).Set(decayed(i, j) + key * update(j).Get()); });
    }));
    body.push_back(Loop(queries_.dim(3), [&](const Sym& q) {
      const auto result = [&](const Sym&, const Sym& j) {
        return Cell(results_, AsExprs(Join({at, Index{q, j}})));
      };
      return ir::Sequence(
          {each_column([&](const Sym& j) { return result(0, j).Set(ir::Int(keys_.dtype(), 0)); }),
           add(result, [&](const Sym& i, const Sym& j) {
             return of(queries_, {q, i}) * state(i, j).Get();
           })});
    }));
    return ir::Sequence(body);
  }

  const Call& c_;
  Sym heads_;
  Tensor queries_;  // [batch, steps, heads, queries of a head, size], scaled.
  Tensor keys_;
  Tensor values_;
  Tensor decays_;  // These two are null if the rule has none.
  Tensor rates_;
  ir::Buffer state_;
  ir::Buffer results_;
  ir::Buffer update_;  // What a step adds, for a key of 1.
};

}  // namespace

std::span<const Operator> StatefulOperators() {
  static const Operator kOperators[] = {
      {"CausalConvWithState", CausalConv},
      {"LinearAttention", [](const Call& c) { return LinearAttention(c).Run(); }},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
