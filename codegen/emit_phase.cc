#include "codegen/emit_phase.h"

#include <glog/logging.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <utility>
#include <variant>

#include "base/kernel.h"
#include "cinn_ir/fold.h"
#include "cinn_ir/visit.h"
#include "codegen/arithmetic.h"
#include "codegen/builder.h"
#include "codegen/casts.h"
#include "codegen/cycles.h"
#include "codegen/indices.h"
#include "codegen/kernel_parts.h"
#include "codegen/memory.h"
#include "codegen/registers.h"

namespace cinter::codegen {
namespace {

using ir::Expr;
using ir::Op;

// The parameters of a PhaseFunction.
enum Parameter : uint8_t { kArgs, kBegin, kEnd, kScratch, kStatus, kHelpers };

constexpr int64_t kScratchAlignment = 64;

llvm::Function& DeclarePhase(const std::string& name, const Target& target, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* pointer = llvm::PointerType::getUnqual(context);
  llvm::Type* word = llvm::Type::getInt64Ty(context);
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(context),
                                       {pointer, word, word, pointer, pointer, pointer}, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  for (const Parameter own : {kArgs, kStatus, kHelpers}) {
    function->addParamAttr(own, llvm::Attribute::NoAlias);
  }
  function->addFnAttr("no-builtins");
  if (target.has_byte_products) function->addFnAttr("target-features", "+avx512vnni");
  // Left to itself, LLVM splits 512-bit vectors in two.
  const std::string vector_bits = std::to_string(target.vector_bytes * 8);
  function->addFnAttr("prefer-vector-width", vector_bits);
  function->addFnAttr("min-legal-vector-width", vector_bits);
  return *function;
}

// An int64 vector whose lane l is base + l * step, for a small step.
struct Progression {
  Sym base;
  int64_t step;
};

std::optional<Progression> AsProgression(const Expr& e) {
  constexpr int64_t kMaxStep = 1 << 16;
  if (e.op() != Op::kRamp && e.op() != Op::kBroadcast) return std::nullopt;
  const std::optional<Sym> base = ir::AsSmallSym(e.arg(0));
  const std::optional<Sym> step = e.op() == Op::kRamp ? ir::AsSym(e.arg(1)) : Sym(0);
  if (!base || !step || step->lower() < -kMaxStep || step->upper() > kMaxStep ||
      !step->is_constant()) {
    return std::nullopt;
  }
  return Progression{*base, step->value()};
}

bool HasLoop(const ir::Stmt& stmt) {
  bool found = stmt.As<ir::For>() != nullptr;
  if (!found)
    ir::ForEachChild(stmt, [&](const ir::Stmt& child) { found = found || HasLoop(child); });
  return found;
}

class PhaseEmitter {
 public:
  PhaseEmitter(llvm::Function& code, const Target& target, std::vector<std::string>& messages)
      : code_(code),
        b_(code, target),
        indices_(b_),
        arithmetic_(b_, code.getArg(kHelpers)),
        memory_(b_, indices_, [this](const Expr& e) { return Emit(e); }),
        tiles_(b_),
        messages_(messages) {}

  // Returns the bytes of scratch.
  Sym EmitBody(const ir::Function& function, const ir::Stmt& phase) {
    BindArguments(function);
    Value* begin = code_.getArg(kBegin);
    Value* end = code_.getArg(kEnd);
    b_.If(b_.CreateICmpSLT(begin, end), [&] {
      if (const ir::For* tasks = TaskLoopOf(phase)) {
        EmitIterations(*tasks, begin, end);
      } else {
        Emit(phase);
      }
    });
    memory_.FenceStreamingStores();
    b_.CreateRetVoid();
    return scratch_bytes_;
  }

