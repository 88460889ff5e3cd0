#include <glog/logging.h>

#include "base/error.h"
#include "cinn_ir/parser.h"
#include "cinn_ir/printer.h"
#include "cinn_ir/verifier.h"
#include "tests/fuzz/files.h"

namespace cinter {

// A function that parses and verifies must print as text that parses again.
void fuzz::Try(std::string_view input) {
  for (const ir::Function& function : ir::ParseModule(input).functions) {
    ir::Verify(function);
    const std::string text = ir::ToString(function);
    try {
      ir::ParseFunction(text);
    } catch (const Error& error) {
      LOG(FATAL) << error.what() << " in\n" << text;
    }
  }
}

}  // namespace cinter
