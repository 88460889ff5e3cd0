#include "optim/transpose_loads.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <vector>

#include "cinn_ir/access.h"
#include "cinn_ir/substitute.h"
#include "cinn_ir/visit.h"
#include "optim/lets.h"
#include "optim/loops.h"

namespace cinter::optim {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::For;
using ir::LoopKind;
using ir::Op;
using ir::Stmt;
using Rows = std::vector<Expr>;

// Beyond this, the rows no longer fit the registers of any target.
constexpr int kMaxSide = 32;

template <class Pick>
Expr ShuffleBy(const Expr& a, const Expr& b, const Pick& pick) {
  std::vector<int> picks(a.lanes());
  for (int lane = 0; lane < a.lanes(); ++lane) picks[lane] = pick(lane);
  return ir::Shuffle({a, b}, std::move(picks));
}

// Interleaves rows within groups of lanes. log2(group) rounds transpose each group × group block.
Rows InterleaveGroups(const Rows& rows, int group) {
  const int side = static_cast<int>(rows.size());
  Rows result;
  for (int row = 0; row < side; ++row) {
    const int source = row / group * group + row % group / 2;
    result.push_back(ShuffleBy(rows[source], rows[source + group / 2], [&](int lane) {
      return lane % 2 * side + lane / group * group + row % 2 * group / 2 + lane % group / 2;
    }));
  }
  return result;
}

// In each square of 2 × 2 blocks, swaps the two that are off the diagonal.
Rows SwapBlocks(const Rows& rows, int block) {
  const int side = static_cast<int>(rows.size());
  Rows result;
  for (int row = 0; row < side; ++row) {
    result.push_back(ShuffleBy(rows[row & ~block], rows[row | block], [&](int lane) {
      return ((lane & block) != 0 ? side : 0) + (lane & ~block) + (row & block);
    }));
  }
  return result;
}

// The cheap shuffles of x86 stay within 16 bytes, so the first stages do.
Rows Transposed(Rows rows, Lets& lets) {
  const int side = static_cast<int>(rows.size());
  const int group = std::min(side, 16 / SizeOf(rows.front().dtype()));
  for (int block = 1; block < side; block *= 2) {
    rows = lets.Add("row", rows);
    rows = block < group ? InterleaveGroups(rows, group) : SwapBlocks(rows, block);
  }
  return rows;
}

// With the n vectors laid end to end, result j has the elements j, j + n, j + 2n, …
Rows Deinterleaved(Rows vectors, Lets& lets) {
  vectors = lets.Add("row", vectors);
  const int count = static_cast<int>(vectors.size());
  const int lanes = vectors.front().lanes();
  Rows columns;
  for (int column = 0; column < count; ++column) {
    Expr gathered = vectors.front();
    for (int next = 1; next < count; ++next) {
      gathered = ShuffleBy(gathered, vectors[next], [&](int lane) {
        const int element = lane * count + column;
        if (element / lanes == next) return lanes + element % lanes;
        return next == 1 ? element % lanes : lane;
      });
    }
    columns.push_back(gathered);
  }
  return columns;
}

// Replaces the rows of the tile by what `rearrange` makes of them.
Stmt Rearrange(const Buffer& tile, int lanes, Rows (*rearrange)(Rows, Lets&)) {
  const auto at = [&](int64_t row) {
    return std::vector{ir::Ramp(Sym(row * lanes), Sym(1), lanes)};
  };
  Rows rows(tile.elements().value() / lanes);
  for (size_t row = 0; row < rows.size(); ++row) rows[row] = ir::Load(tile, at(row));
  Lets lets;
  rows = rearrange(rows, lets);
  std::vector<Stmt> stores;
  for (size_t row = 0; row < rows.size(); ++row) {
    stores.emplace_back(ir::Store{tile, at(row), rows[row]});
  }
  return lets.Around(ir::Sequence(stores));
}

bool DependsOnlyOnSyms(const Expr& e) {
  bool only_syms = true;
  ir::ForEachExpr(e, [&](const Expr& node) {
    only_syms &= node.op() != Op::kVar && node.op() != Op::kCheck && !node->buffer;
  });
  return only_syms;
}

// Rewrites one unrolled loop around a vectorized one.
class Transposer {
 public:
  Transposer(const For& columns, const For& rows)
      : columns_(columns),
        rows_(rows),
        column_count_(ConstantBound(columns).value_or(0)),
        row_lanes_(LanesFor(rows)),
        uses_(ir::UsesOf(rows.body)) {}

  Stmt Run() {
    Stmt result = WithBody(columns_, WithBody(rows_, Visit(rows_.body, ir::Bool(true))));
    for (const Tile& tile : tiles_ | std::views::reverse) {
      result = ir::Allocate{tile.buffer, ir::Sequence({tile.fill, result})};
    }
    return result;
  }

 private:
  struct Tile {
    Expr source;  // The load, under its conditions.
    Buffer buffer;
    Stmt fill;
    Expr element;
  };

