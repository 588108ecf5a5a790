#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "canter/core/archive.hpp"

namespace canter {

/// When a reading was made.
struct Occasion {
  double step = 0;        ///< of its environment, or of its trajectory
  double run_steps = -1;  ///< over all environments; negative for a trajectory
};

/// A reading that was far from all the others, and did not recur.
struct WildReading {
  std::string what{};  ///< such as "the reward"
  Index entry = 0;
  double value = 0;
  double low = 0;  ///< of the others
  double high = 0;
  Occasion occasion{};
};

/// The range of the readings of each entry of a vector, which no wild one can stretch.
///
/// A step whose readings lie far outside the range is held back. Once four are held, the change is
/// taken as real, and the range grows to all but the most extreme of them. It starts empty, so that
/// holds for the first readings too. A change that is far enough for an alarm must do that eight
/// times, so a fault may last some 20 steps. Steps are counted and not readings, since a fault may
/// strike every environment at once.
class RangeGuard {
 public:
  /// Distances are in sizes of the range.
  struct Rules {
    double reach;  ///< how far outside it a reading may lie
    double alarm;  ///< how far one must lie to be worth a warning
    bool forgets;  ///< whether steps stay held only while they are recent
  };

  RangeGuard() = default;
  RangeGuard(Index entries, const Rules& rules) : rules_(rules), entries_(entries) {}

  /// Takes the extremes of an entry's readings in this step, and says whether they are in its
  /// range.
  bool admits(Index entry, double low, double high, const Occasion& occasion) {
    const Entry& known = entries_[entry];
    if (known.held == 0 && low >= known.low && high <= known.high) return true;
    return judge(entry, {.low = low, .high = high, .time = time_, .occasion = occasion});
  }
  void end_step() { ++time_; }

  bool is_empty(Index entry) const { return low(entry) > high(entry); }
  bool is_holding(Index entry) const { return entries_[entry].held > 0; }
  double low(Index entry) const { return entries_[entry].low; }
  double high(Index entry) const { return entries_[entry].high; }
  /// The range's width or, if it is one number, that number's magnitude.
  double size(Index entry) const;
  /// The least magnitude but 0 among the steps that are held; 0 if there is none.
  double least_held(Index entry) const;

  /// For readings that another process has admitted.
  void widen(Index entry, double low, double high) {
    entries_[entry].low = std::min(entries_[entry].low, low);
    entries_[entry].high = std::max(entries_[entry].high, high);
  }

  /// One that has come to light since the last call or, if training `is_ending`, one that is held.
  std::optional<WildReading> take_wild(bool is_ending = false);

  void persist(const Archive& archive);

 private:
  static constexpr int most_held = 3;
  static constexpr int most_bursts = 7;
  static constexpr double patience = 64;  // steps in which a reading may still prove to be real

  struct Step {
    double low = 0;
    double high = 0;
    double time = 0;
    Occasion occasion{};
  };
  struct Entry {
    double low = std::numeric_limits<double>::max();
    double high = std::numeric_limits<double>::lowest();
    int held = 0;
    int bursts = 0;  // of four steps that were far enough for an alarm
    std::array<Step, most_held + 1> steps{};
  };

  bool judge(Index entry, const Step& step);
  void retire_old_steps(Index entry);
  std::optional<WildReading> as_wild(Index entry, const Step& step) const;
  /// Stretches the range to the step, if that is within its reach.
  bool absorb(Index entry, const Step& step);

  Rules rules_{};
  std::vector<Entry> entries_;
  double time_ = 0;
  std::optional<WildReading> wild_;
};

}  // namespace canter