 private:
  void BindArguments(const ir::Function& function) {
    int position = 0;
    const auto next_word = [&](llvm::Type* type) {
      return b_.CreateLoad(type,
                           b_.CreateConstGEP1_64(b_.getInt64Ty(), code_.getArg(kArgs), position++));
    };
    for (const ir::Param& param : function.params) {
      memory_.Place(param.buffer, next_word(b_.getPtrTy()));
    }
    for (const Expr& scalar : function.scalars) {
      llvm::Type* type = b_.TypeOf(scalar.dtype());
      Value* bits =
          b_.CreateTrunc(next_word(b_.getInt64Ty()), b_.getIntNTy(type->getScalarSizeInBits()));
      Bind(scalar, b_.CreateBitCast(bits, type));
    }
  }

  // A name is never used outside its scope, so a binding need not be undone.
  void Bind(const Expr& name, Value* value) {
    if (name.op() == Op::kVar) {
      variables_[&*name] = value;
    } else {
      indices_.Bind(name->index, value);
    }
  }

  void Emit(const ir::Stmt& stmt) {
    if (stmt) std::visit([&](const auto& node) { EmitStmt(node); }, stmt.node().value);
  }

  void EmitStmt(const ir::Seq& seq) {
    for (const ir::Stmt& stmt : seq.stmts) Emit(stmt);
  }
  void EmitStmt(const ir::Store& store) {
    tiles_.PrepareStore(store);
    memory_.Store(store);
  }
  void EmitStmt(const ir::Prefetch& prefetch) { memory_.Prefetch(prefetch); }
  void EmitStmt(const ir::Evaluate& evaluate) { Emit(evaluate.value); }
  static void EmitStmt(const ir::Block& block) { LOG(FATAL) << block.name << " is not lowered"; }
  static void EmitStmt(const ir::Barrier&) { LOG(FATAL) << "a barrier is not lowered"; }
  static void EmitStmt(const ir::Update&) { LOG(FATAL) << "an update is not lowered"; }

  void EmitStmt(const ir::For& loop) {
    Value* begin = b_.getInt64(0);
    Value* end = indices_.Emit(loop.extent());
    if (loop.extent().lower() > 0) return EmitIterations(loop, begin, end);
    b_.If(b_.CreateICmpSLT(begin, end), [&] { EmitIterations(loop, begin, end); });
  }

  void EmitIterations(const ir::For& loop, Value* begin, Value* end) {
    tiles_.EndSweep();
    indices_.Loop(loop.var, begin, end, !HasLoop(loop.body), [&] { Emit(loop.body); });
    tiles_.EndSweep();
  }

  void EmitStmt(const ir::If& branch) {
    const auto then = [&] { Emit(branch.then); };
    if (!branch.otherwise) return b_.If(Emit(branch.condition), then);
    b_.If(Emit(branch.condition), then, [&] { Emit(branch.otherwise); });
  }

  void EmitStmt(const ir::While& loop) {
    b_.While([&] { return Emit(loop.condition); }, [&] { Emit(loop.body); });
  }

  void EmitStmt(const ir::LetStmt& let) {
    Bind(let.var, Emit(let.value));
    Emit(let.body);
  }

  // Scratch is a stack: an allocation lies after those around it, and siblings share their bytes.
  void EmitStmt(const ir::Allocate& allocate) {
    const ir::Buffer& buffer = allocate.buffer;
    const Sym start = scratch_in_use_;
    if (buffer.scope() == ir::Scope::kLocal) {
      tiles_.Allocate(buffer, memory_.PlaceLocal(buffer));
    } else {
      memory_.Place(buffer, indices_.Address(code_.getArg(kScratch), b_.getInt8Ty(), start));
      scratch_in_use_ =
          start + CeilDiv(Max(buffer.bytes(), 0), kScratchAlignment) * kScratchAlignment;
      scratch_bytes_ = Max(scratch_bytes_, scratch_in_use_);
    }
    Emit(allocate.body);
    memory_.ReleaseLast();
    scratch_in_use_ = start;
  }

