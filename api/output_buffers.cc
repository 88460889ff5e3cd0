#include "api/output_buffers.h"

#include <algorithm>

#include "api/open_model.h"
#include "base/error.h"

namespace cinter {
namespace {

// New results stay on a GPU if an input is there.
std::string_view DeviceOfResults(const Inputs& inputs) {
  for (const NamedTensor& input : inputs) {
    if (!input.tensor.is_on_cpu()) return input.tensor.device();
  }
  return "cpu";
}

}  // namespace

std::span<void* const> OutputBuffers::Fit(const runtime::SizedProgram& program,
                                          const Inputs& inputs, std::vector<Tensor>& outputs) {
  const std::vector<Port>& ports = program.program()->plan().signature.outputs;
  if (outputs.empty()) outputs.resize(ports.size());
  if (outputs.size() != ports.size()) {
    Fail("the call gives ", outputs.size(), " output tensors, but the model has ", ports.size());
  }
  const std::string_view device_of_results = DeviceOfResults(inputs);
  addresses_.clear();
  ranges_.clear();
  for (int i = 0; i < ports.size(); ++i) {
    Tensor& output = outputs[i];
    const std::vector<int64_t>& shape = program.output_shape(i);
    if (output.dtype() != ports[i].dtype || output.shape() != shape || output.data() == nullptr) {
      if (output.is_borrowed()) {
        Fail("output '", ports[i].name, "' is ", Describe(ports[i].dtype, shape),
             ", but the buffer given for it is ", Describe(output));
      }
      if (output.data() == nullptr) {
        output = Tensor(ports[i].dtype, shape, device_of_results);
      } else {
        output.Reset(ports[i].dtype, shape);
      }
    }
    RequireReachable("output", ports[i].name, output, device_);
    addresses_.push_back(output.mutable_data());
    AddRange(output, ports[i].name, /*is_output=*/true);
  }
  for (const auto& [name, tensor] : inputs) AddRange(tensor, name, /*is_output=*/false);
  RefuseOverlaps();
  return addresses_;
}

void OutputBuffers::AddRange(const Tensor& tensor, const std::string& name, bool is_output) {
  const auto begin = reinterpret_cast<uintptr_t>(tensor.data());
  if (tensor.bytes() > 0) ranges_.push_back({begin, begin + tensor.bytes(), &name, is_output});
}

// Inputs may overlap each other. So a range that starts inside an earlier one is at fault if either
// is an output, and it is enough to compare it with the earlier one that reaches furthest.
void OutputBuffers::RefuseOverlaps() {
  std::ranges::sort(ranges_, {}, &Range::begin);
  const auto label = [](const Range& range) {
    return Str(range.is_output ? "output '" : "input '", *range.name, "'");
  };
  const Range* furthest = nullptr;
  for (const Range& range : ranges_) {
    if (furthest != nullptr && range.begin < furthest->end &&
        (range.is_output || furthest->is_output)) {
      Fail("the memory of ", label(*furthest), " overlaps that of ", label(range));
    }
    if (furthest == nullptr || range.end > furthest->end) furthest = &range;
  }
}

}  // namespace cinter
