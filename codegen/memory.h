#pragma once

#include <llvm/ADT/DenseMap.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "cinn_ir/stmt.h"
#include "codegen/builder.h"
#include "codegen/indices.h"

namespace cinter::codegen {

// Knows where each buffer lies, and emits the cheapest access that an index's form allows. No
// access touches an element that it was not asked for past either end of a parameter.
class Memory {
 public:
  using ExprEmitter = std::function<Value*(const ir::Expr&)>;

  Memory(Builder& builder, Indices& indices, ExprEmitter emit);

  // Puts `buffer` at `address`, apart from every other buffer that has not been released.
  void Place(const ir::Buffer& buffer, Value* address);
  // The same on the stack, from where LLVM moves it to registers if its indices are constant.
  // Returns the address.
  Value* PlaceLocal(const ir::Buffer& buffer);
  void ReleaseLast();

  // `active`, if not null, is a further mask.
  Value* Load(const ir::Expr& load, Value* active);
  void Store(const ir::Store& store);
  void Prefetch(const ir::Prefetch& prefetch);
  // Orders the streaming stores so far, if there were any, before whatever follows.
  void FenceStreamingStores();

 private:
  struct Placement {
    Value* address;
    llvm::MDNode* scope;          // A list of the buffer's alias scope alone.
    llvm::MDNode* apart_from;     // The scopes of the buffers that were there before it.
    int64_t padded_elements = 0;  // Of a local buffer: how many may be touched.
  };

  // Lane l is the element at address[l * stride] or, with no stride, address[offsets[l]].
  struct Access {
    const Placement* placement = nullptr;
    llvm::Type* element;
    int lanes;
    Value* address;
    std::optional<int64_t> stride;
    Value* offsets = nullptr;
    Value* mask = nullptr;  // Null if all lanes are on.
    // Whether masked-off lanes are known to lie in a local buffer, where touching them is safe.
    bool may_ignore_mask = false;
  };

  Access Resolve(const ir::Buffer& buffer, const ir::Expr& index, const ir::Expr& mask,
                 Value* active = nullptr);
  Value* AddressOf(const ir::Buffer& buffer, const ir::Expr& offset);
  Value* LaneAddresses(const Access& access);
  // The contiguous vector of a strided access that starts `first` elements from its address.
  Access PieceOf(const Access& access, int64_t first);

  Value* LoadAny(const Access& access);
  Value* LookUp(const Access& access);
  Value* LoadContiguous(const Access& access);
  Value* LoadInHalves(const Access& access);
  Value* LoadStrided(const Access& access);
  void StoreAny(const Access& access, Value* value);
  void StoreContiguous(const Access& access, Value* value);
  void StoreStrided(const Access& access, Value* value);
  void StoreStreaming(const Access& access, Value* value);
  // The number of lanes that are on, if a plain access of just those is the better way.
  std::optional<int> NarrowerLanes(const Access& access) const;

  Builder& b_;
  Indices& indices_;
  ExprEmitter emit_;
  llvm::MDNode* alias_domain_;
  llvm::SmallVector<llvm::Metadata*, 16> live_scopes_;
  llvm::DenseMap<const void*, Placement> placements_;  // By Buffer::id().
  bool has_streamed_ = false;
};

}  // namespace cinter::codegen
