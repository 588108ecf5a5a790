#pragma once

#include "canter/learn/presets.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/learners.hpp"

namespace canter::c {

/// A built-in learner that was chosen by name.
class AnyLearner {
 public:
  virtual ~AnyLearner() = default;

  /// Among the options may be a "preset", which the others then change.
  static std::unique_ptr<AnyLearner> make(std::string_view name, const EnvSpec& spec,
                                          const Json& options, const NetworkFactory& factory);

  virtual Learner& learner() = 0;
  virtual void set_options(const Json& changes) = 0;
  virtual void add_demonstrations(const Demonstrations& demonstrations) = 0;
  virtual void set_goal_reward(GoalReward reward) = 0;
};

template <class L>
class Chosen final : public AnyLearner {
 public:
  Chosen(const EnvSpec& spec, const Json& options, const NetworkFactory& factory)
      : learner_(spec, with_preset(options), factory) {}

  Learner& learner() override { return learner_; }
  void set_options(const Json& changes) override { learner_.set_options(changes); }
  void add_demonstrations(const Demonstrations& demonstrations) override {
    learner_.add_demonstrations(demonstrations);
  }
  void set_goal_reward([[maybe_unused]] GoalReward reward) override {
    if constexpr (requires { learner_.transitions(); }) {
      learner_.set_goal_reward(std::move(reward));
    } else {
      fail("{} has no hindsight, so it takes no reward for goals", L::name);
    }
  }

 private:
  using Options = L::Options;

  static Options with_preset(Json options) {
    if (!options.contains("preset")) return from_json<Options>(options);
    const Json wanted = options["preset"];
    options.erase("preset");
    std::vector<std::string_view> names;
    for (const auto& [name, preset] : presets::named<Options>()) {
      if (wanted == Json(name)) return from_json<Options>(with_changes(to_json(preset), options));
      names.push_back(name);
    }
    fail_unknown("preset", wanted.is_string() ? wanted.get<std::string>() : wanted.dump(), names);
  }

  L learner_;
};

inline std::unique_ptr<AnyLearner> AnyLearner::make(std::string_view name, const EnvSpec& spec,
                                                    const Json& options,
                                                    const NetworkFactory& factory) {
  return [&]<class... L>(std::tuple<L...>* /*list*/) {
    std::unique_ptr<AnyLearner> made;
    ((name == L::name ? void(made = std::make_unique<Chosen<L>>(spec, options, factory)) : void()),
     ...);
    if (!made) fail_unknown("algorithm", name, std::array{L::name...});
    return made;
  }(static_cast<BuiltInLearners*>(nullptr));
}

}  // namespace canter::c
