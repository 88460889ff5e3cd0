#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cinter/dtype.h"
#include "graph/origin.h"

// What it takes to follow a script (script.h), as plain data that outlives the model.
namespace cinter::graph {

inline constexpr int kNoVariable = -1;  // An operand or result that is left out.

struct Action {
  enum class Kind : uint8_t {
    // These are traced.
    kOperator,
    kMove,    // Each output becomes its input, all at once.
    kBranch,  // Goes to `target` unless its input holds.
    kJump,
    kReturn,

    // These two take a limit, a condition and the counter, which they set or advance. The first
    // goes to `target` if the loop is over, and the second if it is not.
    kEnterLoop,
    kRepeatLoop,
    // These mean what ONNX's operators on sequences and optionals do.
    kConstruct,
    kInsert,
    kErase,
    kAt,
    kLength,
    kSplit,
    kConcat,
    kHasElement,
    kGetElement,
  };

  // What the model declares of a sequence's members. A size that it leaves open is 0.
  struct Member {
    std::string name;
    std::optional<DType> dtype;
    std::vector<int64_t> shape;
  };

  bool is_traced() const { return kind <= Kind::kReturn; }

  Kind kind = Kind::kOperator;
  std::vector<int> inputs;
  std::vector<int> outputs;
  int target = 0;
  std::string origin;  // By OriginOf.

  int64_t axis = 0;              // Of kSplit and kConcat.
  bool is_stacked = false;       // The members of the sequence lack that axis.
  bool is_reversed = false;      // kConcat takes the last member first.
  bool takes_tensor = false;     // kAt gives back an input that is no sequence.
  std::optional<Member> member;  // If set, gives kConcat a type and shape for no members.
};

struct Outline {
  struct Variable {
    std::string name;  // Unique.
    // It holds a value that matters at the positions in (written, last_read].
    int written = -1;
    int last_read = -1;
  };

  // The variables that matter on coming to this position, constants aside.
  std::vector<int> LiveAt(int position) const;

  std::vector<Action> code;  // Ends with the only kReturn.
  std::vector<Variable> variables;
  std::vector<int> inputs;  // In the order of Model::inputs().
};

}  // namespace cinter::graph
