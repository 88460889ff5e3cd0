#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/shape_env.h"

namespace cinter::graph {

// An input or output as the file declares it.
struct DeclaredPort {
  struct Dim {
    std::optional<int64_t> size;  // Empty if it may vary.
    std::string name;
  };

  std::string name;
  DType dtype = DType::kFloat32;
  std::optional<std::vector<Dim>> shape;  // Empty if even the rank is unknown.
  bool has_default = false;               // An input that a call may leave out.
  // The name of an element type that DType lacks, such as "int4". The port is then uint8, with the
  // bits of one element in each byte.
  std::string encoding;
};

// A model file, parsed but not yet tied to any call. Safe to use from many threads.
class Model {
 public:
  // Throws Error for a file that is missing, cut off or malformed.
  static std::unique_ptr<Model> Open(const std::string& path);

  virtual ~Model() = default;

  virtual const std::vector<DeclaredPort>& inputs() const = 0;
  virtual const std::vector<DeclaredPort>& outputs() const = 0;
  // One line for each operator or feature that cinter lacks, with the nodes that use it.
  virtual std::vector<std::string> Unsupported() const = 0;

  // The primitives for this call and for every other that passes the guards recorded on the way.
  // `call` follows the order of inputs() and fits their declarations; it may leave out those with
  // a default. The signature lists exactly the inputs of `call`.
  virtual Graph Import(std::span<const Argument> call,
                       Variants variants = Variants::kOnlyOne) const = 0;
};

}  // namespace cinter::graph
