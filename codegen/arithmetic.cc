#include "codegen/arithmetic.h"

#include <glog/logging.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/math_helpers.h"
#include "codegen/casts.h"

namespace cinter::codegen {
namespace {

using ir::Op;
using Values = llvm::SmallVector<Value*, 3>;

Value* Shift(Builder& b, Op op, bool is_signed, Value* x, Value* count) {
  const int64_t width = x->getType()->getScalarSizeInBits();
  if (op == Op::kShr && is_signed) {
    return b.CreateAShr(
        x, b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, count, b.IntLike(x, width - 1)));
  }
  return b.CreateSelect(b.CreateICmpULT(count, b.IntLike(x, width)),
                        op == Op::kShl ? b.CreateShl(x, count) : b.CreateLShr(x, count),
                        b.ZeroLike(x));
}

// The products of the 16-bit halves of 32-bit lanes, summed in each lane. x86 has this instruction.
Value* MultiplyPairs(Builder& b, Value* x, Value* y) {
  const int lanes = b.LanesOf(x) / 2;
  llvm::Type* wide = b.TypeLike(DType::kInt32, x);
  Value* products = b.CreateMul(b.CreateSExt(x, wide), b.CreateSExt(y, wide));
  return b.CreateAdd(b.Pick(products, nullptr, llvm::createStrideMask(0, 2, lanes)),
                     b.Pick(products, nullptr, llvm::createStrideMask(1, 2, lanes)));
}

bool HasSevenBitBytes(Value* words) {
  using llvm::PatternMatch::m_And, llvm::PatternMatch::m_APInt, llvm::PatternMatch::m_Value;
  const llvm::APInt* mask = nullptr;
  return llvm::PatternMatch::match(words, m_And(m_Value(), m_APInt(mask))) &&
         (mask->getZExtValue() & 0x80808080) == 0;
}

Value* Dot4(Builder& b, Value* x, Value* y, Value* sum) {
  const int lanes = b.LanesOf(x);
  if (b.target().has_byte_products && lanes == b.target().lanes()) {
    llvm::Type* bytes = b.TypeOf(DType::kUInt8, lanes * 4);
    return b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpdpbusd_512,
                             {sum, b.CreateBitCast(x, bytes), b.CreateBitCast(y, bytes)});
  }
  // x86's product of bytes saturates unless they have 7 bits. Else the even and the odd ones are
  // widened first.
  if (b.Is(Target::Isa::kAvx2) && lanes == b.target().lanes() && HasSevenBitBytes(x)) {
    llvm::Type* bytes = b.TypeOf(DType::kUInt8, lanes * 4);
    Value* pairs = b.CreateIntrinsic(llvm::Intrinsic::x86_avx2_pmadd_ub_sw,
                                     {b.CreateBitCast(x, bytes), b.CreateBitCast(y, bytes)});
    return b.CreateAdd(
        sum, b.CreateIntrinsic(llvm::Intrinsic::x86_avx2_pmadd_wd, {pairs, b.IntLike(pairs, 1)}));
  }
  x = b.CreateBitCast(x, b.TypeOf(DType::kInt16, lanes * 2));
  y = b.CreateBitCast(y, x->getType());
  Value* even = MultiplyPairs(b, b.CreateAnd(x, 0xFF), b.CreateAShr(b.CreateShl(y, 8), 8));
  Value* odd = MultiplyPairs(b, b.CreateLShr(x, 8), b.CreateAShr(y, 8));
  return b.CreateAdd(b.CreateAdd(sum, even), odd);
}

// Serves bools too, as unsigned integers of one bit.
Value* ApplyToIntegers(Builder& b, Op op, bool is_signed, llvm::ArrayRef<Value*> operands) {
  Value* x = operands[0];
  Value* y = operands.size() > 1 ? operands[1] : nullptr;
  switch (op) {
    case Op::kAdd:
      return b.CreateAdd(x, y);
    case Op::kSub:
      return b.CreateSub(x, y);
    case Op::kMul:
      return b.CreateMul(x, y);
    case Op::kFma:
      return b.CreateAdd(b.CreateMul(x, y), operands[2]);
    case Op::kDot4:
      return Dot4(b, x, y, operands[2]);
    case Op::kDiv:
    case Op::kRem:
    case Op::kFloorDiv:
    case Op::kFloorMod:
      return EmitDivision(b, op, is_signed, x, y);
    case Op::kMin:
      return b.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, x,
                                     y);
    case Op::kMax:
      return b.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, x,
                                     y);
    case Op::kEq:
      return b.CreateICmpEQ(x, y);
    case Op::kNe:
      return b.CreateICmpNE(x, y);
    case Op::kLt:
      return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case Op::kLe:
      return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case Op::kAnd:
      return b.CreateAnd(x, y);
    case Op::kOr:
      return b.CreateOr(x, y);
    case Op::kXor:
      return b.CreateXor(x, y);
    case Op::kNot:
      return b.CreateNot(x);
    case Op::kShl:
    case Op::kShr:
      return Shift(b, op, is_signed, x, y);
    case Op::kNeg:
      return b.CreateNeg(x);
    case Op::kAbs:
      return is_signed ? b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, b.getFalse()) : x;
    default:
      LOG(FATAL) << ir::NameOf(op) << " of integers";
  }
}

