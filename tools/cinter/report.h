#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/str_format.h"
#include "tools/cinter/progress.h"

// Small pieces that the commands' reports share.
namespace cinter::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Prints to standard output, in place of the progress line.
template <class... Args>
void Print(const absl::FormatSpec<Args...>& format, const Args&... args) {
  HideProgress();
  absl::PrintF(format, args...);
}

// Prints a line of cinter's own to standard error.
void Say(const std::string& message);

inline constexpr double kMebibyte = 1 << 20;

std::string FormatTime(double seconds);  // As in "12.3 ms".
std::string FormatBytes(int64_t bytes);  // As in "1.50 MiB".
// As in "1 step" and "3 steps".
std::string Count(int64_t count, const std::string& noun);
// Text from a model, with the control characters that could steer a terminal escaped.
std::string Printable(const std::string& text);
// The first `most` names, and how many more there are.
std::string JoinNames(std::span<const std::string> names, size_t most = SIZE_MAX);

}  // namespace cinter::cli
