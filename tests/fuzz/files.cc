#include "tests/fuzz/files.h"

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/mapped_file.h"

namespace cinter {

namespace fs = std::filesystem;

// These take the place of base/mapped_file.cc, since ASan cannot see a read past a mapping's end.
MappedFile::MappedFile(const std::string& path) {
  if (!fs::is_regular_file(path)) Fail("cannot read ", path);
  const size_t size = fs::file_size(path);
  auto* bytes = new std::byte[size];
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes), size);
  bytes_ = {bytes, size};
}

MappedFile::~MappedFile() { delete[] bytes_.data(); }

void MappedFile::ReleasePages(std::span<const std::byte> /*range*/) const {}

std::string fuzz::WriteFile(std::string_view name, std::string_view bytes) {
  static const struct Folder {
    Folder() { fs::create_directory(path); }
    ~Folder() { fs::remove_all(path); }
    fs::path path = fs::temp_directory_path() / Str("cinter-fuzz-", getpid());
  } kFolder;
  const fs::path path = kFolder.path / name;
  fs::remove(path);  // A file system may flush a file that is truncated and written again.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace cinter

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  cinter::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const cinter::Error&) {
  return 0;
}
