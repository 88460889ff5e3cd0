#include <gtest/gtest.h>

#include <string>

#include "base/error.h"
#include "cinn_ir/structural_equal.h"
#include "tests/cinn_ir/random_function.h"
#include "tests/support/ir_testing.h"
#include "tests/support/seeded.h"

namespace cinter::ir {
namespace {

using testing::HasSubstr;

using testing::Optional;

// One of every construct, spelled as the printer spells it.
constexpr std::string_view kEverything =
    R"(function "any text"(A: f32[n, 16], constant W: bf16[16], out B: f32[n], inout C: i32[], temp(512) P: f32[8, 16], temp(4) zeroed T: u32[1], n: size >= 1 ~ 512, d: size >= -inf, x: f64) @{lowered: 0} {
  reducer argmax((i, a), (j, b)) = (select(b <= a, i, j), max(a, b)) identity (i32(-1), -inf)
  buffer Index: shared i32[n]
  buffer Value: local f32[n]
  thread_bind[blockIdx.x] for (i, 0, (n + 7) / 8) @{"a key": ["aa", [1, -0.5, []]], partition: 1} {
    unroll for (j, 0, min(8, n - i * 8)) {
      vectorize for (k, 0, 16) {
        ScheduleBlock(B) @{streaming: 1} {
          i0: n, reduce i1 = axis.bind(i * 8 + j, k)
          where (k != d)
          reads(A[i0, 0:16], W[i1])
          writes(B[i0])
          init {
            B[i0] = 0.0
          }
          B[i0] += A[i0, i1] * f32(W[i1])
          (Index, Value)[i0] argmax= (i32(i1), A[i0, i1])
        }
      }
    }
  }
  parallel for (i, 0, n) {
    {
      allocate L: local f32[8]
      let v = A[i, ramp(0, 2, 8) if ramp(d, 1, 8) < broadcast(5, 8)]
      streaming L[ramp(0, 1, 8) if v != v] = shuffle(v, -v, [0, 8, 1, 9, 2, 10, 3, 11])
      B[i] max= reduce_lanes(prod, fma(v, v, broadcast(L[0], 8)))
    }
    prefetch(A, i * 16 + 64, 2)
    let m: size = i64(C[])
    let j: index < 16 = check(m < 16, m, "line\n\"{}\" // of ü")
    if (f64(A[i, j]) < x && !(m == 3 || j == i)) {
      B[i] = if_then_else(0 < d, let t = exp(B[i]) in t * t, call("log1p", B[i]) / (B[i] - 1.5))
    } else {
      ScheduleBlock() {
        B[i] = cinn_grid_reduce_sum_fp32(Tensor(P, [8,16]), 16, j)
      }
    }
  }
  while (i32(0) < C[]) {
    C[] = (~C[] ^ C[] >> i32(1) & i32(6) | div(C[], i32(3))) % bitcast(i32, T[0])
    evaluate(rem(x, f64(0.1)))
  }
}
)";

// A function with this body, over a few buffers.
std::string Around(std::string_view body) {
  return Str("function f(A: f32[16], out B: f32[16], inout N: i32[16], n: size) {\n", body, "\n}");
}

std::string Reprinted(std::string_view expr) {
  return ToString(ParseFunction(Around(Str("evaluate(", expr, ")"))).body.As<Evaluate>()->value);
}

auto Parsing(std::string text) {
  return [text = std::move(text)] { ParseFunction(text); };
}