// The only liberty taken with floats: a product and the sum that uses it may round once.
Value* Contractible(Builder& b, llvm::Instruction::BinaryOps opcode, Value* x, Value* y) {
  llvm::FastMathFlags flags;
  flags.setAllowContract();
  return b.CreateBinOpFMF(opcode, x, y, flags);
}

bool IsConstantNumber(Value* value) {
  return llvm::PatternMatch::match(value, llvm::PatternMatch::m_NonNaN());
}

Value* MinOrMax(Builder& b, Op op, Value* x, Value* y) {
  if (b.Is(Target::Isa::kNeon)) {
    return b.CreateBinaryIntrinsic(
        op == Op::kMax ? llvm::Intrinsic::maximum : llvm::Intrinsic::minimum, x, y);
  }
  // This select is x86's instruction. It passes on a NaN in x, but drops one in y. A reduction's
  // accumulator comes first, so the test of y stays off its critical path.
  if (IsConstantNumber(x)) std::swap(x, y);
  Value* chosen =
      b.CreateSelect(op == Op::kMax ? b.CreateFCmpOGT(y, x) : b.CreateFCmpOLT(y, x), y, x);
  if (IsConstantNumber(y)) return chosen;
  // With mask registers the select is free. Without, all ones is the NaN that takes a single `or`.
  if (b.Is(Target::Isa::kAvx512)) return b.CreateSelect(b.CreateFCmpORD(y, y), chosen, y);
  return b.CreateSelect(b.CreateFCmpUNO(y, y), llvm::Constant::getAllOnesValue(y->getType()),
                        chosen);
}

// The power of two from which all of the type's values are whole.
double WholeFrom(Value* x) { return std::ldexp(1.0, x->getType()->getFPMantissaWidth() - 1); }

// SSE2 has no rounding instruction, and LLVM would call libm.
Value* RoundByHand(Builder& b, Op op, Value* x) {
  Value* magnitude = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  Value* limit = b.FloatLike(x, WholeFrom(x));
  Value* whole = b.CreateFSub(b.CreateFAdd(magnitude, limit), limit);
  const auto step_where = [&](Value* wrong, double step) {
    whole = b.CreateFAdd(whole, b.CreateSelect(wrong, b.FloatLike(x, step), b.ZeroLike(x)));
  };
  if (op == Op::kTrunc) step_where(b.CreateFCmpOGT(whole, magnitude), -1);
  if (op == Op::kFloor || op == Op::kCeil) whole = b.CreateCopySign(whole, x);
  if (op == Op::kFloor) step_where(b.CreateFCmpOGT(whole, x), -1);
  if (op == Op::kCeil) step_where(b.CreateFCmpOLT(whole, x), 1);
  return b.CreateSelect(b.CreateFCmpOLT(magnitude, limit), b.CreateCopySign(whole, x), x);
}

Value* Round(Builder& b, Op op, llvm::Intrinsic::ID instruction, Value* x) {
  return b.Is(Target::Isa::kSse2) ? RoundByHand(b, op, x) : b.CreateUnaryIntrinsic(instruction, x);
}

// Multiplies by two powers of two, each within float32's range.
Value* LdexpByHand(Builder& b, Value* x, Value* exponent) {
  const int fraction_bits = x->getType()->getFPMantissaWidth() - 1;
  const bool is_double = x->getType()->getScalarType()->isDoubleTy();
  const int bias = is_double ? 1023 : 127;
  // The sum's low bits hold the two exponent fields' total. The shifts drop all its other bits.
  Value* sum = b.CreateFAdd(exponent, b.FloatLike(x, 1.5 * WholeFrom(x) + 2 * bias));
  Value* total = b.CreateBitCast(sum, b.TypeLike(is_double ? DType::kInt64 : DType::kInt32, x));
  Value* half = b.CreateLShr(total, 1);
  for (Value* field : {b.CreateSub(total, half), half}) {
    x = b.CreateFMul(x, b.CreateBitCast(b.CreateShl(field, fraction_bits), x->getType()));
  }
  return x;
}

