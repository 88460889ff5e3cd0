#include "graph/onnx/tensor_proto.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <optional>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/error.h"
#include "graph/limits.h"
#include "graph/onnx/external_path.h"
#include "graph/onnx/wire.h"
#include "graph/weight_data.h"

namespace cinter::graph::onnx {
namespace {

enum TensorField : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUInt64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

size_t ByteCount(const TensorProto& tensor) {
  return (CountElements(tensor.shape) * tensor.type->bits + 7) / 8;
}

// The integer fields hold one element in each value, or one byte of a type that is packed.
void AppendLowBytes(std::span<const int64_t> values, const ElementType& type, std::string& bytes) {
  const int width = std::clamp(type.bits / 8, 1, 8);
  for (const int64_t& value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
}

uint64_t ParseCount(std::string_view key, std::string_view text) {
  uint64_t count = 0;
  if (!absl::SimpleAtoi(std::string(text), &count)) Fail("its ", key, " '", text, "' is no number");
  return count;
}

}  // namespace

struct SourceFile::ExternalData {
  void AddEntry(std::string_view entry) {
    std::string_view key;
    std::string_view value;
    for (Fields field(entry); field.Next();) {
      if (field.number() == 1) key = field.Bytes();
      if (field.number() == 2) value = field.Bytes();
    }
    if (key == "location") location = value;
    if (key == "offset") offset = ParseCount(key, value);
    if (key == "length") length = ParseCount(key, value);
  }

  std::string_view location;
  uint64_t offset = 0;
  uint64_t length = 0;  // 0 if not given.
};

SourceFile::SourceFile(const std::string& path)
    : path_(path), file_(std::make_shared<const MappedFile>(path)) {}

TensorProto SourceFile::ParseTensor(std::string_view message) {
  TensorProto tensor;
  int64_t type_code = 0;
  std::optional<std::string_view> raw;
  std::string decoded;
  std::vector<int64_t> integers;
  ExternalData external;
  bool is_external = false;
  try {
    for (Fields field(message); field.Next();) {
      switch (field.number()) {
        case kDims:
          field.AppendInts(tensor.shape);
          break;
        case kDataType:
          type_code = field.Int();
          break;
        case kName:
          tensor.name = field.Bytes();
          break;
        case kRawData:
          raw = field.Bytes();
          break;
        case kFloatData:
        case kDoubleData:
          field.AppendFixed(decoded);
          break;
        case kInt32Data:
        case kInt64Data:
        case kUInt64Data:
          field.AppendInts(integers);
          break;
        case kExternalData:
          external.AddEntry(field.Bytes());
          break;
        case kDataLocation:
          is_external = field.Int() == 1;
          break;
        default:
          break;
      }
    }
    tensor.type = &ElementType::FromCode(type_code);
    const size_t size = ByteCount(tensor);
    AppendLowBytes(integers, *tensor.type, decoded);
    tensor.data = is_external ? ReadExternal(external, size)
                  : raw       ? Borrow(file_, *raw)
                              : Own(std::move(decoded));
    if (tensor.data.bytes.size() != size) {
      Fail("it has ", tensor.data.bytes.size(), " bytes of data, but its shape needs ", size);
    }
  } catch (const Error& error) {
    Fail("tensor '", tensor.name, "': ", error.what());
  }
  if (tensor.type->dtype == DType::kBool) NormalizeBools(tensor.data);
  tensor.data.key = absl::StrCat("tensor@", message.data() - bytes().data());
  return tensor;
}

ConstantData SourceFile::ReadExternal(const ExternalData& external, size_t size) {
  std::shared_ptr<const MappedFile>& file = external_files_[external.location];
  if (!file) file = std::make_shared<const MappedFile>(ExternalPath(path_, external.location));
  const std::string_view all = file->text();
  const uint64_t length = external.length != 0 ? external.length : size;
  if (external.offset > all.size() || length > all.size() - external.offset) {
    Fail("its data ends past the ", all.size(), " bytes of '", external.location, "'");
  }
  return Borrow(file, all.substr(external.offset, length));
}

std::string SerializeTensor(std::string_view name, const ElementType& type,
                            std::span<const int64_t> shape, std::span<const std::byte> bytes) {
  if (bytes.size() > INT32_MAX) Fail("tensor '", name, "' is over protobuf's limit of 2 GiB");
  std::string message;
  protozero::pbf_writer writer(message);
  for (const int64_t size : shape) writer.add_int64(kDims, size);
  writer.add_int32(kDataType, type.code());
  writer.add_bytes(kName, name.data(), name.size());
  writer.add_bytes(kRawData, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return message;
}

}  // namespace cinter::graph::onnx
