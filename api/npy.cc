#include "api/npy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/write_file.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/take_bytes.h"
#include "graph/limits.h"
#include "runtime/memory.h"

namespace cinter {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  DType dtype = DType::kFloat32;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// NumPy's code for a type, such as "f4". It has none for bfloat16.
std::string CodeOf(DType dtype) {
  if (dtype == DType::kBool) return "b1";
  if (IsFloat(dtype)) return Str("f", SizeOf(dtype));
  return Str(IsSigned(dtype) ? "i" : "u", SizeOf(dtype));
}

DType TypeOf(std::string_view code) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype != DType::kBFloat16 && CodeOf(dtype) == code) return dtype;
  }
  Fail("NumPy's type '", code, "' is not supported");
}

// The text between `open` and `close` that is the value of `key` in a Python dictionary.
std::string_view Field(std::string_view dictionary, std::string_view key, std::string_view open,
                       std::string_view close) {
  const std::string start = Str("'", key, "':", open);
  const size_t at = dictionary.find(start);
  const std::string_view rest =
      at == std::string_view::npos ? "" : dictionary.substr(at + start.size());
  const size_t end = rest.find_first_of(close);
  if (end == std::string_view::npos) Fail("the header has no plain '", key, "'");
  return rest.substr(0, end);
}

// Parses text such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
Header ParseDictionary(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  std::ranges::replace(text, '"', '\'');
  Header header;
  std::string_view code = Field(text, "descr", "'", "'");
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  header.dtype = TypeOf(code);

  const std::string_view order = Field(text, "fortran_order", "", ",}");
  if (order != "True" && order != "False") Fail("'fortran_order' is neither True nor False");
  header.fortran_order = order == "True";

  const std::string sizes(Field(text, "shape", "(", ")"));
  for (const auto size : absl::StrSplit(sizes, ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &header.shape.emplace_back()) || header.shape.back() < 0) {
      Fail("the shape (", sizes, ") is malformed");
    }
  }
  return header;
}

Header TakeHeader(std::string_view& rest) {
  if (!rest.starts_with(kMagic)) Fail("this is not a .npy file");
  const int version = static_cast<unsigned char>(TakeBytes(rest, kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) Fail("version ", version, " of .npy is not supported");
  const uint32_t length = version == 1 ? TakeNumber<uint16_t>(rest) : TakeNumber<uint32_t>(rest);
  return ParseDictionary(std::string(TakeBytes(rest, length)));
}

// In Fortran order the first index varies fastest.
void CopyFromFortranOrder(const char* from, Tensor& tensor) {
  const std::vector<int64_t>& shape = tensor.shape();
  const int width = SizeOf(tensor.dtype());
  auto* to = static_cast<char*>(tensor.mutable_data());
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    int64_t rest = i;
    int64_t place = 0;
    for (const int64_t size : shape) {
      place = place * size + rest % size;
      rest /= size;
    }
    std::memcpy(to + place * width, from + i * width, width);
  }
}

Tensor Parse(std::string_view rest) {
  const Header header = TakeHeader(rest);
  const std::string_view data =
      TakeBytes(rest, graph::CountElements(header.shape) * SizeOf(header.dtype));
  Tensor tensor(header.dtype, header.shape);
  auto* to = static_cast<char*>(tensor.mutable_data());
  if (header.fortran_order) {
    CopyFromFortranOrder(std::to_address(data.begin()), tensor);
  } else {
    std::ranges::copy(data, to);
  }
  if (header.big_endian) {
    const int width = SizeOf(header.dtype);
    for (size_t at = 0; at < data.size(); at += width) std::reverse(to + at, to + at + width);
  }
  if (header.dtype == DType::kBool) {  // To NumPy any byte but 0 is true.
    std::replace_if(to, to + data.size(), [](char byte) { return byte != 0; }, 1);
  }
  return tensor;
}

}  // namespace

Tensor ReadNpy(const std::string& path) {
  const MappedFile file(path);
  try {
    return Parse(file.text());
  } catch (const Error& error) {
    Fail(path, ": ", error.what());
  }
}

void WriteNpy(const std::string& path, const Tensor& tensor) {
  if (tensor.dtype() == DType::kBFloat16) Fail(path, ": .npy cannot hold bfloat16, but .pb can");
  std::string dictionary =
      Str("{'descr': '", SizeOf(tensor.dtype()) == 1 ? "|" : "<", CodeOf(tensor.dtype()),
          "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape(), ", "),
          tensor.shape().size() == 1 ? "," : "", "), }");
  // Version 1: the magic, two bytes of version and two of length. Spaces align the data.
  constexpr int64_t kPrefix = kMagic.size() + 4;
  const int64_t length = runtime::RoundUp(kPrefix + std::ssize(dictionary) + 1, 64) - kPrefix;
  if (length > UINT16_MAX) Fail(path, ": .npy cannot hold ", tensor.shape().size(), " axes");
  dictionary.resize(length - 1, ' ');
  const std::string header = Str(kMagic, '\1', '\0', static_cast<char>(length & 0xFF),
                                 static_cast<char>(length >> 8), dictionary, '\n');
  WriteFile(path,
            {header, std::string_view(static_cast<const char*>(tensor.data()), tensor.bytes())});
}

}  // namespace cinter