std::string Repeated(std::string_view piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(TextFormTest, EveryConstructPrintsAsItWasWritten) {
  const Function function = ParseFunction(kEverything);
  Verify(function);
  EXPECT_EQ(ToString(function), kEverything);
  EXPECT_THAT(ParseFunction(CanonicalText(function)), StructurallyEquals(function));
}

TEST(TextFormTest, PrintThenParseIsTheIdentity) {
  ForEachSeed(300, [](uint64_t seed) {
    const Function function = RandomFunction(seed, /*fold=*/true);
    const std::string text = ToString(function);
    SCOPED_TRACE(text);
    const Function parsed = ParseFunction(text);
    ASSERT_EQ(FirstDifference(parsed, function), std::nullopt);
    ASSERT_EQ(ToString(parsed), text);
    const Buffers inputs = RandomInputs(function, seed, {{"n", 3}, {"x", 0.5}});
    ASSERT_THAT(Interpret(parsed, inputs), BitwiseEquals(Interpret(function, inputs)));
  });
}

TEST(TextFormTest, ShorthandsMeanTheirLongForms) {
  EXPECT_THAT(ParseFunction(R"(
    function f(A: f32[n, 8], out B: f32[n], temp P: f16[n]) {  // n is declared by its use.
      launch_thread[threadIdx.x] (t, 0, 2)
      for (i, 0, n) for (j, 0, 4) ScheduleBlock(B) {
        i, reduce k = axis.bind(i, t * 4 + j); init B[i] = 0; B[i] sum= A[i, k] * 2
      }
    })"),
              StructurallyEquals(R"(
    function f(A: f32[n, 8], out B: f32[n], temp(n * 2) P: f16[n], n: size) {
      thread_bind[threadIdx.x] for (t, 0, 2) { for (i, 0, n) { for (j, 0, 4) {
        ScheduleBlock(B) {
          vi: n, reduce vk: 8 = axis.bind(i, t * 4 + j)
          init { B[vi] = 0.0 }
          B[vi] += A[vi, vk] * 2.0
        }
      } } }
    })"));
}

TEST(TextFormTest, OperatorsBindAsInC) {
  EXPECT_EQ(Reprinted("A[0] - (A[1] - A[2]) - A[3]"), "A[0] - (A[1] - A[2]) - A[3]");
  EXPECT_EQ(Reprinted("(A[0] * A[1]) + (-A[2])"), "A[0] * A[1] + -A[2]");
  EXPECT_EQ(Reprinted("A[0] > 1 || (A[1] >= 2 && true)"), "1.0 < A[0] || 2.0 <= A[1]");
  EXPECT_EQ(Reprinted("i64(N[0]) * (n / 2) - (n + 1)"), "i64(N[0]) * (n / 2) - (n + 1)");
  EXPECT_EQ(Reprinted("-7 / 2 + div(-7, 2) * 100"), "-304");
  EXPECT_EQ(Reprinted("A[N[0]]"), "A[i64(N[0])]");
}

TEST(TextFormTest, ConstantsKeepEveryBit) {
  for (const char* constant : {"0.1", "-0.0", "1e-45", "3.4028235e+38", "inf", "-inf", "nan",
                               "-nan", "f64(5e-324)", "f64(0.1)", "f16(65504.0)", "bf16(-inf)",
                               "bitcast(f32, u32(2139095041))", "bitcast(f16, u16(65535))",
                               "-9223372036854775808", "u64(18446744073709551615)", "i8(-128)"}) {
    EXPECT_EQ(Reprinted(constant), constant);
  }
}

TEST(TextFormTest, AnyNameBecomesLegalAndUnique) {
  const Buffer a("1st input\n", DType::kFloat32, {4});
  const Buffer b("if", DType::kFloat32, {4});
  const Buffer keyword("for", DType::kFloat32, {4});
  const Sym outer = Sym::Index("", 2);
  const Sym inner = Sym::Index("", 2);
  const std::vector<Expr> at = {outer * 2 + inner};
  const Block block{.name = "a \"b\" \\ {", .body = Store{keyword, at, Load(a, at) + Load(b, at)}};
  const Function function{.name = "}\n",
                          .params = {{a}, {b}, {keyword, Access::kOut}},
                          .body = Block{.name = "root", .body = For{outer, For{inner, block}}}};

  const std::string text = ToString(function);
  const Function parsed = ParseFunction(text);

  EXPECT_THAT(text, HasSubstr("_1st_input_[_ * 2 + __0] + _if[_ * 2 + __0]"));
  EXPECT_EQ(ToString(parsed), text);
  EXPECT_EQ(parsed.name, "}\n");
  EXPECT_THAT(parsed, StructurallyEquals(function));
}

TEST(TextFormTest, AxesGetNamesOfTheirOwnAcrossBlocks) {
  const std::string nest = "for (i, 0, 16) ScheduleBlock(B) { i0 = axis.bind(i); B[i0] = 0 }\n";
  const std::string text = ToString(ParseFunction(Around(Repeated(nest, 3))));
  EXPECT_THAT(text, HasSubstr("i0_0 = axis.bind(i)"));
  EXPECT_THAT(text, HasSubstr("i0_1 = axis.bind(i)"));
}

TEST(TextFormTest, ModulesHoldSeveralFunctions) {
  const std::string text = "function a() {\n}\n\nfunction b(x: f32) {\n  evaluate(x)\n}\n";
  const Module module = ParseModule(text);
  EXPECT_EQ(module.functions.size(), 2);
  EXPECT_EQ(ToString(module), text);
  EXPECT_THAT(Parsing(text), FailsWith("4:1: expected the end of the text"));
}

TEST(TextFormTest, ErrorsGiveLineColumnAndCause) {
  const std::pair<const char*, const char*> kCases[] = {
      {"B[0] = A[j]", "2:10: unknown name 'j'"},
      {"C[0] = 1", "2:1: unknown buffer 'C'"},
      {"B[0] = A[0] + N[0]", "2:13: add of float32 and int32"},
      {"B[0] = N[0]", "2:8: 'B' holds float32, not int32"},
      {"B[0, 1] = 0", "2:2: 'B' takes 1 indices, not 2"},
      {"N[0] = N[0] * 1.5", "2:15: 1.5 is not a value of i32"},
      {"N[0] = 2147483648", "2:8: 2147483648 is not a value of i32"},
      {"B[0] = cube(A[0])", "2:8: unknown function 'cube'"},
      {"B[0] = exp(A[0], A[1])", "2:8: exp takes 1 operands, not 2"},
      {"B[0:n] = 0", "the width of a slice must be a constant"},
      {"B[0:4] = A[0:8]", "cannot use 8 lanes as 4"},
      {"for (i, 1, 4) {}", "2:9: expected '0', but found '1'"},
      {"for (i, 0, N[0]) {}", "2:12: expected an integer made of sizes"},
      {"for (i, 0, 4) {} B[i] = 0", "2:20: unknown name 'i'"},
      {"evaluate(let m: size = n in m / 2)", "only a let statement can make a symbol"},
      {"if (A[0]) {}", "a condition must be one bool"},
      {"ScheduleBlock() { a, b = axis.bind(0) }", "2:22: the axis 'b' has no binding"},
      {"B[0] mean= 1", "2:6: expected '=', '+=' or a reducer"},
      {"evaluate(check(true, 0, \"open))", "2:25: this string does not end"},
      {"B[0] = $", "2:8: expected an expression, but found '$'"},
      {"{", "3:2: expected a statement, but the text ends"},
  };
  for (const auto& [body, message] : kCases) {
    EXPECT_THAT(Parsing(Around(body)), FailsWith(message)) << body;
  }
  EXPECT_THAT(Parsing("function f(A: f32[1], A: f32[1]) {}"), FailsWith("1:23: two parameters"));
  EXPECT_THAT(Parsing("function f(n: size, A: f32[n]) {}"), FailsWith("buffers come first"));
  EXPECT_THAT(Parsing("function f(A: float[1]) {}"), FailsWith("1:15: expected a type"));
}

TEST(TextFormTest, DeepNestingIsAnError) {
  for (const std::string& body :
       {"B[0] = " + Repeated("(", 5000), "B[0] = " + Repeated("-", 5000),
        "B[0] = " + Repeated("exp(", 5000), "B[0] = " + Repeated("A[0] + ", 5000),
        "B[0] = " + Repeated("A[", 5000), Repeated("{", 5000), Repeated("let x = 1 ", 5000),
        Repeated("if (n < 1) ", 5000), Repeated("ScheduleBlock() {", 5000),
        "for (i, 0, 1) @{a: " + Repeated("[", 5000),
        "evaluate(" + Repeated("(", 50) + "A[0]" + Repeated(Repeated(" + A[0]", 50) + ")", 50)}) {
    EXPECT_THAT(Parsing(Around(body)), FailsWith("levels deep")) << body.substr(0, 30);
  }
  Verify(ParseFunction(Around(Repeated("let x = A[0] ", 900) + "B[0] = x")));
}

TEST(TextFormTest, AnIntegerThatWouldExplodeIsAnError) {
  std::string product = "1";
  for (int divisor = 2; divisor < 60; ++divisor) product += Str(" * (n % ", divisor, " + 1)");
  EXPECT_THAT([&] { Reprinted(product); }, FailsWith("more than 1000 parts"));
}

TEST(TextFormTest, TextCutAnywhereIsAnError) {
  for (size_t length = 0; length + 1 < kEverything.size(); length += 3) {
    EXPECT_THROW(ParseFunction(kEverything.substr(0, length)), Error) << length;
  }
}

TEST(StructuralEqualTest, IgnoresEveryName) {
  const Function a = ParseFunction(R"(function a(X: f32[n, m], out Y: f32[n]) {
    reducer r((p), (q)) = (p + q * p) identity (0.0)
    for (i, 0, n) for (j, 0, m) ScheduleBlock(Y) { let t = X[i, min(i, j)]; Y[i] r= t }
  })");
  const Function b = ParseFunction(R"(function b(Y: f32[m, n], out X: f32[m]) {
    reducer s((q), (p)) = (q + p * q) identity (0.0)
    for (j, 0, m) for (i, 0, n) ScheduleBlock() { let u = Y[j, min(i, j)]; X[j] s= u }
  })");
  EXPECT_TRUE(StructuralEqual(a, b));
  EXPECT_EQ(StructuralHash(a), StructuralHash(b));
  EXPECT_EQ(FirstDifference(a, b), std::nullopt);
}

