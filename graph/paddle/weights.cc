#include "graph/paddle/weights.h"

#include <absl/strings/str_join.h>

#include "base/error.h"
#include "base/take_bytes.h"
#include "graph/limits.h"
#include "graph/onnx/wire.h"
#include "graph/weight_data.h"

namespace cinter::graph::paddle {
namespace {

using onnx::ElementType;
using onnx::TensorProto;

void TakeVersion(std::string_view& rest) {
  if (TakeNumber<uint32_t>(rest) != 0) Fail("this is no record of a tensor");
}

// The codes are those of VarType.Type in Paddle's framework.proto.
const ElementType& TypeOf(int64_t code) {
  static const std::map<int64_t, std::string_view> kNames = {
      {0, "bool"},    {1, "int16"},     {2, "int32"},      {3, "int64"},
      {4, "float16"}, {5, "float32"},   {6, "float64"},    {20, "uint8"},
      {21, "int8"},   {22, "bfloat16"}, {23, "complex64"}, {24, "complex128"}};
  if (!kNames.contains(code)) Fail("element type ", code, " is unknown");
  return ElementType::FromName(kNames.at(code));
}

std::string Describe(const TensorProto& tensor) {
  return Str(tensor.type->name, "[", absl::StrJoin(tensor.shape, ", "), "]");
}

// A record is a version, the lengths of sequences, another version, a TensorDesc and the data.
std::string_view TakeRecord(std::string_view& rest, const TensorProto& declared) {
  TakeVersion(rest);
  for (auto levels = TakeNumber<uint64_t>(rest); levels > 0; --levels) {
    TakeBytes(rest, TakeNumber<uint64_t>(rest));
  }
  TakeVersion(rest);
  TensorProto stored{.type = &TypeOf(0)};
  for (onnx::Fields field(TakeBytes(rest, TakeNumber<uint32_t>(rest))); field.Next();) {
    if (field.number() == 1) stored.type = &TypeOf(field.Int());
    if (field.number() == 2) field.AppendInts(stored.shape);
  }
  if (stored.type != declared.type || stored.shape != declared.shape) {
    Fail("the file has ", Describe(stored), ", but the program takes ", Describe(declared));
  }
  return TakeBytes(rest, CountElements(stored.shape) * stored.type->bits / 8);
}

}  // namespace

void ReadWeights(const std::string& path, Parameters& parameters) {
  const auto file = std::make_shared<const MappedFile>(path);
  std::string_view rest = file->text();
  for (auto& [name, tensor] : parameters) {
    try {
      tensor.data = Borrow(file, TakeRecord(rest, tensor));
    } catch (const Error& error) {
      Fail(path, ": parameter '", name, "': ", error.what());
    }
    if (tensor.type->dtype == DType::kBool) NormalizeBools(tensor.data);
    tensor.data.key = Str("parameter@", file->text().size() - rest.size());
  }
  if (!rest.empty()) {
    Fail(path, " holds more than the program's ", parameters.size(), " parameters");
  }
}

}  // namespace cinter::graph::paddle
