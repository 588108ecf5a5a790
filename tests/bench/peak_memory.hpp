#pragma once

#include <fmt/format.h>

#include <fstream>
#include <string>

inline void print_peak_memory() {
  // Not getrusage, whose peak includes that of the process that started this one.
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) fmt::print("megabytes {}\n", std::stod(line.substr(6)) / 1000);
  }
}
