// Reading the limits of cgroup versions 1 and 2 from their usual place, /sys/fs/cgroup.
//
// A group is bound by its ancestors too, so the least limit on the way up counts. Files that do not
// exist are no limit. That also serves a container that is told its group's path on the host, but
// has that group mounted as the top.
#include "runtime/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace gpugraph {
namespace {

using std::filesystem::path;

// Infinite where there is no limit.
struct CgroupLimits {
  double memory_bytes = INFINITY;
  double cores = INFINITY;
};

// The next number in the file. "max", -1 and a missing file all mean no limit.
double read_limit(std::istream &file) {
  double limit = 0;
  return file >> limit && limit > 0 ? limit : INFINITY;
}

// A group may run for `quota` microseconds in each `period`.
double read_cores(std::istream &quota, std::istream &period) {
  double allowed = 0, elapsed = 0;
  return quota >> allowed && period >> elapsed && allowed > 0 ? allowed / elapsed : INFINITY;
}

void apply_group(const path &folder, CgroupLimits &limits) {
  std::ifstream both(folder / "cpu.max");
  std::ifstream quota(folder / "cpu.cfs_quota_us"), period(folder / "cpu.cfs_period_us");
  limits.cores = std::min({limits.cores, read_cores(both, both), read_cores(quota, period)});
  // Past memory.high nothing is killed, but the kernel throttles the whole group.
  for (const char *name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    std::ifstream file(folder / name);
    limits.memory_bytes = std::min(limits.memory_bytes, read_limit(file));
  }
  // In version 1 this line also covers the ancestors that a container cannot see.
  std::ifstream statistics(folder / "memory.stat");
  for (std::string word; statistics >> word;)
    if (word == "hierarchical_memory_limit")
      limits.memory_bytes = std::min(limits.memory_bytes, read_limit(statistics));
}

CgroupLimits cgroup_limits() {
  // Tests lay out both trees under a folder of their own.
  const char *mock = getenv("GPUGRAPH_MOCK_ROOT");  // NOLINT(concurrency-mt-unsafe): one thread yet
  const path root = mock != nullptr ? mock : "/";

  CgroupLimits limits;
  std::ifstream lines(root / "proc/self/cgroup");
  // A line is "number:controllers:path", with no controllers in version 2.
  for (std::string number, controllers, group;
       getline(lines, number, ':') && getline(lines, controllers, ':') && getline(lines, group);) {
    path folder = root / "sys/fs/cgroup" / controllers;
    apply_group(folder, limits);
    for (const path &step : path(group).relative_path()) apply_group(folder /= step, limits);
  }
  return limits;
}

}  // namespace

double cores_allowed() { return cgroup_limits().cores; }

int64_t default_memory_limit(int64_t dedicated_bytes) {
  if (dedicated_bytes > 0) return dedicated_bytes / 5 * 4;
  const auto ram = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return static_cast<int64_t>(std::min(ram, cgroup_limits().memory_bytes) / 4);
}

}  // namespace gpugraph