  // `guard` is where the node runs.
  Stmt Visit(const Stmt& stmt, const Expr& guard) {
    const auto* let = stmt.As<ir::LetStmt>();
    if (!stmt || stmt.As<For>() || stmt.As<ir::While>() || stmt.As<ir::Allocate>() ||
        stmt.As<ir::Block>() || (let && let->var.op() == Op::kIndex)) {
      return stmt;
    }
    if (const auto* branch = stmt.As<ir::If>()) {
      const Expr& condition = branch->condition;
      return Branch(Visit(condition, guard), Visit(branch->then, ir::And(guard, condition)),
                    Visit(branch->otherwise, ir::And(guard, ir::Not(condition))));
    }
    return ir::MapChildren(ir::MapExprs(stmt, [&](const Expr& e) { return Visit(e, guard); }),
                           [&](const Stmt& child) { return Visit(child, guard); });
  }

  Expr Visit(const Expr& e, const Expr& guard) {
    if (e.lanes() > 1) return e;
    if (e.op() == Op::kIf) {
      return ir::WithArgs(e, {Visit(e.arg(0), guard), Visit(e.arg(1), ir::And(guard, e.arg(0))),
                              Visit(e.arg(2), ir::And(guard, ir::Not(e.arg(0))))});
    }
    if (e.op() == Op::kLoad && e->args.size() == 1 && ir::AsSym(e.arg(0)) &&
        !uses_.Writes(e->buffer) && DependsOnlyOnSyms(guard)) {
      return VisitLoad(e, guard);
    }
    return ir::MapArgs(e, [&](const Expr& arg) { return Visit(arg, guard); });
  }

  Expr VisitLoad(const Expr& load, const Expr& guard) {
    const Sym index = *ir::AsSym(load.arg(0));
    const Sym stride = CoefficientOf(index, rows_.var).value_or(0);
    const bool is_contiguous = stride.is_constant() && std::abs(stride.value()) <= 1;
    if (is_contiguous || CoefficientOf(index, columns_.var) != Sym(1)) return load;

    const Expr source = ir::IfThenElse(guard, load, ir::Int(load.dtype(), 0));
    for (const Tile& tile : tiles_) {
      if (ir::Identical(tile.source, source)) return tile.element;
    }
    const int side = std::max(row_lanes_, LanesFor(columns_));
    if (column_count_ <= 4 && stride == column_count_ && source.SameAs(load)) {
      return tiles_.emplace_back(DeinterleavedTile(load)).element;
    }
    // A few gathers cost less than a whole square, and so do the shuffles for a short stride.
    if (column_count_ < std::min(4, side) || side > kMaxSide ||
        (stride.lower() > 0 && stride.upper() <= 4))
      return load;
    return tiles_.emplace_back(TransposedTile(source, side)).element;
  }

  Tile NewTile(const Expr& source, int64_t rows, int lanes) const {
    const Buffer buffer("tile", source.dtype(), {rows * lanes}, ir::Scope::kLocal);
    return {source, buffer, {}, ir::Load(buffer, {Expr(columns_.var * lanes + rows_.var)})};
  }

  Tile TransposedTile(const Expr& source, int side) const {
    Tile tile = NewTile(source, side, side);
    const Sym row = Sym::Index(rows_.var.name(), rows_.extent());
    const Sym column = Sym::Index(columns_.var.name(), columns_.extent());
    const Expr value = ir::Substitute(source, SymMap{{rows_.var, row}, {columns_.var, column}});
    const For load_row{column, ir::Store{tile.buffer, {row * side + column}, value},
                       LoopKind::kVectorized};
    tile.fill = ir::Sequence(
        {For{row, load_row, LoopKind::kUnrolled}, Rearrange(tile.buffer, side, Transposed)});
    return tile;
  }

  Tile DeinterleavedTile(const Expr& load) const {
    Tile tile = NewTile(load, column_count_, row_lanes_);
    const Sym first = Substitute(*ir::AsSym(load.arg(0)), {{rows_.var, 0}, {columns_.var, 0}});
    const Sym length = (rows_.extent() - 1) * column_count_ + columns_.extent();
    std::vector<Stmt> fill;
    for (int64_t start = 0; start < column_count_ * row_lanes_; start += row_lanes_) {
      const Sym lane = Sym::Index("lane", Min(row_lanes_, length - start));
      const Expr value = ir::Load(load->buffer, {Expr(first + start + lane)});
      fill.emplace_back(
          For{lane, ir::Store{tile.buffer, {start + lane}, value}, LoopKind::kVectorized});
    }
    fill.push_back(Rearrange(tile.buffer, row_lanes_, Deinterleaved));
    tile.fill = Branch(ir::Lt(Sym(0), columns_.extent()), ir::Sequence(fill));
    return tile;
  }

  const For& columns_;
  const For& rows_;
  int64_t column_count_;
  int row_lanes_;
  ir::BufferUses uses_;
  std::vector<Tile> tiles_;
};

Stmt Transpose(const Stmt& stmt) {
  const auto* outer = stmt.As<For>();
  if (!outer || outer->kind != LoopKind::kUnrolled) return stmt;
  const auto* inner = outer->body.As<For>();
  if (!inner || inner->kind != LoopKind::kVectorized || Uses(inner->extent(), outer->var) ||
      LanesFor(*outer) < 2 || LanesFor(*inner) < 2) {
    return stmt;
  }
  return Transposer(*outer, *inner).Run();
}

}  // namespace

ir::Function TransposeLoads(const ir::Function& function) {
  return WithBody(function, ir::RewriteStmts(function.body, Transpose));
}

}  // namespace cinter::optim
