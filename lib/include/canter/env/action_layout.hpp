#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "canter/core/space.hpp"

namespace canter {

/// An action space as a list of parts, one for each number of an action. A Dict's or a Tuple's go
/// depth first. Masks, distributions, storage and exports all walk this list.
class ActionLayout {
 public:
  /// A choice among `count` integers from `low`, or a range of numbers, whose count is 0. A switch
  /// is a choice between 0 and 1.
  struct Part {
    double low = 0;
    double high = 0;
    int count = 0;
    bool is_whole = true;
    Index column = 0;  ///< in a policy's sample, which has the choices first
    Index output = 0;  ///< of its first logit and mask entry or, after all the logits, of its mean

    bool is_choice() const { return count > 0; }
    /// The largest float is a common way to say "no bound".
    bool is_bounded() const { return low > -1e30 && high < 1e30; }

    /// The nearest number that it may hold.
    double nearest(double value) const {
      return std::clamp(is_whole ? std::nearbyint(value) : value, low, high);
    }
  };

  explicit ActionLayout(const Space& space);

  const Space& space() const { return space_; }
  std::span<const Part> parts() const { return parts_; }
  Index size() const { return std::ssize(parts_); }
  /// An array's own. A Dict's or a Tuple's numbers are one row.
  Shape shape() const { return space_.is_array() ? space_.shape() : Shape{size()}; }
  /// How an action is stored: int32 for choices alone, float32 for such Boxes alone, else float64.
  DType dtype() const { return dtype_; }

  /// Of the choices.
  std::span<const int> counts() const { return counts_; }
  Index n_choices() const { return std::ssize(counts_); }
  Index n_ranges() const { return size() - n_choices(); }
  /// Also the width of a mask.
  Index n_logits() const { return space_.choices(); }
  Index n_outputs() const { return n_logits() + n_ranges(); }

  /// The first choice for which a mask leaves no legal option. An empty mask allows them all.
  std::optional<Index> first_without_option(std::span<const std::uint8_t> mask) const;

 private:
  Space space_;
  DType dtype_;
  std::vector<Part> parts_;
  std::vector<int> counts_;
};

}  // namespace canter
