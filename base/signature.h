#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/formula.h"
#include "base/sym.h"
#include "cinter/dtype.h"

// What graph/ tells runtime/ about the calls that a compiled graph serves, and about its weights.
namespace cinter {

// One input of a call: dense, row-major and borrowed.
struct Argument {
  std::string name;
  DType dtype;
  std::vector<int64_t> shape;
  const void* data = nullptr;
};

struct Port {
  std::string name;
  DType dtype;
  Shape shape;
};

// A size that a formula gives, which must be at least 1. The formula may use earlier such sizes.
struct DerivedSize {
  Sym size;
  Formula formula;
};

// The guards of one variant. A call passes if it has these inputs, in this order, and if, with
// each symbol read from the first size that it stands alone for, an input's or a derived one,
// all sizes and conditions hold and each symbol is in its range.
struct Signature {
  struct FixedInput {
    int input = 0;
    std::vector<std::byte> bytes;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Sym> non_negative;
  // Small inputs whose values shaped the graph, such as a reduction's axes.
  std::vector<FixedInput> fixed_inputs;
  std::vector<DerivedSize> derived;
};

// The bytes of a weight, which may lie misaligned in a mapped file.
struct ConstantData {
  // Equal keys mean equal bytes within one model, so variants can share what they derive.
  std::string key;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  // If set, lets the system drop the pages. They come back from the file when next read.
  std::function<void()> release_pages;
};

}  // namespace cinter
