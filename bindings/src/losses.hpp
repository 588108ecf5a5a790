#pragma once

#include "bind.hpp"
#include "canter/learn/driver.hpp"
#include "canter/learn/rollouts.hpp"
#include "canter/math/losses.hpp"
#include "convert.hpp"

// Losses, bonuses and rewards for goals that are written in Python. See canter/_learners/losses.py.

namespace canter::python {

inline ExtraLoss extra_loss_of(const py::object& function) {
  return [function = shared(function)](LossRows& rows) {
    const py::gil_scoped_acquire gil;
    const auto matrix = [](const auto& values) {
      return py::array_t<float>({values.rows(), values.cols()}, values.data());
    };
    const auto column = [](const auto& values) {
      return py::array_t<float>(values.size(), values.data());
    };
    using py::arg;
    const py::dict result = (*function)(
        rows.agent, rows.value_unit,
        py::dict(arg("observations") = read_table(rows.observations),
                 arg("masks") = to_array(rows.masks), arg("actions") = matrix(rows.actions),
                 arg("outputs") = matrix(rows.outputs), arg("values") = column(rows.values),
                 arg("log_probs") = column(rows.log_probs),
                 arg("old_log_probs") = column(rows.old_log_probs),
                 arg("advantages") = column(rows.advantages), arg("returns") = column(rows.returns),
                 arg("entropy") = rows.entropy));
    const NamedTensors gradients = to_tensors(result);
    const auto take = [&](const char* name, auto& to) {
      std::copy_n(gradients.at(name).values<float>().begin(), to.size(), to.data());
    };
    take("outputs", rows.output_gradients);
    take("values", rows.value_gradients);
    take("log_probs", rows.log_prob_gradients);
    rows.entropy_gradient = gradients.at("entropy").number(0, 0);
    return gradients.at("loss").number(0, 0);
  };
}

inline RewardBonus reward_bonus_of(const py::object& function) {
  return [function = shared(function)](const BonusRows& rows, std::span<double> bonuses) {
    const py::gil_scoped_acquire gil;
    const py::array_t<double, py::array::c_style> given =
        (*function)(rows.agent, read_table(rows.observations), to_array(rows.actions),
                    read_table(rows.next_observations));
    std::copy_n(given.data(), bonuses.size(), bonuses.begin());
  };
}

/// `function(achieved, desired)` gives the rewards, and whether each step terminates.
inline GoalRewards goal_rewards_of(const py::object& function) {
  return [function = shared(function)](const Goals& achieved, const Goals& desired,
                                       std::span<Outcome> outcomes) {
    const py::gil_scoped_acquire gil;
    const auto matrix = [](const Goals& goals) {
      return py::array_t<double>({goals.rows(), goals.cols()}, goals.data());
    };
    const py::tuple given = (*function)(matrix(achieved), matrix(desired));
    const auto rewards = given[0].cast<py::array_t<double>>();
    const auto terminated = given[1].cast<py::array_t<bool>>();
    for (Index row = 0; row < std::ssize(outcomes); ++row)
      outcomes[row] = {.reward = rewards.at(row), .terminated = terminated.at(row)};
  };
}

#define CANTER_PYTHON_ON_POLICY_OPTIONS(option) \
  CANTER_ROLLOUT_OPTIONS(option) CANTER_CLONING_OPTIONS(option)
struct OnPolicyOptions {
  CANTER_OPTIONS(CANTER_PYTHON_ON_POLICY_OPTIONS)
};

/// Epochs of minibatches on a policy loss that is all an ExtraLoss, beside the usual other two.
class OnPolicy final : public Driver<OnPolicyOptions, ActorCritic, Rollouts> {
 public:
  static constexpr std::string_view name = "OnPolicy";

  OnPolicy(const EnvSpec& spec, const Options& options, const NetworkFactory& factory)
      : Driver(name, spec, options, factory) {}

 private:
  void update() override {
    if (is_pretraining()) return source().pretrain(networks_);
    struct Losses {
      double value, entropy;
    };
    const auto loss = [&](ActorCriticRows& rows) {
      rows.set_entropy_gradient(-(*options().ent_coef)(steps()) * rows.weight());
      return Losses{
          .value = squared_error_loss(rows.values(), rows.returns(),
                                      options().vf_coef * rows.weight(), rows.value_gradients()),
          .entropy = rows.entropy()};
    };
    for (auto& minibatch : source().minibatches(options().n_epochs, options().batch_size)) {
      const Losses mean = networks_.backward(minibatch, loss);
      report("value_loss", mean.value);
      report("entropy", mean.entropy);
      source().add_cloning(networks_);
      networks_.step();
    }
  }

  Trainable<ActorCriticRows> networks_ = trainable<ActorCriticRows>();
};

}  // namespace canter::python
