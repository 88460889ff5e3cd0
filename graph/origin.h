#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

// How an error names the node that it comes from.
namespace cinter::graph {

// As in "node 'repeat' (Loop)". Without an operator there is no node, and it is empty.
inline std::string OriginOf(std::string_view node, std::string_view op) {
  return op.empty() ? "" : Str("node '", node, "' (", op, ")");
}

// `message` with the origin before it, unless an inner node or a check has given its name already.
inline std::string Located(std::string_view origin, std::string_view message) {
  if (origin.empty() || message.starts_with("node '")) return std::string(message);
  return Str(origin, ": ", message);
}

}  // namespace cinter::graph
