#include "codegen/gpu/gpu.h"

#include <absl/strings/str_join.h>
#include <glog/logging.h>

#include <algorithm>
#include <variant>

#include "base/error.h"
#include "cinn_ir/access.h"
#include "cinn_ir/threads.h"
#include "cinn_ir/visit.h"
#include "codegen/gpu/arithmetic.h"
#include "codegen/gpu/values.h"
#include "codegen/kernel_parts.h"

namespace cinter::codegen {
namespace {

using absl::StrCat;
using gpu::Source;
using gpu::TypeOf;
using ir::Level;
using ir::Stmt;

constexpr int64_t kMaxThreads = 1024;

int AxisOf(const ir::For& loop) {
  const std::string index = LevelOf(loop) == Level::kBlock ? "blockIdx." : "threadIdx.";
  for (int axis = 0; axis < 3; ++axis) {
    if (loop.thread == index + "xyz"[axis]) return axis;
  }
  Fail("a GPU has no ", loop.thread);
}

bool IsGridBarrier(const Stmt& stmt) {
  return stmt.As<ir::Barrier>() != nullptr && stmt.As<ir::Barrier>()->spans_grid;
}

// The statements of each launch.
std::vector<Stmt> LaunchesOf(const Stmt& body) {
  std::vector<Stmt> launches;
  bool continues = false;
  for (const Stmt& member : ir::MembersOf(body)) {
    if (launches.empty() || !(continues || IsGridBarrier(member))) launches.emplace_back();
    launches.back() = ir::Sequence({launches.back(), member});
    continues = IsGridBarrier(member);
  }
  return launches;
}

// The grid and the block that serve every bound loop.
GpuLaunch GeometryOf(const Stmt& body) {
  GpuLaunch launch{.cooperative = ir::WidestMeeting(body) == Level::kBlock};
  std::array<std::optional<Sym>, 3> grid;
  ir::ForEachStmt(body, [&](const Stmt& stmt) {
    const auto* loop = stmt.As<ir::For>();
    if (loop == nullptr || loop->kind != ir::LoopKind::kBound) return;
    if (LevelOf(*loop) == Level::kVirtualThread) {
      if (ir::RunsInLockStep(*loop))
        Fail("a GPU cannot run virtual threads that meet at a barrier");
      return;
    }
    const int axis = AxisOf(*loop);
    if (LevelOf(*loop) == Level::kBlock) {
      grid[axis] = Max(grid[axis].value_or(loop->extent()), loop->extent());
    } else {
      launch.block[axis] = Max(launch.block[axis], loop->extent());
    }
  });
  for (int axis = 0; axis < 3; ++axis) launch.grid[axis] = grid[axis].value_or(1);
  return launch;
}

// Writes one entry point.
class EntryEmitter {
 public:
  EntryEmitter(const ir::Function& function, GpuLaunch& launch, std::vector<std::string>& messages)
      : function_(function), launch_(launch), values_(source_, messages) {}

  std::string Run(const Stmt& body, bool has_barrier_word) && {
    const ir::BufferUses uses = ir::UsesOf(body);
    std::vector<std::string> parameters = BufferParameters(uses);
    if (has_barrier_word) parameters.emplace_back("u32* barrier");
    for (const ir::Expr& scalar : function_.scalars) {
      const std::string name = source_.NewName("s");
      parameters.push_back("i64 " + name);
      values_.Bind(scalar, {StrCat("Bits<", TypeOf(scalar.dtype()), ">(", name, ")")});
    }
    parameters.emplace_back("i64* status");
    for (size_t p = 0; p < function_.params.size(); ++p) {
      const ir::Buffer& buffer = function_.params[p].buffer;
      if (uses.Touches(buffer)) values_.Place(buffer, StrCat("a", p));
    }
    source_.Line("const i32 thread = ThreadIdx(0) + (", source_.Index(launch_.block[0]),
                 ") * (ThreadIdx(1) + (", source_.Index(launch_.block[1]), ") * ThreadIdx(2));");
    Emit(body);
    return StrCat("CINTER_KERNEL(", std::min(Product(launch_.block).upper(), kMaxThreads), ") ",
                  launch_.entry, "(", absl::StrJoin(parameters, ", "), ") {\n", source_.text(),
                  "}\nCINTER_ENTRY(", launch_.entry, ")\n");
  }

 private:
  // What other threads write is not __restrict__, which would let loads cross a barrier.
  std::vector<std::string> BufferParameters(const ir::BufferUses& uses) const {
    std::vector<std::string> parameters;
    for (const ir::Param& param : function_.params) {
      const bool is_written = uses.Writes(param.buffer);
      parameters.push_back(StrCat(is_written ? "" : "const ", TypeOf(param.buffer.dtype()), "* ",
                                  is_written ? "a" : "__restrict__ a", parameters.size()));
    }
    return parameters;
  }

  void Emit(const Stmt& stmt) {
    if (stmt) std::visit([&](const auto& node) { EmitStmt(node); }, stmt.node().value);
  }

  void EmitScope(const std::string& head, const Stmt& body) {
    source_.Scope(head, [&] { Emit(body); });
  }

  void EmitStmt(const ir::Seq& seq) {
    for (const Stmt& member : seq.stmts) Emit(member);
  }

