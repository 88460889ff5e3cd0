#include "tests/fuzz/mutate.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace cinter::fuzz {
namespace {

// Each field of a message, with its tag. Empty if the bytes are no message.
std::vector<std::string> SplitFields(const std::string& message) try {
  std::vector<std::string> fields;
  protozero::pbf_reader reader(message);
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    reader.skip();
    fields.emplace_back(start, reader.data().data());
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace

std::string Mutated(std::string bytes, std::minstd_rand& random) {
  std::vector<std::string> fields = SplitFields(bytes);
  if (fields.empty() || random() % 16 == 0) {
    const size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }
  // The longer of two, since most of what matters lies deep in the graph.
  std::string& field =
      *std::ranges::max({&fields[random() % fields.size()], &fields[random() % fields.size()]}, {},
                        &std::string::size);
  const std::string old = std::exchange(field, "");
  protozero::pbf_reader reader(old);
  reader.next();
  if (random() % 16 == 0) {
    field = random() % 2 == 0 ? "" : old + old;
  } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    protozero::pbf_writer(field).add_bytes(reader.tag(), Mutated(reader.get_bytes(), random));
  } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    const uint64_t power = random() % 2 == 0 ? random() % 16 : uint64_t{1} << random() % 64;
    protozero::pbf_writer(field).add_uint64(reader.tag(), power - random() % 4);
  } else {
    field = old;
    field[1 + random() % (field.size() - 1)] = static_cast<char>(random());
  }
  bytes.clear();
  for (const std::string& part : fields) bytes += part;
  return bytes;
}

}  // namespace cinter::fuzz
