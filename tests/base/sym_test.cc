#include "base/sym.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "tests/support/ir_testing.h"
#include "tests/support/seeded.h"

namespace cinter {
namespace {

class SymTest : public testing::Test {
 protected:
  const Sym n_ = Sym::Size("n");
  const Sym m_ = Sym::Size("m", 1);
  const Sym i_ = Sym::Index("i", CeilDiv(n_, 8));
  const Sym j_ = Sym::Index("j", Min(8, n_ - i_ * 8));
  const Sym k_ = Sym::Index("k", m_);
};

TEST_F(SymTest, IsAPolynomialInCanonicalForm) {
  EXPECT_EQ((n_ + m_) * (n_ - m_), n_ * n_ - m_ * m_);
  EXPECT_EQ(n_ + 3 - n_, 3);
  EXPECT_NE(n_, Sym::Size("n"));
  EXPECT_EQ(ExactDiv(n_ * n_ - 1, n_ + 1), n_ - 1);
  EXPECT_EQ(ExactDiv(n_ * 4 + 2, 4), std::nullopt);
  EXPECT_EQ(Str(j_ - 1 + i_ * 32 - FloorDiv(n_, 2)), "i * 32 + j - (n / 2) - 1");
}

TEST_F(SymTest, WorksOnASumOfManySizes) {
  Sym total = 3;
  for (int k = 0; k < 100; ++k) total = total + Sym::Size("n", 1);
  const Sym first = SymbolsOf(total * total).front();

  EXPECT_EQ(SymbolsOf(total * total).size(), 100);
  EXPECT_EQ(ExactDiv(total * 16, 4), total * 4);
  EXPECT_EQ(Substitute(total, {{first, 5}}), total - first + 5);
  EXPECT_TRUE(ProveLess(Sym::Index("i", first), total));
  EXPECT_FALSE(ProveLessEqual(first * 2, total));
}

TEST_F(SymTest, UndoesSplitsAndFuses) {
  EXPECT_EQ(FloorDiv(i_ * 8 + j_, 8), i_);
  EXPECT_EQ(Mod(i_ * 8 + j_, 8), j_);
  EXPECT_EQ(FloorDiv(i_ * 8 + j_, 32), FloorDiv(i_, 4));
  EXPECT_EQ(FloorDiv(n_ * m_ + k_, m_), n_);
  EXPECT_EQ(FloorDiv(n_, m_) * m_ + Mod(n_, m_), n_);
}

TEST_F(SymTest, ProvesAndBoundsAnUnevenSplit) {
  EXPECT_TRUE(ProveLess(i_ * 8 + j_, n_));
  EXPECT_FALSE(ProveLess(i_ * 8 + 7, n_));
  const auto is_j = [&](const Sym& symbol) { return symbol == j_; };
  EXPECT_EQ(LowerBound(i_ * 8 + j_, is_j), i_ * 8);
  EXPECT_EQ(UpperBound(i_ * 8 + j_, is_j), i_ * 8 + j_.extent() - 1);
}

TEST_F(SymTest, OverflowIsAnError) {
  EXPECT_THROW(n_ * Sym::kInfinity * 2, Error);
  EXPECT_THROW(Evaluate(n_ * n_, [](const SymAtom&) { return int64_t{1} << 32; }), Error);
}

TEST_F(SymTest, SimplifyingIsNeverWhatOverflows) {
  constexpr int64_t kLarge = int64_t{1} << 40;
  const auto at_three = [](const SymAtom&) { return 3; };
  EXPECT_EQ(Evaluate(FloorDiv(FloorDiv(n_, kLarge), kLarge), at_three), 0);
  EXPECT_EQ(Evaluate(Mod(n_, kLarge) * kLarge + m_, at_three), 3 * kLarge + 3);
}

// A random Sym, with what it should come to at a number of random points. Those values are worked
// out as the Sym is written, with no simplification.
constexpr int kPoints = 16;
struct Sample {
  Sym sym;
  std::array<int64_t, kPoints> values{};
  std::string text;
};

int64_t PlainDiv(int64_t a, int64_t b) {
  return b == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<double>(a) / b));
}
int64_t PlainMod(int64_t a, int64_t b) { return b == 0 ? 0 : a - PlainDiv(a, b) * b; }

