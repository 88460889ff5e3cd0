#pragma once

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "graph/onnx/proto.h"

// The keys are those of Paddle's pir/serialize_deserialize/include/schema.h: "#" is a kind, "%" a
// value's number and "D" data. An operation has attributes "A", operands "I" and results "O".
// A field of the wrong kind throws Error or Json::exception. Texts are views into the Json.
namespace cinter::graph::paddle {

using Json = nlohmann::json;

inline std::string_view Text(const Json& json) { return json.get_ref<const std::string&>(); }
inline const Json::array_t& List(const Json& json) { return json.get_ref<const Json::array_t&>(); }
int64_t Integer(const Json& json);

// A port with the type and shape of `value`.
onnx::ValueInfo Declare(std::string_view name, const Json& value);
// Those under `key`, in ONNX's form.
std::vector<onnx::Attribute> AttributesOf(const Json& op, const char* key);

// The first value of the attribute of this name, or an empty one.
template <class T>
T First(const std::vector<onnx::Attribute>& attributes, std::string_view name,
        std::vector<T> onnx::Attribute::* values) {
  const auto found = std::ranges::find(attributes, name, &onnx::Attribute::name);
  return found == attributes.end() || ((*found).*values).empty() ? T() : ((*found).*values).front();
}

}  // namespace cinter::graph::paddle
