#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

// Reads a binary file from its front. Each of these throws Error if too little is left.
namespace cinter {

inline std::string_view TakeBytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) Fail("the file is cut off");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

// In this machine's byte order.
template <class T>
T TakeNumber(std::string_view& rest) {
  T number = 0;
  TakeBytes(rest, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

}  // namespace cinter
