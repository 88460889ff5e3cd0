#include <absl/strings/str_replace.h>

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "tests/codegen/run_kernel.h"

// Buffers here end at the last element that is asked for, and RunKernel guards what lies beyond.
namespace cinter::codegen {
namespace {

// `text` with $T for a type and $L for a number of lanes.
std::string With(const std::string& text, const char* type, int lanes) {
  return absl::StrReplaceAll(text, {{"$T", type}, {"$L", Str(lanes)}});
}

class MemoryTest : public TargetTest {
 protected:
  void ExpectForEachWidth(const std::string& text, const ScalarValues& scalars = {}) const {
    ExpectAsInterpreted(With(text, "f32", target_.lanes()), scalars);
    ExpectAsInterpreted(With(text, "f32", 3), scalars);
    ExpectAsInterpreted(With(text, "i64", target_.lanes()), scalars);
    ExpectAsInterpreted(With(text, "f16", 8), scalars);
    ExpectAsInterpreted(With(text, "bool", 8), scalars);
  }
};

TEST_P(MemoryTest, StridedAccess) {
  for (const int stride : {-5, -2, -1, 1, 2, 3, 4, 5}) {
    const std::string span = Str("[($L - 1) * ", std::abs(stride), " + 1]");
    const std::string at = Str("[ramp(($L - 1) * ", std::max(-stride, 0), ", ", stride, ", $L)]");
    ExpectForEachWidth(Str("function f(x: $T", span, ", out y: $T[$L], out z: $T", span, ") {",
                           "y[0:$L] = x", at, "; z", at, " = y[0:$L] }"));
  }
}

TEST_P(MemoryTest, MaskedAccessAtBothBorders) {
  for (const int stride : {-2, -1, 1, 2, 3, 7}) {
    const std::string at = Str("ramp(i - 2 * $L, ", stride, ", $L)");
    const std::string inside = Str("0 <= ", at, " && ", at, " < n");
    ExpectForEachWidth(Str("function f(x: $T[n], out y: $T[n], out z: $T[(n + 4 * $L) * $L]) {",
                           "for (i, 0, n + 4 * $L) {",  //
                           "let v = x[", at, " if ", inside, "]", "y[", at, " if ", inside,
                           "] = v; ", "z[i * $L:i * $L + $L if ", inside, "] = v } }"),
                       {{"n", 11}});
  }
}

TEST_P(MemoryTest, ConstantMasks) {
  ExpectForEachWidth(R"(
    function f(x: $T[$L - 1], out y: $T[$L - 1], out first: $T[1], out last: $T[$L - 1]) {
      let v = x[0:$L if ramp(0, 1, $L) < $L - 1]
      y[0:$L if ramp(0, 1, $L) < $L - 1] = v
      first[0:$L if ramp(0, 1, $L) < 1] = x[0:$L if ramp(0, 1, $L) < 1]
      last[ramp(-1, 1, $L) if ramp(0, 1, $L) > 0] = x[ramp(-1, 1, $L) if ramp(0, 1, $L) > 0]
    })");
}

TEST_P(MemoryTest, MaskedScalarsAndBroadcasts) {
  ExpectForEachWidth(R"(
    function f(x: $T[n], out y: $T[n], out z: $T[n * $L], out w: $T[n * $L]) {
      for (i, 0, n + 3) {
        y[i if i < n] = x[i if i < n]
        let on = ramp(i * $L, 1, $L) < n * $L
        z[i * $L:i * $L + $L if on] = x[broadcast(i, $L) if on]
        w[i * $L:i * $L + $L if on] = x[i if on]
      }
    })",
                     {{"n", 5}});
}

TEST_P(MemoryTest, GatherAndScatter) {
  for (const char* size : {"17", "n"}) {
    ExpectForEachWidth(Str("function f(at: u8[$L], x: $T[", size, R"(], out y: $T[$L],
                                       out z: $T[17], out w: $T[$L], n: size, step: size) {
        y[0:$L] = x[i64(at[0:$L])]
        z[i64(at[0:$L]) * 2 if at[0:$L] < 9] = y[0:$L]
        let on = ramp(1, step, $L) < 17
        w[0:$L if on] = x[ramp(1, step, $L) if on]
      })"),
                       {{"n", 17}, {"step", 3}});
  }
}

TEST_P(MemoryTest, LazyChoiceGuardsLoads) {
  ExpectForEachWidth(R"(
    function f(x: $T[n], y: $T[1], out z: $T[4 * $L], out w: $T[n + 2]) {
      for (i, 0, 4) {
        z[i * $L:i * $L + $L] = if_then_else(ramp(i * $L, 1, $L) < n, x[i * $L:i * $L + $L], y[0])
      }
      for (i, 0, n + 2) w[i] = if_then_else(i < n, x[i], y[0])
    })",
                     {{"n", 10}});
}

TEST_P(MemoryTest, MaskedLocals) {
  ExpectForEachWidth(R"(
    function f(x: $T[2 * $L], out y: $T[$L + 1], n: size) {
      allocate t: local $T[$L + 1]
      t[0:$L] = x[0:$L]
      t[$L:2 * $L if ramp(0, 1, $L) < 1] = x[$L:2 * $L]
      t[0:$L if ramp(0, 1, $L) < n] = x[$L:2 * $L]
      t[ramp(-1, 1, $L) if ramp(0, 1, $L) == 1] = x[1:$L + 1]
      for (i, 0, 100) {
        let on = ramp(i * $L, 1, $L) <= $L
        y[i * $L:i * $L + $L if on] = t[i * $L:i * $L + $L if on]
      }
    })",
                     {{"n", 2}});
}

TEST_P(MemoryTest, StreamingStoresAtEveryAlignment) {
  ExpectForEachWidth(R"(
    function f(x: $T[$L], out y: $T[40 * $L + 40]) {
      parallel for (i, 0, 40) streaming y[i * $L + i:i * $L + i + $L] = x[0:$L]
    })");
}

TEST_P(MemoryTest, PrefetchMayLieOutside) {
  ExpectAsInterpreted(R"(
    function f(x: f32[4], out y: f32[4]) {
      for (i, 0, 4) { prefetch(x, i * 1024 + 4, 1); prefetch(x, -i - 1, 2); y[i] = x[i] }
    })");
}

// The second allocation reuses the first one's bytes, so their accesses must stay in order.
TEST_P(MemoryTest, SiblingsInScratchStayInOrder) {
  ExpectAsInterpreted(R"(
    function f(x: f32[n], out y: f32[n], out z: f32[n]) {
      for (i, 0, n) {
        allocate outer: shared f32[n]
        outer[i] = x[i]
        { allocate a: shared f32[3]; a[1] = outer[i] * 2.0; y[i] = a[1] }
        { allocate b: shared f32[n]; for (j, 0, n) b[j] = x[j]; z[i] = b[1] - outer[i] }
      }
    })",
                      {{"n", 21}});
}

INSTANTIATE_TEST_SUITE_P(, MemoryTest, AllTargets());

}  // namespace
}  // namespace cinter::codegen