TEST(StructuralEqualTest, SeesEveryOtherChange) {
  const Function original = ParseFunction(kEverything);
  const std::pair<std::string, std::string> kChanges[] = {
      {"constant W", "W"},  {"n: size >= 1", "n: size"},
      {" zeroed", ""},      {"i32(-1)", "i32(-2)"},
      {"shared", "local"},  {"blockIdx.x", "blockIdx.y"},
      {"-0.5", "0.5"},      {"unroll ", ""},
      {"reduce i1", "i1"},  {"W[i1])", "W[0])"},
      {"= 0.0", "= -0.0"},  {"streaming L", "L"},
      {"[0, 8,", "[8, 0,"}, {"j == i", "j == m"},
      {"log1p", "expm1"},   {"64, 2)", "64, 1)"},
      {"of ü", "of u"},     {"sum_fp32", "max_fp32"}};
  for (const auto& [from, to] : kChanges) {
    std::string text(kEverything);
    const Function changed = ParseFunction(text.replace(text.find(from), from.size(), to));
    EXPECT_THAT(changed, testing::Not(StructurallyEquals(original))) << from;
    EXPECT_NE(StructuralHash(changed), StructuralHash(original)) << from;
  }
}

TEST(StructuralEqualTest, ReportsTheFirstDifferenceWithItsNames) {
  const Function a = ParseFunction(Around("for (i, 0, 4) { B[i] = A[i]; B[i] += 1; N[i] = 0 }"));
  const Function b = ParseFunction(Around("for (j, 0, 4) { B[j] = A[j]; B[j] += 2; N[j] = 1 }"));
  EXPECT_THAT(FirstDifference(a, b),
              Optional(std::string("line 4: `B[i] += 1.0` differs from `B[j] += 2.0`")));
}

}  // namespace
}  // namespace cinter::ir
