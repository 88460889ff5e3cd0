#include "graph/ops/attention.h"

#include <array>
#include <limits>

#include "graph/known_values.h"
#include "graph/limits.h"
#include "graph/onnx/operator.h"
#include "graph/ops/contractions.h"
#include "graph/ops/gather.h"
#include "graph/ops/reductions.h"

namespace cinter::graph::onnx {
namespace {

// Input `i` as heads. If it has rank 3, `attribute` gives their number.
Tensor HeadsOf(const Call& c, int i, std::string_view attribute) {
  return c[i].rank() == 3 ? SplitHeads(c[i], c.Count(attribute)) : c[i];
}

Tensor LikeInput(const Call& c, Tensor heads) {
  return c[0].rank() == 3 ? MergeHeads(heads) : heads;
}

Tensor AddBias(Tensor scores, Tensor bias) {
  return bias ? BroadcastTo(scores + Cast(scores.dtype(), bias), scores.shape()) : scores;
}

// A mask is added, or if it is bool says what is visible. Keys past its end are hidden.
Tensor ApplyMask(Tensor scores, Tensor mask) {
  const bool is_bool = mask.dtype() == DType::kBool;
  const Tensor bias = is_bool ? Select(mask, Like(scores, 0),
                                       Like(scores, -std::numeric_limits<double>::infinity()))
                              : Cast(scores.dtype(), mask);
  Padding padding{Shape(bias.rank()), Shape(bias.rank())};
  padding.after[bias.Axis(-1)] = scores.shapes().Max(scores.dim(3) - bias.dim(-1), 0);
  return AddBias(scores, Pad(bias, padding, ir::Const(ir::Scalar::Lowest(bias.dtype()))));
}

// Input `i`, which has one integer for each member of the batch, as int64.
Tensor PerSequence(const Call& c, int i, Tensor heads) {
  return Cast(DType::kInt64, Reshape(c[i], {heads.dim(0)}));
}

// Hides the keys that pad a sequence, and those outside each query's window.
Tensor MaskByPosition(const Call& c, Tensor scores) {
  const Tensor lengths = c.Has(6) ? PerSequence(c, 6, scores) : Tensor();
  const auto bound = [&](std::string_view name) { return std::min(c.Int(name, -1), kMaxElements); };
  const int64_t left = bound("left_window_size");
  const int64_t right = c.Flag("is_causal") ? 0 : bound("right_window_size");
  return Mask(scores, [&](const Index& i) {
    // The queries follow the past, or else end where their sequence does.
    const Expr query = c.Has(4)  ? Expr(c[4].dim(2) + i[2])
                       : lengths ? lengths.At({i[0]}) + Expr(i[2] - scores.dim(2))
                                 : Expr(i[2]);
    Expr is_visible = lengths ? Lt(i[3], lengths.At({i[0]})) : ir::Bool(true);
    if (left >= 0) is_visible = And(is_visible, Le(query, i[3] + left));
    if (right >= 0) is_visible = And(is_visible, Le(i[3] - right, query));
    return is_visible;
  });
}

// What `qk_matmul_output_mode` picks from: the scores, those after each of two steps, and the
// weights.
std::array<Tensor, 4> StagesOf(const Call& c, Tensor scores, int64_t shown) {
  const auto mask = [&](Tensor x) { return MaskByPosition(c, c.Has(3) ? ApplyMask(x, c[3]) : x); };
  const auto cap = [&](Tensor x) { return SoftCap(x, c.Float("softcap", 0)); };
  // Up to ONNX 1.21 the standard masked first, and numbered the two middle stages by that order.
  const bool masks_first = c.opset() < 25 && (shown == 1 || shown == 2);
  const Tensor first = masks_first ? mask(scores) : cap(scores);
  const Tensor second = masks_first ? cap(first) : mask(first);
  const bool may_hide_all = c.Has(3) || c.Has(6) || c.Int("left_window_size", -1) >= 0;
  return {scores, first, second, may_hide_all ? SoftmaxOrZeros(second) : Softmax(second, {3})};
}

std::vector<Tensor> Attention(const Call& c) {
  const Tensor queries = HeadsOf(c, 0, "q_num_heads");
  const Tensor keys = AppendTo(c.Optional(4), HeadsOf(c, 1, "kv_num_heads"));
  const Tensor values = AppendTo(c.Optional(5), HeadsOf(c, 2, "kv_num_heads"));
  const int64_t shown = c.WantsOutput(3) ? c.Int("qk_matmul_output_mode", 0) : 0;
  const auto stages = StagesOf(c, Scores(queries, keys, c.Float("scale", 0)), shown);
  if (shown < 0 || shown >= stages.size()) Fail("qk_matmul_output_mode cannot be ", shown);
  return {LikeInput(c, Cast(c[0].dtype(), Attend(stages.back(), values))), keys, values,
          Cast(c[0].dtype(), stages[shown])};
}

// Turns `heads` by the rows of two tables at `positions`, or by the tables themselves if that is
// null.
Tensor RotateAt(const Call& c, Tensor heads, Tensor positions, Tensor cos, Tensor sin,
                bool interleaved) {
  const int64_t turning = c.Int("rotary_embedding_dim", 0);
  const auto rows = [&](Tensor table) {
    return Slice(positions ? Gather(table, positions, 0) : table, 2, 0,
                 turning > 0 ? turning / 2 : table.dim(-1));
  };
  return Rotate(heads, rows(cos), rows(sin), interleaved);
}

Tensor RotaryEmbedding(const Call& c) {
  return LikeInput(
      c, RotateAt(c, HeadsOf(c, 0, "num_heads"), c.Optional(3), c[1], c[2], c.Flag("interleaved")));
}

// The positions of the steps of `heads`, which start at `first`.
Tensor PositionsFrom(Tensor first, Tensor heads) {
  return Reshape(first, {first.elements(), 1}) + Iota(heads.builder(), heads.dim(2));
}

Tensor MicrosoftRotaryEmbedding(const Call& c) {
  c.RefuseFlags({"is_packed_batching"});
  const bool has_heads = c[0].rank() != 3 || c.Flag("num_heads");
  const Tensor heads = has_heads ? HeadsOf(c, 0, "num_heads")
                                 : SplitHeads(c[0], FloorDiv(c[0].dim(2), 2 * c[2].dim(1)));
  const Tensor positions = c[1].rank() < 2 ? PositionsFrom(c[1], heads) : c[1];
  return LikeInput(c, RotateAt(c, heads, positions, c[2], c[3], c.Flag("interleaved")));
}

// A mask of com.microsoft as [batch, 1, queries or 1, keys] bools. One of rank 1 has the end of
// each sequence, and then perhaps the start of each.
Tensor KeptKeys(Tensor mask, Tensor scores) {
  if (mask.rank() > 1) {
    return Unsqueeze(Cast(DType::kBool, mask), mask.rank() == 2 ? Ints{1, 2} : Ints{1});
  }
  const Tensor keys = Iota(mask.builder(), scores.dim(3));
  const Tensor bounds = AlignAt(Cast(DType::kInt64, mask), 0, 4);
  if (mask.shapes().Equal(mask.dim(0), scores.dim(0))) return Apply(Op::kLt, keys, bounds);
  const std::vector<Tensor> ends = Split(bounds, 0, {scores.dim(0), scores.dim(0)});
  return Apply(Op::kAnd, Apply(Op::kLt, keys, ends[0]), Apply(Op::kLe, ends[1], keys));
}

// What Attention and MultiHeadAttention of com.microsoft share. The bias is input 5 of both.
Tensor AttendWithMask(const Call& c, Tensor queries, Tensor keys, Tensor values, Tensor mask) {
  Tensor scores = AddBias(Scores(queries, keys, c.Float("scale", 0)), c.Optional(5));
  if (mask) {
    scores = AddBias(scores, Select(KeptKeys(mask, scores), Like(scores, 0),
                                    Like(scores, c.Float("mask_filter_value", -10000))));
  }
  if (c.Flag("unidirectional")) scores = MaskFuture(scores, keys.dim(2) - queries.dim(2));
  return MergeHeads(Attend(Softmax(scores, {3}), values));
}

std::vector<Tensor> MultiHeadAttention(const Call& c) {
  c.RefuseInputs({8, 9});
  if (c[0].rank() != 3 || c[1].rank() > 4) {
    Fail("packed queries, keys and values are not supported");
  }
  Tensor heads[3];
  Sym bias_start = 0;
  for (int i = 0; i < 3; ++i) {
    // Keys and values that come as heads have had their bias added.
    const Sym& width = c[i].dim(-1);
    const bool adds_bias = c.Has(3) && c[i].rank() == 3;
    const Tensor x = adds_bias ? c[i] + Slice(c[3], 0, bias_start, width) : c[i];
    heads[i] = x.rank() == 3 ? SplitHeads(x, c.Count("num_heads")) : x;
    bias_start = bias_start + width;
  }
  // Nothing defines which of the keys would lie in a query's future.
  const Sym& queries = heads[0].dim(2);
  if (c.Flag("unidirectional") && !c.shapes().Equal(queries, heads[1].dim(2)) &&
      c.shapes().Less(1, queries)) {
    Fail("`unidirectional` needs as many new keys as queries");
  }
  const Tensor keys = AppendTo(c.Optional(6), heads[1]);
  const Tensor values = AppendTo(c.Optional(7), heads[2]);
  return {AttendWithMask(c, heads[0], keys, values, c.Optional(4)), keys, values};
}

std::vector<Tensor> MicrosoftAttention(const Call& c) {
  c.RefuseFlags({"do_rotary", "past_present_share_buffer"});
  const Tensor product = MatMul(c[0], c[1]);
  const Tensor packed = Cast(c[0].dtype(), c.Has(2) ? product + Widen(c[2]) : product);
  Shape widths = c.SizesFrom("qkv_hidden_sizes").value_or(Shape());
  if (widths.size() != 3) widths.assign(3, FloorDiv(packed.dim(2), 3));
  std::vector<Tensor> heads = Split(packed, 2, widths);
  for (Tensor& x : heads) x = SplitHeads(x, c.Count("num_heads"));
  for (int k = 0; k < 2 && c.Has(4); ++k) {
    heads[k + 1] = AppendTo(Squeeze(Slice(c[4], 0, k, 1), {0}), heads[k + 1]);
  }
  return {AttendWithMask(c, heads[0], heads[1], heads[2], c.Optional(3)),
          c.WantsOutput(1) ? Stack({heads[1], heads[2]}, 0) : Tensor()};
}

// A cache of `length` positions. Each sequence has its `filled` first ones from `past`, then
// `heads`, then zeros.
Tensor ExtendCache(Tensor past, Tensor heads, Tensor filled, const Sym& length) {
  if (past) heads.shapes().Unify(Erased(past.shape(), past.Axis(2)), Erased(heads.shape(), 2));
  return heads.builder().Map(Replaced(heads.shape(), 2, length), [&](const Index& i) {
    const auto at = [&](Tensor x, const Expr& position) {
      Expr zero = ir::Int(heads.dtype(), 0);
      if (!x || x.shapes().Less(x.dim(2), 1)) return zero;
      return Select(Lt(position, x.dim(2)),
                    x.Load({i[0], i[1], Min(Relu(position), Expr(x.dim(2) - 1)), i[3]}), zero);
    };
    const Expr step = Expr(i[2]) - filled.At({i[0]});
    // A branch, since what `heads` come from may be computed here.
    return ir::IfThenElse(IsNegative(step), at(past, i[2]), at(heads, step));
  });
}

// A softmax with one more score for each head, which takes weight but has no value.
Tensor SoftmaxWithSink(Tensor scores, Tensor sink) {
  const Tensor peak = Max(Reduce(Op::kMax, scores, {3}), sink);
  const Tensor weights = Exp(scores - peak);
  return weights / (Sum(weights, {3}) + Exp(sink - peak));
}

std::vector<Tensor> GroupedHeads(const Call& c) {
  const Sym heads = c.Count("num_heads");
  const Sym groups = c.Count("kv_num_heads");
  if (c.Has(1)) {
    return {SplitHeads(c[0], heads), SplitHeads(c[1], groups), SplitHeads(c[2], groups)};
  }
  return Split(SplitHeads(c[0], heads + 2 * groups), 1, {heads, groups, groups});
}

// How many positions of each sequence come from the past. The first prompt is padded at its end,
// and any later input fills its steps.
Tensor PositionsFilled(Tensor lengths, const Sym& steps, const Sym& total) {
  return Map(lengths, [&](const Expr& length) {
    const Expr is_prompt = ir::Eq(steps, total);
    const Expr fits = And(Le(Select(is_prompt, Sym(1), steps), length), Le(length, total));
    const Expr checked =
        lengths.builder().Check(fits, length, "a total length of {} does not fit the cache");
    return Select(is_prompt, Sym(0), checked - Expr(steps));
  });
}

std::vector<Tensor> GroupQueryAttention(const Call& c) {
  c.RefuseInputs({12, 13, 14, 15, 16});
  c.RefuseFlags({"sliding_window_cache", "kv_cache_bit_width"});
  if (!c.Flag("causal", true)) Fail("attention that is not causal is not supported");
  std::vector<Tensor> heads = GroupedHeads(c);
  const Sym steps = heads[0].dim(2);
  const Sym total = KnownSize(c[6]);
  const Tensor filled = PositionsFilled(PerSequence(c, 5, heads[0]) + 1, steps, total);
  for (int k = 0; k < 2 && c.Flag("do_rotary"); ++k) {
    heads[k] = RotateAt(c, heads[k], c.Has(9) ? c[9] : PositionsFrom(filled, heads[k]), c[7], c[8],
                        c.Flag("rotary_interleaved"));
  }
  const Sym capacity = c.Has(3) ? c.shapes().Max(total, c[3].dim(2)) : total;
  const Tensor keys = ExtendCache(c.Optional(3), heads[1], filled, capacity);
  const Tensor values = ExtendCache(c.Optional(4), heads[2], filled, capacity);

  const Tensor capped = SoftCap(Scores(heads[0], Slice(keys, 2, 0, total), c.Float("scale", 0)),
                                c.Float("softcap", 0));
  const int64_t window = c.Int("local_window_size", -1);
  const Tensor scores = Mask(AddBias(capped, c.Optional(10)), [&](const Index& i) {
    const Expr age = filled.At({i[0]}) + Expr(i[2] - i[3]);
    return And(Not(IsNegative(age)), window < 0 ? ir::Bool(true) : Lt(age, Sym(window)));
  });
  const Tensor weights = c.Has(11) ? SoftmaxWithSink(scores, AlignAt(Widen(c[11]), 1, 4))
                         : c.Int("smooth_softmax", 0) == 1
                             ? SoftmaxWithSink(scores, Like(scores, 0))
                             : Softmax(scores, {3});
  return {MergeHeads(Attend(weights, Slice(values, 2, 0, total))), keys, values};
}

}  // namespace

std::span<const Operator> AttentionOperators() {
  static const Operator kOperators[] = {
      {"Attention", Attention,
       "The softmax runs in at least float32, whatever `softmax_precision` says. "
       "`softcap` comes before the mask. Only a node before opset 25 that outputs stage 1 or 2 "
       "masks first, as ONNX 1.21 defines those stages."},
      {"RotaryEmbedding", RotaryEmbedding},
  };
  return kOperators;
}

std::span<const Operator> MicrosoftAttentionOperators() {
  static const Operator kOperators[] = {
      {"Attention", MicrosoftAttention, "No `do_rotary` or `past_present_share_buffer`."},
      {"GroupQueryAttention", GroupQueryAttention,
       "Causal only; no quantised or sliding cache, norm weights or `output_qk`."},
      {"MultiHeadAttention", MultiHeadAttention,
       "No packed inputs, shared cache buffer or `qk` output."},
      {"RotaryEmbedding", MicrosoftRotaryEmbedding, "No packed batching."},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
