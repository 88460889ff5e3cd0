#include "cinter/metadata.h"

#include "base/error.h"
#include "base/mapped_file.h"
#include "graph/onnx/wire.h"
#include "graph/paddle/files.h"
#include "runtime/saved_program.h"

namespace cinter {
namespace {

using graph::onnx::Fields;

std::string TextOf(std::string_view message, uint32_t number) {
  std::string_view text;
  for (Fields field(message); field.Next();) {
    if (field.number() == number) text = field.Bytes();
  }
  return std::string(text);
}

// The numbers are those of onnx.proto's ModelProto, GraphProto and StringStringEntryProto.
ModelMetadata Parse(std::string_view model) {
  ModelMetadata metadata = {.producer_name = TextOf(model, 2),
                            .domain = TextOf(model, 4),
                            .description = TextOf(model, 6)};
  for (Fields field(model); field.Next();) {
    if (field.number() == 5) {
      metadata.version = field.Int();
    } else if (field.number() == 7) {
      metadata.graph_name = TextOf(field.Bytes(), 2);
      metadata.graph_description = TextOf(field.Bytes(), 10);
    } else if (field.number() == 14) {
      metadata.properties[TextOf(field.Bytes(), 1)] = TextOf(field.Bytes(), 2);
    }
  }
  return metadata;
}

}  // namespace

ModelMetadata ReadMetadata(const std::string& model_path) {
  if (runtime::IsSavedProgram(model_path) || graph::paddle::IsPaddlePath(model_path)) return {};
  const MappedFile file(model_path);
  try {
    return Parse(file.text());
  } catch (const Error& error) {
    Fail(model_path, ": ", error.what());
  }
}

}  // namespace cinter
