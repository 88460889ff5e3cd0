#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/mapped_file.h"
#include "base/signature.h"

// The bytes of a weight as a model file holds them: dense and little-endian.
namespace cinter::graph {

// Uses `part` of the file where it lies.
ConstantData Borrow(const std::shared_ptr<const MappedFile>& file, std::string_view part);
ConstantData Own(std::string bytes);

// Makes each byte 0 or 1, which kernels rely on for a bool.
void NormalizeBools(ConstantData& data);

}  // namespace cinter::graph
