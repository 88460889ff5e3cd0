#include "tools/cinter/progress.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "tools/cinter/report.h"

namespace cinter::cli {
namespace {

constexpr std::chrono::milliseconds kPatience(1000);
constexpr std::chrono::milliseconds kRedrawEvery(200);

class ProgressLine {
 public:
  ProgressLine() {
    if (isatty(STDERR_FILENO) != 0) {
      painter_ = std::jthread([this](const std::stop_token& stop) { Paint(stop); });
    }
  }

  // An empty activity hides the line.
  void Set(std::string activity) {
    const std::scoped_lock lock(mutex_);
    activity_ = std::move(activity);
    if (activity_.empty() && std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  void Paint(const std::stop_token& stop) {
    std::condition_variable_any alarm;
    std::unique_lock lock(mutex_);
    const auto stopped = [&] { return stop.stop_requested(); };
    for (auto pause = kPatience; !alarm.wait_for(lock, stop, pause, stopped);
         pause = kRedrawEvery) {
      if (activity_.empty()) continue;
      absl::FPrintF(stderr, "\rcinter: %s, %.0f s\x1b[K", activity_, since_start_.seconds());
      is_drawn_ = true;
    }
  }

  const Stopwatch since_start_;
  std::mutex mutex_;
  std::string activity_;
  bool is_drawn_ = false;
  std::jthread painter_;
};

ProgressLine& Line() {
  static ProgressLine line;
  return line;
}

}  // namespace

void ShowProgress(std::string activity) { Line().Set(std::move(activity)); }
void HideProgress() { Line().Set(""); }

}  // namespace cinter::cli
