#include <algorithm>

#include "graph/limits.h"
#include "graph/onnx/operator.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/scatter.h"

namespace cinter::graph::onnx {
namespace {

constexpr int64_t kMaxGramLength = 64;

template <class T>
Tensor VectorOf(const Call& c, DType dtype, std::span<const T> values) {
  return c.builder().Constant(dtype, {std::ssize(values)}, std::as_bytes(values));
}

// How often each row of `grams` occurs in each row of `tokens`, with up to `most_skipped` tokens
// between its own.
Tensor CountGrams(Tensor tokens, Tensor grams, const Sym& most_skipped) {
  const Sym& length = tokens.dim(1);
  const int64_t n = grams.dim(1).value();
  const auto occurs = [&](const Index& i, const Index& k) {
    const auto position = [&](int64_t word) { return k[1] + word * (k[0] + 1); };
    Expr all = ir::Bool(true);
    for (int64_t word = 0; word < n; ++word) {
      all = And(all, Eq(tokens.At({i[0], position(word)}), grams.At({i[1], word})));
    }
    return Cast(DType::kFloat32,
                ir::IfThenElse(ir::Lt(position(n - 1), length), all, ir::Bool(false)));
  };
  return tokens.builder().Reduce(Op::kAdd, {tokens.dim(0), grams.dim(0)},
                                 {n == 1 ? 1 : most_skipped + 1, length}, occurs);
}

// The counts of all n-grams in the pool, which has those of each length in turn.
Tensor CountPool(const Call& c, Tensor tokens) {
  if (!c.Find("pool_int64s")) Fail("strings are not supported");
  const Ints pool = c.IntList("pool_int64s");
  Ints starts = c.IntList("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts.size() < 2 || starts.size() > kMaxGramLength + 1 || starts.front() < 0 ||
      !std::ranges::is_sorted(starts)) {
    Fail("ngram_counts does not fit the pool");
  }
  const Sym most_skipped =
      Min(std::clamp<int64_t>(c.Int("max_skip_count"), 0, kMaxElements), tokens.dim(1));
  std::vector<Tensor> counts;
  for (int64_t n = 1; n < starts.size(); ++n) {
    const auto words = std::span(pool).subspan(starts[n - 1], starts[n] - starts[n - 1]);
    const Tensor grams = Reshape(VectorOf(c, DType::kInt64, words), {std::ssize(words) / n, n});
    const bool is_counted = n >= c.Int("min_gram_length") && n <= c.Int("max_gram_length");
    counts.push_back(is_counted ? CountGrams(tokens, grams, most_skipped)
                                : c.builder().Full({tokens.dim(0), grams.dim(0)},
                                                   ir::Float(DType::kFloat32, 0)));
  }
  return Concat(counts, 1);
}

Tensor TfIdfVectorizer(const Call& c) {
  const Tensor x = Cast(DType::kInt64, c[0]);
  const Shape rows = Head(x.shape(), x.Axis(-1));
  Tensor counts = CountPool(c, Reshape(x, {Product(rows), x.dim(-1)}));
  const bool is_weighted = c.Choice<bool>("mode", {{"TF", false}, {"IDF", true}, {"TFIDF", true}});
  if (c.String("mode") == "IDF") counts = Min(counts, Like(counts, 1));
  if (const Attribute* weights = c.Find("weights"); weights && is_weighted) {
    counts = counts * Cast(DType::kFloat32, VectorOf<double>(c, DType::kFloat64, weights->floats));
  }
  const Ints places = c.IntList("ngram_indexes");
  if (places.empty()) Fail("ngram_indexes is empty");
  const Sym width = Sym(std::ranges::max(places)) + 1;
  const Tensor zeros = c.builder().Full({counts.dim(0), width}, ir::Float(DType::kFloat32, 0));
  const Tensor targets = BroadcastTo(VectorOf<int64_t>(c, DType::kInt64, places), counts.shape());
  return Reshape(ScatterElements(zeros, targets, counts, 1, Op::kAdd), Join({rows, Shape{width}}));
}

}  // namespace

std::span<const Operator> TextOperators() {
  static const Operator kOperators[] = {
      {"TfIdfVectorizer", TfIdfVectorizer,
       "Integers only. It compares each n-gram of the pool with each position."},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