// Symbols of every kind of range, with points in those ranges, and expressions of them.
class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {
    const Sym n = AddSymbol(Sym::Size("n"), 1, 40);
    const Sym m = AddSymbol(Sym::Size("m", 1), 1, 6);
    AddSymbol(Sym::Size("z"), 0, 3);
    AddSymbol(Sym::Size("s", -3), -3, 3);
    AddSymbol(Sym::Size("d", -Sym::kInfinity), -20, 20);
    const int64_t tile = random_.Pick({2, 3, 4, 8});
    const Sym i = AddIndex("i", CeilDiv(n, tile));
    AddIndex("j", Min(tile, n - i * tile));
    AddIndex("k", m);
    AddIndex("c", random_.Pick({1, 2, 4, 6}));
    AddIndex("f", n * m);
    AddIndex("t", i + 1);
  }

  Sample Draw(int depth) {
    if (!drawn_.empty() && random_.OneIn(5)) return random_.Pick(drawn_);
    if (depth == 0) return random_.OneIn(4) ? Constant() : random_.Pick(symbols_);
    const Sample result = DrawCompound(depth - 1);
    if (result.text.size() < 40) drawn_.push_back(result);
    return result;
  }

  int64_t At(const Sym& sym, int point) const {
    return Evaluate(sym, [&](const SymAtom& symbol) {
      return std::ranges::find(symbols_, &symbol, [](auto& s) { return s.sym.atom(); })
          ->values[point];
    });
  }

  Random& random() { return random_; }
  const std::vector<Sample>& symbols() const { return symbols_; }

 private:
  Sym AddSymbol(const Sym& symbol, int64_t least, int64_t most) {
    Sample& sample = symbols_.emplace_back(Sample{symbol, {}, symbol.name()});
    for (int64_t& value : sample.values) value = NearEnds(least, most);
    return symbol;
  }

  Sym AddIndex(const char* name, const Sym& extent) {
    Sample sample{Sym::Index(name, extent), {}, name};
    for (int p = 0; p < kPoints; ++p) sample.values[p] = NearEnds(0, At(extent, p) - 1);
    return symbols_.emplace_back(sample).sym;
  }

  int64_t NearEnds(int64_t least, int64_t most) {
    return random_.Pick({least, most, random_.Between(least, most)});
  }

  Sample Constant() {
    Sample sample{random_.Pick({-4, -1, 0, 1, 2, 2, 3, 4, 4, 6, 8, 8, 12, 16})};
    sample.values.fill(sample.sym.value());
    sample.text = Str(sample.sym);
    return sample;
  }

  // Mostly what index arithmetic scales and divides by: a constant, or the positive size m.
  Sample Factor(int depth) {
    if (random_.OneIn(4)) return Draw(std::min(depth, 1));
    return random_.OneIn(3) ? symbols_[1] : Constant();
  }

  Sample DrawCompound(int depth) {
    const Sample a = Draw(static_cast<int>(random_.Between(depth / 2, depth)));
    switch (random_.Between(0, 9)) {
      case 0:
        return Join("sub", a, Draw(depth), std::minus<Sym>(), std::minus<>());
      case 1:
      case 2:
        return Join("mul", a, Factor(depth), std::multiplies<Sym>(), std::multiplies<>());
      case 3:
      case 4:
        return Join("div", a, Factor(depth), FloorDiv, PlainDiv);
      case 5:
        return Join("mod", a, Factor(depth), Mod, PlainMod);
      case 6:
        return Join("min", a, Draw(depth), Min, std::ranges::min);
      case 7:
        return Join("max", a, Draw(depth), Max, std::ranges::max);
      default:
        return Join("add", a, Draw(depth), std::plus<Sym>(), std::plus<>());
    }
  }

  template <class OnSyms, class OnValues>
  static Sample Join(const char* name, const Sample& a, const Sample& b, const OnSyms& on_syms,
                     const OnValues& on_values) {
    Sample result{on_syms(a.sym, b.sym), {}, Str(name, "(", a.text, ", ", b.text, ")")};
    std::ranges::transform(a.values, b.values, result.values.begin(), on_values);
    return result;
  }

  Random random_;
  std::vector<Sample> symbols_;
  std::vector<Sample> drawn_;
};

// Calls `test` with a world and one of its expressions, many times over.
template <class Test>
void ForEachSample(const Test& test) {
  ForEachSeed(100, [&](uint64_t seed) {
    World world(seed);
    for (int i = 0; i < 20 && !testing::Test::HasFailure(); ++i) {
      const Sample sample = world.Draw(1 + i % 4);
      SCOPED_TRACE(Str(sample.text, " is ", sample.sym));
      test(world, sample);
    }
  });
}

TEST(SymPropertyTest, SimplifyingKeepsTheValueWithinTheConstantBounds) {
  ForEachSample([](const World& world, const Sample& sample) {
    for (int p = 0; p < kPoints; ++p) {
      ASSERT_EQ(world.At(sample.sym, p), sample.values[p]);
      ASSERT_GE(sample.values[p], sample.sym.lower());
      ASSERT_LE(sample.values[p], sample.sym.upper());
    }
  });
}

