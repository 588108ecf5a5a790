#pragma once

#include "canter/env/wrappers.hpp"

namespace canter::wrappers {

/// Changes rewards, and keeps their unchanged sum as the info "raw_return".
class RewardWrapper : public Wrapper {
 public:
  void reset() override {
    Wrapper::reset();
    raw_return_ = 0;
  }

  void step(JointAction actions, std::span<Outcome> outcomes) final {
    Wrapper::step(actions, outcomes);
    const double bonus = next_bonus();
    for (Outcome& outcome : outcomes) {
      if (!is_finite(static_cast<float>(outcome.reward))) continue;  // a limit would hide the fault
      raw_return_ += outcome.reward;
      outcome.reward = changed(outcome.reward + bonus);
    }
    if (!info().find("raw_return")) info()["raw_return"] = raw_return_;
  }

  bool persist(const Archive& archive) override {
    if (!Wrapper::persist(archive)) return false;
    archive("raw_return", raw_return_);
    return true;
  }

 protected:
  explicit RewardWrapper(const Inner& inner) : Wrapper(inner, inner->spec()) {}

  virtual double next_bonus() { return 0; }
  virtual double changed(double reward) const = 0;

 private:
  double raw_return_ = 0;
};

class Rewards final : public RewardWrapper {
 public:
  Rewards(const Inner& inner, const WrapOptions& options)
      : RewardWrapper(inner),
        scale_(options.reward_scale),
        limit_(options.reward_clip.value_or(unbounded)) {}

 private:
  double changed(double reward) const override {
    return std::clamp(scale_ * reward, -limit_, limit_);
  }

  double scale_;
  double limit_;
};

class Shaping final : public RewardWrapper {
 public:
  Shaping(const Inner& inner, const WrapOptions& options)
      : RewardWrapper(inner), cap_(options.reward_cap.value_or(unbounded)) {
    for (const auto& [name, weight] : options.info_rewards)
      terms_.push_back({.name = name, .weight = weight, .least = 0});
    for (const auto& [name, weight] : options.info_changes)
      terms_.push_back({.name = name, .weight = weight, .least = -HUGE_VAL});
  }

  void reset() override {
    RewardWrapper::reset();
    last_ = info();
  }

  bool persist(const Archive& archive) override {
    if (!RewardWrapper::persist(archive)) return false;
    archive("last", last_);
    return true;
  }

 private:
  struct Term {
    std::string name;
    double weight;
    double least;  // change that counts
  };

  /// Where a reset does not report a number, the first step's is its start.
  double next_bonus() override {
    double bonus = 0;
    for (const auto& [name, weight, least] : terms_) {
      const auto now = info().find(name);
      if (!now) {
        std::vector<std::string_view> known;
        for (const auto& entry : info()) known.push_back(entry.first);
        fail_unknown("number in the step's info", name, known);
      }
      bonus += weight * std::max(*now - last_.find(name).value_or(*now), least);
    }
    last_ = info();
    return bonus;
  }

  double changed(double reward) const override { return std::min(reward, cap_); }

  std::vector<Term> terms_;
  double cap_;
  NamedNumbers last_;
};

}  // namespace canter::wrappers
