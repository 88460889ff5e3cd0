#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cinter/session.h"

namespace cinter::cli {

// The command line itself is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What the command line says of one call's inputs.
struct GivenInputs {
  std::vector<std::pair<std::string, std::string>> files;  // NAME=FILE.
  std::map<std::string, std::vector<int64_t>> shapes;      // --shape=NAME:SIZES.
};

// What the commands have in common. Each defines its own further flags.
struct Invocation {
  std::string model;
  std::vector<GivenInputs> calls = {{}};  // Each "+" starts another.
  SessionOptions options;
};

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view example;
  std::string_view activity;       // What the progress line says once the model is compiled.
  std::vector<std::string> flags;  // Those besides --device, --threads and --arch.
  bool takes_many_calls = false;
  void (*run)(const Invocation& invocation);
};

// Parses the words after the command's name, and sets the flags. Throws UsageError.
Invocation Parse(const Command& command, std::span<const std::string> words);

std::string Help(std::span<const Command> commands);
std::string Help(const Command& command);

}  // namespace cinter::cli
