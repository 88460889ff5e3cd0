#include "graph/ops/suppression.h"

#include <array>

#include "base/error.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/sorter.h"

namespace cinter::graph {
namespace {

using ir::Sequence;

// A box is the lower ends of its two sides, their upper ends, and its area.
constexpr int kFields = 5;
using Box = std::array<Expr, kFields>;

// These are one instruction each, and a NaN spoils the box's area anyway.
Expr Lesser(const Expr& a, const Expr& b) { return Select(Lt(a, b), a, b); }
Expr Greater(const Expr& a, const Expr& b) { return Select(Gt(a, b), a, b); }

Box BoxOf(Tensor boxes, const Sym& batch, const Expr& box, bool is_centered) {
  Box fields;
  for (int axis = 0; axis < 2; ++axis) {
    const Expr first = boxes.Load({batch, box, Sym(axis)});
    const Expr second = boxes.Load({batch, box, Sym(axis + 2)});
    fields[axis] = is_centered ? first - second * 0.5 : Min(first, second);
    fields[axis + 2] = is_centered ? first + second * 0.5 : Max(first, second);
  }
  fields[4] = Relu(fields[2] - fields[0]) * Relu(fields[3] - fields[1]);
  return fields;
}

Expr OverlapsTooMuch(const Box& a, const Box& b, const Expr& most_overlap) {
  const auto side = [&](int axis) {
    const Expr length = Lesser(a[axis + 2], b[axis + 2]) - Greater(a[axis], b[axis]);
    return Greater(length, Like(length, 0));
  };
  const Expr shared = side(0) * side(1);
  return And(Gt(shared, Like(shared, 0)), Gt(shared / (a[4] + b[4] - shared), most_overlap));
}

// The statements that choose among the boxes of one batch and class.
struct Suppressor {
  Stmt Run() const {
    const auto score = [&](const Sym& box) { return scores.At({line[0], line[1], box}); };
    const auto counts = [&](const Sym& box) {
      return rule.score_floor ? Gt(score(box), rule.score_floor) : ir::Bool(true);
    };
    const auto key = [&](const Sym& box) { return SortKey(score(box), {.nan_first = false}); };
    const Sorter sorter(scores.builder(), DType::kUInt32, scores.dim(2));
    const Stmt choose = sorter.SortWhere(counts, key, [&](const Sym& size) {
      const auto offer = [&](const Expr& k) {
        return Given(sorter.ItemAt(k), [&](const Expr& box) { return Offer(box); });
      };
      return Repeat(size, offer, Lt(count.Get(), rule.most));
    });
    return Sequence({count.Set(Sym(0)), sorter.Around(ir::Allocate{kept, choose})});
  }

  // Writes the box after those that are kept, and counts it unless one of them overlaps it.
  Stmt Offer(const Expr& box) const {
    return WithSize(count.Get(), [&](const Sym& rivals) {
      const Box fields = BoxOf(boxes, line[0], box, rule.is_centered);
      std::vector<Stmt> steps = {Cell(chosen, {line[0], line[1], rivals}).Set(box)};
      for (int f = 0; f < kFields; ++f)
        steps.push_back(Cell(kept, {Sym(f), rivals}).Set(fields[f]));
      const auto overlaps = [&](const Sym& k) {
        return OverlapsTooMuch(KeptAt(rivals), KeptAt(k), rule.most_overlap);
      };
      steps.push_back(WithAny(rivals, overlaps, [&](const Expr& is_beaten) {
        return When(Not(is_beaten), Increment(count));
      }));
      return Sequence(steps);
    });
  }

  Box KeptAt(const Sym& k) const {
    Box fields;
    for (int f = 0; f < kFields; ++f) fields[f] = Cell(kept, {Sym(f), k}).Get();
    return fields;
  }

  Tensor boxes;
  Tensor scores;
  Suppression rule;
  Index line;
  ir::Buffer chosen;
  Cell count;
  ir::Buffer kept{"kept", DType::kFloat32, {kFields, scores.dim(2)}, ir::Scope::kShared};
};

}  // namespace

Selection SuppressOverlaps(Tensor boxes, Tensor scores, const Suppression& rule) {
  Builder& builder = boxes.builder();
  if (scores.rank() != 3) Fail("the scores have rank ", scores.rank(), ", not 3");
  boxes.shapes().Unify(boxes.shape(), {scores.dim(0), scores.dim(2), 4});
  if (boxes.shapes().Less(scores.elements(), 1)) return NothingSelected(builder, {0, 3});

  const Shape lines = Head(scores.shape(), 2);
  const ir::Buffer chosen = builder.NewBuffer(DType::kInt64, scores.shape());
  const ir::Buffer counts = builder.NewBuffer(DType::kInt64, lines);
  const Stmt choose = ParallelTasks(lines, [&](const Index& line) {
    return Suppressor{boxes, scores, rule, line, chosen, {counts, AsExprs(line)}}.Run();
  });

  const ir::Buffer rows = builder.NewBuffer(DType::kInt64, {scores.elements(), 3});
  const ir::Buffer count = builder.NewBuffer(DType::kInt64, {1});
  const Stmt join = Counting(count, [&](const Cell& next) {
    return Loops(lines, [&](const Index& line) {
      return Repeat(ir::Load(counts, line), [&](const Expr& k) {
        const auto column = [&](int c) { return Cell(rows, {next.Get(), Sym(c)}); };
        return Sequence({column(0).Set(line[0]), column(1).Set(line[1]),
                         column(2).Set(Cell(chosen, {line[0], line[1], k}).Get()),
                         Increment(next)});
      });
    });
  });
  const std::vector<Tensor> results =
      builder.Function({rows, count, chosen, counts}, Sequence({choose, join}));
  return {results[0], results[1]};
}

}  // namespace cinter::graph
