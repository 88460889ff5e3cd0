#include "codegen/builder.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>

namespace cinter::codegen {

Builder::Builder(llvm::Function& function, const Target& target)
    : IRBuilder(function.getContext()), function_(function), target_(target) {
  Enter(NewBlock());
}

llvm::Type* Builder::TypeOf(DType dtype, int lanes) {
  if (lanes > 1) return llvm::FixedVectorType::get(TypeOf(dtype), lanes);
  if (dtype == DType::kFloat32) return getFloatTy();
  if (dtype == DType::kFloat64) return getDoubleTy();
  return getIntNTy(dtype == DType::kBool ? 1 : SizeOf(dtype) * 8);
}

int Builder::LanesOf(Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

llvm::Constant* Builder::IntLike(Value* like, int64_t value) {
  llvm::Type* type = like->getType();
  return llvm::ConstantInt::get(type, llvm::APInt(64, value).trunc(type->getScalarSizeInBits()));
}

llvm::Constant* Builder::FloatLike(Value* like, double value) {
  return llvm::ConstantFP::get(like->getType(), value);
}

llvm::Constant* Builder::ZeroLike(Value* like) {
  return llvm::Constant::getNullValue(like->getType());
}

llvm::Constant* Builder::Steps(DType dtype, int lanes, int64_t step) {
  Value* like = llvm::Constant::getNullValue(TypeOf(dtype));
  llvm::SmallVector<llvm::Constant*, 16> steps;
  for (uint64_t lane = 0; lane < lanes; ++lane) {
    steps.push_back(IntLike(like, static_cast<int64_t>(lane * step)));
  }
  return lanes == 1 ? steps[0] : llvm::ConstantVector::get(steps);
}

Value* Builder::Splat(Value* value, int lanes) {
  return LanesOf(value) == lanes ? value : CreateVectorSplat(lanes, value);
}

Value* Builder::Pick(Value* first, Value* second, llvm::ArrayRef<int> picks) {
  const int lanes = LanesOf(first);
  if (second == nullptr) second = llvm::PoisonValue::get(first->getType());
  if (picks.size() == 1) {
    Value* source = picks[0] < lanes ? first : second;
    return lanes == 1 ? source : CreateExtractElement(source, picks[0] % lanes);
  }
  if (lanes == 1) {
    first = CreateVectorSplat(1, first);
    second = CreateVectorSplat(1, second);
  }
  return CreateShuffleVector(first, second, picks);
}

Value* Builder::Slice(Value* vector, int begin, int count) {
  const int lanes = LanesOf(vector);
  if (begin == 0 && count == lanes) return vector;
  llvm::SmallVector<int, 16> picks;
  for (int lane = begin; lane < begin + count; ++lane) picks.push_back(lane < lanes ? lane : -1);
  return Pick(vector, nullptr, picks);
}

Value* Builder::AnyLane(Value* mask) { return LanesOf(mask) == 1 ? mask : CreateOrReduce(mask); }

Value* Builder::Stack(llvm::Type* element, int64_t count, llvm::Align alignment) {
  return new llvm::AllocaInst(llvm::ArrayType::get(element, count), /*AddrSpace=*/0,
                              /*ArraySize=*/nullptr, alignment, /*Name=*/"",
                              function_.getEntryBlock().begin());
}

void Builder::If(Value* condition, llvm::function_ref<void()> then,
                 llvm::function_ref<void()> otherwise, Odds odds) {
  llvm::BasicBlock* first = NewBlock();
  llvm::BasicBlock* join = NewBlock();
  llvm::BasicBlock* second = otherwise ? NewBlock() : join;
  llvm::MDNode* weights = nullptr;
  if (odds == Odds::kRare) weights = llvm::MDBuilder(getContext()).createUnlikelyBranchWeights();
  CreateCondBr(condition, first, second, weights);
  Enter(first);
  then();
  CreateBr(join);
  if (otherwise) {
    Enter(second);
    otherwise();
    CreateBr(join);
  }
  Enter(join);
}

Value* Builder::Choose(Value* condition, llvm::function_ref<Value*()> then,
                       llvm::function_ref<Value*()> otherwise, Odds odds) {
  llvm::SmallVector<std::pair<Value*, llvm::BasicBlock*>, 2> sides;
  const auto run = [&](llvm::function_ref<Value*()> side) {
    Value* value = side();
    sides.emplace_back(value, GetInsertBlock());
  };
  If(condition, [&] { run(then); }, [&] { run(otherwise); }, odds);
  llvm::PHINode* result = CreatePHI(sides[0].first->getType(), 2);
  for (const auto& [value, block] : sides) result->addIncoming(value, block);
  return result;
}

// The test comes last, so whatever the body does first is certain to run, and LICM may hoist it.
void Builder::Repeat(Value* begin, Value* end, llvm::function_ref<void(Value*)> body) {
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* top = NewBlock();
  llvm::BasicBlock* after = NewBlock();
  CreateBr(top);
  Enter(top);
  llvm::PHINode* index = CreatePHI(getInt64Ty(), 2);
  index->addIncoming(begin, before);
  body(index);
  Value* next = CreateNSWAdd(index, getInt64(1));
  index->addIncoming(next, GetInsertBlock());
  llvm::BranchInst* latch = CreateCondBr(CreateICmpNE(next, end), top, after);
  // Left to guess, the register allocator takes every loop for as long as any other, and may favour
  // a deep nest of short ones.
  if (const auto* trips = llvm::dyn_cast<llvm::ConstantInt>(end); trips) {
    const auto repeats = static_cast<uint32_t>(trips->getLimitedValue(1 << 16));
    latch->setMetadata(llvm::LLVMContext::MD_prof,
                       llvm::MDBuilder(getContext()).createBranchWeights(repeats, 1));
  }
  Enter(after);
}

void Builder::While(llvm::function_ref<Value*()> condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock* top = NewBlock();
  llvm::BasicBlock* inside = NewBlock();
  llvm::BasicBlock* after = NewBlock();
  CreateBr(top);
  Enter(top);
  CreateCondBr(condition(), inside, after);
  Enter(inside);
  body();
  CreateBr(top);
  Enter(after);
}

llvm::BasicBlock* Builder::NewBlock() {
  return llvm::BasicBlock::Create(getContext(), /*Name=*/"", &function_);
}

void Builder::Enter(llvm::BasicBlock* block) {
  if (block != &function_.back()) block->moveAfter(&function_.back());
  SetInsertPoint(block);
}

}  // namespace cinter::codegen
