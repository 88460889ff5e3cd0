#include "graph/paddle/value_names.h"

#include "base/error.h"

namespace cinter::graph::paddle {

std::string_view ValueNames::Define(int64_t number, std::string_view name) {
  storages_[number] = static_cast<int>(contents_.size());
  return contents_.emplace_back(name);
}

void ValueNames::Overwrite(int64_t operand, int64_t result) {
  const int storage = StorageOf(operand);
  Change(storage, NameOf(result));
  storages_[result] = storage;
}

void ValueNames::Change(int storage, std::string_view name) {
  replaced_.emplace_back(storage, std::exchange(contents_[storage], name));
}

ValueNames::Changes ValueNames::Within(absl::FunctionRef<void()> read) {
  const size_t outer_storages = contents_.size();
  const size_t outer_changes = replaced_.size();
  read();
  Changes changes;
  for (; replaced_.size() > outer_changes; replaced_.pop_back()) {
    const auto [storage, before] = replaced_.back();
    if (storage < outer_storages) changes.try_emplace(storage, contents_[storage]);
    contents_[storage] = before;
  }
  return changes;
}

int ValueNames::StorageOf(int64_t number) const {
  const auto found = storages_.find(number);
  if (found == storages_.end()) Fail("nothing defines value ", number);
  return found->second;
}

}  // namespace cinter::graph::paddle