TEST(SymPropertyTest, NothingFalseIsProved) {
  int proved_beyond_bounds = 0;
  ForEachSample([&](World& world, const Sample& sample) {
    // The claims that miss by just one are the easiest to get wrong.
    const auto [least, most] = std::ranges::minmax(sample.values);
    ASSERT_FALSE(ProveLess(least, sample.sym));
    ASSERT_FALSE(ProveLess(sample.sym, most));
    const Sample other = world.Draw(1);
    int64_t gap = Sym::kInfinity;
    for (int p = 0; p < kPoints; ++p) gap = std::min(gap, other.values[p] - sample.values[p]);
    ASSERT_FALSE(ProveLess(sample.sym + gap, other.sym)) << other.sym;
    const Sym slack = other.sym - sample.sym - gap;
    proved_beyond_bounds += slack.lower() < 0 && ProveNonNegative(slack);
  });
  EXPECT_GT(proved_beyond_bounds, 10);
}

TEST(SymPropertyTest, SymbolicBoundsHoldAndAreFreeOfWhatVaries) {
  int bounded = 0;
  ForEachSample([&](World& world, const Sample& sample) {
    // The newest symbols vary, so that no fixed index has an extent that varies.
    const int64_t oldest = world.random().Pick(world.symbols()).sym.atom()->serial;
    const auto varies = [&](const Sym& s) { return s.is_index() && s.atom()->serial >= oldest; };
    for (const int sign : {1, -1}) {
      const std::optional<Sym> bound = (sign > 0 ? UpperBound : LowerBound)(sample.sym, varies);
      if (!bound) continue;
      bounded += *bound != sample.sym;
      ASSERT_TRUE(std::ranges::none_of(SymbolsOf(*bound), varies)) << *bound;
      for (int p = 0; p < kPoints; ++p) {
        ASSERT_GE(sign * (world.At(*bound, p) - sample.values[p]), 0) << *bound;
      }
    }
  });
  EXPECT_GT(bounded, 1000);
}

TEST(SymPropertyTest, QuotientsAndCoefficientsRebuildTheWhole) {
  ForEachSample([](World& world, const Sample& sample) {
    const Sample divisor = world.Draw(1);
    const Sym symbol = world.random().Pick(world.symbols()).sym;
    const Sym whole =
        FloorDiv(sample.sym, divisor.sym) * divisor.sym + Mod(sample.sym, divisor.sym);
    const std::optional<Sym> quotient = ExactDiv(sample.sym * divisor.sym, divisor.sym);
    ASSERT_EQ(quotient.has_value(), divisor.sym != 0) << divisor.sym;
    for (int p = 0; p < kPoints; ++p) {
      if (divisor.values[p] == 0) continue;
      ASSERT_EQ(world.At(whole, p), sample.values[p]) << divisor.sym;
      ASSERT_EQ(world.At(*quotient, p), sample.values[p]) << divisor.sym;
    }
    ASSERT_EQ(Uses(sample.sym, symbol), std::ranges::count(SymbolsOf(sample.sym), symbol) == 1);
    if (const std::optional<Sym> coefficient = CoefficientOf(sample.sym, symbol)) {
      ASSERT_FALSE(Uses(sample.sym - *coefficient * symbol, symbol)) << symbol;
    }
  });
}

TEST(SymPropertyTest, SubstitutingPartOfAPointKeepsTheValue) {
  ForEachSample([](World& world, const Sample& sample) {
    SymMap map;
    const Sample shift = world.Draw(1);
    for (const Sample& symbol : world.symbols()) {
      // At point 0, the replacement has the value that the symbol has.
      const Sym offset = world.random().OneIn(2) ? shift.sym - shift.values[0] : 0;
      if (world.random().OneIn(2)) map.emplace_back(symbol.sym, offset + symbol.values[0]);
    }
    ASSERT_EQ(world.At(Substitute(sample.sym, map), 0), sample.values[0]);
  });
}

TEST(SymPropertyTest, ReadsBackAsItPrints) {
  ForEachSample([](const World& world, const Sample& sample) {
    ir::Function function{.body = ir::Evaluate{sample.sym}};
    for (auto symbol = world.symbols().rbegin(); symbol != world.symbols().rend(); ++symbol) {
      if (symbol->sym.is_index()) {
        function.body = ir::For{symbol->sym, function.body};
      } else {
        function.scalars.insert(function.scalars.begin(), symbol->sym);
      }
    }
    ASSERT_THAT(ir::ParseFunction(ToString(function)), StructurallyEquals(function));
  });
}

}  // namespace
}  // namespace cinter
