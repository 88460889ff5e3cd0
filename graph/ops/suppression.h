#pragma once

#include "graph/ops/selections.h"

namespace cinter::graph {

// The expressions are scalars, which may load.
struct Suppression {
  bool is_centered = false;  // A box is its centre and size, and else two opposite corners.
  ir::Expr most;             // Boxes to keep of each class.
  ir::Expr most_overlap;     // Intersection over union.
  ir::Expr score_floor;      // If not null, only higher scores count.
};
// Of boxes [batch, n, 4] with scores [batch, classes, n], keeps from the highest score down those
// that overlap no kept box too much. Each row of the result is a batch, a class and a box.
Selection SuppressOverlaps(Tensor boxes, Tensor scores, const Suppression& rule);

}  // namespace cinter::graph
