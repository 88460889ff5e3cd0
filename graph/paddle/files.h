#pragma once

#include <string>

namespace cinter::graph::paddle {

// Whether `path` is meant as a Paddle model: a folder, or a file with one of Paddle's endings.
bool IsPaddlePath(const std::string& path);

struct Files {
  std::string program;  // NAME.json
  std::string weights;  // NAME.pdiparams, which a model without parameters lacks.
};

// The model of which `path` is one file, or the only one in that folder. Throws Error for one in
// the format of Paddle 2.
Files FindFiles(const std::string& path);

}  // namespace cinter::graph::paddle
