#include "codegen/memory.h"

#include <glog/logging.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/KnownBits.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <utility>

#include "cinn_ir/lookup.h"

namespace cinter::codegen {
namespace {

using ir::Expr;
using ir::Op;
using Picks = llvm::SmallVector<int, 16>;

// Up to this stride, whole vectors and shuffles beat a gather.
constexpr int64_t kMaxShuffledStride = 4;
// Room after a local buffer for the masked-off lanes of a vector that starts inside it.
constexpr int64_t kLocalPadding = 64;

llvm::Align AlignmentOf(llvm::Type* element) {
  return llvm::Align(element->getScalarSizeInBits() / 8);
}

llvm::Type* VectorOf(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

// The distance between the lanes of an index, if that is a constant.
std::optional<int64_t> StrideOf(const Expr& index) {
  if (index.lanes() == 1) return 1;
  if (index.op() == Op::kBroadcast) return 0;
  if (index.op() != Op::kRamp || index.arg(1).op() != Op::kConst) return std::nullopt;
  return index.arg(1)->value.AsInt();
}

// Where the contiguous vectors that cover a strided access start. The last is pulled back so that
// it ends at the access's last element.
llvm::SmallVector<int64_t, kMaxShuffledStride> PieceStarts(int64_t stride, int lanes) {
  const int64_t lowest = std::min<int64_t>(0, (lanes - 1) * stride);
  const int64_t last_start = lowest + (lanes - 1) * (std::abs(stride) - 1);
  llvm::SmallVector<int64_t, kMaxShuffledStride> starts;
  for (int64_t start = lowest; start < last_start; start += lanes) starts.push_back(start);
  starts.push_back(last_start);
  return starts;
}

// For each element of the piece at `first`, the lane of the strided access that has it, or `none`.
Picks LanesInPiece(int64_t stride, int lanes, int64_t first, int none) {
  Picks picks(lanes, none);
  for (int lane = 0; lane < lanes; ++lane) {
    const int64_t place = lane * stride - first;
    if (place >= 0 && place < lanes) picks[place] = lane;
  }
  return picks;
}

// Tells LLVM which buffer an instruction touches, and which it cannot.
llvm::Instruction* Tagged(llvm::Instruction* instruction, const auto& access) {
  instruction->setMetadata(llvm::LLVMContext::MD_alias_scope, access.placement->scope);
  instruction->setMetadata(llvm::LLVMContext::MD_noalias, access.placement->apart_from);
  return instruction;
}

}  // namespace

Memory::Memory(Builder& builder, Indices& indices, ExprEmitter emit)
    : b_(builder),
      indices_(indices),
      emit_(std::move(emit)),
      alias_domain_(llvm::MDBuilder(builder.getContext()).createAnonymousAliasScopeDomain()) {}

// Siblings in scratch share their bytes. Neither is live when the other is placed, so LLVM rightly
// takes them to overlap.
void Memory::Place(const ir::Buffer& buffer, Value* address) {
  llvm::LLVMContext& context = b_.getContext();
  llvm::Metadata* scope = llvm::MDBuilder(context).createAnonymousAliasScope(alias_domain_);
  placements_[buffer.id()] = {address, llvm::MDNode::get(context, scope),
                              llvm::MDNode::get(context, live_scopes_)};
  live_scopes_.push_back(scope);
}

Value* Memory::PlaceLocal(const ir::Buffer& buffer) {
  const Sym elements = buffer.elements();
  CHECK(elements.is_constant()) << "local buffer " << buffer.name() << " has " << elements;
  const int64_t padded = elements.value() + kLocalPadding;
  Value* address =
      b_.Stack(b_.StoredTypeOf(buffer.dtype()), padded, llvm::Align(b_.target().vector_bytes));
  Place(buffer, address);
  placements_[buffer.id()].padded_elements = padded;
  return address;
}

void Memory::ReleaseLast() { live_scopes_.pop_back(); }

Value* Memory::Load(const Expr& load, Value* active) {
  CHECK_EQ(load->buffer.rank(), 1) << load->buffer.name();
  const Access access = Resolve(load->buffer, load.arg(0), load->mask(), active);
  if (ir::IsLookup(load) && load.dtype() == DType::kFloat32 && access.offsets != nullptr &&
      access.lanes == b_.target().lanes() &&
      (b_.Is(Target::Isa::kAvx512) || b_.Is(Target::Isa::kAvx2))) {
    return LookUp(access);
  }
  Value* value = LoadAny(access);
  return load.dtype() == DType::kBool ? b_.CreateIsNotNull(value) : value;
}

void Memory::Store(const ir::Store& store) {
  CHECK_EQ(store.buffer.rank(), 1) << store.buffer.name();
  Value* value = emit_(store.value);
  const Access access = Resolve(store.buffer, store.indices[0], store.mask);
  if (store.buffer.dtype() == DType::kBool) {
    value = b_.CreateZExt(value, VectorOf(access.element, access.lanes));
  }
  const uint64_t bytes = access.lanes * SizeOf(store.buffer.dtype());
  if (store.streaming && access.stride == 1 && access.mask == nullptr && bytes >= 16 &&
      std::has_single_bit(bytes)) {
    StoreStreaming(access, value);
  } else {
    StoreAny(access, value);
  }
}

void Memory::Prefetch(const ir::Prefetch& prefetch) {
  const int locality = 4 - std::clamp(prefetch.cache_level, 1, 3);
  b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                     {AddressOf(prefetch.buffer, prefetch.offset), /*write=*/b_.getInt32(0),
                      b_.getInt32(locality), /*data=*/b_.getInt32(1)});
}

// On ARM, the barrier that ends a phase orders streaming stores like any others.
void Memory::FenceStreamingStores() {
  if (has_streamed_ && !b_.Is(Target::Isa::kNeon)) {
    b_.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {});
  }
}

