#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cinter/cancelled.h"
#include "cinter/dtype.h"
#include "cinter/error.h"
#include "cinter/tensor.h"

namespace cinter {

// An input or output as the model declares it.
struct TensorInfo {
  struct Dim {
    std::optional<int64_t> size;  // Empty if it may vary.
    std::string name;             // As in "batch". May be empty.
  };

  std::string name;
  DType dtype = DType::kFloat32;
  std::optional<std::vector<Dim>> shape;  // Empty if even the rank is unknown.
  bool has_default = false;               // An input that a call may leave out.
  // The name of an element type that DType lacks, such as "float8e5m2" or "int4". The tensor is
  // then uint8, with the bits of one element in each byte.
  std::string encoding;
};

// The type and shape, as in "float32[batch, 384]".
std::string Describe(const TensorInfo& info);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using Inputs = std::vector<NamedTensor>;

struct SessionOptions {
  // "cpu", "cuda" or "hip". If empty, the device of the saved program or of `arch`: for an ONNX
  // file, the CPU unless `arch` names a GPU.
  std::string device;
  // The most threads that one call uses, its own included. 0 stands for the number of processors
  // that the affinity mask and the cgroup's quota allow. It never uses more than the mask has.
  int threads = 0;
  // The instructions that kernels may use: "host", "x86-64", "x86-64-v3", "x86-64-v4", "armv8-a",
  // or a GPU's architecture, such as "sm_90" or "gfx942". "host" is that of the device at hand.
  std::string arch = "host";
  // How many compiled variants to keep. Beyond that the least recently used goes.
  int max_variants = 16;
  // If set, is told as each kernel of a compilation is ready: by any thread, but one at a time.
  std::function<void(int done, int total)> on_progress;
};

struct RunOptions {
  // If set, the calling thread asks it before each kernel and each round of a loop, and on a GPU
  // before the run. Once it answers true, the call throws Cancelled.
  std::function<bool()> should_stop;
};

// One step of a call: the launch of one fusion group's kernel.
struct StepProfile {
  std::string name;
  std::string kernel;  // Equal groups share one.
  std::vector<std::string> nodes;
  int64_t bytes = 0;       // Of the buffers that it is given, whether or not it reads them whole.
  int64_t operations = 0;  // Arithmetic ones. A multiply-add counts as two.
  double median_seconds = 0;
};

// What serves a call.
struct ProgramStats {
  int steps = 0;
  int kernels = 0;  // The distinct kernels of those steps.
  int64_t arena_bytes = 0;
};

// A model, ready to run. The first call compiles it, for that call's sizes and nearly all others.
// A call that breaks an assumption of the compiled code, such as that two sizes are equal,
// compiles another variant.
//
// Every method is safe to call from many threads at once. Bad input throws Error, after which the
// Session is as usable as before.
class Session {
 public:
  // Opens an ONNX or Paddle model, or a program saved by CompileToFile. Throws Error for a bad file
  // or option, or with a list of all that the model needs and cinter lacks.
  explicit Session(const std::string& model_path, const SessionOptions& options = {});
  ~Session();

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  std::string_view device() const;

  // Returns new tensors, in the order of outputs(). Inputs on the session's device are read in
  // place, and those on the CPU are copied there. The results are on the CPU if all inputs are.
  std::vector<Tensor> Run(const Inputs& inputs) const;

  // Writes into `outputs`, which is empty or has one tensor for each output. A tensor of the right
  // type and shape is written in place. Any other is Reset if it owns its memory, and refused if
  // it borrows. No output may overlap an input or another output.
  //
  // A call with sizes that were seen lately, into outputs that fit, allocates nothing, unless the
  // model has loops, or branches or sizes that depend on data.
  void Run(const Inputs& inputs, std::vector<Tensor>& outputs,
           const RunOptions& options = {}) const;

  // Does the same, and returns the seconds that the kernels took, with the gaps between them. On a
  // GPU they are measured by its own clock, and copies to and from it are left out.
  double TimeRun(const Inputs& inputs, std::vector<Tensor>& outputs) const;

  // Runs the call `runs` times after a first one, and times each step.
  std::vector<StepProfile> Profile(const Inputs& inputs, int runs = 10) const;

  // Compiles for the call if need be. It runs the call only if data decide which code that needs.
  ProgramStats Prepare(const Inputs& inputs, const RunOptions& options = {}) const;

  // How many variants have been compiled so far.
  int64_t compilations() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Compiles the model for these calls and all others that pass the same guards, and saves the
// program with its weights. Most models need one call; a decoder needs one with an empty cache and
// one with a filled cache. Where data decide a branch, a count or a loop's end, the calls are run,
// and the other outcomes are compiled too.
//
// `options.arch` may name a processor or GPU that is not present. A Session on the file compiles
// nothing, and refuses a call that fails the guards. The file holds machine code: trust it as you
// would a shared library.
ProgramStats CompileToFile(const std::string& model_path, const std::vector<Inputs>& calls,
                           const std::string& output_path, const SessionOptions& options = {});

}  // namespace cinter
