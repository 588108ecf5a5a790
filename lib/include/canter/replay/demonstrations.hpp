#pragma once

#include <filesystem>
#include <vector>

#include "canter/replay/trajectory.hpp"

namespace canter {

/// Episodes to learn from, with the spaces that they were played in. They are always valid.
class Demonstrations {
 public:
  /// Refuses none at all, or a wrong observation, action or reward, with its episode and step.
  Demonstrations(EnvSpec spec, std::vector<Trajectory> episodes);

  static Demonstrations load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path, const WarningHandler& warn = print_warning) const;

  const EnvSpec& spec() const { return spec_; }
  const std::vector<Trajectory>& episodes() const& { return episodes_; }
  std::vector<Trajectory> episodes() && { return std::move(episodes_); }

  /// Throws unless a learner made for `spec` can train on them.
  void check_fits(const EnvSpec& spec) const;
  /// For demonstrations that fit: a sentence, if some of their actions are well outside its Boxes.
  std::optional<std::string> out_of_bounds(const EnvSpec& spec) const;

  /// Saved with them, for whoever made them. Python notes the wrappers there.
  Json notes;

 private:
  EnvSpec spec_;
  std::vector<Trajectory> episodes_;
};

}  // namespace canter
