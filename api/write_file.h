#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>
#include <string_view>
#include <system_error>

#include "base/error.h"

namespace cinter {

// Makes its parents too. Throws Error, naming the path.
inline void MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) Fail("cannot make the folder ", path, ": ", error.message());
}

// Replaces the file's contents by the parts. Throws Error, naming the path.
inline void WriteFile(const std::string& path, std::initializer_list<std::string_view> parts) {
  std::ofstream out(path, std::ios::binary);
  for (const std::string_view part : parts) out << part;
  out.close();
  if (!out) Fail("cannot write ", path, ": ", std::generic_category().message(errno));
}

}  // namespace cinter
