#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <span>
#include <vector>

#include "canter/env/observation.hpp"
#include "canter/env/spec.hpp"

namespace canter {

/// One agent's action, within its space.
class Action {
 public:
  Action(const Tensor& array, Index row) : array_(&array), row_(row) {}

  /// The choice in a Discrete space.
  int choice() const { return choices()[0]; }
  /// The choices in a MultiDiscrete or MultiBinary space.
  std::span<const int> choices() const { return array_->row<int>(row_); }
  /// The numbers in a float32 Box, flattened.
  ConstVectorView values() const { return {array_->row<float>(row_).data(), array_->width()}; }
  /// One of its numbers, in any space. That is how a float64 Box is read.
  double operator[](Index i) const { return array_->number(row_, i); }
  Index size() const { return array_->width(); }
  bool is_discrete() const { return !is_real(array_->dtype()); }

 private:
  const Tensor* array_;
  Index row_;
};

/// The nearest number that element i of a Box may hold.
inline double nearest_in(const Space& box, Index i, double value) {
  return std::clamp(box.is_whole() ? std::nearbyint(value) : value, box.exact_low(i),
                    box.exact_high(i));
}

/// The first choice of an action in a discrete space that a mask forbids. An empty one forbids
/// none.
inline std::optional<int> forbidden_choice(const Space& space, Action action,
                                           std::span<const std::uint8_t> mask) {
  for (Index i = 0, offset = 0; !mask.empty() && i < space.size(); offset += space.counts()[i++]) {
    const int choice = action.choices()[i];
    if (mask[offset + choice - space.starts()[i]] == 0) return choice;
  }
  return std::nullopt;
}

/// Throws unless the action is in its space and legal, naming `where()`. A Box's bounds are not
/// enforced.
template <class Where>
void check_action(const Space& space, Action action, std::span<const std::uint8_t> mask,
                  const Where& where) {
  if (!space.is_discrete()) {
    for (Index i = 0; i < space.size(); ++i) {
      if (!is_finite(static_cast<float>(action[i])))
        fail<NumericError>("the action holds a NaN or an infinity ({})", where());
    }
    return;
  }
  if (const auto at = Observations::first_outside(space, action.choices())) {
    fail("the action holds {}, which is outside {} ({})", action.choices()[*at], space.describe(),
         where());
  }
  if (const auto choice = forbidden_choice(space, action, mask)) {
    fail("the action holds {}, which its mask forbids ({})", *choice, where());
  }
}

/// An action for each row of a Batch. Only those of the rows that must act are read.
class Actions {
 public:
  explicit Actions(const EnvSpec& spec) : layout_(spec), rows_(spec.rows()) {
    for (const std::vector<int>& agents : layout_.blocks()) {
      const Space& space = spec.agents[agents[0]].action;
      blocks_.emplace_back(space.dtype(), Shape{spec.n_envs * std::ssize(agents), space.size()});
    }
  }

  int rows() const { return rows_; }
  Action operator[](int row) const { return {blocks_[layout_[row].block], layout_[row].index}; }

  /// To write into: int for the discrete spaces, and float or double for a Box, as it is stored.
  template <class T>
  std::span<T> at(int row) {
    return blocks_[layout_[row].block].row<T>(layout_[row].index);
  }

  /// One number of an action in a Box, of either precision.
  void set_number(int row, Index i, double value) {
    if (blocks_[layout_[row].block].dtype() == DType::float64) {
      at<double>(row)[i] = value;
    } else {
      at<float>(row)[i] = static_cast<float>(value);
    }
  }

  /// An integer for a Discrete, or any number for a Box of one.
  template <class T>
    requires std::is_arithmetic_v<T>
  void set(int row, T action) {
    set(row, {action});
  }
  template <class T>
  void set(int row, std::initializer_list<T> action) {
    set(row, std::span(action.begin(), action.size()));
  }
  template <std::ranges::sized_range Numbers>
  void set(int row, const Numbers& action) {
    if (row < 0 || row >= rows_)
      fail("there are actions for {} rows, so none for row {}", rows_, row);
    const Tensor& block = blocks_[layout_[row].block];
    if (std::ranges::ssize(action) != block.width())
      fail("an action has {} numbers, but {} were given", block.width(), std::ranges::size(action));
    if (is_real(block.dtype())) {
      for (Index i = 0; const auto number : action) set_number(row, i++, number);
    } else if constexpr (std::is_integral_v<std::ranges::range_value_t<Numbers>>) {
      std::ranges::copy(action, at<int>(row).begin());
    } else {
      fail("a discrete action is made of integers");
    }
  }

 private:
  Layout layout_;
  int rows_;
  std::vector<Tensor> blocks_;
};

/// The actions of one environment's agents.
class JointAction {
 public:
  JointAction(const Actions& actions, int first_row) : actions_(&actions), first_row_(first_row) {}
  Action operator[](int agent) const { return (*actions_)[first_row_ + agent]; }

 private:
  const Actions* actions_;
  int first_row_;
};

}  // namespace canter
