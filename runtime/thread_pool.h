#pragma once

#include <atomic>
#include <cfenv>
#include <cstdint>
#include <ctime>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/memory.h"
#include "runtime/task_range.h"

namespace cinter::runtime {

class Team;
struct Loop;

// Processors fetch cache lines in pairs.
inline constexpr int kFalseSharingBytes = 128;

// A thread of the pool. While a team holds it, it spins on its own cache line, which carries all
// that a hand-off needs.
class Worker {
 public:
  struct Job {
    void (*run)(Worker& worker) = nullptr;
    Team* team = nullptr;
    const Loop* loop = nullptr;
    int self = 0;
    int members = 0;
    femode_t float_mode{};  // The caller's, so that results do not depend on who runs a task.
  };

  // Offers `job`. A plain store, so that offers to many workers overlap.
  void Invite() { state_.store(State::kInvited, std::memory_order_release); }
  // Withdraws the offer if the worker has not taken it up, and else waits until it is done.
  void Join();

  Memory scratch;
  alignas(kFalseSharingBytes) TaskRange range;
  Job job;

 private:
  friend class ThreadPool;
  enum class State : int { kIdle, kInvited, kWorking, kAwaited };
  enum class Lease : int { kFree, kHeld, kAsleep };

  [[noreturn]] void Serve();
  void AwaitInvitation();

  std::atomic<State> state_ = State::kIdle;
  alignas(kFalseSharingBytes) std::atomic<Lease> lease_ = Lease::kHeld;
  clockid_t cpu_clock_ = 0;  // Counts the time for which the worker has run.
};

// The process's workers. It lends them to teams so that callers and workers together keep no more
// threads busy than there are processors, unless one team alone asks for more.
class ThreadPool {
 public:
  // The child of a fork gets a new pool, since it has none of the old one's threads.
  static ThreadPool& Shared();

  // Counts a caller as busy, until Leave, which also takes back its crew.
  void Enter() { ++busy_; }
  void Leave(std::vector<Worker*>& crew);

  // Grows or shrinks the crew of a team of at most `threads` to what the machine has room for.
  // Workers are lent in a fixed order, so a lone caller always gets the same ones.
  void Staff(std::vector<Worker*>& crew, int threads);

 private:
  ThreadPool();

  Worker* Borrow();
  void TakeBackLast(std::vector<Worker*>& crew);

  const int cpus_;
  std::atomic<int> busy_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace cinter::runtime
