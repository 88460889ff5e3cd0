#pragma once

#include <string_view>

// A GPU compiles GpuBuiltins(), GpuLibrary() and then GpuKernel::source. An emulator puts its own
// builtins in place of the first, and may put several sources after the library, each in a
// namespace of its own. All three are C++17 and include nothing. A source looks like this:
//
//   CINTER_KERNEL(256) launch_0(const float* __restrict__ a0, float* a1, i64 s0, i64* status) {
//     const auto x = Bounded(a0, s0 * 4);
//     const auto y = Bounded(a1, s0 * 4);
//     …
//     Store(y, i, Load<Vec<float, 4>>(x, i));
//   }
//   CINTER_ENTRY(launch_0)
namespace cinter::codegen {

// The only way that emitted code reaches the device. Besides the functions of <math.h>, and
// __builtin_memcpy, it defines these:
//
//   CINTER_KERNEL(threads)   What precedes an entry point's name, `void` included.
//   CINTER_ENTRY(name)       Follows an entry point. Nothing on a GPU.
//   CINTER_DEVICE            What precedes any other function.
//
//   int ThreadIdx(int axis), BlockIdx(int axis), GridDim(int axis)      0, 1 or 2 for x, y or z.
//   char* SharedMemory()     The block's dynamic shared memory, aligned to 16 bytes.
//   void SyncThreads()       The block's barrier, which every thread of the block reaches.
//   unsigned ShuffleXor(unsigned value, int mask)
//                            The value of lane `lane ^ mask`. The whole warp makes the call.
//   void ThreadFence()       Orders the thread's accesses for the whole device.
//   unsigned AtomicAdd(unsigned* address, unsigned value)               Both give the old value.
//   unsigned long long AtomicCas(unsigned long long* address, expected, desired)
//   unsigned Poll(const unsigned* address)
//                            Reads a word that another block will change. Other threads may run.
//   float HalfToFloat(unsigned short bits); unsigned short FloatToHalf(float value)
//
//   Bounded(T* data, long long elements)
//                            An array: global, shared or local. Just `data` on a GPU.
//   V Load<V>(array, offset); void Store(array, offset, V value)
//                            The sizeof(V) bytes at an element's offset, aligned to sizeof(V).
//   T* Address(array, offset)   For the atomics and Poll.
std::string_view GpuBuiltins();

// Types and functions that are written in terms of the builtins: i64, Vec, casts, integer division,
// the grid's barrier, the report of a failed check.
std::string_view GpuLibrary();

}  // namespace cinter::codegen