  Value* Emit(const Expr& e) {
    switch (e.op()) {
      case Op::kConst:
        return EmitConstant(e->value);
      case Op::kIndex:
        return indices_.Emit(e->index);
      case Op::kVar:
        CHECK(variables_.contains(&*e)) << "variable " << e->text << " is not bound";
        return variables_[&*e];
      case Op::kLoad:
        return memory_.Load(e, ActiveLanes(e.lanes()));
      case Op::kLet:
        Bind(e.arg(0), Emit(e.arg(1)));
        return Emit(e.arg(2));
      case Op::kIf:
        return e.arg(0).lanes() == 1 ? EmitChoice(e) : EmitChoiceByLane(e);
      case Op::kGridReduce:
      case Op::kWarpShuffle:
      case Op::kTicket:
        LOG(FATAL) << ir::NameOf(e.op()) << " is not lowered";
      default:
        break;
    }
    if (Value* mask = EmitLaneRangeTest(e)) return mask;
    llvm::SmallVector<Value*, 3> operands;
    for (const Expr& arg : e->args) operands.push_back(Emit(arg));
    return EmitOperation(e, operands);
  }

  Value* EmitOperation(const Expr& e, llvm::ArrayRef<Value*> operands) {
    const DType dtype = e.arg(0).dtype();
    Value* x = operands[0];
    switch (e.op()) {
      case Op::kCheck:
        return EmitCheck(x, operands[1], e->text);
      case Op::kCast:
        return EmitCast(b_, x, dtype, e.dtype());
      case Op::kBitcast:
        if (dtype == DType::kBool || e.dtype() == DType::kBool) {
          return EmitCast(b_, x, dtype, e.dtype());
        }
        return b_.CreateBitCast(x, b_.TypeLike(e.dtype(), x));
      case Op::kSelect:
        return b_.CreateSelect(x, operands[1], operands[2]);
      case Op::kCall:
        return arithmetic_.Call(e->text, dtype, operands);
      case Op::kRamp:
        return EmitRamp(dtype, x, operands[1], e.lanes());
      case Op::kBroadcast:
        return b_.Splat(x, e.lanes());
      case Op::kShuffle:
        return b_.Pick(x, operands.size() > 1 ? operands[1] : nullptr, e->picks);
      case Op::kReduceLanes:
        return arithmetic_.ReduceLanes(e->combine, dtype, x);
      default:
        return arithmetic_.Apply(e.op(), dtype, operands);
    }
  }

  Value* EmitConstant(ir::Scalar value) {
    llvm::Type* type = b_.TypeOf(value.dtype());
    return b_.CreateBitCast(b_.getIntN(type->getScalarSizeInBits(), value.bits()), type);
  }

  Value* EmitRamp(DType dtype, Value* base, Value* stride, int lanes) {
    Value* lane = EmitCast(b_, b_.Steps(DType::kInt32, lanes), DType::kInt32, dtype);
    Value* steps = arithmetic_.Apply(Op::kMul, dtype, {lane, b_.Splat(stride, lanes)});
    return arithmetic_.Apply(Op::kAdd, dtype, {b_.Splat(base, lanes), steps});
  }

  // A call spills every vector register. Marking it rare keeps that off the other side.
  Value* EmitChoice(const Expr& e) {
    return b_.Choose(
        Emit(e.arg(0)), [&] { return Emit(e.arg(1)); }, [&] { return Emit(e.arg(2)); },
        IsRareFallback(e) ? Odds::kRare : Odds::kUnknown);
  }

  // Each side runs if any lane chooses it, and then loads and checks in those lanes only.
  Value* EmitChoiceByLane(const Expr& e) {
    Value* condition = Emit(e.arg(0));
    const auto emit_side = [&](const Expr& side, Value* chosen) {
      if (Value* enclosing = ActiveLanes(e.lanes())) chosen = b_.CreateAnd(chosen, enclosing);
      const llvm::SaveAndRestore inside(active_lanes_, chosen);
      return b_.Choose(
          b_.AnyLane(chosen), [&] { return Emit(side); },
          [&] { return llvm::Constant::getNullValue(b_.TypeOf(e.dtype(), e.lanes())); });
    };
    Value* then = emit_side(e.arg(1), condition);
    return b_.CreateSelect(condition, then, emit_side(e.arg(2), b_.CreateNot(condition)));
  }

