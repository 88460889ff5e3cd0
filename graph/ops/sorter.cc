#include "graph/ops/sorter.h"

#include <limits>
#include <utility>

#include "graph/ops/elementwise.h"

namespace cinter::graph {
namespace {

// Up to here it is faster to compare each key with all others, a vector at a time.
constexpr int64_t kMostRanked = 128;
constexpr int64_t kDigitBits = 8;
constexpr int64_t kDigitValues = 1 << kDigitBits;

DType PositionType(ShapeEnv& shapes, const Sym& size) {
  return shapes.LessEqual(size, std::numeric_limits<int32_t>::max()) ? DType::kInt32
                                                                     : DType::kInt64;
}

}  // namespace

Expr SortKey(const Expr& value, const Ranking& ranking) {
  const bool is_long = SizeOf(value.dtype()) == 8;
  const DType key_dtype = is_long ? DType::kUInt64 : DType::kUInt32;
  const DType signed_dtype = is_long ? DType::kInt64 : DType::kInt32;
  const Expr all_bits = ir::Int(key_dtype, -1);
  const Expr top_bit = Cast(key_dtype, ir::Const(ir::Scalar::Lowest(signed_dtype)));
  const auto flipped = [](const Expr& a, const Expr& bits) {
    return ir::Make(Op::kXor, {a, bits});
  };
  const auto directed = [&](const Expr& key) {
    return ranking.largest_first ? flipped(key, all_bits) : key;
  };
  if (IsSigned(value.dtype())) return directed(flipped(Cast(key_dtype, value), top_bit));
  if (!IsFloat(value.dtype())) return directed(Cast(key_dtype, value));
  const Expr bits = ir::Bitcast(key_dtype, Abs(Widen(value)));
  const Expr key = directed(Select(IsNegative(value), top_bit - bits, top_bit + bits));
  return Select(IsNan(value), ranking.nan_first ? ir::Int(key_dtype, 0) : all_bits, key);
}

Sorter::Sorter(Builder& builder, DType key_dtype, const Sym& capacity)
    : keys_("keys", key_dtype, {2, capacity}, ir::Scope::kShared),
      items_("items", PositionType(builder.shapes(), capacity), {2, capacity}, ir::Scope::kShared) {
}

Stmt Sorter::Around(Stmt body) const {
  return ir::Allocate{keys_, ir::Allocate{items_, std::move(body)}};
}

Stmt Sorter::Put(const Expr& slot, const Expr& key, const Expr& item) const {
  return ir::Sequence({Cell(keys_, {Sym(0), slot}).Set(key),
                       Cell(items_, {Sym(0), slot}).Set(Cast(items_.dtype(), item))});
}

Expr Sorter::ItemAt(const Expr& slot) const {
  return Cast(DType::kInt64, Cell(items_, {Sym(0), slot}).Get());
}

Stmt Sorter::Move(const Sym& from_half, const Expr& from, const Expr& to) const {
  const auto move = [&](const ir::Buffer& list) {
    return Cell(list, {1 - from_half, to}).Set(Cell(list, {from_half, from}).Get());
  };
  return ir::Sequence({move(keys_), move(items_)});
}

Stmt Sorter::ByRanks(const Sym& size) const {
  const auto narrow = [](const Expr& e) { return Cast(DType::kInt32, e); };
  const auto move_to_rank = [&](const Sym& j) {
    return WithVariable(narrow(Sym(0)), [&](const Cell& rank) {
      const Stmt count = Given(KeyAt(j), [&](const Expr& key) {
        return Loop(size, [&](const Sym& i) {
          const Expr precedes = Or(Lt(KeyAt(i), key), And(Eq(KeyAt(i), key), ir::Lt(i, j)));
          return rank.Set(rank.Get() + narrow(precedes));
        });
      });
      return ir::Sequence({count, Move(0, j, Cast(DType::kInt64, rank.Get()))});
    });
  };
  return ir::Sequence({VectorLoop(size, move_to_rank),
                       VectorLoop(size, [&](const Sym& j) { return Move(1, j, j); })});
}

// One pass of a radix sort. Their number is even, so the last ends in the first half.
Stmt Sorter::ByDigit(const Sym& size, const Sym& digit) const {
  const ir::Buffer next("next", items_.dtype(), {kDigitValues}, ir::Scope::kShared);
  const Sym half = Mod(digit, 2);
  const auto with_bucket = [&](const Sym& j, absl::FunctionRef<Stmt(const Cell&)> body) {
    const Expr shifted = ir::Make(
        Op::kShr, {Cell(keys_, {half, j}).Get(), ir::Cast(keys_.dtype(), digit * kDigitBits)});
    return Given(Cast(DType::kInt64, Cast(DType::kUInt8, shifted)),
                 [&](const Expr& bucket) { return body({next, {bucket}}); });
  };
  const Expr zero = ir::Int(next.dtype(), 0);
  const Stmt clear =
      VectorLoop(kDigitValues, [&](const Sym& b) { return Cell(next, {b}).Set(zero); });
  const Stmt count = Loop(size, [&](const Sym& j) { return with_bucket(j, Increment); });
  const Stmt add_up = WithVariable(zero, [&](const Cell& total) {
    return Loop(kDigitValues, [&](const Sym& b) {
      const Cell bucket(next, {b});
      return Given(bucket.Get(), [&](const Expr& members) {
        return ir::Sequence({bucket.Set(total.Get()), total.Set(total.Get() + members)});
      });
    });
  });
  const Stmt deal = Loop(size, [&](const Sym& j) {
    return with_bucket(j, [&](const Cell& bucket) {
      return Given(bucket.Get(), [&](const Expr& slot) {
        return ir::Sequence({bucket.Set(slot + 1), Move(half, j, Cast(DType::kInt64, slot))});
      });
    });
  });
  return ir::Allocate{next, ir::Sequence({clear, count, add_up, deal})};
}

Stmt Sorter::Sort(const Sym& size) const {
  const int64_t digits = SizeOf(keys_.dtype()) * 8 / kDigitBits;
  return When(ir::Le(Min(size, keys_.shape()[1]), Sym(kMostRanked)), ByRanks(size),
              Loop(digits, [&](const Sym& digit) { return ByDigit(size, digit); }));
}

Stmt Sorter::SortWhere(absl::FunctionRef<Expr(const Sym&)> wanted,
                       absl::FunctionRef<Expr(const Sym&)> key,
                       absl::FunctionRef<Stmt(const Sym&)> then) const {
  return WithVariable(Sym(0), [&](const Cell& count) {
    const Stmt collect = Collect(keys_.shape()[1], wanted, count, [&](const Sym& item) {
      return Put(count.Get(), key(item), item);
    });
    const auto sort = [&](const Sym& size) { return ir::Sequence({Sort(size), then(size)}); };
    return ir::Sequence({collect, WithSize(count.Get(), sort)});
  });
}

}  // namespace cinter::graph
