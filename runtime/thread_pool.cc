#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"
#include "runtime/cpu_count.h"

namespace cinter::runtime {
namespace {

// How often an idle worker polls, at about 20 ns each, before it offers its processor to others. It
// can afford to lose its turn, since nothing waits for it.
constexpr int kWorkerPolls = 4096;
// How often the caller polls between two looks at whether the worker that it waits for is running.
constexpr int kCallerPolls = 1024;
// How long a free worker stays awake for the next run.
constexpr std::chrono::microseconds kLinger(1000);

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Whether `ready` comes true within `polls` tries.
template <class Condition>
bool Spin(int polls, const Condition& ready) {
  for (; polls > 0; --polls) {
    if (ready()) return true;
    Pause();
  }
  return false;
}

int64_t NanosecondsOn(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

void Worker::Join() {
  State seen = state_.load(std::memory_order_acquire);
  if (seen == State::kInvited && state_.compare_exchange_strong(seen, State::kIdle)) return;
  const auto done = [this] { return state_.load(std::memory_order_acquire) == State::kIdle; };
  for (int64_t spent = -1; !Spin(kCallerPolls, done);) {
    const int64_t before = std::exchange(spent, NanosecondsOn(cpu_clock_));
    if (spent != before) continue;
    // The worker has lost its processor. If this thread sleeps, the system can give it this one.
    State working = State::kWorking;
    if (state_.compare_exchange_strong(working, State::kAwaited)) state_.wait(State::kAwaited);
  }
}

void Worker::AwaitInvitation() {
  using Clock = std::chrono::steady_clock;
  const auto invited = [this] { return state_.load(std::memory_order_relaxed) == State::kInvited; };
  if (Spin(kWorkerPolls, invited)) return;
  for (auto bedtime = Clock::now() + kLinger; !invited(); std::this_thread::yield()) {
    if (Clock::now() < bedtime) continue;
    // A held worker never sleeps, so an invitation need not wake anyone.
    Lease free = Lease::kFree;
    if (lease_.compare_exchange_strong(free, Lease::kAsleep)) lease_.wait(Lease::kAsleep);
    bedtime = Clock::now() + kLinger;
  }
}

void Worker::Serve() {
  pthread_setname_np(pthread_self(), "cinter");
  pthread_getcpuclockid(pthread_self(), &cpu_clock_);
  femode_t float_mode{};
  fegetmode(&float_mode);
  while (true) {
    AwaitInvitation();
    State invited = State::kInvited;
    if (!state_.compare_exchange_strong(invited, State::kWorking)) continue;
    if (std::memcmp(&float_mode, &job.float_mode, sizeof(float_mode)) != 0) {
      float_mode = job.float_mode;
      fesetmode(&float_mode);
    }
    job.run(*this);
    // On x86 this is a locked exchange, which also drains the kernel's streaming stores.
    if (state_.exchange(State::kIdle) == State::kAwaited) state_.notify_one();
  }
}

ThreadPool::ThreadPool() : cpus_(UsableCpus()) {}

ThreadPool& ThreadPool::Shared() {
  // Never destroyed: its threads run until the process ends.
  static ThreadPool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
    return new ThreadPool;
  }();
  return *pool;
}

void ThreadPool::Staff(std::vector<Worker*>& crew, int threads) {
  const int room = std::max(cpus_, threads);
  const auto too_few = [&] { return crew.size() + 1 < threads && busy_ < room; };
  const auto too_many = [&] { return !crew.empty() && busy_ > room; };
  if (!too_few() && !too_many()) return;
  const std::scoped_lock lock(mutex_);
  while (too_few()) crew.push_back(Borrow());
  while (too_many()) TakeBackLast(crew);
}

void ThreadPool::Leave(std::vector<Worker*>& crew) {
  while (!crew.empty()) TakeBackLast(crew);
  --busy_;
}

Worker* ThreadPool::Borrow() {
  for (const std::unique_ptr<Worker>& worker : workers_) {
    if (worker->lease_ == Worker::Lease::kHeld) continue;
    if (worker->lease_.exchange(Worker::Lease::kHeld) == Worker::Lease::kAsleep) {
      worker->lease_.notify_one();
    }
    ++busy_;
    return worker.get();
  }
  auto worker = std::make_unique<Worker>();
  try {
    std::thread(&Worker::Serve, worker.get()).detach();
  } catch (const std::system_error& error) {
    Fail("cannot start a thread: ", error.what());
  }
  ++busy_;
  return workers_.emplace_back(std::move(worker)).get();
}

void ThreadPool::TakeBackLast(std::vector<Worker*>& crew) {
  crew.back()->lease_.store(Worker::Lease::kFree, std::memory_order_release);
  crew.pop_back();
  --busy_;
}

}  // namespace cinter::runtime
