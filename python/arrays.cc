#include "python/arrays.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "base/error.h"
#include "python/numpy_api.h"
#include "python/without_gil.h"

namespace cinter::python {
namespace {

using Array = nb::ndarray<nb::ro>;
using Code = nb::dlpack::dtype_code;

constexpr std::array<std::pair<DType, Code>, 13> kCodes = {{
    {DType::kFloat32, Code::Float},
    {DType::kInt64, Code::Int},
    {DType::kBool, Code::Bool},
    {DType::kInt8, Code::Int},
    {DType::kInt16, Code::Int},
    {DType::kInt32, Code::Int},
    {DType::kUInt8, Code::UInt},
    {DType::kUInt16, Code::UInt},
    {DType::kUInt32, Code::UInt},
    {DType::kUInt64, Code::UInt},
    {DType::kFloat16, Code::Float},
    {DType::kBFloat16, Code::Bfloat},
    {DType::kFloat64, Code::Float},
}};

std::optional<DType> TypeOf(const Array& array) {
  for (const auto& [dtype, code] : kCodes) {
    const auto bits = static_cast<uint8_t>(8 * SizeOf(dtype));
    if (array.dtype() == nb::dlpack::dtype{static_cast<uint8_t>(code), bits, 1}) return dtype;
  }
  return std::nullopt;
}

nb::object Helper(const char* name) { return nb::module_::import_("cinter._arrays").attr(name); }

// PyTorch may put off a negation, as in `z.conj().imag`, and DLPack has no word for that.
nb::object Resolved(nb::handle value) {
  return nb::hasattr(value, "resolve_neg") ? value.attr("resolve_neg")() : nb::borrow(value);
}

// For what neither DLPack nor the buffer protocol describes, such as a list.
std::pair<Array, DType> Convert(const std::string& name, nb::handle value,
                                const std::vector<TensorInfo>& declared) {
  const auto input = std::ranges::find(declared, name, &TensorInfo::name);
  const DType wanted = input == declared.end() ? DType::kFloat32 : input->dtype;
  const nb::object converted = Helper("to_array")(name, value, NameOf(wanted));
  const auto array = nb::cast<Array>(converted[0]);
  const bool is_bfloat16 = nb::cast<bool>(converted[1]);
  return {array, is_bfloat16 ? DType::kBFloat16 : TypeOf(array).value()};
}

// The first axis from which on the elements lie as in a dense row-major array.
size_t FirstDenseAxis(const Array& array) {
  size_t axis = array.ndim();
  for (int64_t stride = 1; axis > 0; stride *= array.shape_ptr()[--axis]) {
    if (array.shape(axis - 1) != 1 && array.stride(axis - 1) != stride) break;
  }
  return axis;
}

// Copies the axes from `axis` on, in runs of `run_bytes` that start at `dense_axis`.
std::byte* Gather(const Array& array, size_t axis, size_t dense_axis, size_t run_bytes,
                  const std::byte* from, std::byte* to) {
  if (axis == dense_axis) return std::copy_n(from, run_bytes, to);
  const int64_t step = array.stride(axis) * static_cast<int64_t>(array.itemsize());
  for (int64_t i = 0; i < array.shape_ptr()[axis]; ++i) {
    to = Gather(array, axis + 1, dense_axis, run_bytes, from + i * step, to);
  }
  return to;
}

Tensor TensorOf(const Array& array, DType dtype) {
  std::vector<int64_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  if (array.size() == 0) return {dtype, std::move(shape)};
  const size_t dense_axis = FirstDenseAxis(array);
  if (dense_axis == 0 && reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() == 0) {
    return Tensor::Borrow(dtype, std::move(shape), array.data());
  }
  size_t run_bytes = array.itemsize();
  for (const int64_t size : std::span(shape).subspan(dense_axis)) run_bytes *= size;
  Tensor dense(dtype, std::move(shape));
  const WithoutGil release;
  Gather(array, 0, dense_axis, run_bytes, static_cast<const std::byte*>(array.data()),
         static_cast<std::byte*>(dense.mutable_data()));
  return dense;
}

// What an array that NumPy was given owns.
struct Loan {
  Tensor tensor;
  std::weak_ptr<ResultPool> pool;
  size_t output;
};

void EndLoan(void* address) noexcept {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(address));
  if (const auto pool = loan->pool.lock()) pool->GiveBack(loan->output, std::move(loan->tensor));
}

nb::object Lend(Loan loan) {
  auto* const lasting = new Loan(std::move(loan));
  nb::object array = NumPyArrayOver(lasting->tensor, nb::capsule(lasting, EndLoan));
  // NumPy has no bfloat16 of its own.
  return lasting->tensor.dtype() == DType::kBFloat16 ? Helper("view_as_bfloat16")(array) : array;
}

}  // namespace

nb::object NewBytes(int64_t count) { return Lend({Tensor(DType::kUInt8, {count})}); }

Feed::Feed(const nb::dict& values, const std::vector<TensorInfo>& declared) {
  owners_.reserve(values.size());
  inputs_.reserve(values.size());
  for (const auto [key, value] : values) {
    std::string name;
    if (!nb::try_cast(key, name)) throw nb::type_error("the keys of input_feed must be strings");
    owners_.push_back(nb::borrow(value));
    std::optional<Tensor> tensor = BorrowFromNumPy(value);
    if (!tensor) tensor = FromAnyArray(name, value, declared);
    inputs_.push_back({std::move(name), *std::move(tensor)});
  }
}

Tensor Feed::FromAnyArray(const std::string& name, nb::handle value,
                          const std::vector<TensorInfo>& declared) {
  Array& array = arrays_.emplace_back();
  std::optional<DType> dtype;
  if (nb::try_cast(Resolved(value), array, /*convert=*/false)) dtype = TypeOf(array);
  if (!dtype) std::tie(array, dtype) = Convert(name, value, declared);
  if (array.device_type() != nb::device::cpu::value &&
      array.device_type() != nb::device::cuda_host::value) {
    Fail("input '", name, "' is not in the CPU's memory: copy it there first");
  }
  return TensorOf(array, dtype.value());
}

std::vector<Tensor> ResultPool::TakeSpares() {
  return std::exchange(spares_, std::vector<Tensor>(spares_.size()));
}

nb::object ResultPool::ToNumPy(size_t output, Tensor result, int64_t spare_bytes) {
  // A result that the caller keeps must not hold on to the memory of a larger one.
  if (result.bytes() < spare_bytes) {
    Tensor exact(result.dtype(), result.shape());
    std::memcpy(exact.mutable_data(), result.data(), result.bytes());
    result = std::move(exact);
  }
  return Lend({std::move(result), weak_from_this(), output});
}

}  // namespace cinter::python
