#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "canter/env/actions.hpp"

namespace canter {

/// Between the environment's actions and those that a policy samples. A sampled choice counts from
/// 0. A sampled number u stands for centre + radius * u, so that [-1, 1] is a range's bounds.
class ActionScale {
 public:
  using Part = ActionLayout::Part;

  /// Unless it is to `normalize`, a sampled number is the environment's own.
  ActionScale(const Space& space, bool normalize);

  const ActionLayout& layout() const { return layout_; }
  /// Of the ranges.
  std::span<const double> centres() const { return centres_; }
  std::span<const double> radii() const { return radii_; }

  /// A part of a sample in the environment's units, but neither clipped nor rounded.
  double number(const Part& part, std::span<const float> sampled) const {
    const Index range = part.column - layout_.n_choices();
    return range < 0 ? part.low + sampled[part.column]
                     : centres_[range] + radii_[range] * sampled[part.column];
  }

  /// Sets a row's action to the one in the space that is nearest to the sample.
  void set_action(std::span<const float> sampled, Actions& actions, int row) const {
    for (Index i = 0; const Part& part : layout_.parts()) {
      const double exact = number(part, sampled);
      actions.set_number(row, i++, part.is_choice() ? exact : part.nearest(exact));
    }
  }

  /// The reverse.
  void as_sampled(Action action, std::span<float> sampled) const {
    for (Index i = 0; const Part& part : layout_.parts())
      sampled[part.column] = sample_of(part, action[i++]);
  }
  float sample_of(const Part& part, double number) const {
    const Index range = part.column - layout_.n_choices();
    return static_cast<float>(range < 0 ? number - part.low
                                        : (number - centres_[range]) / radii_[range]);
  }

  /// Whether a row that was read from a file is a sample.
  bool is_sample(std::span<const float> sampled) const;

  /// A sample's log-density is its action's plus this.
  float log_volume() const;

  void persist(const Archive& archive);

 private:
  ActionLayout layout_;
  std::vector<double> centres_;
  std::vector<double> radii_;
};

}  // namespace canter
