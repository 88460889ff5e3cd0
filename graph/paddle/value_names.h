#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace cinter::graph::paddle {

// Paddle's numbered values can change in place, and ONNX's named ones cannot. So each number stands
// for a storage, whose content gets a new name with each change.
class ValueNames {
 public:
  using Changes = std::map<int, std::string_view>;  // The new content of each storage.

  // Gives the value a storage of its own. Returns `name`.
  std::string_view Define(int64_t number, std::string_view name);
  // Makes `result` another number for the storage of `operand`, and its content that of both.
  void Overwrite(int64_t operand, int64_t result);
  // Throws Error if nothing has defined the value.
  std::string_view NameOf(int64_t number) const { return Content(StorageOf(number)); }

  std::string_view Content(int storage) const { return contents_[storage]; }
  void Change(int storage, std::string_view name);

  // Calls `read`, which reads a branch or a loop's body. Undoes and returns what that changed of
  // the storages from outside it.
  Changes Within(absl::FunctionRef<void()> read);

 private:
  int StorageOf(int64_t number) const;

  absl::flat_hash_map<int64_t, int> storages_;  // By number.
  std::vector<std::string_view> contents_;
  std::vector<std::pair<int, std::string_view>> replaced_;  // What each change took away.
};

}  // namespace cinter::graph::paddle
