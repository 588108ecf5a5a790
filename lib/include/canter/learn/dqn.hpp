#pragma once

#include "canter/learn/dqn_options.hpp"
#include "canter/learn/driver.hpp"
#include "canter/learn/q_rows.hpp"
#include "canter/learn/replay.hpp"

namespace canter {

extern template class Driver<DQNOptions, QPolicy, Replay>;

/// Deep Q-learning (Mnih et al. 2015), with double Q, Munchausen, dueling, n-step returns,
/// prioritised replay, branches and memory. Its update is in lib/src/learn/dqn.cpp. Given
/// demonstrations, it trains on them by DQfD's loss.
class DQN : public Driver<DQNOptions, QPolicy, Replay> {
 public:
  static constexpr std::string_view name = "DQN";

  explicit DQN(const EnvSpec& spec, const DQNOptions& options = {},
               const NetworkFactory& factory = native_factory());

 protected:
  /// `huber_delta` is the default, in typical rewards.
  DQN(std::string_view own_name, const EnvSpec& spec, const DQNOptions& options,
      const NetworkFactory& factory, Defaults defaults, float huber_delta)
      : Driver(own_name, spec, options, factory, defaults), default_huber_delta_(huber_delta) {}

 private:
  /// Sums over some rows.
  struct TdLoss {
    double loss = 0;
    double q = 0;  // of the actions that were taken
  };

  void update() final;
  void dqn_update();
  void dqfd_update();
  float td_target(QRows& rows, const QRows::Future& future, Index row, const Branch& branch) const;
  TdLoss td_loss(QRows& rows, int n, float coef, bool sets_priorities) const;
  void report_td(const TdLoss& mean);

  float default_huber_delta_;
  Trainable<QRows> q_network_ = trainable<QRows>({.has_target = true});
};

/// Deep Q-learning from demonstrations (Hester et al. 2018). It is a DQN with other defaults, which
/// turn on the rest of the loss in lib/src/learn/dqfd.cpp.
class DQfD final : public DQN {
 public:
  static constexpr std::string_view name = "DQfD";

  explicit DQfD(const EnvSpec& spec, const DQNOptions& options = {},
                const NetworkFactory& factory = native_factory());
  DQfD(const EnvSpec& spec, const Demonstrations& demonstrations, const DQNOptions& options = {},
       const NetworkFactory& factory = native_factory())
      : DQfD(spec, options, factory) {
    add_demonstrations(demonstrations);
  }
};

}  // namespace canter
