#include "canter/learn/rollouts.hpp"

#include <climits>

#include "canter/core/on_exit.hpp"

namespace canter {

namespace {

/// The first choice and one past the last, if all agents act in Discretes that a histogram can
/// show. If not, they are equal.
std::pair<int, int> countable_choices(const EnvSpec& spec) {
  int low = INT_MAX;
  int high = INT_MIN;
  for (const auto& [name, observation, action] : spec.agents) {
    if (action.kind() != Space::Kind::discrete) return {};
    low = std::min(low, action.starts()[0]);
    high = std::max(high, action.starts()[0] + action.counts()[0]);
  }
  return Index{high} - low <= 1024 ? std::pair(low, high) : std::pair(0, 0);
}

/// Where agents come and go in a staggered batch, an environment's episode may never end, so each
/// agent's counts.
std::int64_t episodes_ended(const Batch& batch) {
  if (batch.is_staggered() && !batch.spec().turn_based)
    return std::ranges::count_if(std::views::iota(0, batch.rows()),
                                 [&](int row) { return batch.ended(row); });
  return std::ranges::count_if(std::views::iota(0, batch.spec().n_envs),
                               [&](int env) { return batch.episode_ended(env); });
}

/// How often each action was taken, and how likely those taken were.
void count_actions(std::span<Rollout> rollouts, const NeuralPolicy& policy,
                   Learner::Histograms& histograms) {
  const auto [low, high] = countable_choices(policy.spec());
  if (low == high) return;
  static const std::string likelihoods =
      "action_probability";  // too long to make without allocating
  Histogram& taken = histograms["actions"];
  Histogram& likelihood = histograms[likelihoods];
  taken.reset(low, high, high - low);
  likelihood.reset(0, 1, 10);
  for (int group = 0; Rollout& rollout : rollouts) {
    const double start = policy.networks(group++).action.parts()[0].low;
    const auto actions = rollout.samples.actions.values<float>();
    const auto log_probs = rollout.samples.log_probs.values<float>();
    for (const int slot : rollout.ready()) {
      taken.add(start + actions[slot]);
      likelihood.add(std::exp(log_probs[slot]));
    }
  }
}

}  // namespace

Rollouts::Rollouts(LearnerContext& context, const Settings& settings)
    : context_(&context),
      settings_(settings),
      buffer_(make_buffer(needs_observations())),
      cloning_(context) {}

void Rollouts::act(const Batch& batch, std::span<const int> rows, Actions& actions,
                   const Behavior* behavior) {
  if (context_->steps == 0 && settings_.cloning.expects_demonstrations &&
      !cloning_.has_demonstrations())
    context_->warnings.emplace_back("there are no demonstrations to pretrain on or to clone");
  buffer_.act(batch, rows, context_->rng, actions, behavior);
}

RolloutBuffer Rollouts::make_buffer(bool keeps_observations, bool keeps_features) const {
  return {policy(), *context_->pool, settings_.n_episodes ? 0 : settings_.n_steps,
          keeps_observations, keeps_features};
}

void Rollouts::configure(const Settings& settings) {
  if (settings.n_episodes.has_value() != needs_whole_episodes()) progress_ = 0;
  settings_ = settings;
  if (needs_observations() && !keeps_observations()) follow_policy();
}

void Rollouts::follow_policy() {
  buffer_ = make_buffer(needs_observations());
  progress_ = unpolled_steps_ = done_ = 0;
  has_advantages_ = is_shuffled_ = false;
}

bool Rollouts::rollout_has_ended(const StepTaken& step) {
  std::int64_t ended = 0;
  if (settings_.n_episodes || settings_.update_at_episode_end) ended = episodes_ended(step.batch);
  const int n_envs = step.batch.spec().n_envs;
  const std::int64_t rounds =
      step.batch.is_staggered() ? context_->steps / n_envs - step.steps_before / n_envs : 1;
  progress_ += settings_.n_episodes ? ended : rounds;
  if (settings_.update_at_episode_end && step.total(ended) > 0) return true;
  if (!settings_.n_episodes) return progress_ >= settings_.n_steps;

  constexpr int steps_between_polls = 16;  // only a meeting tells how many episodes all have played
  if (context_->ranks && ++unpolled_steps_ < steps_between_polls) return false;
  unpolled_steps_ = 0;
  return step.total(progress_) >= *settings_.n_episodes;
}

Index Rollouts::count_samples() {
  Index count = 0;
  for (Rollout& rollout : buffer_.rollouts()) count += std::ssize(rollout.ready());
  return count;
}

std::optional<std::int64_t> Rollouts::updates_due(const StepTaken& step) {
  if (!rollout_has_ended(step)) return std::nullopt;
  buffer_.cut(step.batch, needs_whole_episodes());
  progress_ = 0;
  samples_ = step.total(count_samples());
  if (samples_ > 0 && step.may_train) return 1;
  end_update();
  return 0;
}

void Rollouts::prepare() {
  if (has_advantages_) return;
  buffer_.predict_values(*context_->heartbeat);
  estimate_advantages();
}

RolloutMinibatch& Rollouts::once() {
  if (has_advantages_ || settings_.gae_lambda < 1 || settings_.normalize_advantage ||
      std::ranges::any_of(buffer_.rollouts(), &Rollout::is_off_policy))
    return whole();
  buffer_.predict_last_values();
  estimate_advantages();
  has_advantages_ = false;  // they are only returns so far, so an interrupted update starts again
  part(0, 1).lacks_values = true;
  return minibatch_;
}

void Rollouts::estimate_advantages() {
  const RewardScale scale = settings_.normalize_rewards ? context_->rewards.scale() : RewardScale();
  policy().set_reward_scale(scale);
  const RewardFilter filter = context_->rewards.filter(scale, scale.unit());
  for (Rollout& rollout : buffer_.rollouts()) {
    rollout.estimate(context_->rewards.gamma(), settings_.gae_lambda, filter);
    if (rollout.samples.memory.width() > 0) rollout.order_sequences(settings_.sequence_length);
    if (settings_.normalize_advantage)
      standardize(rollout.samples.advantages.vector(), rollout.ready());
  }
  has_advantages_ = true;
}

RolloutMinibatch& Rollouts::next_minibatch(Index per_epoch) {
  context_->allow_interruption();
  if (done_ % per_epoch == 0 && !std::exchange(is_shuffled_, true)) {
    for (Rollout& rollout : buffer_.rollouts()) rollout.shuffle(context_->rng);
  }
  return part(done_ % per_epoch, per_epoch);
}

RolloutMinibatch& Rollouts::part(Index number, Index parts) {
  minibatch_.rollouts = buffer_.rollouts();
  minibatch_.slices.clear();
  minibatch_.rows = 0;
  minibatch_.lacks_values = false;
  // From a copy of the generator, so that an interrupted minibatch is moved alike again.
  minibatch_.augmentation = context_->augmentation;
  minibatch_.augmentation.seed = Rng(context_->rng)() + done_;
  for (Rollout& rollout : buffer_.rollouts()) {
    const Index size = std::ssize(rollout.ready());
    const Index first = size * number / parts;
    minibatch_.slices.push_back({.first = first, .rows = size * (number + 1) / parts - first});
    minibatch_.rows += minibatch_.slices.back().rows;
  }
  return minibatch_;
}

void Rollouts::report(NamedNumbers& metrics, Learner::Histograms& histograms) {
  if (count_samples() == 0) return;  // as in pretraining
  double advantage = 0;
  double value_size = 0;
  double surprise = 0;  // -log pi(a | s), which estimates the entropy that it was played with
  for (Rollout& rollout : buffer_.rollouts()) {
    const auto returns = rollout.samples.returns.values<float>();
    const auto values = rollout.samples.values.values<float>();
    const auto log_probs = rollout.samples.log_probs.values<float>();
    for (const int slot : rollout.ready()) {
      advantage += returns[slot] - values[slot];
      value_size += std::abs(values[slot]);
      surprise -= log_probs[slot];
    }
  }
  const auto count = static_cast<double>(count_samples());
  const double unit = policy().reward_scale().unit();
  metrics["advantage"] = advantage / count * unit;
  count_actions(buffer_.rollouts(), policy(), histograms);

  Diagnosis& diagnosis = context_->diagnosis;
  diagnosis.check_values(value_size / count * unit, context_->rewards.largest_return(), unit);
  if (diagnosis.awaits_first_entropy()) diagnosis.check_entropy(surprise / count);
  diagnosis.check_entropy(metrics.find("entropy").value_or(surprise / count));
}

void Rollouts::end_update() {
  buffer_.carry_over();
  has_advantages_ = is_shuffled_ = false;
  done_ = 0;
}

std::string Rollouts::first_update_needs() const {
  if (settings_.n_episodes) return fmt::format("n_episodes, which is {}", *settings_.n_episodes);
  return fmt::format("n_steps of each environment, {} in all",
                     Index{settings_.n_steps} * policy().spec().n_envs);
}

void Rollouts::train_on(std::span<const Trajectory> trajectories, const Total& total,
                        const std::function<void()>& update) {
  if (policy().options().central_critic) fail("a central critic needs more than trajectories hold");
  RolloutBuffer other(policy(), *context_->pool, 0, needs_observations());
  other.adopt(trajectories, *context_->heartbeat);
  for (const Trajectory& trajectory : trajectories) context_->rewards.track(trajectory);

  const OnExit put_back([&] {
    std::swap(buffer_, other);
    has_advantages_ = is_shuffled_ = false;
    done_ = 0;
  });
  std::swap(buffer_, other);
  samples_ = total(count_samples());
  estimate_advantages();
  update();
}

bool Rollouts::persist(const Archive& parent) {
  parent("demonstrations", cloning_);
  const Archive archive = parent["rollouts"];
  if (archive.is_loading()) {
    // With another number of environments, or without observations that it needs, it starts afresh.
    const bool has_observations = archive.has("groups/0/observations/masks");
    if (!archive.has_rows("unlinked", policy().spec().rows()) ||
        (needs_observations() && !has_observations))
      return false;
    buffer_ = make_buffer(has_observations, archive.has("groups/0/encoded"));
  }
  buffer_.persist(archive);
  archive.count("progress", progress_);
  archive.count("unpolled_steps", unpolled_steps_);
  archive.count("minibatches_done", done_);
  archive("has_advantages", has_advantages_);
  archive("is_shuffled", is_shuffled_);
  if (archive.is_loading()) samples_ = count_samples();
  return true;
}

}  // namespace canter
