// The module cinter._native, on which python/cinter/ builds. _native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/error.h"
#include "cinter/metadata.h"
#include "cinter/session.h"
#include "python/arrays.h"
#include "python/numpy_api.h"
#include "python/stop_check.h"
#include "python/without_gil.h"

namespace cinter::python {
namespace {

using Names = std::optional<std::vector<std::string>>;

class PythonSession {
 public:
  PythonSession(const std::string& path, const std::string& device, int threads,
                const std::string& arch)
      : session_(path, {.device = device, .threads = threads, .arch = arch}),
        metadata_(ReadMetadata(path)),
        pool_(std::make_shared<ResultPool>(session_.outputs().size())) {}

  const Session& session() const { return session_; }
  const ModelMetadata& metadata() const { return metadata_; }

  nb::list Run(const Names& output_names, const nb::dict& values, const StopFlag* stop) const {
    const std::vector<size_t> wanted = IndicesOf(output_names);
    const Feed feed(values, session_.inputs());
    std::vector<Tensor> results = pool_->TakeSpares();
    std::vector<int64_t> spare_bytes(results.size());
    std::ranges::transform(results, spare_bytes.begin(), &Tensor::bytes);
    StopCheck(stop).Around(
        [&](const RunOptions& options) { session_.Run(feed.inputs(), results, options); });
    std::vector<nb::object> arrays(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      arrays[i] = pool_->ToNumPy(i, std::move(results[i]), spare_bytes[i]);
    }
    nb::list list;
    for (const size_t i : wanted) list.append(arrays[i]);
    return list;
  }

  void Prepare(const nb::dict& values) const {
    const Feed feed(values, session_.inputs());
    StopCheck(nullptr).Around(
        [&](const RunOptions& options) { session_.Prepare(feed.inputs(), options); });
  }

  // The seconds of each of some calls with no Python between them, in the memory that Run uses.
  std::vector<double> TimeInCpp(const nb::dict& values, size_t calls) const {
    const Feed feed(values, session_.inputs());
    std::vector<Tensor> results = pool_->TakeSpares();
    std::vector<double> times(calls);
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      session_.Run(feed.inputs(), results);
      time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    for (size_t i = 0; i < results.size(); ++i) pool_->GiveBack(i, std::move(results[i]));
    return times;
  }

 private:
  std::vector<size_t> IndicesOf(const Names& names) const {
    const std::vector<TensorInfo>& outputs = session_.outputs();
    std::vector<size_t> indices;
    if (!names || names->empty()) {
      indices.resize(outputs.size());
      std::iota(indices.begin(), indices.end(), 0);
      return indices;
    }
    for (const std::string& name : *names) {
      const auto found = std::ranges::find(outputs, name, &TensorInfo::name);
      if (found == outputs.end()) Fail("the model has no output '", name, "'");
      indices.push_back(found - outputs.begin());
    }
    return indices;
  }

  Session session_;
  ModelMetadata metadata_;
  std::shared_ptr<ResultPool> pool_;
};

nb::list ShapeOf(const TensorInfo& info) {
  nb::list shape;
  if (!info.shape) return shape;
  for (const auto& [size, name] : *info.shape) {
    shape.append(size || name.empty() ? nb::cast(size) : nb::cast(name));
  }
  return shape;
}

// ONNX's name for the type, as in "tensor(float)".
std::string TypeOf(const TensorInfo& info) {
  if (info.dtype == DType::kFloat32) return "tensor(float)";
  if (info.dtype == DType::kFloat64) return "tensor(double)";
  return Str("tensor(", NameOf(info.dtype), ")");
}

void DefineDescriptions(nb::module_& module) {
  nb::class_<TensorInfo>(module, "NodeArg", "An input or output as the model declares it.")
      .def_ro("name", &TensorInfo::name)
      .def_ro("has_default", &TensorInfo::has_default)
      .def_prop_ro("type", TypeOf)
      .def_prop_ro("shape", ShapeOf)
      .def("__repr__", [](const TensorInfo& info) {
        return nb::str("NodeArg(name={!r}, type={!r}, shape={})")
            .format(info.name, TypeOf(info), ShapeOf(info));
      });
  nb::class_<ModelMetadata>(module, "ModelMetadata", "What the model's author says of it.")
      .def_ro("producer_name", &ModelMetadata::producer_name)
      .def_ro("domain", &ModelMetadata::domain)
      .def_ro("version", &ModelMetadata::version)
      .def_ro("description", &ModelMetadata::description)
      .def_ro("graph_name", &ModelMetadata::graph_name)
      .def_ro("graph_description", &ModelMetadata::graph_description)
      .def_ro("custom_metadata_map", &ModelMetadata::properties);
}

void DefineStopFlag(nb::module_& module) {
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool is_set) { flag.is_set = is_set; });
}

void DefineSession(nb::module_& module) {
  using Self = const PythonSession&;
  constexpr auto kCopy = nb::rv_policy::copy;
  nb::class_<PythonSession>(module, "Session")
      .def(nb::init<const std::string&, const std::string&, int, const std::string&>(),
           nb::arg("path"), nb::arg("device"), nb::arg("threads"), nb::arg("arch"),
           nb::call_guard<WithoutGil>())
      .def("run", &PythonSession::Run, nb::arg("output_names").none(), nb::arg("input_feed"),
           nb::arg("stop").none())
      .def("prepare", &PythonSession::Prepare, nb::arg("input_feed"))
      .def("time_in_cpp", &PythonSession::TimeInCpp, nb::arg("input_feed"), nb::arg("calls"))
      .def_prop_ro("metadata", &PythonSession::metadata, kCopy)
      .def_prop_ro(
          "inputs", [](Self self) { return self.session().inputs(); }, kCopy)
      .def_prop_ro(
          "outputs", [](Self self) { return self.session().outputs(); }, kCopy)
      .def_prop_ro("compilations", [](Self self) { return self.session().compilations(); })
      .def_prop_ro("device", [](Self self) { return self.session().device(); });
}

// Whether the device's driver is installed and finds one.
bool HasDevice(const std::string& device) try {
  return Tensor(DType::kUInt8, {1}, device).bytes() == 1;
} catch (const Error&) {
  return false;
}

}  // namespace
}  // namespace cinter::python

NB_MODULE(_native, module) {
  cinter::python::ImportNumPy();
  // A session that a daemon thread still holds at exit is no leak.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = CINTER_VERSION;
  const nanobind::exception<cinter::Error> error(module, "Error", PyExc_RuntimeError);
  const nanobind::exception<cinter::Cancelled> cancelled(module, "Cancelled", error);
  error.attr("__module__") = "cinter";
  cancelled.attr("__module__") = "cinter";
  cinter::python::DefineDescriptions(module);
  cinter::python::DefineStopFlag(module);
  cinter::python::DefineSession(module);
  module.def("new_bytes", cinter::python::NewBytes, nanobind::arg("count"));
  module.def("has_device", cinter::python::HasDevice, nanobind::arg("device"));
}
