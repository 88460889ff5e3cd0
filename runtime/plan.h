#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/kernel.h"
#include "base/signature.h"

namespace cinter::runtime {

// A compiled graph as plain data: what the compiler hands to a Program.
struct Plan {
  struct Value {
    enum class Kind : uint8_t {
      kInput,         // Signature input `index`.
      kOutput,        // Signature output `index`. Later steps may read it.
      kConstant,      // constants[index].
      kPrepared,      // Written by a step of `prepare`, and the same in every run.
      kIntermediate,  // Lives in the arena, from the step that writes it to the last that reads it.
    };

    Kind kind = Kind::kIntermediate;
    int index = 0;
    Sym bytes;
    // Of a prepared value: equal keys mean equal bytes, so variants share one copy.
    std::string key;
  };

  struct Step {
    int kernel = 0;
    std::vector<int> values;  // For the kernel's buffer arguments, temp spaces left out.
    std::vector<Sym> sizes;   // For its scalar arguments, in terms of the signature's symbols.
    std::string name;
    std::vector<std::string> nodes;  // The model's nodes that it computes.
    std::optional<Sym> operations;   // Its arithmetic, for profiles.
  };

  Signature signature;
  std::vector<ConstantData> constants;
  std::vector<Value> values;
  std::vector<std::shared_ptr<const Kernel>> kernels;
  // Each value is written by the first step that names it.
  std::vector<Step> prepare;  // Run once, at load.
  std::vector<Step> steps;
};

}  // namespace cinter::runtime