Value* Ldexp(Builder& b, DType dtype, Value* x, Value* exponent) {
  constexpr int kLanes = 16;
  constexpr int kCurrentRounding = 4;
  const int lanes = b.LanesOf(x);
  if (!b.Is(Target::Isa::kAvx512) || dtype != DType::kFloat32 || lanes % kLanes != 0) {
    return LdexpByHand(b, x, exponent);
  }
  Values parts;
  for (int begin = 0; begin < lanes; begin += kLanes) {
    Value* part = b.Slice(x, begin, kLanes);
    parts.push_back(b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_mask_scalef_ps_512,
                                      {part, b.Slice(exponent, begin, kLanes), b.ZeroLike(part),
                                       b.getInt16(0xFFFF), b.getInt32(kCurrentRounding)}));
  }
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b, parts);
}

// Applies `scalar_function` to each lane of float64 vectors, in a loop to keep the code short.
Value* MapLanes(Builder& b, llvm::ArrayRef<Value*> vectors,
                llvm::function_ref<Value*(llvm::ArrayRef<Value*>)> scalar_function) {
  const int lanes = b.LanesOf(vectors[0]);
  if (lanes == 1) return scalar_function(vectors);
  const llvm::Align alignment(sizeof(double));
  Values arrays;
  for (Value* vector : vectors) {
    arrays.push_back(b.Stack(b.getDoubleTy(), lanes, alignment));
    b.CreateAlignedStore(vector, arrays.back(), alignment);
  }
  b.Repeat(b.getInt64(0), b.getInt64(lanes), [&](Value* lane) {
    const auto address = [&](Value* array) { return b.CreateGEP(b.getDoubleTy(), array, lane); };
    Values scalars;
    for (Value* array : arrays) scalars.push_back(b.CreateLoad(b.getDoubleTy(), address(array)));
    b.CreateStore(scalar_function(scalars), address(arrays[0]));
  });
  return b.CreateAlignedLoad(vectors[0]->getType(), arrays[0], alignment);
}

}  // namespace

Value* EmitDivision(Builder& b, Op op, bool is_signed, Value* x, Value* y) {
  // Dividing by 0 traps, and so can dividing by -1. Both divide by 1 instead. The freeze is for
  // lanes that hold nothing in particular.
  if (!llvm::isa<llvm::Constant>(y)) y = b.CreateFreeze(y);
  Value* zero = b.ZeroLike(x);
  Value* by_zero = b.CreateICmpEQ(y, zero);
  Value* by_minus_one = is_signed ? b.CreateICmpEQ(y, b.IntLike(y, -1)) : b.ZeroLike(by_zero);
  Value* divisor = b.CreateSelect(b.CreateOr(by_zero, by_minus_one), b.IntLike(y, 1), y);

  Value* remainder = is_signed ? b.CreateSRem(x, divisor) : b.CreateURem(x, divisor);
  Value* rounded_up = b.ZeroLike(by_zero);
  if (is_signed && (op == Op::kFloorDiv || op == Op::kFloorMod)) {
    rounded_up = b.CreateAnd(b.CreateICmpNE(remainder, zero),
                             b.CreateICmpSLT(b.CreateXor(remainder, divisor), zero));
  }
  if (op == Op::kRem || op == Op::kFloorMod) {
    return b.CreateAdd(remainder, b.CreateSelect(rounded_up, divisor, zero));
  }
  Value* quotient = is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor);
  quotient = b.CreateSub(quotient, b.CreateZExt(rounded_up, x->getType()));
  return b.CreateSelect(by_zero, zero, b.CreateSelect(by_minus_one, b.CreateNeg(x), quotient));
}

Value* Arithmetic::Apply(Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  if (!IsFloat(dtype)) return ApplyToIntegers(b_, op, IsSigned(dtype), operands);
  if (!IsHalf(dtype)) return ApplyToFloats(op, dtype, operands);
  Values wide;
  for (Value* operand : operands) wide.push_back(EmitCast(b_, operand, dtype, DType::kFloat32));
  Value* result = ApplyToFloats(op, DType::kFloat32, wide);
  return ir::IsComparison(op) ? result : EmitCast(b_, result, DType::kFloat32, dtype);
}

