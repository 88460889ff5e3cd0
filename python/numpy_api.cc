#include "python/numpy_api.h"

#include <numpy/ndarrayobject.h>

#include <algorithm>
#include <array>
#include <utility>

namespace cinter::python {
namespace {

namespace nb = nanobind;

struct Type {
  DType dtype;
  int number;
};

constexpr auto kTypes = std::to_array<Type>({
    {DType::kFloat32, NPY_FLOAT32},
    {DType::kInt64, NPY_INT64},
    {DType::kBool, NPY_BOOL},
    {DType::kInt8, NPY_INT8},
    {DType::kInt16, NPY_INT16},
    {DType::kInt32, NPY_INT32},
    {DType::kUInt8, NPY_UINT8},
    {DType::kUInt16, NPY_UINT16},
    {DType::kUInt32, NPY_UINT32},
    {DType::kUInt64, NPY_UINT64},
    {DType::kFloat16, NPY_FLOAT16},
    {DType::kFloat64, NPY_FLOAT64},
    {DType::kBFloat16, NPY_UINT16},  // After kUInt16, which a search by number must find.
});

PyArrayObject* AsArray(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

}  // namespace

void ImportNumPy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

std::optional<Tensor> BorrowFromNumPy(nb::handle value) {
  if (!PyArray_Check(value.ptr())) return std::nullopt;
  PyArrayObject* array = AsArray(value);
  const auto* type = std::ranges::find(kTypes, PyArray_TYPE(array), &Type::number);
  if (type == kTypes.end() || !PyArray_ISCARRAY_RO(array) || PyArray_SIZE(array) == 0) {
    return std::nullopt;
  }
  const npy_intp* shape = PyArray_SHAPE(array);
  return Tensor::Borrow(type->dtype, {shape, shape + PyArray_NDIM(array)},
                        static_cast<const void*>(PyArray_DATA(array)));
}

nb::object NumPyArrayOver(Tensor& tensor, nb::object owner) {
  const int type = std::ranges::find(kTypes, tensor.dtype(), &Type::dtype)->number;
  nb::object array = nb::steal(PyArray_SimpleNewFromData(
      static_cast<int>(tensor.shape().size()), tensor.shape().data(), type, tensor.mutable_data()));
  if (!array || PyArray_SetBaseObject(AsArray(array), owner.release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace cinter::python
