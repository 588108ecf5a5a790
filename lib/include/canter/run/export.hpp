#pragma once

#include <filesystem>
#include <string>

#include "canter/env/policy.hpp"

namespace canter {

struct ExportOptions {
  std::string name = "policy";  ///< of the namespace
  int agent = 0;                ///< whose policy it is, where there are several
};

/// One C++17 header that plays a built-in policy, with its normalisation and masks. It uses
/// the standard library alone, and allocates nothing. Its own comments say how to call it.
std::string generate_header(const Policy& policy, const ExportOptions& options = {});

/// Writes that, atomically.
void export_header(const std::filesystem::path& path, const Policy& policy,
                   const ExportOptions& options = {});

}  // namespace canter
