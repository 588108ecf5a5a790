#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "canter/core/paths.hpp"
#include "canter/run/checkpoint.hpp"

namespace canter {

/// Policies under labels, as the files "<label>.safetensors" of one folder.
class Snapshots {
 public:
  explicit Snapshots(const std::filesystem::path& folder) : folder_(expand_home(folder)) {}

  void save(const std::string& label, Learner& learner) const;
  std::unique_ptr<Policy> load(const std::string& label,
                               const NetworkFactory& factory = native_factory()) const;

  /// Sorted.
  std::vector<std::string> labels() const;

  /// Makes the folder too.
  std::filesystem::path path_to_write(const std::string& label) const;

  std::filesystem::path path_to_read(const std::string& label) const;

 private:
  static constexpr const char* extension = ".safetensors";

  std::filesystem::path folder_;
};

}  // namespace canter
