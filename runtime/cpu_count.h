#pragma once

#include <optional>
#include <string>

namespace cinter::runtime {

// The number of processors in the calling thread's affinity mask.
int AllowedCpus();

// How many of those it may keep busy: fewer if a cgroup's quota says so.
int UsableCpus();

// The tightest CPU quota, rounded up, of the cgroups that `membership` lists and of their parents.
// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
std::optional<int> CgroupCpuQuota(const std::string& membership, const std::string& mount);

}  // namespace cinter::runtime
