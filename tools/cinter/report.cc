#include "tools/cinter/report.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/error.h"

namespace cinter::cli {

void Say(const std::string& message) {
  HideProgress();
  absl::FPrintF(stderr, "cinter: %s\n", Printable(message));
}

std::string FormatTime(double seconds) {
  if (seconds < 1e-3) return absl::StrFormat("%.2f us", seconds * 1e6);
  if (seconds < 1) return absl::StrFormat("%.2f ms", seconds * 1e3);
  return absl::StrFormat("%.2f s", seconds);
}

std::string FormatBytes(int64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (bytes < 1024) return Str(bytes, " B");
  if (amount < kMebibyte) return absl::StrFormat("%.1f KiB", amount / 1024);
  return absl::StrFormat("%.2f MiB", amount / kMebibyte);
}

std::string Count(int64_t count, const std::string& noun) {
  return Str(count, " ", noun, count == 1 ? "" : "s");
}

std::string Printable(const std::string& text) {
  std::string safe;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c) && c != '\n') {
      absl::StrAppendFormat(&safe, "\\x%02x", c);
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string JoinNames(std::span<const std::string> names, size_t most) {
  const size_t shown = std::min(names.size(), most);
  const std::string text = Printable(absl::StrJoin(names.first(shown), ", "));
  return shown == names.size() ? text : Str(text, " and ", names.size() - shown, " more");
}

}  // namespace cinter::cli