Value* Arithmetic::ApplyToFloats(Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  Value* x = operands[0];
  Value* y = operands.size() > 1 ? operands[1] : nullptr;
  switch (op) {
    case Op::kAdd:
      return Contractible(b_, llvm::Instruction::FAdd, x, y);
    case Op::kSub:
      return Contractible(b_, llvm::Instruction::FSub, x, y);
    case Op::kMul:
      return Contractible(b_, llvm::Instruction::FMul, x, y);
    case Op::kDiv:
      return b_.CreateFDiv(x, y);
    case Op::kRem:
      return Call("fmod", dtype, operands);
    case Op::kMin:
    case Op::kMax:
      return MinOrMax(b_, op, x, y);
    case Op::kEq:
      return b_.CreateFCmpOEQ(x, y);
    case Op::kNe:
      return b_.CreateFCmpUNE(x, y);
    case Op::kLt:
      return b_.CreateFCmpOLT(x, y);
    case Op::kLe:
      return b_.CreateFCmpOLE(x, y);
    case Op::kNeg:
      return b_.CreateFNeg(x);
    case Op::kAbs:
      return b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
    case Op::kFma:
      if (b_.Is(Target::Isa::kSse2)) return b_.CreateFAdd(b_.CreateFMul(x, y), operands[2]);
      return b_.CreateFMA(x, y, operands[2]);
    case Op::kLdexp:
      return Ldexp(b_, dtype, x, y);
    case Op::kSqrt:
      return b_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
    case Op::kFloor:
      return Round(b_, op, llvm::Intrinsic::floor, x);
    case Op::kCeil:
      return Round(b_, op, llvm::Intrinsic::ceil, x);
    case Op::kRound:
      return Round(b_, op, llvm::Intrinsic::roundeven, x);
    case Op::kTrunc:
      return Round(b_, op, llvm::Intrinsic::trunc, x);
    default:
      return Call(ir::NameOf(op), dtype, operands);
  }
}

Value* Arithmetic::Call(std::string_view name, DType dtype, llvm::ArrayRef<Value*> operands) {
  const MathHelper* helper = FindMathHelper(name);
  if (helper == nullptr || helper->arity != operands.size()) {
    Fail("there is no math function '", name, "' of ", operands.size(), " operands");
  }
  const auto call = [&](int64_t place, llvm::ArrayRef<Value*> arguments) {
    const llvm::SmallVector<llvm::Type*, 2> parameters(helper->arity, arguments[0]->getType());
    llvm::CallInst* result = b_.CreateCall(
        llvm::FunctionType::get(parameters[0], parameters, /*isVarArg=*/false),
        b_.CreateLoad(b_.getPtrTy(), b_.CreateConstGEP1_64(b_.getPtrTy(), helpers_, place)),
        arguments);
    result->setDoesNotAccessMemory();  // But for errno, which no kernel reads.
    result->setDoesNotThrow();
    result->addFnAttr(llvm::Attribute::WillReturn);
    return result;
  };

  const int lanes = b_.LanesOf(operands[0]);
  const int vector_bytes = b_.target().vector_bytes;
  const std::optional<int> form = VectorFormOf(*helper, vector_bytes, SizeOf(dtype));
  if (form && lanes > 1 && !IsHalf(dtype) && !b_.Is(Target::Isa::kNeon)) {
    const int step = vector_bytes / SizeOf(dtype);
    Values parts;
    for (int begin = 0; begin < lanes; begin += step) {
      // A short vector is filled up with its last lane.
      llvm::SmallVector<int, 16> picks;
      for (int lane = begin; lane < begin + step; ++lane)
        picks.push_back(std::min(lane, lanes - 1));
      Values arguments;
      for (Value* operand : operands) arguments.push_back(b_.Pick(operand, nullptr, picks));
      parts.push_back(call(*form, arguments));
    }
    return b_.Slice(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b_, parts), 0, lanes);
  }

  Values wide;
  for (Value* operand : operands) wide.push_back(EmitCast(b_, operand, dtype, DType::kFloat64));
  Value* result = MapLanes(b_, wide, [&](llvm::ArrayRef<Value*> scalars) {
    return call(helper - MathHelpers().data(), scalars);
  });
  return EmitCast(b_, result, DType::kFloat64, dtype);
}

Value* Arithmetic::ReduceLanes(Op combine, DType dtype, Value* vector) {
  const int lanes = b_.LanesOf(vector);
  if (lanes == 1) return vector;
  if (dtype == DType::kBool && combine == Op::kOr) return b_.CreateOrReduce(vector);
  if (dtype == DType::kBool && combine == Op::kAnd) return b_.CreateAndReduce(vector);
  const int half = lanes / 2;
  const int kept = lanes - half;
  Value* folded = Apply(combine, dtype, {b_.Slice(vector, 0, half), b_.Slice(vector, kept, half)});
  if (kept > half) {
    folded = b_.CreateInsertElement(b_.Slice(folded, 0, kept), b_.Slice(vector, half, 1), half);
  }
  return ReduceLanes(combine, dtype, folded);
}

}  // namespace cinter::codegen
