#include "optim/passes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "optim/align_rows.h"
#include "optim/collapse_parallel_loops.h"
#include "optim/expand_grid_reductions.h"
#include "optim/expand_math.h"
#include "optim/finish_in_last_block.h"
#include "optim/flatten_buffers.h"
#include "optim/form_phases.h"
#include "optim/guard_whole_vectors.h"
#include "optim/hoist_guards.h"
#include "optim/interleave_stores.h"
#include "optim/localize_buffers.h"
#include "optim/loop_over_blocks.h"
#include "optim/lower_blocks.h"
#include "optim/lower_cross_thread_reductions.h"
#include "optim/lower_updates.h"
#include "optim/pad_shared_rows.h"
#include "optim/partition_loops.h"
#include "optim/place_buffers.h"
#include "optim/replace_cross_block_reduction.h"
#include "optim/reuse_storage.h"
#include "optim/simplify.h"
#include "optim/spread_tasks.h"
#include "optim/transpose_loads.h"
#include "optim/unbind_reduce_loops.h"
#include "optim/unify_thread_binding.h"
#include "optim/unmask_registers.h"
#include "optim/unpack_panels.h"
#include "optim/unroll_loops.h"
#include "optim/vectorize_loops.h"

namespace cinter::optim {
namespace {

template <ir::Function (*kRun)(const ir::Function&)>
constexpr Pass ForAnyTarget(std::string_view name) {
  return {name, [](const ir::Function& function, const Target&) { return kRun(function); }};
}

ir::Function LowerCrossThreadReductionsFor(const ir::Function& function, const Target& target) {
  constexpr int kUsualWarpSize = 32;
  return LowerCrossThreadReductions(function, target.is_gpu() ? target.warp_size : kUsualWarpSize);
}

constexpr std::array kPasses = {
    ForAnyTarget<AlignRows>("align_rows"),
    ForAnyTarget<CollapseParallelLoops>("collapse_parallel_loops"),
    ForAnyTarget<ExpandGridReductions>("expand_grid_reductions"),
    ForAnyTarget<ExpandMath>("expand_math"),
    ForAnyTarget<FinishInLastBlock>("finish_in_last_block"),
    ForAnyTarget<FlattenBuffers>("flatten_buffers"),
    ForAnyTarget<FormPhases>("form_phases"),
    ForAnyTarget<GuardWholeVectors>("guard_whole_vectors"),
    ForAnyTarget<HoistGuards>("hoist_guards"),
    ForAnyTarget<InterleaveStores>("interleave_stores"),
    ForAnyTarget<LocalizeBuffers>("localize_buffers"),
    ForAnyTarget<LoopOverBlocks>("loop_over_blocks"),
    ForAnyTarget<LowerBlocks>("lower_blocks"),
    Pass{"lower_cross_thread_reductions", LowerCrossThreadReductionsFor},
    ForAnyTarget<LowerUpdates>("lower_updates"),
    ForAnyTarget<PadSharedRows>("pad_shared_rows"),
    ForAnyTarget<PartitionLoops>("partition_loops"),
    ForAnyTarget<PlaceBuffers>("place_buffers"),
    ForAnyTarget<ReplaceCrossBlockReduction>("replace_cross_block_reduction"),
    ForAnyTarget<ReuseStorage>("reuse_storage"),
    ForAnyTarget<Simplify>("simplify"),
    ForAnyTarget<SpreadTasks>("spread_tasks"),
    ForAnyTarget<TransposeLoads>("transpose_loads"),
    ForAnyTarget<UnbindReduceLoops>("unbind_reduce_loops"),
    ForAnyTarget<UnifyThreadBinding>("unify_thread_binding"),
    ForAnyTarget<UnmaskRegisters>("unmask_registers"),
    ForAnyTarget<UnpackPanels>("unpack_panels"),
    ForAnyTarget<UnrollLoops>("unroll_loops"),
    ForAnyTarget<VectorizeLoops>("vectorize_loops"),
};

// A name that no pass has does not compile.
consteval Pass Named(std::string_view name) {
  return *std::ranges::find(kPasses, name, &Pass::name);
}

constexpr std::array kCpuPasses = {
    // These two need the blocks, which tell reduce loops from spatial ones.
    Named("replace_cross_block_reduction"),
    Named("unbind_reduce_loops"),
    Named("lower_blocks"),
    // These three need the buffers' dimensions.
    Named("form_phases"),
    Named("place_buffers"),
    Named("align_rows"),
    Named("expand_grid_reductions"),
    Named("flatten_buffers"),
    Named("reuse_storage"),
    Named("partition_loops"),
    Named("hoist_guards"),
    Named("unpack_panels"),
    Named("collapse_parallel_loops"),
    Named("transpose_loads"),
    Named("vectorize_loops"),
    Named("lower_updates"),
    Named("expand_math"),
    // Unrolling multiplies the code, so only what it enables comes after it.
    Named("unroll_loops"),
    Named("simplify"),
    Named("interleave_stores"),
    Named("unmask_registers"),
};

constexpr std::array kGpuPasses = {
    // In these, bound loops that follow each other still run in that order.
    Named("replace_cross_block_reduction"),
    Named("finish_in_last_block"),
    Named("lower_blocks"),
    Named("spread_tasks"),
    Named("place_buffers"),
    Named("reuse_storage"),
    // From here on, threads run side by side and meet at barriers.
    Named("lower_cross_thread_reductions"),
    Named("unify_thread_binding"),
    Named("simplify"),
    Named("localize_buffers"),
    Named("pad_shared_rows"),
    Named("expand_grid_reductions"),
    Named("flatten_buffers"),
    Named("partition_loops"),
    Named("guard_whole_vectors"),
    Named("vectorize_loops"),
    Named("lower_updates"),
    Named("loop_over_blocks"),
    Named("flatten_buffers"),
    Named("unroll_loops"),
    Named("simplify"),
};

ir::Function Run(std::span<const Pass> passes, ir::Function function, const Target& target,
                 const PassObserver& observe) {
  for (const Pass& pass : passes) {
    function = pass.run(function, target);
    if (observe) observe(pass.name, function);
  }
  return function;
}

}  // namespace

std::span<const Pass> AllPasses() { return kPasses; }

ir::Function LowerForCpu(ir::Function function, const Target& target, const PassObserver& observe) {
  return Run(kCpuPasses, std::move(function), target, observe);
}

ir::Function LowerForGpu(ir::Function function, const Target& target, const PassObserver& observe) {
  return Run(kGpuPasses, std::move(function), target, observe);
}

}  // namespace cinter::optim
