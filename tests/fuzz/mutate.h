#pragma once

#include <random>
#include <string>

namespace cinter::fuzz {

// Changes one field of a protobuf message, at any depth, and keeps the lengths of the messages
// around it right. Bytes that are no message get one of libFuzzer's own changes.
std::string Mutated(std::string bytes, std::minstd_rand& random);

}  // namespace cinter::fuzz
