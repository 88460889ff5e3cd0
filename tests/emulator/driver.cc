// The functions of the CUDA driver and of the HIP runtime, with the rules that their documentation
// gives.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "tests/emulator/device.h"

namespace cinter::emulator {
namespace {

using Work = std::function<void()>;

struct Graph {
  std::vector<Work> work;
};
struct GraphInstance : Graph {};

struct Stream {
  std::deque<Work> queue;
  std::optional<Failure> failure;
  std::optional<Graph> capture;
};

struct Event {
  std::shared_ptr<std::optional<std::chrono::steady_clock::time_point>> time;
};

std::mutex mutex;
bool is_initialized = false;
int the_context = 0;
thread_local int context_depth = 0;
thread_local Stream* capturing = nullptr;
thread_local char last_message[1024];

Settings SettingsFromEnvironment() {
  Settings chosen;
  if (const char* name = std::getenv("CINTER_EMULATOR_ARCH")) {
    (name[0] == 's' ? chosen.cuda_architecture : chosen.hip_architecture) = name;
  }
  if (const char* flag = std::getenv("CINTER_EMULATOR_LIBRARIES")) {
    chosen.has_libraries = flag[0] != '0';
  }
  if (const char* seed = std::getenv("CINTER_EMULATOR_SEED")) chosen.seed = std::stoull(seed);
  return chosen;
}

void RequireNoCapture() { Require(capturing == nullptr, "a capture forbids this call"); }

void RunNext(Stream& stream) {
  const Work work = std::move(stream.queue.front());
  stream.queue.pop_front();
  try {
    work();
  } catch (const Failure& failure) {
    stream.failure = failure;
    stream.queue.clear();
  }
}

// Other streams get their turns in between, so work that they share shows.
void Synchronize(void* handle) {
  RequireNoCapture();
  Stream& stream = Handles<Stream>::Get(handle);
  while (!stream.queue.empty()) {
    for (Stream* any : Handles<Stream>::All()) {
      if (!any->queue.empty()) RunNext(*any);
    }
    mutex.unlock();
    std::this_thread::yield();
    mutex.lock();
  }
  if (const auto failure = std::exchange(stream.failure, std::nullopt)) throw Failure(*failure);
}

void Copy(void* to, bool to_device, const void* from, bool from_device, size_t bytes,
          void* stream) {
  RequireNoCapture();
  Require(IsDeviceAddress(to) == to_device && IsDeviceAddress(from) == from_device,
          "a copy must go the way that its name says");
  ++counters().copies;
  Enqueue(stream, [=] {
    std::memcpy(to_device ? Resolve(to, bytes).data() : to,
                from_device ? Resolve(from, bytes).data() : from, bytes);
  });
}

int GetAttribute(bool is_hip, int attribute) {
  if (attribute == (is_hip ? 63 : 16)) return settings().multiprocessors;
  if (attribute == (is_hip ? 10 : 95)) return 1;  // It launches cooperatively.
  Require(!is_hip && (attribute == 75 || attribute == 76), "an attribute must be known");
  const int capability = std::stoi(settings().cuda_architecture.substr(3));
  return attribute == 75 ? capability / 10 : capability % 10;
}

void Launch(bool is_hip, bool cooperative, void* handle, std::array<unsigned, 3> blocks,
            std::array<unsigned, 3> threads, unsigned shared_bytes, void* stream,
            void** parameters) {
  if (settings().launches_until_failure-- == 0) throw Failure{kLaunchFailed, "a planned failure"};
  const auto& function = *static_cast<Module::Function*>(handle);
  const bool has_wide_warps = is_hip && settings().hip_architecture.starts_with("gfx9");
  GridLaunch launch = {.name = function.name,
                       .entry = &EntryOf(function, TheMachine()),
                       .shared_bytes = static_cast<int>(shared_bytes),
                       .warp_size = has_wide_warps ? 64 : 32,
                       .cooperative = cooperative};
  for (int axis = 0; axis < 3; ++axis) {
    Require(blocks[axis] >= 1 && blocks[axis] <= (axis == 0 ? 0x7FFFFFFF : 0xFFFF),
            "a grid must be within the device's limits");
    Require(threads[axis] >= 1 && threads[axis] <= (axis == 2 ? 64 : 1024),
            "a block must be within the device's limits");
    launch.blocks[axis] = static_cast<int>(blocks[axis]);
    launch.threads[axis] = static_cast<int>(threads[axis]);
  }
  Require(threads[0] * threads[1] * threads[2] <= std::min(function.most_threads, 1024),
          "a block must be within its kernel's launch bounds");
  Require(shared_bytes <= 48 << 10, "more than 48 KiB of shared memory must be asked for first");
  if (cooperative) {
    counters().last_cooperative_blocks = int64_t{blocks[0]} * blocks[1] * blocks[2];
    Require(counters().last_cooperative_blocks <=
                settings().multiprocessors * settings().blocks_per_multiprocessor,
            "all blocks of a cooperative launch must fit on the device");
    Require(!is_hip || capturing == nullptr, "HIP may not capture a cooperative launch");
  }
  for (int i = 0; i < launch.entry->parameters; ++i) {
    launch.words.push_back(*static_cast<const long long*>(parameters[i]));
  }
  ++counters().launches;
  Enqueue(stream, [launch, module = function.module] {
    if (!Handles<Module>::All().contains(module)) Fault("a kernel's module has been unloaded");
    RunGrid(launch);
  });
}

void BeginCapture(void* handle, int mode) {
  RequireNoCapture();
  Require(mode == 1, "a capture must not hinder other threads");
  capturing = &Handles<Stream>::Get(handle);
  capturing->capture.emplace();
}

Graph* EndCapture(void* handle) {
  Require(capturing == handle, "a capture must end on the thread that began it");
  Graph graph = *std::exchange(std::exchange(capturing, nullptr)->capture, std::nullopt);
  if (settings().spoils_captures) throw Failure{kCaptureInvalidated, "the capture was spoiled"};
  return Handles<Graph>::Add(std::move(graph));
}

void RecordEvent(void* handle, void* stream) {
  RequireNoCapture();
  auto& time = Handles<Event>::Get(handle).time;
  time = std::make_shared<decltype(Event::time)::element_type>();
  Enqueue(stream, [time] { *time = std::chrono::steady_clock::now(); });
}

float ElapsedTime(void* start, void* end) {
  const auto time_of = [](void* handle) {
    const Event& event = Handles<Event>::Get(handle);
    Require(event.time && *event.time, "an event must have happened", kNotReady);
    return **event.time;
  };
  return std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
}

int Describe(const char** text) {
  *text = last_message;
  return 0;
}

}  // namespace

Settings& settings() {
  static auto& chosen = *new Settings(SettingsFromEnvironment());
  return chosen;
}

Counters& counters() {
  static auto& counts = *new Counters();
  return counts;
}

void Require(bool condition, const char* rule, int status) {
  if (condition) return;
  ++counters().broken_rules;
  throw Failure{status, rule};
}

int Serve(const std::function<void()>& call) {
  const std::scoped_lock lock(mutex);
  try {
    Require(is_initialized, "the driver must be initialised first", kNotInitialized);
    call();
    return 0;
  } catch (const Failure& failure) {
    std::snprintf(last_message, sizeof(last_message), "%s", failure.message.c_str());
    return failure.status;
  }
}

void RequireContext() { Require(context_depth > 0, "a context must be current", kInvalidContext); }

void Enqueue(void* handle, std::function<void()> work) {
  Stream& stream = Handles<Stream>::Get(handle);
  if (stream.capture) {
    stream.capture->work.push_back(std::move(work));
  } else if (!stream.failure) {
    stream.queue.push_back(std::move(work));
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CINTER_DEFINE_BOTH(cuda_name, hip_name, parameters, ...)                       \
  CINTER_DEFINE(cuda_name, parameters, [[maybe_unused]] constexpr bool kIsHip = false; \
                RequireContext(); __VA_ARGS__)                                         \
  CINTER_DEFINE(hip_name, parameters, [[maybe_unused]] constexpr bool kIsHip = true; __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

CINTER_EXPORT int cuInit(unsigned flags) {
  const std::scoped_lock lock(mutex);
  is_initialized = true;
  return flags == 0 ? 0 : kInvalidValue;
}
// NVRTC calls this, without checking that it exists, in whatever driver it finds.
CINTER_EXPORT int cuGetExportTable(const void**, const void*) { return kInvalidValue; }
CINTER_EXPORT int hipInit(unsigned flags) { return cuInit(flags); }
CINTER_EXPORT int cuGetErrorString(int, const char** text) { return Describe(text); }
CINTER_EXPORT int hipDrvGetErrorString(int, const char** text) { return Describe(text); }

// clang-format off
CINTER_DEFINE(cuDeviceGet, (int* device, int ordinal), *device = ordinal;
              Require(ordinal == 0, "there is one device"))
CINTER_EXPORT int hipDeviceGet(int* device, int ordinal) { return cuDeviceGet(device, ordinal); }
CINTER_DEFINE(hipGetDevice, (int* ordinal), *ordinal = 0)
CINTER_DEFINE(hipSetDevice, (int ordinal), Require(ordinal == 0, "there is one device"))
CINTER_DEFINE(hipGetDevicePropertiesR0600, (char* properties, int),
              std::snprintf(properties + 1160, 256, "%s:xnack-", settings().hip_architecture.c_str()))
CINTER_DEFINE(cuDevicePrimaryCtxRetain, (void** context, int), *context = &the_context)
CINTER_DEFINE(cuCtxPushCurrent_v2, (void* context),
              Require(context == &the_context, "a context must be live"); ++context_depth)
CINTER_DEFINE(cuCtxPopCurrent_v2, (void** context),
              RequireContext(); --context_depth; *context = &the_context)
CINTER_DEFINE_BOTH(cuDeviceGetAttribute, hipDeviceGetAttribute, (int* value, int attribute, int),
                   *value = GetAttribute(kIsHip, attribute))

CINTER_DEFINE_BOTH(cuMemAlloc_v2, hipMalloc, (void** address, size_t bytes),
                   RequireNoCapture(); *address = Allocate(bytes))
CINTER_DEFINE_BOTH(cuMemFree_v2, hipFree, (void* address), RequireNoCapture(); Free(address))
CINTER_DEFINE_BOTH(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,
                   (void* to, const void* from, size_t bytes, void* stream),
                   Copy(to, true, from, false, bytes, stream))
CINTER_DEFINE_BOTH(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync,
                   (void* to, const void* from, size_t bytes, void* stream),
                   Copy(to, false, from, true, bytes, stream))
CINTER_DEFINE_BOTH(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync,
                   (void* to, const void* from, size_t bytes, void* stream),
                   Copy(to, true, from, true, bytes, stream))
CINTER_DEFINE_BOTH(cuMemsetD8Async, hipMemsetD8Async,
                   (void* to, unsigned char value, size_t bytes, void* stream),
                   ++counters().fills;
                   Enqueue(stream, [=] { std::memset(Resolve(to, bytes).data(), value, bytes); }))

CINTER_DEFINE_BOTH(cuStreamCreate, hipStreamCreateWithFlags, (void** stream, unsigned flags),
                   Require(flags == 1, "a stream must not wait for the default one");
                   *stream = Handles<Stream>::Add({}))
CINTER_DEFINE_BOTH(cuStreamDestroy_v2, hipStreamDestroy, (void* stream),
                   Require(Handles<Stream>::Get(stream).queue.empty(), "work must be waited for");
                   Handles<Stream>::Remove(stream))
CINTER_DEFINE_BOTH(cuStreamSynchronize, hipStreamSynchronize, (void* stream), Synchronize(stream))

CINTER_DEFINE_BOTH(cuEventCreate, hipEventCreateWithFlags, (void** event, unsigned flags),
                   Require(flags == 0, "an event must keep time"); *event = Handles<Event>::Add({}))
CINTER_DEFINE_BOTH(cuEventDestroy_v2, hipEventDestroy, (void* event), Handles<Event>::Remove(event))
CINTER_DEFINE_BOTH(cuEventRecord, hipEventRecord, (void* event, void* stream),
                   RecordEvent(event, stream))
CINTER_DEFINE_BOTH(cuEventElapsedTime, hipEventElapsedTime, (float* time, void* start, void* end),
                   *time = ElapsedTime(start, end))

CINTER_DEFINE(cinterModuleLoadSource, (void** module, const char* source),
              RequireNoCapture(); *module = Handles<Module>::Add({source}))
CINTER_DEFINE_BOTH(cuModuleLoadData, hipModuleLoadData, (void**, const void*),
                   Require(false, "the emulator takes source alone", kInvalidImage))
CINTER_DEFINE_BOTH(cuModuleUnload, hipModuleUnload, (void* module), Handles<Module>::Remove(module))
CINTER_DEFINE_BOTH(cuModuleGetFunction, hipModuleGetFunction,
                   (void** function, void* module, const char* name),
                   *function = FindFunction(Handles<Module>::Get(module), name))
CINTER_DEFINE_BOTH(cuOccupancyMaxActiveBlocksPerMultiprocessor,
                   hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,
                   (int* blocks, void*, int, size_t), *blocks = settings().blocks_per_multiprocessor)
CINTER_DEFINE_BOTH(cuLaunchKernel, hipModuleLaunchKernel,
                   (void* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                    unsigned bz, unsigned shared, void* stream, void** parameters, void** extra),
                   Require(extra == nullptr, "arguments must be given in one way");
                   Launch(kIsHip, false, function, {gx, gy, gz}, {bx, by, bz}, shared, stream, parameters))
CINTER_DEFINE_BOTH(cuLaunchCooperativeKernel, hipModuleLaunchCooperativeKernel,
                   (void* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                    unsigned bz, unsigned shared, void* stream, void** parameters),
                   Launch(kIsHip, true, function, {gx, gy, gz}, {bx, by, bz}, shared, stream, parameters))

CINTER_DEFINE_BOTH(cuStreamBeginCapture_v2, hipStreamBeginCapture, (void* stream, int mode),
                   BeginCapture(stream, mode))
CINTER_DEFINE_BOTH(cuStreamEndCapture, hipStreamEndCapture, (void* stream, void** graph),
                   *graph = nullptr; *graph = EndCapture(stream))
CINTER_DEFINE_BOTH(cuGraphDestroy, hipGraphDestroy, (void* graph), Handles<Graph>::Remove(graph))
CINTER_DEFINE_BOTH(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,
                   (void** instance, void* graph, unsigned long long),
                   *instance = Handles<GraphInstance>::Add({Handles<Graph>::Get(graph)}))
CINTER_DEFINE_BOTH(cuGraphExecDestroy, hipGraphExecDestroy, (void* instance),
                   Handles<GraphInstance>::Remove(instance))
CINTER_DEFINE_BOTH(cuGraphLaunch, hipGraphLaunch, (void* instance, void* stream),
                   ++counters().graph_launches;
                   for (const Work& work : Handles<GraphInstance>::Get(instance).work) Enqueue(stream, work))
// clang-format on

}  // namespace cinter::emulator
