#include "base/replace_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "base/error.h"

namespace cinter {

void ReplaceFile(const std::string& path, std::span<const std::string_view> parts, Flush flush) {
  const auto require = [&](bool succeeded) {
    if (!succeeded) Fail("cannot write ", path, ": ", std::generic_category().message(errno));
  };
  // Renaming would replace a device or a pipe instead of writing to it.
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) Fail("cannot write ", path, ": it is not a regular file");

  const std::string draft = Str(path, ".", std::random_device()(), ".tmp");
  std::FILE* file = std::fopen(draft.c_str(), "wxe");
  require(file != nullptr);
  const absl::Cleanup tidy = [&] {
    std::fclose(file);
    unlink(draft.c_str());
  };
  require(!exists || fchmod(fileno(file), old.st_mode & ACCESSPERMS) == 0);
  for (const std::string_view part : parts) {
    require(part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1);
  }
  require(std::fflush(file) == 0 && (flush == Flush::kLater || fsync(fileno(file)) == 0));
  require(std::rename(draft.c_str(), path.c_str()) == 0);
}

}  // namespace cinter
