#include "graph/onnx/operators_page.h"

#include <bit>

#include "graph/limits.h"
#include "graph/onnx/operator_table.h"

namespace cinter::graph::onnx {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

<!-- Generated from graph/onnx/. To refresh: CINTER_UPDATE_DOCS=1 build/bin/graph_test -->

cinter reads ONNX files, and gives each operator the meaning that it has in the model's opset, from
6 to 28. It reads Paddle's too, whose operators are listed last. `cinter check MODEL` lists
everything in a model that cinter lacks. [model-files.md](model-files.md) describes the files.

## Graphs

- Sizes, axes and the condition of an `If` may come from constants, from other tensors' shapes, or
  from small inputs. A call that takes another branch, or gives such an input another value,
  compiles the model again.
- Loops, and sizes and branches that depend on other data, run on the CPU as
  [control-flow.md](control-flow.md) describes.
- A random operator gives the same numbers in every run. They follow from its `seed`, or else from
  the name of its node, and from the round of each loop around it.

## Element types

Bool, the integers of 8 to 64 bits, float16, bfloat16, float32 and float64 work everywhere.

The float8 types, float4 and the integers of 2 and 4 bits serve as storage. An input or output of
such a type is passed as uint8, with the bits of one element in each byte, and its `encoding` names
the type. A `.pb` file has the type itself.

Sequences and optionals work between nodes, but not as inputs or outputs. Strings, complex numbers,
float6 and sparse tensors are not supported.
)";

std::string Limits() {
  return Str("\n## Limits\n\n| What | At most |\n|---|---|\n",  //
             "| Rank | ", kMaxRank, " |\n",                     //
             "| Elements in a tensor | 2^", std::countr_zero<uint64_t>(kMaxElements), " |\n",
             "| Nodes, with functions expanded | ", kMaxNodes, " |\n",               //
             "| Nesting of subgraphs and functions | ", kMaxNesting, " |\n",         //
             "| Parts that `SplitToSequence` makes | ", kMaxSequenceLength, " |\n",  //
             "| Elements in an input that gives sizes, axes or a condition | ", kMaxFixedElements,
             ", at rank 0 or 1 |\n");
}

std::string SectionText(const Section& section) {
  constexpr size_t kLineWidth = 100;
  std::string text =
      Str("\n## ", section.domain, section.domain.empty() ? "" : ": ", section.title, "\n");
  std::string notes;
  size_t column = kLineWidth;
  for (const Operator& op : section.operators) {
    const std::string word = Str("`", op.name, "`", &op == &section.operators.back() ? "" : ",");
    column += word.size() + 1;
    text += (column > kLineWidth ? "\n" : " ") + word;
    if (column > kLineWidth) column = word.size();
    if (!op.note.empty()) notes += Str("- `", op.name, "`: ", op.note, "\n");
  }
  return text + (notes.empty() ? "\n" : "\n\n" + notes);
}

}  // namespace

std::string OperatorsPage() {
  std::string page = Str(kIntroduction, Limits());
  for (const Section& section : Sections()) page += SectionText(section);
  return page;
}

}  // namespace cinter::graph::onnx
