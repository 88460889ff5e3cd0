#include "runtime/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"

namespace cinter::runtime {
namespace {

// Where there is no limit, version 2 writes "max" and version 1 writes -1.
std::optional<int> QuotaOf(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(folder + "/cpu.max") >> quota >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

}  // namespace

std::optional<int> CgroupCpuQuota(const std::string& membership, const std::string& mount) {
  std::optional<int> tightest;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // "ID:CONTROLLERS:PATH". Version 2 lists no controllers, and has no folder for each.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;

    std::string folder = mount + "/" + fields[1];
    for (const auto part : absl::StrSplit(fields[2], '/')) {
      folder += "/" + std::string(part);
      const std::optional<int> quota = QuotaOf(folder);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

int AllowedCpus() {
  std::array<cpu_set_t, 8> mask{};  // Linux allows 8192 processors, and one set holds 1024.
  sched_getaffinity(0, sizeof(mask), mask.data());
  return std::max(CPU_COUNT_S(sizeof(mask), mask.data()), 1);
}

int UsableCpus() {
  const int cpus = AllowedCpus();
  return std::min(cpus, CgroupCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus));
}

}  // namespace cinter::runtime
