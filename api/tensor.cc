#include "cinter/tensor.h"

#include "absl/strings/str_join.h"
#include "api/npy.h"
#include "base/error.h"
#include "graph/onnx/tensor_file.h"
#include "runtime/device_name.h"
#include "runtime/gpu/device.h"
#include "runtime/memory.h"

namespace cinter {
namespace {

int64_t BytesOf(DType dtype, const std::vector<int64_t>& shape) {
  // The sizes of an empty tensor are bounded too, since kernels multiply them.
  int64_t bytes = SizeOf(dtype);
  for (const int64_t size : shape) {
    if (size < 0) Fail("the shape of ", Describe(dtype, shape), " has a negative size");
    if (size > runtime::kMaxBytes / bytes) Fail(Describe(dtype, shape), " is too large");
    bytes *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

bool IsNpy(const std::string& path) {
  if (path.ends_with(".npy")) return true;
  if (!path.ends_with(".pb")) Fail(path, ": the name of a tensor file must end in .npy or .pb");
  return false;
}

// Null for the CPU.
const runtime::gpu::Device* GpuNamed(std::string_view name) {
  const Target::Device kind = runtime::DeviceNamed(name);
  return kind == Target::Device::kCpu ? nullptr : &runtime::gpu::Device::Open(kind);
}

}  // namespace

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, std::string_view device)
    : dtype_(dtype),
      shape_(std::move(shape)),
      bytes_(BytesOf(dtype, shape_)),
      capacity_(bytes_),
      gpu_(GpuNamed(device)) {
  if (gpu_ != nullptr) {
    data_ = gpu_->Allocate(bytes_);
    return;
  }
  const auto memory = std::make_shared<runtime::Memory>(bytes_);
  data_ = {memory, memory->data()};
}

Tensor Tensor::Borrow(DType dtype, std::vector<int64_t> shape, void* data,
                      std::string_view device) {
  Tensor tensor;
  tensor.gpu_ = GpuNamed(device);
  tensor.dtype_ = dtype;
  tensor.bytes_ = BytesOf(dtype, shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = {std::shared_ptr<void>(), data};
  if (data == nullptr && tensor.bytes_ > 0) {
    Fail("cannot borrow ", Describe(tensor), " from a null pointer");
  }
  if (reinterpret_cast<intptr_t>(data) % SizeOf(dtype) != 0) {
    Fail("cannot borrow ", Describe(tensor), ": its address is no multiple of ", SizeOf(dtype));
  }
  return tensor;
}

Tensor Tensor::Borrow(DType dtype, std::vector<int64_t> shape, const void* data,
                      std::string_view device) {
  Tensor tensor = Borrow(dtype, std::move(shape), const_cast<void*>(data), device);
  tensor.read_only_ = true;
  return tensor;
}

std::string_view Tensor::device() const {
  return runtime::NameOf(is_on_cpu() ? Target::Device::kCpu : gpu_->kind());
}

Tensor Tensor::To(std::string_view device) const {
  if (device == this->device()) return *this;
  if (!is_on_cpu() && device != "cpu") return To("cpu").To(device);
  Tensor copy(dtype_, shape_, device);
  runtime::gpu::Stream stream(is_on_cpu() ? *copy.gpu_ : *gpu_);
  const auto transfer =
      is_on_cpu() ? &runtime::gpu::Stream::Upload : &runtime::gpu::Stream::Download;
  stream.Complete([&] { (stream.*transfer)(copy.mutable_data(), data(), bytes_); });
  return copy;
}

void* Tensor::mutable_data() {
  if (read_only_) {
    Fail("cannot write to ", Describe(*this), ", which borrows read-only memory");
  }
  return data_.get();
}

void Tensor::Reset(DType dtype, const std::vector<int64_t>& shape) {
  const int64_t bytes = BytesOf(dtype, shape);
  if (data_.use_count() != 1 || capacity_ < bytes) {
    // What has grown a little, as a key-value cache does in each step, gets room to grow on.
    const int64_t room = capacity_ + capacity_ / 4;
    *this = Tensor(DType::kUInt8, {capacity_ < bytes ? std::max(bytes, room) : bytes}, device());
  }
  dtype_ = dtype;
  shape_ = shape;
  bytes_ = bytes;
}

void Tensor::CheckType(DType wanted) const {
  if (wanted != dtype_) Fail("cannot read ", Describe(*this), " as ", wanted);
  if (!is_on_cpu()) Fail("cannot read ", Describe(*this), " on '", device(), "': use To(\"cpu\")");
}

void Tensor::CheckSize(int64_t elements) const {
  if (elements != size()) Fail(Describe(*this), " holds ", size(), " values, not ", elements);
}

std::string Describe(DType dtype, const std::vector<int64_t>& shape) {
  return Str(dtype, "[", absl::StrJoin(shape, ", "), "]");
}

Tensor LoadTensor(const std::string& path) {
  if (IsNpy(path)) return ReadNpy(path);
  const graph::onnx::TensorFile file = graph::onnx::ReadTensorFile(path);
  Tensor tensor(file.dtype, file.shape);
  std::ranges::copy(file.bytes, static_cast<std::byte*>(tensor.mutable_data()));
  return tensor;
}

void SaveTensor(const std::string& path, const Tensor& tensor, const std::string& name,
                const std::string& encoding) {
  if (!tensor.is_on_cpu()) {
    SaveTensor(path, tensor.To("cpu"), name, encoding);
  } else if (IsNpy(path)) {
    WriteNpy(path, tensor);
  } else {
    graph::onnx::WriteTensorFile(path, {name, tensor.dtype(), tensor.shape(), tensor.data()},
                                 encoding);
  }
}

}  // namespace cinter
