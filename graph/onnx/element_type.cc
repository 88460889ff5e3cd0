#include "graph/onnx/element_type.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"

namespace cinter::graph::onnx {
namespace {

// In the order of their codes, from 1.
constexpr ElementType kTypes[] = {
    {"float32", 32, DType::kFloat32},
    {"uint8", 8, DType::kUInt8},
    {"int8", 8, DType::kInt8},
    {"uint16", 16, DType::kUInt16},
    {"int16", 16, DType::kInt16},
    {"int32", 32, DType::kInt32},
    {"int64", 64, DType::kInt64},
    {"string", 0},
    {"bool", 8, DType::kBool},
    {"float16", 16, DType::kFloat16},
    {"float64", 64, DType::kFloat64},
    {"uint32", 32, DType::kUInt32},
    {"uint64", 64, DType::kUInt64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, DType::kBFloat16},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
};

}  // namespace

const ElementType& ElementType::FromCode(int64_t code) {
  if (code < 1 || code > std::ssize(kTypes)) Fail("element type ", code, " is not supported");
  return kTypes[code - 1];
}

const ElementType& ElementType::FromName(std::string_view name) {
  const ElementType* found = std::ranges::find(kTypes, name, &ElementType::name);
  if (found == std::end(kTypes)) Fail("element type '", name, "' is unknown");
  return *found;
}

const ElementType& ElementType::Of(DType dtype) {
  return *std::ranges::find(kTypes, std::optional(dtype), &ElementType::dtype);
}

int ElementType::code() const { return static_cast<int>(this - kTypes) + 1; }

DType ElementType::RequireDType() const {
  if (!dtype) Fail("element type ", name, " is not supported");
  return *dtype;
}

}  // namespace cinter::graph::onnx
