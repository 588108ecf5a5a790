#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <span>
#include <vector>

#include "canter/env/observation.hpp"
#include "canter/env/spec.hpp"

namespace canter {

class ActionEntry;

/// One agent's action, within its space. Of a Dict or a Tuple, pick an entry first:
/// `action["gear"]`.
class Action {
 public:
  Action(const Tensor& array, Index row, const Space* space = nullptr)
      : array_(&array), row_(row), space_(space) {}

  /// The choice in a Discrete space.
  int choice() const { return choices()[0]; }
  /// The choices in a MultiDiscrete or MultiBinary space.
  std::span<const int> choices() const { return array_->row<int>(row_); }
  /// The numbers in a float32 Box, flattened.
  ConstVectorView values() const { return {array_->row<float>(row_).data(), array_->width()}; }
  /// One of its numbers, in any space. That is how a float64 Box is read.
  double operator[](Index i) const { return array_->number(row_, i); }
  /// The array with this key, or at a path such as "arm.angles". A Tuple's keys are "0", "1", ...
  ActionEntry operator[](std::string_view path) const;

  Index size() const { return array_->width(); }
  bool is_discrete() const { return !is_real(array_->dtype()); }

 private:
  const Tensor* array_;
  Index row_;
  const Space* space_;
};

/// One array of a Dict or a Tuple action. It is read as a whole action is, but by copy.
class ActionEntry {
 public:
  ActionEntry(Action whole, Index first, Index size) : whole_(whole), first_(first), size_(size) {}

  int choice() const { return static_cast<int>((*this)[0]); }
  std::vector<int> choices() const { return copy<std::vector<int>>(); }
  Vector values() const { return copy<Vector>(); }
  double operator[](Index i) const { return whole_[first_ + i]; }
  Index size() const { return size_; }

 private:
  template <class Numbers>
  Numbers copy() const {
    Numbers numbers(size_);
    for (Index i = 0; i < size_; ++i) numbers[i] = static_cast<Numbers::value_type>((*this)[i]);
    return numbers;
  }

  Action whole_;
  Index first_;
  Index size_;
};

/// The first choice of an action that a mask forbids. An empty one forbids none.
inline std::optional<double> forbidden_choice(const ActionLayout& layout, Action action,
                                              std::span<const std::uint8_t> mask) {
  for (Index i = 0; !mask.empty() && i < layout.size(); ++i) {
    const ActionLayout::Part& part = layout.parts()[i];
    if (part.is_choice() && mask[part.output + static_cast<Index>(action[i] - part.low)] == 0)
      return action[i];
  }
  return std::nullopt;
}

/// Throws unless the action is in its space and legal, naming `where()`. A Box's bounds are not
/// enforced.
template <class Where>
void check_action(const ActionLayout& layout, const Action& action,
                  std::span<const std::uint8_t> mask, const Where& where) {
  for (Index i = 0; const ActionLayout::Part& part : layout.parts()) {
    const double number = action[i++];
    if (!is_finite(static_cast<float>(number)))
      fail<NumericError>("the action holds a NaN or an infinity ({})", where());
    if (part.is_choice() &&
        (number < part.low || number > part.high || number != static_cast<int>(number))) {
      fail("the action holds {}, which is outside {} ({})", number, layout.space().describe(),
           where());
    }
  }
  if (mask.empty()) return;
  if (const auto choice = forbidden_choice(layout, action, mask))
    fail("the action holds {}, which its mask forbids ({})", *choice, where());
}

/// An action for each row of a Batch. Only those of the rows that must act are read.
class Actions {
 public:
  explicit Actions(const EnvSpec& spec);

  int rows() const { return rows_; }
  const ActionLayout& layout(int row) const { return layout_.actions(row); }
  Action operator[](int row) const {
    return {blocks_[layout_[row].block], layout_[row].index, &layout(row).space()};
  }

  /// To write into, in the type that it is stored in: see ActionLayout::dtype.
  template <class T>
  std::span<T> at(int row) {
    return blocks_[layout_[row].block].row<T>(layout_[row].index);
  }

  /// One number of an action, in any space.
  void set_number(int row, Index i, double value) {
    visit_dtype(layout(row).dtype(),
                [&]<class T>(T /*zero*/) { at<T>(row)[i] = static_cast<T>(value); });
  }

  /// From a row with the same action space.
  void copy(int row, Action action) {
    for (Index i = 0; i < action.size(); ++i) set_number(row, i, action[i]);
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
  /// Of a Dict or a Tuple, all its numbers, depth first and with the keys sorted.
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