  void EmitStmt(const ir::Store& store) { values_.Emit(store); }
  void EmitStmt(const ir::Evaluate& evaluate) { values_.Emit(evaluate.value); }
  static void EmitStmt(const ir::Prefetch& /*hint*/) {}
  static void EmitStmt(const ir::Update& /*update*/) { LOG(FATAL) << "an update is not lowered"; }
  static void EmitStmt(const ir::Block& block) { LOG(FATAL) << block.name << " is not lowered"; }

  void EmitStmt(const ir::Barrier& barrier) {
    source_.Line(barrier.spans_grid ? "SyncGrid(barrier);" : "SyncThreads();");
  }

  void EmitStmt(const ir::For& loop) {
    const std::string name = source_.NewName("k");  // Not "i": i32 is a type.
    const std::string extent = source_.Index(loop.extent());
    const std::string declaration = StrCat(std::string(Source::TypeOf(loop.var)), " ", name);
    source_.Bind(loop.var, name);
    const Level level = LevelOf(loop);
    if (level == Level::kNone || level == Level::kVirtualThread) {
      EmitScope(StrCat("for (", declaration, " = 0; ", name, " < ", extent, "; ++", name, ")"),
                loop.body);
    } else if (level == Level::kBlock && launch_.cooperative) {
      CHECK_EQ(AxisOf(loop), 0);
      EmitScope(StrCat("for (", declaration, " = BlockIdx(0); ", name, " < ", extent, "; ", name,
                       " += GridDim(0))"),
                loop.body);
    } else {
      const bool is_block = level == Level::kBlock;
      source_.Line("const ", declaration, is_block ? " = BlockIdx(" : " = ThreadIdx(", AxisOf(loop),
                   ");");
      const Sym& launched = (is_block ? launch_.grid : launch_.block)[AxisOf(loop)];
      if (launched == loop.extent()) return Emit(loop.body);
      EmitScope(StrCat("if (", name, " < ", extent, ")"), loop.body);
    }
  }

  void EmitStmt(const ir::If& branch) {
    EmitScope(StrCat("if (", values_.Emit(branch.condition)[0], ")"), branch.then);
    if (branch.otherwise) EmitScope("else", branch.otherwise);
  }

  void EmitStmt(const ir::While& loop) {
    source_.Scope("while (true)", [&] {
      source_.Line("if (!", values_.Emit(loop.condition)[0], ") break;");
      Emit(loop.body);
    });
  }

  void EmitStmt(const ir::LetStmt& let) {
    // The same symbol may be bound again, so what was computed from it must not outlive the let.
    if (let.var.op() == ir::Op::kVar) return EmitLet(let);
    source_.Scope("", [&] { EmitLet(let); });
  }

  void EmitLet(const ir::LetStmt& let) {
    values_.Bind(let.var, values_.Emit(let.value));
    Emit(let.body);
  }

  void EmitStmt(const ir::Allocate& allocate) {
    const ir::Buffer& buffer = allocate.buffer;
    const std::string type = TypeOf(buffer.dtype());
    if (!buffer.elements().is_constant()) {
      Fail("a block's buffer must have a constant size, which ", buffer.name(), " has not");
    }
    if (buffer.scope() == ir::Scope::kLocal) {
      const std::string name = source_.NewName("m");
      source_.Line(type, " ", name, "[", std::max<int64_t>(buffer.elements().value(), 1), "];");
      values_.Place(buffer, name);
    } else {
      const auto [entry, is_new] =
          shared_offsets_.try_emplace(buffer, launch_.shared_bytes.value());
      if (is_new) launch_.shared_bytes = launch_.shared_bytes + CeilDiv(buffer.bytes(), 16) * 16;
      values_.Place(buffer,
                    StrCat("reinterpret_cast<", type, "*>(SharedMemory() + ", entry->second, ")"));
    }
    Emit(allocate.body);
  }

  const ir::Function& function_;
  GpuLaunch& launch_;
  Source source_;
  gpu::Values values_;
  // No two buffers overlap: that would take a barrier between their lifetimes.
  absl::flat_hash_map<ir::Buffer, int64_t> shared_offsets_;
};

void CheckResources(const GpuLaunch& launch, const Target& target) {
  if (const Sym threads = Product(launch.block); threads.lower() > kMaxThreads) {
    Fail("a block of ", threads, " threads is more than the ", kMaxThreads, " that a GPU allows");
  }
  if (launch.shared_bytes.value() > target.l1_bytes) {
    Fail("a block needs ", launch.shared_bytes, " bytes of shared memory, but ", target.name,
         " gives it ", target.l1_bytes);
  }
}

}  // namespace

GpuSource EmitForGpu(const ir::Function& function, const Target& target) {
  GpuSource result{EmptyKernelFor(function)};
  Kernel& kernel = result.kernel;
  const bool has_barrier_word = ir::WidestMeeting(function.body) == Level::kBlock;
  if (has_barrier_word) kernel.temp_spaces.push_back({4, kernel.buffer_count++, true});

  for (const Stmt& body : LaunchesOf(function.body)) {
    GpuLaunch launch = GeometryOf(body);
    launch.entry = StrCat("launch_", result.gpu.launches.size());
    result.gpu.source +=
        EntryEmitter(function, launch, kernel.messages).Run(body, has_barrier_word);
    CheckResources(launch, target);
    result.gpu.launches.push_back(std::move(launch));
  }
  return result;
}

}  // namespace cinter::codegen