Memory::Access Memory::Resolve(const ir::Buffer& buffer, const Expr& index, const Expr& mask,
                               Value* active) {
  const int lanes = index.lanes();
  const bool is_linear = lanes == 1 || index.op() == Op::kRamp || index.op() == Op::kBroadcast;
  const Expr base = lanes == 1 ? index : is_linear ? index.arg(0) : Sym(0);
  Access access{.element = b_.StoredTypeOf(buffer.dtype()),
                .lanes = lanes,
                .address = AddressOf(buffer, base),
                .stride = StrideOf(index)};
  if (!is_linear) {
    // In a buffer this small, the index of every lane that is on fits in 32 bits.
    const bool is_small = buffer.elements().upper() <= std::numeric_limits<int32_t>::max();
    access.offsets =
        b_.CreateTrunc(emit_(index), b_.TypeOf(is_small ? DType::kInt32 : DType::kInt64, lanes));
  } else if (!access.stride) {
    access.offsets = emit_(ir::Ramp(Sym(0), index.arg(1), lanes));
  }

  access.mask = mask ? b_.Splat(emit_(mask), lanes) : nullptr;
  if (active != nullptr) access.mask = mask ? b_.CreateAnd(access.mask, active) : active;
  if (const auto* constant = llvm::dyn_cast_if_present<llvm::Constant>(access.mask)) {
    if (constant->isAllOnesValue()) access.mask = nullptr;
  }

  access.placement = &placements_.at(buffer.id());
  const std::optional<Sym> first = ir::AsSym(base);
  access.may_ignore_mask = access.stride == 1 && first && first->lower() >= 0 &&
                           first->upper() <= access.placement->padded_elements - lanes;
  return access;
}

Value* Memory::AddressOf(const ir::Buffer& buffer, const Expr& offset) {
  const auto found = placements_.find(buffer.id());
  CHECK(found != placements_.end()) << "buffer " << buffer.name() << " has no place";
  Value* base = found->second.address;
  llvm::Type* element = b_.StoredTypeOf(buffer.dtype());
  const std::optional<Sym> sym = ir::AsSym(offset);
  return sym ? indices_.Address(base, element, *sym) : b_.CreateGEP(element, base, emit_(offset));
}

Value* Memory::LaneAddresses(const Access& access) {
  if (!access.stride) return b_.CreateGEP(access.element, access.address, access.offsets);
  const bool is_near =
      std::abs(*access.stride) < std::numeric_limits<int32_t>::max() / access.lanes;
  return b_.CreateGEP(
      access.element, access.address,
      b_.Steps(is_near ? DType::kInt32 : DType::kInt64, access.lanes, *access.stride));
}

