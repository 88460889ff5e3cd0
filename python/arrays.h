#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cinter/session.h"

// Between Python's arrays and tensors. All of this needs the GIL.
namespace cinter::python {

namespace nb = nanobind;

// An array of uint8 over the memory of a new Tensor.
nb::object NewBytes(int64_t count);

// The inputs of one call, and the Python arrays whose memory they borrow.
class Feed {
 public:
  // A value is read in place if it is dense, row-major and aligned, and copied otherwise.
  Feed(const nb::dict& values, const std::vector<TensorInfo>& declared);

  const Inputs& inputs() const { return inputs_; }

 private:
  Tensor FromAnyArray(const std::string& name, nb::handle value,
                      const std::vector<TensorInfo>& declared);

  std::vector<nb::object> owners_;  // Another thread may take them out of the dictionary.
  std::vector<nb::ndarray<nb::ro>> arrays_;
  Inputs inputs_;
};

// Hands results to NumPy, and takes their memory back when Python drops them. A loop of calls then
// writes to pages that are mapped already, which for a large result saves more than the call costs.
class ResultPool : public std::enable_shared_from_this<ResultPool> {
 public:
  explicit ResultPool(size_t outputs) : spares_(outputs) {}

  // One for each output, for Session::Run to write into.
  std::vector<Tensor> TakeSpares();

  // An array over `result`. `spare_bytes` is the size of the spare that the call was given for it.
  nb::object ToNumPy(size_t output, Tensor result, int64_t spare_bytes);

  void GiveBack(size_t output, Tensor tensor) { spares_[output] = std::move(tensor); }

 private:
  std::vector<Tensor> spares_;
};

}  // namespace cinter::python
