#include "runtime/saved_program.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/replace_file.h"
#include "runtime/memory.h"
#include "runtime/program.h"
#include "runtime/serialize.h"

namespace cinter::runtime {
namespace {

// The header is this mark, the format version in one byte, the length of a Header's message in
// another, that message, and zeros.
constexpr std::string_view kMark = "\211cinter\n";
constexpr size_t kVersionAt = kMark.size();
constexpr size_t kLengthAt = kVersionAt + 1;
constexpr size_t kHeaderBytes = kAlignment;

struct Header {
  uint64_t file_bytes;
  uint64_t contents_at;  // The Contents run from here to the end.
  uint64_t checksum;     // Of all that follows the header.
};

struct Contents {
  struct Place {
    uint64_t offset;
    uint64_t bytes;
  };

  std::string target;
  std::vector<Place> constants;
  std::string plans;
  std::optional<std::string> directions;  // Before version 3 there are none, and a single plan.
};

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void Add(std::string_view bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

// The same plan with nothing left to prepare: its constants are what its steps read.
Plan WithPreparedWeights(Plan plan, WeightIndex& index, int threads) {
  const auto program = std::make_shared<const Program>(std::move(plan), index, threads);
  plan = program->plan();
  plan.prepare.clear();
  for (int id = 0; id < plan.values.size(); ++id) {
    Plan::Value& value = plan.values[id];
    if (const auto* weight = static_cast<const std::byte*>(program->weight(id))) {
      value = {Plan::Value::Kind::kConstant, static_cast<int>(plan.constants.size()), value.bytes};
      plan.constants.push_back({.bytes = std::span(weight, value.bytes.value()), .owner = program});
    } else if (value.kind == Plan::Value::Kind::kConstant) {
      value = {};  // No step names it any more.
    }
  }
  return plan;
}

std::string HeaderBytes(const Header& header, int version = kFormatVersion) {
  const std::string message = Serialize(header).message;
  std::string bytes(kMark);
  bytes += {static_cast<char>(version), static_cast<char>(message.size())};
  bytes += message;
  bytes.resize(kHeaderBytes);
  return bytes;
}

Header ReadHeader(std::string_view file) {
  if (!file.starts_with(kMark)) Fail("it is not a saved program");
  if (file.size() < kHeaderBytes) Fail("it is cut off within its header");
  const int version = static_cast<uint8_t>(file[kVersionAt]);
  if (version < kOldestFormatVersion || version > kFormatVersion) {
    Fail("it has format version ", version, ", but this cinter reads versions ",
         kOldestFormatVersion, " to ", kFormatVersion, "; compile the model again");
  }
  const auto header = Deserialize<Header>(file.substr(kLengthAt + 1, file[kLengthAt]));
  if (file.size() < header.file_bytes) {
    Fail("it is cut off: it has ", file.size(), " of its ", header.file_bytes, " bytes");
  }
  if (file.size() > header.file_bytes || header.contents_at > file.size() ||
      !file.starts_with(HeaderBytes(header, version))) {
    Fail("it is damaged: its header does not fit it");
  }
  return header;
}

// Lets the pages go as it reads them, for a GPU's weights are not needed in memory afterwards.
void VerifyChecksum(const MappedFile& file, uint64_t expected) {
  constexpr size_t kPiece = 8 * kHugePage;
  Checksum checksum;
  for (size_t at = kHeaderBytes; at < file.bytes().size(); at += kPiece) {
    const std::string_view piece = file.text().substr(at, kPiece);
    checksum.Add(piece);
    file.ReleasePages(file.bytes().subspan(at, piece.size()));
  }
  if (checksum.value() != expected) Fail("it is damaged: its checksum is wrong");
}

SavedProgram Read(const std::shared_ptr<const MappedFile>& file) {
  const Header header = ReadHeader(file->text());
  VerifyChecksum(*file, header.checksum);
  const auto contents = Deserialize<Contents>(file->text().substr(header.contents_at));
  std::vector<ConstantData> constants;
  for (const auto& [offset, size] : contents.constants) {
    if (offset > header.file_bytes || size > header.file_bytes - offset) {
      Fail("it is damaged: a weight lies outside it");
    }
    const std::span<const std::byte> bytes = file->bytes().subspan(offset, size);
    constants.push_back({.key = Str(offset, "+", size),
                         .bytes = bytes,
                         .owner = file,
                         .release_pages = [file, bytes] { file->ReleasePages(bytes); }});
  }
  const Target target = Target::Named(contents.target);
  if (!contents.directions) return {target, {Deserialize<Plan>(contents.plans, constants)}};
  return {target, Deserialize<std::vector<Plan>>(contents.plans, constants), *contents.directions};
}

}  // namespace

bool IsSavedProgram(const std::string& path) {
  std::error_code ignored;
  return !std::filesystem::is_directory(path, ignored) &&
         MappedFile(path).text().starts_with(kMark);
}

void SaveProgram(SavedProgram program, const std::string& path, int threads) {
  WeightIndex index;
  for (Plan& plan : program.plans) {
    if (program.target.RunsHere()) plan = WithPreparedWeights(std::move(plan), index, threads);
    // A constant's key may be long, and its place in the file serves as well.
    for (Plan::Value& value : plan.values) {
      if (value.kind == Plan::Value::Kind::kConstant) value.key.clear();
    }
  }
  Serialized serialized = Serialize(program.plans);

  static constexpr std::array<char, kAlignment> kZeros{};
  Contents contents = {
      program.target.name, {}, std::move(serialized.message), std::move(program.directions)};
  std::vector<std::string_view> parts;
  absl::flat_hash_map<std::pair<const std::byte*, size_t>, uint64_t> offsets;
  uint64_t offset = kHeaderBytes;
  for (const ConstantData& constant : serialized.constants) {
    const size_t size = constant.bytes.size();
    const auto [place, is_new] = offsets.try_emplace({constant.bytes.data(), size}, offset);
    contents.constants.push_back({place->second, size});
    if (!is_new) continue;
    parts.emplace_back(reinterpret_cast<const char*>(constant.bytes.data()), size);
    parts.emplace_back(kZeros.data(), RoundUp(size, kAlignment) - size);
    offset += RoundUp(size, kAlignment);
  }
  const std::string message = Serialize(contents).message;
  parts.emplace_back(message);

  Checksum checksum;
  for (const std::string_view part : parts) checksum.Add(part);
  const std::string header = HeaderBytes({offset + message.size(), offset, checksum.value()});
  parts.insert(parts.begin(), header);
  ReplaceFile(path, parts);
}

SavedProgram LoadProgram(const std::string& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    return Read(file);
  } catch (const Error& error) {
    Fail("cannot load ", path, ": ", error.what());
  }
}

}  // namespace cinter::runtime
