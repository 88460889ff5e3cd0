#include "optim/align_rows.h"

#include "base/error.h"
#include "tests/optim/pass_testing.h"

namespace cinter::optim {
namespace {

std::string CopyThrough(std::string_view columns, std::string_view stored) {
  return Str("function f(A: f32[2, ", columns, "], out B: f32[2, ", columns, "]) {\n",
             "allocate T: shared f32[2, ", stored, "]\n",  //
             "for (i, 0, 2) for (j, 0, ", columns, ") T[i, j] = A[i, j]\n",
             "for (i, 0, 2) for (j, 0, ", columns, ") B[i, j] = T[1 - i, j] }");
}

TEST(AlignRowsTest, RoundsRowsUpToLinesAndKeepsThemOutOfOneSet) {
  ExpectRewrites(AlignRows, CopyThrough("50", "50"), CopyThrough("50", "64"), WithN({1}));
  ExpectRewrites(AlignRows, CopyThrough("256", "256"), CopyThrough("256", "272"), WithN({1}));
  ExpectRewrites(AlignRows, CopyThrough("n", "n"), CopyThrough("n", "(n + 15) / 32 * 32 + 16"),
                 WithN({1, 32}));
}

TEST(AlignRowsTest, KeepsShortAndWholeRows) {
  ExpectLeavesAlone(AlignRows, CopyThrough("13", "13"));
  ExpectLeavesAlone(AlignRows, CopyThrough("48", "48"));
}

}  // namespace
}  // namespace cinter::optim
