#include "runtime/weights.h"

#include <algorithm>
#include <utility>

#include "runtime/guards.h"
#include "runtime/launch.h"

namespace cinter::runtime {
namespace {

using Kind = Plan::Value::Kind;

bool IsAligned(const ConstantData& constant, int64_t alignment) {
  return !constant.bytes.empty() &&
         reinterpret_cast<intptr_t>(constant.bytes.data()) % alignment == 0;
}

// An element's size is a power of two that divides the size of the whole.
bool ElementsAreAligned(const ConstantData& constant) {
  const size_t size = constant.bytes.size() | sizeof(double);
  return IsAligned(constant, static_cast<int64_t>(size & -size));
}

void ReleasePages(const ConstantData& constant) {
  if (constant.release_pages) constant.release_pages();
}

// Works in pieces, so that a large constant is never in memory twice.
void Copy(const ConstantData& constant, void* to, WeightStore& store) {
  constexpr size_t kPiece = 4 * kHugePage;
  const size_t size = constant.bytes.size();
  for (size_t done = 0; done < size; done += kPiece) {
    store.Write(static_cast<std::byte*>(to) + done,
                constant.bytes.subspan(done, std::min(kPiece, size - done)));
    ReleasePages(constant);
  }
}

class Loader {
 public:
  Loader(const Plan& plan, WeightIndex& index, WeightStore& store)
      : plan_(plan), index_(index), store_(store), slots_(plan.values.size()) {
    FindRoles();
    FindHomes();
    FindNeededSteps();
  }

  std::vector<Weight> Load() {
    for (int value = 0; value < slots_.size(); ++value) {
      if (IsConstant(value) && slots_[value].to_fill != nullptr) {
        Copy(ConstantOf(value), slots_[value].to_fill, store_);
      }
    }
    for (const int step : needed_steps_) RunStep(step);
    std::vector<Weight> weights;
    weights.reserve(slots_.size());
    for (Slot& slot : slots_) weights.push_back(slot.stays ? std::move(slot.home) : nullptr);
    return weights;
  }

 private:
  struct Slot {
    bool stays = false;  // The run reads it.
    int writer = -1;     // Steps of `prepare`.
    int last_use = -1;
    Weight home;
    std::byte* to_fill = nullptr;  // The home, if it is new.
    std::shared_ptr<void> temporary;
  };

  bool IsConstant(int value) const { return plan_.values[value].kind == Kind::kConstant; }
  bool IsReadable(int value) const { return IsConstant(value) && store_.reads_host_memory(); }
  const ConstantData& ConstantOf(int value) const {
    return plan_.constants[plan_.values[value].index];
  }
  int64_t BytesOf(int value) const {
    if (IsConstant(value)) return std::ssize(ConstantOf(value).bytes);
    return CheckedSize(plan_.values[value].bytes.value());
  }
  // Empty for a value that cannot be shared.
  std::string KeyOf(int value) const {
    const std::string& key = IsConstant(value) ? ConstantOf(value).key : plan_.values[value].key;
    return key.empty() ? key : (IsConstant(value) ? "constant " : "prepared ") + key;
  }

  void FindRoles() {
    for (int value = 0; value < slots_.size(); ++value) {
      if (IsConstant(value)) order_.push_back(value);
    }
    for (int step = 0; step < plan_.prepare.size(); ++step) {
      for (const int value : plan_.prepare[step].values) {
        if (IsConstant(value) || slots_[value].writer >= 0) continue;
        slots_[value].writer = step;
        order_.push_back(value);
      }
    }
    for (const Plan::Step& step : plan_.steps) {
      for (const int value : step.values) {
        slots_[value].stays = IsConstant(value) || plan_.values[value].kind == Kind::kPrepared;
      }
    }
  }

  Weight FindExisting(int value) const {
    if (IsReadable(value) && IsAligned(ConstantOf(value), kAlignment)) {
      return {ConstantOf(value).owner, ConstantOf(value).bytes.data()};
    }
    const auto found = index_.find(KeyOf(value));
    return found == index_.end() ? nullptr : found->second.lock();
  }

  // New weights lie side by side in one block, which a run then walks from end to end.
  void FindHomes() {
    int64_t most_bytes = 0;
    for (const int value : order_) {
      Slot& slot = slots_[value];
      slot.home = FindExisting(value);
      if (slot.stays && !slot.home) most_bytes += RoundUp(BytesOf(value), kAlignment);
      CheckedSize(most_bytes);
    }
    const std::shared_ptr<void> block = store_.Allocate(most_bytes);
    auto* next = static_cast<std::byte*>(block.get());
    for (const int value : order_) {
      Slot& slot = slots_[value];
      if (!slot.home) slot.home = FindExisting(value);  // An earlier value may have its key.
      if (!slot.stays || slot.home) continue;
      slot.to_fill = std::exchange(next, next + RoundUp(BytesOf(value), kAlignment));
      slot.home = Weight(block, slot.to_fill);
      if (std::string key = KeyOf(value); !key.empty()) index_[std::move(key)] = slot.home;
    }
  }

  void FindNeededSteps() {
    for (int step = static_cast<int>(plan_.prepare.size()) - 1; step >= 0; --step) {
      const std::vector<int>& values = plan_.prepare[step].values;
      const bool needed = std::ranges::any_of(values, [&](int value) {
        const Slot& slot = slots_[value];
        return slot.writer == step &&
               (slot.to_fill != nullptr || (slot.last_use >= 0 && !slot.home));
      });
      if (!needed) continue;
      needed_steps_.push_back(step);
      for (const int value : values) {
        slots_[value].last_use = std::max(slots_[value].last_use, step);
      }
    }
    std::ranges::reverse(needed_steps_);
  }

  const void* AddressOf(int value, int step) {
    Slot& slot = slots_[value];
    // A shared weight is never written again, for another program may be reading it.
    const bool writes_elsewhere = slot.writer == step && slot.to_fill == nullptr;
    if (slot.home && !writes_elsewhere) return slot.home.get();
    if (IsReadable(value) && ElementsAreAligned(ConstantOf(value))) {
      return ConstantOf(value).bytes.data();
    }
    if (!slot.temporary) {
      slot.temporary = store_.Allocate(BytesOf(value));
      if (IsConstant(value)) Copy(ConstantOf(value), slot.temporary.get(), store_);
    }
    return slot.temporary.get();
  }

  void RunStep(int index) {
    const Plan::Step& step = plan_.prepare[index];
    std::vector<const void*> buffers;
    buffers.reserve(step.values.size());
    for (const int value : step.values) buffers.push_back(AddressOf(value, index));
    try {
      store_.RunKernel(step.kernel, buffers, SymbolValues().Evaluate(step.sizes));
    } catch (const Error& error) {
      FailInNodes(step.nodes, error);
    }
    for (const int value : step.values) {
      Slot& slot = slots_[value];
      if (slot.last_use != index) continue;
      slot.temporary = {};
      if (IsConstant(value) && !slot.stays) ReleasePages(ConstantOf(value));
    }
  }

  const Plan& plan_;
  WeightIndex& index_;
  WeightStore& store_;
  std::vector<Slot> slots_;  // One for each of the plan's values.
  std::vector<int> order_;   // The constants, then what `prepare` writes, earliest first.
  std::vector<int> needed_steps_;
};

}  // namespace

std::vector<Weight> LoadWeights(const Plan& plan, WeightIndex& index, WeightStore& store) {
  absl::erase_if(index, [](const auto& entry) { return entry.second.expired(); });
  return Loader(plan, index, store).Load();
}

}  // namespace cinter::runtime
