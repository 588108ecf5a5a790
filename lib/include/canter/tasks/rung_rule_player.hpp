#pragma once

#include <ranges>

#include "canter/env/policy.hpp"
#include "canter/tasks/rung_compact.hpp"
#include "canter/tasks/rung_observation.hpp"

namespace canter::tasks {

/// A yardstick that sees only what a learner does, in either encoding. It calls its longest suit,
/// leads high, wins as cheaply as it can, and does not overtake its partner.
class RungRulePlayer final : public Policy {
 public:
  void act(const Decisions& decisions, Actions& actions) override;

 private:
  struct Situation {
    struct Slot {
      int rank = 0;
      bool is_trump = false;
      bool wins = false;
    };
    std::array<Slot, RungGame::hand_size> hand{};
    std::array<float, 4> suits{};  // how well each would do as trump: by length, then by rank
    bool leads = false;
    bool partner_wins = false;
  };

  static int choose(const Situation& now, std::span<const std::uint8_t> legal);

  static Situation read(std::span<const float> seen);

  static Situation read_full(std::span<const float> seen);

  static Situation read_compact(std::span<const float> seen);
};

}  // namespace canter::tasks
