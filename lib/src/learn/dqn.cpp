#include "canter/learn/dqn.hpp"

namespace canter {
namespace {

template <class T>
void unless_set(std::optional<T>& option, const std::type_identity_t<T>& value) {
  if (!option) option = value;
}

DQNOptions dqn_defaults(DQNOptions options, const EnvSpec& spec, float huber_delta) {
  options = widen(with_defaults(narrow<QOptions>(options), spec), checked(options));
  if (options.prioritized && options.demo_share) {
    fail(
        "options 'prioritized' and 'demo_share' are two ways to mix: choose one, and unset the "
        "other if a preset has it");
  }
  const bool images = options.conv.has_value();
  unless_set(options.learning_rate, images ? 1e-4 : 1e-3);
  if (!options.normalize_rewards) unless_set(options.huber_delta, huber_delta);
  unless_set(options.learning_starts, 1000);
  unless_set(options.batch_size, images ? 32 : 128);
  unless_set(options.n_steps, 1);
  unless_set(options.train_freq, images ? 4 : 2);
  unless_set(options.target_update_interval, options.tau < 1 ? *options.train_freq
                                             : images        ? 2000
                                                             : 250);
  unless_set(options.epsilon, Schedule::linear(1, 0.05, 10'000));
  unless_set(options.weight_decay, 0);
  unless_set(options.pretrain_updates, 0);
  return options;
}

DQNOptions dqfd_defaults(DQNOptions options, const EnvSpec& spec) {
  if (!with_defaults(narrow<QOptions>(options), spec).conv) unless_set(options.learning_rate, 5e-4);
  unless_set(options.learning_starts, 0);
  unless_set(options.n_steps, 10);
  unless_set(options.epsilon, 0.01);
  unless_set(options.weight_decay, 1e-5F);
  unless_set(options.n_step_coef, 1);
  unless_set(options.pretrain_updates, 5000);
  if (!options.prioritized) unless_set(options.demo_share, 0.5F);
  return options;
}

std::shared_ptr<ReplayBuffer> buffer_for(const DQNOptions& options) {
  if (!options.prioritized) return std::make_shared<UniformReplay>(options.demo_share);
  return std::make_shared<PrioritizedReplay>(
      PrioritizedReplay::Options{.alpha = options.priority_alpha,
                                 .beta = options.priority_beta,
                                 .epsilon = options.priority_epsilon,
                                 .demo_epsilon = options.demo_priority_epsilon});
}

}  // namespace

DQN::DQN(std::string_view own_name, const EnvSpec& spec, const DQNOptions& given,
         const DQNOptions& options, float huber_delta, const NetworkFactory& factory)
    : NeuralLearner(own_name, spec, given, dqn_defaults(options, spec, huber_delta), factory),
      default_huber_delta_(huber_delta),
      store_(spec, options.buffer_size),
      buffer_(buffer_for(options)),
      trainer_(policy(), pool(), this->options()) {
  policy().set_epsilon(this->options().epsilon->lowest());
}

DQfD::DQfD(const EnvSpec& spec, const DQNOptions& options, const NetworkFactory& factory)
    : DQN(name, spec, options, dqfd_defaults(options, spec), 1, factory) {}

void DQN::add_demonstrations(const Demonstrations& demonstrations) {
  demonstrations.check_fits(policy().spec());
  for (const Trajectory& episode : demonstrations.episodes()) {
    store_.add_demonstration(episode, *buffer_);
    rewards().track(episode);
  }
  track(demonstrations.episodes());
}

void DQN::set_buffer(std::shared_ptr<ReplayBuffer> buffer) {
  if (!buffer) fail("the replay buffer is missing");
  if (options().prioritized) fail("option 'prioritized' has no effect on a buffer of your own");
  store_.fill(*buffer);
  buffer_ = std::move(buffer);
  has_own_buffer_ = true;
}

void DQN::play(const Batch& batch, std::span<const int> rows, Actions& actions) {
  policy().features().check(batch, rows);
  policy().features().track(batch, rows, occasion(batch), ranks());
  policy().explore({.batch = batch, .rows = rows, .rng = rng()}, (*options().epsilon)(steps()),
                   actions);
  store_.act(batch, rows, actions);
}

std::string DQN::first_update_needs() {
  return fmt::format("learning_starts, which is {}, and for a batch_size of {} transitions",
                     *options().learning_starts, batch_size());
}

void DQN::update_targets(std::int64_t steps_before) {
  const std::int64_t interval = *options().target_update_interval;
  const std::int64_t times = steps() / interval - steps_before / interval;
  if (times > 0)
    trainer_.update_targets(1 - std::pow(1 - options().tau, static_cast<float>(times)));
}

void DQN::plan(const Batch& /*batch*/, std::int64_t steps_before) {
  update_targets(steps_before);
  const Index stored = store_.size() - store_.demonstrations();
  if (steps() > *options().learning_starts &&
      total(stored < std::min<Index>(batch_size(), options().buffer_size) ? 1 : 0) == 0 &&
      !is_frozen()) {
    owed_ += (steps() / *options().train_freq - steps_before / *options().train_freq) *
             options().gradient_steps;
  }
  allow_regrouping();
}

void DQN::work() {
  while (is_pretraining()) pretrain();
  for (; owed_ > 0; --owed_) update(store_, *buffer_, options().margin_coef(steps()));
}

void DQN::pretrain() {
  constexpr int at_a_time = 100;
  for (int i = 0; i < at_a_time && is_pretraining(); ++i) {
    update(store_, *buffer_, options().margin_coef(0));
    if (++pretrained_ % *options().target_update_interval == 0)
      trainer_.update_targets(options().tau);
  }
}

QTrainer::Units DQN::refresh_units() {
  RewardScale scale = policy().normalizes_rewards() ? rewards().scale(ranks()) : RewardScale();
  // Where rewards are rare the running return is small, but the values near them are not.
  const double typical = scale.typical_reward;
  scale.sum_of_squares = std::max(scale.sum_of_squares, scale.count * typical * typical);
  policy().set_reward_scale(scale);

  const auto& huber_delta = options().huber_delta;
  return {.rewards = rewards().filter(scale, typical),
          .output_scale = static_cast<float>(scale.unit() / typical),
          .huber_delta =
              huber_delta ? static_cast<float>(*huber_delta / typical) : default_huber_delta_,
          .margin = options().margin.in(typical)};
}

void DQN::update(const TransitionStore& store, ReplayBuffer& buffer, float margin_coef) {
  heartbeat();
  const QTrainer::Units units = refresh_units();
  auto& [slots, weights, errors] = minibatch_;
  slots.assign(batch_size(), -1);
  weights.assign(batch_size(), 1);
  Rng drawn = rng();  // a copy, so that an interrupted update draws the same minibatch again
  buffer.sample({.rng = drawn, .steps = steps(), .slots = slots, .weights = weights});
  for (const int slot : slots) {
    if (slot < 0 || slot >= store.size())
      fail("the replay buffer drew slot {}, but there are {}", slot, store.size());
  }
  try {
    const QTrainer::Report report = trainer_.backpropagate(store, minibatch_, units, margin_coef,
                                                           ranks(), heartbeat_function());
    const float rate = (*options().learning_rate)(steps());
    record(report, &store == &store_ && store.demonstrations() > 0,
           trainer_.optimizers().descend(rate, rate, options().max_grad_norm, ranks()));
  } catch (const NumericError&) {  // the same minibatch would only fail again
    rng() = drawn;
    trainer_.optimizers().clear_gradients();
    throw;
  } catch (...) {
    trainer_.optimizers().clear_gradients();
    throw;
  }
  rng() = drawn;

  const double typical = units.rewards.unit;
  if (has_own_buffer_) {
    for (float& error : errors) error *= static_cast<float>(typical);
  } else if (options().prioritized) {
    static_cast<PrioritizedReplay&>(*buffer_).set_epsilons(
        options().priority_epsilon.in(typical), options().demo_priority_epsilon.in(typical));
  }
  buffer.update_priorities(slots, errors);
}

const NamedNumbers& DQN::update_from(std::span<const Trajectory> trajectories) {
  admit(trajectories);
  // A store's permanent part takes whole trajectories. With no margin loss they are mere
  // experience.
  TransitionStore outside(policy().spec(), 1);
  UniformReplay uniform;
  for (const Trajectory& trajectory : trajectories) {
    heartbeat();
    outside.add_demonstration(trajectory, uniform);
  }
  for (const Trajectory& trajectory : trajectories) rewards().track(trajectory);
  for (int step = 0; step < options().gradient_steps; ++step) update(outside, uniform, 0);
  const std::int64_t before = steps();
  count_as_seen(trajectories);
  update_targets(before);
  give_warnings();
  return metrics();
}

void DQN::record(const QTrainer::Report& report, bool with_demonstrations, double gradient_norm) {
  NamedNumbers& metrics = record_update();
  metrics.clear();  // not every update has every loss
  const RewardScale& scale = policy().reward_scale();
  const double typical = scale.typical_reward;
  metrics["td_loss"] = report.td * typical * typical;
  if (options().n_step_coef > 0) metrics["n_step_loss"] = report.n_step * typical * typical;
  if (with_demonstrations) {
    metrics["margin_loss"] = report.margin * typical;
    metrics["demo_share"] = report.demonstrations;
  }
  if (*options().weight_decay > 0) {
    double squares = 0;
    for (int group = 0; group < policy().n_groups(); ++group)
      squares += policy().networks(group).networks[0]->squared_parameter_norm();
    metrics["l2_loss"] = squares / 2;
  }
  metrics["mean_q"] = report.q * typical + scale.baseline_value;
  diagnosis().check_values(std::abs(report.q) * typical, rewards().largest_return(), scale.unit());
  metrics["epsilon"] = (*options().epsilon)(steps());
  metrics["gradient_norm"] = gradient_norm;
  metrics["learning_rate"] = (*options().learning_rate)(steps());
}

void DQN::follow_policy() {
  trainer_ = QTrainer(policy(), pool(), options());
  policy().set_epsilon(options().epsilon->lowest());
}

void DQN::on_new_run() {
  NeuralLearner::on_new_run();
  pretrained_ = owed_ = 0;
  store_.forget_experience();
  store_.fill(*buffer_);
}

void DQN::persist_training(const Archive& archive) {
  NeuralLearner::persist_training(archive);
  archive.count("pretrained", pretrained_);
  archive.count("owed", owed_);
  bool had_own_buffer = has_own_buffer_;
  archive("own_buffer", had_own_buffer);
  if (had_own_buffer && !has_own_buffer_)
    fail("the run has a replay buffer of your own: make the learner, set_buffer, and then resume");
  archive("trainer", trainer_);
  if (archive.is_loading()) {
    TransitionStore loaded(policy().spec(),
                           options().buffer_size);  // so that a bad file leaves no half of one
    archive("transitions", loaded);
    store_ = std::move(loaded);
    store_.fill(*buffer_);
  } else {
    archive("transitions", store_);
  }
  // A run may turn to priorities, which then start equal.
  if (has_own_buffer_ || archive.has("buffer/priorities")) archive("buffer", *buffer_);
}

}  // namespace canter