Memory::Access Memory::PieceOf(const Access& access, int64_t first) {
  Access piece = access;
  piece.stride = 1;
  piece.address = b_.CreateGEP(access.element, access.address, b_.getInt64(first));
  if (access.mask != nullptr) {
    piece.mask = b_.Pick(access.mask, b_.ZeroLike(access.mask),
                         LanesInPiece(*access.stride, access.lanes, first, access.lanes));
  }
  return piece;
}

std::optional<int> Memory::NarrowerLanes(const Access& access) const {
  const auto* mask = llvm::dyn_cast<llvm::Constant>(access.mask);
  if (mask == nullptr || access.lanes == 1 || b_.Is(Target::Isa::kAvx512)) return std::nullopt;
  int count = 0;
  for (int lane = 0; lane < access.lanes; ++lane) {
    if (mask->getAggregateElement(lane)->isOneValue() && lane != count++) return std::nullopt;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

Value* Memory::LoadAny(const Access& access) {
  if (access.stride == 1) return LoadContiguous(access);
  if (access.stride == 0) {
    Access one = access;
    one.lanes = 1;
    if (access.mask != nullptr) one.mask = b_.AnyLane(access.mask);
    return b_.Splat(LoadContiguous(one), access.lanes);
  }
  if (access.stride && std::abs(*access.stride) <= kMaxShuffledStride) return LoadStrided(access);
  llvm::Type* type = VectorOf(access.element, access.lanes);
  return Tagged(b_.CreateMaskedGather(type, LaneAddresses(access), AlignmentOf(type), access.mask,
                                      llvm::Constant::getNullValue(type)),
                access);
}

// A permutation in place of a gather. Every lane picks from the table, so a mask does not matter.
Value* Memory::LookUp(const Access& access) {
  const auto pick_from = [&](int64_t first) {
    Access part = access;
    part.mask = nullptr;
    return b_.CreateIntrinsic(b_.Is(Target::Isa::kAvx512)
                                  ? llvm::Intrinsic::x86_avx512_permvar_sf_512
                                  : llvm::Intrinsic::x86_avx2_permps,
                              {LoadContiguous(PieceOf(part, first)), access.offsets});
  };
  if (access.lanes == ir::kLookupEntries) return pick_from(0);
  Value* is_low = b_.CreateICmpSLT(access.offsets, b_.IntLike(access.offsets, access.lanes));
  Value* low = pick_from(0);
  return b_.CreateSelect(is_low, low, pick_from(access.lanes));
}

Value* Memory::LoadContiguous(const Access& access) {
  llvm::Type* type = VectorOf(access.element, access.lanes);
  const auto load = [&](int lanes) -> Value* {
    return Tagged(
        b_.CreateAlignedLoad(VectorOf(access.element, lanes), access.address, AlignmentOf(type)),
        access);
  };
  if (access.mask == nullptr || access.may_ignore_mask) return load(access.lanes);
  // Zeros in the other lanes keep slow denormals out of what is computed from them.
  Value* zero = llvm::Constant::getNullValue(type);
  if (access.lanes == 1) {
    return b_.Choose(access.mask, [&] { return load(1); }, [&] { return zero; });
  }
  if (const std::optional<int> lanes = NarrowerLanes(access)) {
    return b_.CreateSelect(access.mask, b_.Slice(load(*lanes), 0, access.lanes), zero);
  }
  if (b_.Is(Target::Isa::kAvx2) && type->getPrimitiveSizeInBits() > 8 * b_.target().vector_bytes) {
    return LoadInHalves(access);
  }
  return Tagged(b_.CreateMaskedLoad(type, access.address, AlignmentOf(type), access.mask, zero),
                access);
}

// For AVX2, LLVM may load a register whose mask it finds to be all false as if that were all true.
// So no such load is left for it to find.
Value* Memory::LoadInHalves(const Access& access) {
  const auto load = [&](int first, int lanes) -> Value* {
    Access half = access;
    half.address = b_.CreateGEP(access.element, access.address, b_.getInt64(first));
    half.lanes = lanes;
    half.mask = b_.Slice(access.mask, first, lanes);
    if (llvm::computeKnownBits(half.mask, b_.GetInsertBlock()->getDataLayout()).isZero()) {
      return llvm::Constant::getNullValue(VectorOf(access.element, access.lanes));
    }
    return b_.Slice(LoadContiguous(half), 0, access.lanes);
  };
  const int cut = static_cast<int>(std::bit_floor<unsigned>(access.lanes - 1));
  Picks picks;
  for (int lane = 0; lane < access.lanes; ++lane) {
    picks.push_back(lane < cut ? lane : access.lanes + lane - cut);
  }
  Value* low = load(0, cut);
  return b_.Pick(low, load(cut, access.lanes - cut), picks);
}

Value* Memory::LoadStrided(const Access& access) {
  const int lanes = access.lanes;
  Value* result = llvm::PoisonValue::get(VectorOf(access.element, lanes));
  for (const int64_t first : PieceStarts(*access.stride, lanes)) {
    Picks picks;
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t place = lane * *access.stride - first;
      picks.push_back(place >= 0 && place < lanes ? lanes + static_cast<int>(place) : lane);
    }
    result = b_.Pick(result, LoadContiguous(PieceOf(access, first)), picks);
  }
  return result;
}

void Memory::StoreAny(const Access& access, Value* value) {
  // The gaps between strided elements may be another thread's, so it takes cheap masks to skip
  // them.
  const int64_t max_stride = b_.Is(Target::Isa::kAvx512) ? kMaxShuffledStride : 1;
  if (access.stride == 1) {
    StoreContiguous(access, value);
  } else if (access.stride && *access.stride != 0 && std::abs(*access.stride) <= max_stride) {
    StoreStrided(access, value);
  } else {
    Tagged(b_.CreateMaskedScatter(value, LaneAddresses(access), AlignmentOf(access.element),
                                  access.mask),
           access);
  }
}

void Memory::StoreContiguous(const Access& access, Value* value) {
  const llvm::Align alignment = AlignmentOf(access.element);
  const auto store = [&](Value* lanes) {
    Tagged(b_.CreateAlignedStore(lanes, access.address, alignment), access);
  };
  if (access.mask == nullptr) {
    store(value);
  } else if (access.may_ignore_mask) {
    store(b_.CreateSelect(access.mask, value, LoadContiguous(access)));
  } else if (access.lanes == 1) {
    b_.If(access.mask, [&] { store(value); });
  } else if (const std::optional<int> lanes = NarrowerLanes(access)) {
    store(b_.Slice(value, 0, *lanes));
  } else {
    Tagged(b_.CreateMaskedStore(value, access.address, alignment, access.mask), access);
  }
}

void Memory::StoreStrided(const Access& access, Value* value) {
  Access masked = access;
  if (access.mask == nullptr && *access.stride != -1) {
    masked.mask = b_.Splat(b_.getTrue(), access.lanes);
  }
  for (const int64_t first : PieceStarts(*access.stride, access.lanes)) {
    StoreContiguous(PieceOf(masked, first),
                    b_.Pick(value, nullptr, LanesInPiece(*access.stride, access.lanes, first, -1)));
  }
}

void Memory::StoreStreaming(const Access& access, Value* value) {
  has_streamed_ = true;
  const int64_t alignment =
      std::min<int64_t>(value->getType()->getPrimitiveSizeInBits() / 8, b_.target().vector_bytes);
  Value* misalignment =
      b_.CreateAnd(b_.CreatePtrToInt(access.address, b_.getInt64Ty()), alignment - 1);
  const auto stream = [&] {
    Tagged(b_.CreateAlignedStore(value, access.address, llvm::Align(alignment)), access)
        ->setMetadata(
            llvm::LLVMContext::MD_nontemporal,
            llvm::MDNode::get(b_.getContext(), llvm::ConstantAsMetadata::get(b_.getInt32(1))));
  };
  b_.If(b_.CreateIsNull(misalignment), stream, [&] { StoreContiguous(access, value); });
}

}  // namespace cinter::codegen
