#pragma once

#include "graph/ops/elementwise.h"

// The steps that attention operators share. Heads are [batch, heads, positions, features], and
// scores are [batch, heads, queries, keys].
namespace cinter::graph {

// From [batch, positions, heads * features], and back.
Tensor SplitHeads(Tensor x, const Sym& heads);
Tensor MergeHeads(Tensor heads);
// `heads` after the positions of `past`, which may be null.
Tensor AppendTo(Tensor past, Tensor heads);

// Scaled dot products in the widened type. A scale of 0 means 1 / sqrt(features). Keys, like the
// values below, may have fewer heads, each of which serves a run of the queries' heads.
Tensor Scores(Tensor queries, Tensor keys, double scale);
// Bends scores into (-cap, cap) if the cap is positive. Those that are masked by -inf stay so.
Tensor SoftCap(Tensor scores, double cap);
// Sets to -inf each score at whose position `is_visible` fails.
Tensor Mask(Tensor scores, Builder::ElementFn is_visible);
// Hides from each query the keys after its own, which follows `past` earlier ones.
Tensor MaskFuture(Tensor scores, const Sym& past);
// The softmax over the keys, with zeros for a query from which all of them are hidden.
Tensor SoftmaxOrZeros(Tensor scores);
// The sums of `values` by `weights`, which have the shape of scores.
Tensor Attend(Tensor weights, Tensor values);

// Turns pairs of leading features by angles whose cosines and sines are [batch, positions, pairs].
// A pair is two neighbours if `interleaved`, and else one feature from each half.
Tensor Rotate(Tensor heads, Tensor cos, Tensor sin, bool interleaved);

}  // namespace cinter::graph
