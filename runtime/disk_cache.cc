#include "runtime/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/replace_file.h"

namespace cinter::runtime {
namespace {

namespace fs = std::filesystem;

// Each is a folder with its share of the space, so a store need look at few of the entries.
constexpr int kShards = 64;
// An entry is its checksum, in hexadecimal, and then the value.
constexpr size_t kChecksumBytes = 32;

// It covers the key too, so an entry under the wrong name is a miss.
std::string Checksum(std::string_view key, std::string_view value) {
  return Digest(Digest(key) + Digest(value));
}

int OpenPrivateFolder(const std::string& root) {
  std::error_code ignored;
  fs::create_directories(root, ignored);
  const std::string path = Str(root, "/kernels-", std::to_string(geteuid()));
  mkdir(path.c_str(), S_IRWXU);
  const int folder = open(path.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return -1;
  struct stat info{};
  if (fstat(folder, &info) == 0 && info.st_uid == geteuid() &&
      (info.st_mode & (S_IRWXG | S_IRWXO)) == 0) {
    return folder;
  }
  close(folder);
  return -1;
}

// Keeps the most recently used files that fit. A dead writer's draft goes like any other.
void Trim(const fs::path& shard, int64_t max_bytes) {
  struct File {
    fs::path path;
    std::pair<int64_t, int64_t> used;
    int64_t bytes;
  };
  std::vector<File> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(shard)) {
    if (struct stat info{}; lstat(entry.path().c_str(), &info) == 0) {
      files.push_back({entry.path(),
                       {info.st_mtim.tv_sec, info.st_mtim.tv_nsec},
                       std::max<int64_t>(info.st_size, info.st_blocks * S_BLKSIZE)});
    }
  }
  std::ranges::sort(files, std::greater(), &File::used);
  for (const File& file : files) {
    max_bytes -= file.bytes;
    if (max_bytes < 0) unlink(file.path.c_str());
  }
}

}  // namespace

std::string DiskCache::DefaultRoot() {
  if (const char* root = secure_getenv("CINTER_CACHE_DIR")) return root;
  const char* caches = secure_getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches == '/') return Str(caches, "/cinter");
  const char* home = secure_getenv("HOME");
  return home != nullptr && *home == '/' ? Str(home, "/.cache/cinter") : "";
}

DiskCache::DiskCache(const std::string& root, int64_t max_bytes)
    : folder_(root.empty() ? -1 : OpenPrivateFolder(root)), max_bytes_(max_bytes) {}

DiskCache::~DiskCache() {
  if (is_on()) close(folder_);
}

std::string DiskCache::PathOf(std::string_view key) const {
  const std::string name = Digest(key);
  const int shard = std::stoi(name.substr(name.size() - 2), nullptr, /*base=*/16) % kShards;
  return absl::StrFormat("/proc/self/fd/%d/%02x/%s", folder_, shard, name);
}

std::optional<std::string> DiskCache::Load(std::string_view key) const try {
  if (!is_on()) return std::nullopt;
  const std::string path = PathOf(key);
  const MappedFile file(path);
  std::string value(file.text().substr(std::min(kChecksumBytes, file.text().size())));
  if (!file.text().starts_with(Checksum(key, value))) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // Marks it as used.
  return value;
} catch (const Error&) {
  return std::nullopt;
}

void DiskCache::Store(std::string_view key, std::string_view value) const try {
  if (!is_on() || kChecksumBytes + value.size() > max_bytes_ / kShards) return;
  const fs::path path = PathOf(key);
  mkdir(path.parent_path().c_str(), S_IRWXU);
  const std::string checksum = Checksum(key, value);
  ReplaceFile(path, std::array<std::string_view, 2>{checksum, value}, Flush::kLater);
  Trim(path.parent_path(), max_bytes_ / kShards);
} catch (const std::runtime_error&) {  // An Error, or the file system's.
  return;
}

}  // namespace cinter::runtime
