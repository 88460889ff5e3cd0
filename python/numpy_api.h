#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "cinter/tensor.h"

// NumPy's arrays by way of its C interface. A model's run drives the interpreter out of the caches,
// after which DLPack's longer way costs 10 to 20 µs a call.
namespace cinter::python {

// Call it before the others.
void ImportNumPy();

// A tensor over `value`, if that is a dense, aligned NumPy array of one of NumPy's own types.
std::optional<Tensor> BorrowFromNumPy(nanobind::handle value);

// An array over the tensor's memory, which `owner` keeps. It has bfloat16's bits as uint16.
nanobind::object NumPyArrayOver(Tensor& tensor, nanobind::object owner);

}  // namespace cinter::python
