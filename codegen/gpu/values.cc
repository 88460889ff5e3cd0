#include "codegen/gpu/values.h"

#include <absl/strings/str_join.h>
#include <glog/logging.h>

#include <algorithm>
#include <span>

#include "cinn_ir/visit.h"
#include "codegen/gpu/arithmetic.h"
#include "codegen/kernel_parts.h"

namespace cinter::codegen::gpu {
namespace {

using absl::StrCat;
using ir::Expr;
using ir::Op;
using Lanes = Values::Lanes;

constexpr int kWidestAccess = 16;

bool IsMultiple(const Expr& e, int64_t divisor) {
  if (const std::optional<Sym> index = ir::AsSym(e)) return Mod(*index, divisor) == 0;
  const auto is_multiple = [&](const Expr& arg) { return IsMultiple(arg, divisor); };
  if (e.op() == Op::kMul) return std::ranges::any_of(e->args, is_multiple);
  return (e.op() == Op::kAdd || e.op() == Op::kSub) && std::ranges::all_of(e->args, is_multiple);
}

// The most lanes that are surely contiguous and aligned. Registers are reached one by one.
int WidthOf(const ir::Buffer& buffer, const Expr& index) {
  if (buffer.scope() == ir::Scope::kLocal || index.op() != Op::kRamp ||
      ir::AsSym(index.arg(1)) != Sym(1)) {
    return 1;
  }
  int width = kWidestAccess / SizeOf(buffer.dtype());
  while (width > 1 && (index.lanes() % width != 0 || !IsMultiple(index.arg(0), width))) width /= 2;
  return width;
}

std::string VecOf(DType dtype, int lanes) {
  return StrCat("Vec<", TypeOf(dtype), ", ", lanes, ">");
}

// The expression, run if any lane is active, and loading and checking in those lanes only.
Expr OnlyIn(const Expr& active, const Expr& side) {
  const Expr masked = ir::RewriteExprs(side, [&](const Expr& e) {
    if (e.lanes() != active.lanes()) return e;
    if (e.op() == Op::kCheck) return ir::WithArgs(e, {Or(e.arg(0), Not(active)), e.arg(1)});
    if (e.op() != Op::kLoad) return e;
    return ir::Load(e->buffer, {e.arg(0)}, e->mask() ? And(e->mask(), active) : active);
  });
  return ir::IfThenElse(ir::ReduceLanes(Op::kOr, active), masked, ir::Int(side.dtype(), 0));
}

// A kIf whose lanes choose for themselves.
Expr AsSelect(const Expr& e) {
  return ir::WithValue(e.arg(0), [&](const Expr& chosen) {
    return Select(chosen, OnlyIn(chosen, e.arg(1)), OnlyIn(Not(chosen), e.arg(2)));
  });
}

}  // namespace

void Values::Place(const ir::Buffer& buffer, const std::string& data) {
  const std::string elements = source_.Index(buffer.elements());
  const std::string& name = arrays_[buffer] = source_.NewName("b");
  source_.Line("const auto ", name, " = Bounded(", data, ", ", elements, ");");
}

void Values::Bind(const Expr& var, const Lanes& value) {
  if (var.op() == Op::kVar) {
    variables_.Bind(&*var, value);
  } else {
    source_.Bind(var->index, source_.Define(Source::TypeOf(var->index), value[0]));
  }
}

Lanes Values::Emit(const Expr& e) {
  switch (e.op()) {
    case Op::kConst:
      return {Literal(e->value)};
    case Op::kIndex:
      return {StrCat("i64(", source_.Index(e->index), ")")};
    case Op::kVar:
      return *CHECK_NOTNULL(variables_.Find(&*e));
    case Op::kLoad:
      return EmitLoad(e);
    case Op::kLet: {
      const Lanes value = Emit(e.arg(1));
      const auto scope = variables_.Enter();
      Bind(e.arg(0), value);
      return Emit(e.arg(2));
    }
    case Op::kIf:
      return EmitIf(e);
    case Op::kRamp:
      return EmitRamp(e);
    case Op::kBroadcast:
      return Wide(e.arg(0), e.lanes());
    case Op::kShuffle: {
      Lanes all;
      for (const Expr& arg : e->args) std::ranges::copy(Emit(arg), std::back_inserter(all));
      Lanes picked;
      for (const int pick : e->picks) picked.push_back(all[pick]);
      return picked;
    }
    case Op::kReduceLanes:
      return {EmitReduceLanes(e)};
    default:
      return EmitLanewise(e);
  }
}

std::string Values::Define(const Expr& e, const std::string& value) {
  return source_.Define(TypeOf(e.dtype()), value);
}

// Variables for a value that branches will set.
Lanes Values::Declare(const Expr& e) {
  Lanes names(e.lanes());
  for (std::string& name : names) name = source_.NewName("v");
  source_.Line(TypeOf(e.dtype()), " ", absl::StrJoin(names, " = 0, "), " = 0;");
  return names;
}

Lanes Values::Wide(const Expr& e, int lanes) {
  Lanes value = Emit(e);
  value.resize(lanes, Lanes::value_type(value[0]));
  return value;
}

// Like Emit, but an offset keeps 32 bits where they are enough.
Lanes Values::Offsets(const Expr& index) {
  if (const std::optional<Sym> offset = ir::AsSym(index)) return {source_.Index(*offset)};
  if (index.op() != Op::kRamp || !ir::AsSym(index.arg(0)) || !ir::AsSym(index.arg(1))) {
    return Emit(index);
  }
  Lanes offsets;
  for (int lane = 0; lane < index.lanes(); ++lane) {
    offsets.push_back(source_.Index(*ir::AsSym(index.arg(0)) + *ir::AsSym(index.arg(1)) * lane));
  }
  return offsets;
}

Lanes Values::EmitLanewise(const Expr& e) {
  const bool compares_offsets = ir::IsComparison(e.op()) && e.arg(0).dtype() == DType::kInt64;
  std::vector<Lanes> args;
  for (const Expr& arg : e->args) args.push_back(compares_offsets ? Offsets(arg) : Emit(arg));
  Lanes result;
  for (int lane = 0; lane < e.lanes(); ++lane) {
    std::vector<std::string> operands;
    for (const Lanes& arg : args) operands.push_back(arg[arg.size() == 1 ? 0 : lane]);
    result.push_back(Define(e, Lane(e, std::move(operands))));
  }
  return result;
}

std::string Values::Lane(const Expr& e, std::vector<std::string> x) {
  switch (e.op()) {
    case Op::kCast:
      return Convert(e.dtype(), e.arg(0).dtype(), x[0]);
    case Op::kBitcast:
      return e.dtype() == DType::kBool ? x[0] : StrCat("Bits<", TypeOf(e.dtype()), ">(", x[0], ")");
    case Op::kSelect:
      return StrCat(x[0], " ? ", x[1], " : ", x[2]);
    case Op::kCall:
      return CallHelper(e->text, e.dtype(), std::move(x));
    case Op::kCheck:
      source_.Line("if (!", x[0], ") Report(status, ", NumberOfCheck(e->text, messages_), ", ",
                   x[1], ");");
      return StrCat(x[0], " ? ", x[1], " : 0");
    case Op::kWarpShuffle:
      return StrCat("Shuffle(", x[0], ", (i32(", x[1], ") ^ thread) & (i32(", x[2], ") - 1))");
    case Op::kTicket:
      return StrCat("TakeTicket(Address(", arrays_.at(e->buffer), ", ", x[0], "), ", x[1], ")");
    default:
      CHECK(ir::IsElementwise(e.op())) << ir::NameOf(e.op()) << " is not lowered";
      return Elementwise(e.op(), e.arg(0).dtype(), std::move(x));
  }
}

Lanes Values::EmitIf(const Expr& e) {
  if (e.arg(0).lanes() > 1) return Emit(AsSelect(e));
  const std::string condition = Emit(e.arg(0))[0];
  Lanes result = Declare(e);
  for (const int side : {1, 2}) {
    source_.Scope(side == 1 ? StrCat("if (", condition, ")") : "else", [&] {
      const Lanes value = Wide(e.arg(side), e.lanes());
      for (int lane = 0; lane < e.lanes(); ++lane)
        source_.Line(result[lane], " = ", value[lane], ";");
    });
  }
  return result;
}

Lanes Values::EmitRamp(const Expr& e) {
  Lanes lanes = Emit(e.arg(0));
  const std::string stride = Emit(e.arg(1))[0];
  for (int lane = 1; lane < e.lanes(); ++lane) {
    const std::string number = Literal(ir::Scalar::OfInt(e.dtype(), lane));
    lanes.push_back(Define(e, Elementwise(Op::kFma, e.dtype(), {stride, number, lanes[0]})));
  }
  return lanes;
}

// One half with the other, as on a CPU.
std::string Values::EmitReduceLanes(const Expr& e) {
  Lanes lanes = Emit(e.arg(0));
  while (lanes.size() > 1) {
    const size_t half = (lanes.size() + 1) / 2;
    for (size_t l = half; l < lanes.size(); ++l) {
      lanes[l - half] = Define(e, Elementwise(e->combine, e.dtype(), {lanes[l - half], lanes[l]}));
    }
    lanes.resize(half);
  }
  return lanes[0];
}

void Values::ForEachRun(const ir::Buffer& buffer, const Expr& index, const Expr& mask,
                        const std::function<void(Run, const std::string&)>& access) {
  const Lanes offsets = Offsets(index);
  const Lanes active = mask ? Wide(mask, index.lanes()) : Lanes();
  const auto where_active = [&](Run run) {
    const auto lanes = std::span(active).subspan(run.first, run.count);
    source_.Scope(StrCat("if (", absl::StrJoin(lanes, " && "), ")"),
                  [&] { access(run, offsets[run.first]); });
  };
  const int width = WidthOf(buffer, index);
  for (int first = 0; first < index.lanes(); first += width) {
    if (!mask) {
      access({first, width}, offsets[first]);
      continue;
    }
    where_active({first, width});
    if (width == 1) continue;
    source_.Scope("else", [&] {
      for (int lane = first; lane < first + width; ++lane) where_active({lane, 1});
    });
  }
}

Lanes Values::EmitLoad(const Expr& e) {
  Lanes result = e->mask() ? Declare(e) : Lanes(e.lanes());
  ForEachRun(e->buffer, e.arg(0), e->mask(), [&](Run run, const std::string& offset) {
    const std::string type = run.count == 1 ? TypeOf(e.dtype()) : VecOf(e.dtype(), run.count);
    const std::string loaded =
        source_.Define(type, StrCat("Load<", type, ">(", arrays_.at(e->buffer), ", ", offset, ")"));
    for (int l = 0; l < run.count; ++l) {
      const std::string value = run.count == 1 ? loaded : StrCat(loaded, ".lane[", l, "]");
      if (e->mask()) {
        source_.Line(result[run.first + l], " = ", value, ";");
      } else {
        result[run.first + l] = value;
      }
    }
  });
  return result;
}

void Values::Emit(const ir::Store& store) {
  const Lanes value = Emit(store.value);
  ForEachRun(store.buffer, store.indices[0], store.mask, [&](Run run, const std::string& offset) {
    std::string stored = absl::StrJoin(std::span(value).subspan(run.first, run.count), ", ");
    if (run.count > 1) stored = StrCat(VecOf(store.buffer.dtype(), run.count), "{{", stored, "}}");
    source_.Line("Store(", arrays_.at(store.buffer), ", ", offset, ", ", stored, ");");
  });
}

}  // namespace cinter::codegen::gpu