  // Which lanes of a vector this wide chose the code at hand. Null stands for all.
  Value* ActiveLanes(int lanes) const {
    return active_lanes_ != nullptr && b_.LanesOf(active_lanes_) == lanes ? active_lanes_ : nullptr;
  }

  // The mask of a tail or border compares two progressions. Their distance is taken as a scalar
  // and clamped, so that 32-bit lanes serve: half the registers, and no packing of the result.
  // Returns null for any other expression.
  Value* EmitLaneRangeTest(const Expr& e) {
    constexpr int64_t kFar = 1 << 30;
    if (!ir::IsComparison(e.op()) || e.lanes() == 1) return nullptr;
    const std::optional<Progression> left = AsProgression(e.arg(0));
    const std::optional<Progression> right = AsProgression(e.arg(1));
    if (!left || !right) return nullptr;
    const Sym distance = right->base - left->base;
    Value* near = indices_.Emit(Min(Max(distance, -kFar), kFar));
    return arithmetic_.Apply(e.op(), DType::kInt32,
                             {b_.Steps(DType::kInt32, e.lanes(), left->step - right->step),
                              b_.Splat(b_.CreateTrunc(near, b_.getInt32Ty()), e.lanes())});
  }

  Value* EmitCheck(Value* holds, Value* value, const std::string& message) {
    if (Value* active = ActiveLanes(b_.LanesOf(value))) {
      holds = b_.CreateOr(holds, b_.CreateNot(active));
    }
    b_.If(
        b_.AnyLane(b_.CreateNot(holds)), [&] { ReportFailure(holds, value, message); }, {},
        Odds::kRare);
    return b_.CreateSelect(holds, value, b_.ZeroLike(value));
  }

  // The first failure stays, since later ones may follow from the 0 that it gave.
  void ReportFailure(Value* holds, Value* value, const std::string& message) {
    const int lanes = b_.LanesOf(value);
    if (lanes > 1) {
      Value* failures = b_.CreateBitCast(b_.CreateNot(holds), b_.getIntNTy(lanes));
      value = b_.CreateExtractElement(
          value, b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, failures, b_.getTrue()));
    }
    const auto field = [&](size_t offset) {
      return b_.CreateConstGEP1_64(b_.getInt8Ty(), code_.getArg(kStatus), offset);
    };
    Value* failed_check = field(offsetof(KernelStatus, failed_check));
    b_.If(b_.CreateIsNull(b_.CreateLoad(b_.getInt64Ty(), failed_check)), [&] {
      b_.CreateStore(b_.getInt64(NumberOfCheck(message, messages_)), failed_check);
      b_.CreateStore(value, field(offsetof(KernelStatus, value)));
    });
  }

  llvm::Function& code_;
  Builder b_;
  Indices indices_;
  Arithmetic arithmetic_;
  Memory memory_;
  RegisterTiles tiles_;
  std::vector<std::string>& messages_;
  llvm::DenseMap<const ir::ExprNode*, Value*> variables_;
  Value* active_lanes_ = nullptr;
  Sym scratch_in_use_;
  Sym scratch_bytes_;
};

}  // namespace

const ir::For* TaskLoopOf(const ir::Stmt& phase) {
  const auto* loop = phase.As<ir::For>();
  return loop != nullptr && loop->kind == ir::LoopKind::kParallel ? loop : nullptr;
}

Sym EmitPhase(const ir::Function& function, const ir::Stmt& phase, const std::string& name,
              const Target& target, llvm::Module& module, std::vector<std::string>& messages) {
  return PhaseEmitter(DeclarePhase(name, target, module), target, messages)
      .EmitBody(function, phase);
}

}  // namespace cinter::codegen
