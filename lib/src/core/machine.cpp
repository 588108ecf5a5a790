#include "canter/core/machine.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "core/os.hpp"

namespace canter {
namespace {

/// The folders of this process's control groups and of all above them, since each may set a limit.
/// Version 1 has a tree for each controller, and version 2 one for all.
std::vector<std::filesystem::path> control_groups(const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream list("/proc/self/cgroup");
  for (std::string number, names, path; std::getline(list, number, ':') &&
                                        std::getline(list, names, ':') &&
                                        std::getline(list, path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos)
      continue;
    folders.push_back(std::filesystem::path("/sys/fs/cgroup") / (names.empty() ? "" : controller));
    for (const auto& part : std::filesystem::path(path).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

/// A limit that is missing, "max" or -1 is none.
double limit_in(const std::filesystem::path& file) {
  double limit = 0;
  return std::ifstream(file) >> limit && limit > 0 ? limit : HUGE_VAL;
}

double quota_in_cores() {
  double cores = HUGE_VAL;
  for (const auto& folder : control_groups("cpu")) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return cores;
}

}  // namespace

int usable_cores() {
  static const double quota = quota_in_cores();  // asked at each pass of libtorch's
  return static_cast<int>(std::clamp<double>(os::allowed_cores(), 1, quota));
}

MemoryLimit usable_memory() {
  MemoryLimit least{.bytes = os::physical_memory(), .source = "this machine has"};
  const auto lower_to = [&](double bytes, std::string_view source) {
    if (bytes < least.bytes) least = {.bytes = bytes, .source = source};
  };
  for (const auto& folder : control_groups("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"})
      lower_to(limit_in(folder / name), "this process's control group allows");
  }
  lower_to(os::address_space_limit(), "this process's RLIMIT_AS allows");
  return least;
}

}  // namespace canter
