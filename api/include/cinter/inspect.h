#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cinter/session.h"

// Looking into a model without running it.
namespace cinter {

struct ModelInfo {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  // One line for each operator or feature that cinter lacks, with the nodes that use it.
  std::vector<std::string> unsupported;
};

// Throws Error for a file that is missing, cut off or malformed.
ModelInfo Inspect(const std::string& model_path);

// How a model is compiled for one call.
struct Explanation {
  struct Group {
    std::string name;
    std::string kernel;  // Equal groups share one.
    std::string tactic;
    std::vector<std::string> nodes;
    std::vector<std::string> reasons;  // Why it did not merge with each producer.
    bool at_load = false;              // It works on weights alone, and has nothing below.
    int phases = 0;                    // Parallel loops, with a barrier after each.
    int launches = 0;                  // On a GPU, in their place.
    std::vector<int64_t> temp_space_bytes;
  };

  // An input, a node or an output of the model.
  struct Node {
    enum class Kind : uint8_t { kInput, kOperator, kOutput };

    Kind kind = Kind::kOperator;
    std::string name;
    std::string type;          // Of its result, as in "float32[batch, 384]".
    std::vector<int> sources;  // The places in `nodes` of those whose results it reads.
  };

  // A kernel's IR at one stage, or its source for a GPU.
  struct Listing {
    std::string stage;
    std::string text;
  };

  std::vector<Group> groups;
  std::vector<Node> nodes;                               // Without those that only compute shapes.
  std::map<std::string, std::vector<Listing>> listings;  // By kernel.
  std::vector<std::string> guards;  // What a call must meet to be served by the same kernels.
  ProgramStats stats;
};

// Either of these turns the kernel cache off.
struct ExplainOptions {
  // If given, this folder is made, and gets each kernel's IR at each stage as KERNEL.STAGE.cinn.
  std::string dump_dir;
  // Whether `listings` gets each kernel's IR as it was lowered, scheduled and at last compiled.
  bool keep_listings = false;
};

// `options.arch` may name a processor other than this one.
Explanation Explain(const std::string& model_path, const Inputs& inputs,
                    const SessionOptions& options = {}, const ExplainOptions& wanted = {});

}  // namespace cinter
