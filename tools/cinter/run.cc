#include <gflags/gflags.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "api/write_file.h"
#include "base/error.h"
#include "cinn_ir/scalar.h"
#include "tools/cinter/commands.h"
#include "tools/cinter/inputs.h"
#include "tools/cinter/report.h"

DEFINE_string(output_dir, "", "the folder that gets output_0.npy, output_1.npy and so on");
DEFINE_string(output_format, "npy", "npy or pb");
DEFINE_validator(output_format, [](const char*, const std::string& format) {
  return format == "npy" || format == "pb";
});

namespace cinter::cli {
namespace {

std::string Format(const ir::Scalar& value) {
  if (IsFloat(value.dtype())) return absl::StrFormat("%.6g", value.AsDouble());
  if (value.dtype() == DType::kBool) return value.bits() != 0 ? "true" : "false";
  return IsSigned(value.dtype()) ? Str(value.AsInt()) : Str(value.bits());
}

std::string FirstValues(const Tensor& tensor) {
  constexpr int64_t kShown = 6;
  const auto* data = static_cast<const std::byte*>(tensor.data());
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) {
    values.push_back(Format(ir::Scalar::Read(tensor.dtype(), data + i * SizeOf(tensor.dtype()))));
  }
  return Str("[", JoinNames(values), tensor.size() > kShown ? ", ...]" : "]");
}

void Save(const Session& session, const std::vector<Tensor>& outputs) {
  const std::filesystem::path folder = FLAGS_output_dir;
  MakeFolder(folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    SaveTensor(folder / Str("output_", i, ".", FLAGS_output_format), outputs[i],
               session.outputs()[i].name, session.outputs()[i].encoding);
  }
}

}  // namespace

void RunCommand(const Invocation& invocation) {
  const Inputs inputs = LoadInputs(invocation);
  const Stopwatch since_opening;
  const Session session(invocation.model, invocation.options);
  const ProgramStats stats = session.Prepare(inputs);
  const double compile_seconds = since_opening.seconds();
  ShowProgress("running");
  const Stopwatch since_running;
  const std::vector<Tensor> outputs = session.Run(inputs);
  const double run_seconds = since_running.seconds();

  if (!FLAGS_output_dir.empty()) Save(session, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Print("%s: %s = %s\n", Printable(session.outputs()[i].name), Describe(outputs[i]),
          FirstValues(outputs[i]));
  }
  Print("Loaded and compiled %s in %s. The first run took %s.\n", Count(stats.kernels, "kernel"),
        FormatTime(compile_seconds), FormatTime(run_seconds));
}

}  // namespace cinter::cli
