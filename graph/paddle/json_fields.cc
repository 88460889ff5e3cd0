#include "graph/paddle/json_fields.h"

#include <cmath>
#include <limits>
#include <map>

#include "base/error.h"

namespace cinter::graph::paddle {
namespace {

using onnx::Attribute;
using onnx::ElementType;

const ElementType& ElementTypeOf(std::string_view kind) {
  static const std::map<std::string_view, std::string_view> kNames = {
      {"0.t_bool", "bool"},     {"0.t_i8", "int8"},       {"0.t_ui8", "uint8"},
      {"0.t_i16", "int16"},     {"0.t_i32", "int32"},     {"0.t_i64", "int64"},
      {"0.t_f16", "float16"},   {"0.t_f32", "float32"},   {"0.t_f64", "float64"},
      {"0.t_bf16", "bfloat16"}, {"0.t_c64", "complex64"}, {"0.t_c128", "complex128"}};
  if (!kNames.contains(kind)) Fail("element type '", kind, "' is unknown");
  return ElementType::FromName(kNames.at(kind));
}

void AppendPlain(const Json& value, Attribute& attribute) {
  if (value.is_boolean()) attribute.ints.push_back(value.get<bool>());
  if (value.is_number_integer()) attribute.ints.push_back(Integer(value));
  if (value.is_number_float()) attribute.floats.push_back(value.get<double>());
  if (value.is_string()) attribute.strings.push_back(Text(value));
}

// An element type becomes its code in ONNX.
void AppendTagged(const Json& value, Attribute& attribute) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::string_view kind = Text(value.at("#"));
  if (value.contains("VD")) {
    const std::string_view word = Text(value.at("VD"));
    attribute.floats.push_back(word == "INF" ? kInfinity : word == "-INF" ? -kInfinity : NAN);
  } else if (kind == "1.a_dtype") {
    const std::string_view name = Text(value.at("D"));
    attribute.ints.push_back(name.starts_with("Undefined") ? 0
                                                           : ElementType::FromName(name).code());
  } else if (kind == "1.a_scalar") {
    AppendPlain(value.at("D").at(1), attribute);
  } else if (kind == "1.a_intarray") {
    for (const Json& element : List(value.at("D"))) AppendPlain(element, attribute);
  } else if (value.contains("D")) {
    AppendPlain(value.at("D"), attribute);
  }
}

}  // namespace

int64_t Integer(const Json& json) {
  if (!json.is_number_integer()) Fail("a ", json.type_name(), " stands where an integer belongs");
  return json.get<int64_t>();
}

onnx::ValueInfo Declare(std::string_view name, const Json& value) {
  const Json& type = value.at("TT");
  if (Text(type.at("#")) != "0.t_dtensor") return {.name = name, .is_tensor = false};
  onnx::ValueInfo port{.name = name, .type = &ElementTypeOf(Text(type.at("D").at(0).at("#")))};
  port.shape.emplace();
  for (const Json& size : List(type.at("D").at(1))) {
    port.shape->push_back({Integer(size) >= 0 ? std::optional(Integer(size)) : std::nullopt});
  }
  return port;
}

std::vector<Attribute> AttributesOf(const Json& op, const char* key) {
  std::vector<Attribute> attributes;
  if (!op.contains(key)) return attributes;
  for (const Json& entry : List(op.at(key))) {
    Attribute& attribute = attributes.emplace_back(Attribute{Text(entry.at("N"))});
    const Json& value = entry.at("AT");
    if (Text(value.at("#")) == "0.a_array") {
      for (const Json& element : List(value.at("D"))) AppendTagged(element, attribute);
    } else {
      AppendTagged(value, attribute);
    }
  }
  return attributes;
}

}  // namespace cinter::graph::paddle
