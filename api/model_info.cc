#include "api/model_info.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/error.h"

namespace cinter {
namespace {

std::vector<TensorInfo> InfoOf(const std::vector<Port>& ports) {
  std::vector<TensorInfo> infos;
  for (const Port& port : ports) {
    auto& dims = infos.emplace_back(TensorInfo{port.name, port.dtype}).shape.emplace();
    for (const Sym& size : port.shape) {
      dims.push_back(size.is_constant() ? TensorInfo::Dim{size.value()}
                                        : TensorInfo::Dim{.name = Str(size)});
    }
  }
  return infos;
}

std::vector<TensorInfo> InfoOf(const std::vector<graph::DeclaredPort>& ports) {
  std::vector<TensorInfo> infos;
  for (const graph::DeclaredPort& port : ports) {
    TensorInfo& info = infos.emplace_back(TensorInfo{.name = port.name,
                                                     .dtype = port.dtype,
                                                     .has_default = port.has_default,
                                                     .encoding = port.encoding});
    if (!port.shape) continue;
    std::vector<TensorInfo::Dim>& dims = info.shape.emplace();
    for (const graph::DeclaredPort::Dim& dim : *port.shape) dims.push_back({dim.size, dim.name});
  }
  return infos;
}

}  // namespace

std::string Describe(const TensorInfo& info) {
  const std::string type = Str(info.encoding, info.encoding.empty() ? "" : " as ", info.dtype);
  if (!info.shape) return Str(type, "[...]");
  const auto append = [](std::string* text, const TensorInfo::Dim& dim) {
    if (dim.size) {
      *text += std::to_string(*dim.size);
    } else {
      *text += dim.name.empty() ? "?" : dim.name;
    }
  };
  return Str(type, "[", absl::StrJoin(*info.shape, ", ", append), "]");
}

ModelInfo InfoOf(const graph::Model& model) {
  return {InfoOf(model.inputs()), InfoOf(model.outputs()), model.Unsupported()};
}

ModelInfo InfoOf(const Signature& signature) {
  return {InfoOf(signature.inputs), InfoOf(signature.outputs)};
}

}  // namespace cinter
