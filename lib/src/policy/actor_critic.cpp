#include "canter/policy/actor_critic.hpp"

namespace canter {

ActorCriticOptions with_defaults(ActorCriticOptions options, const EnvSpec& spec) {
  const NetworkOptions common = with_defaults(narrow<NetworkOptions>(options), spec);
  options = widen(common, checked(options));
  const char* critics_own = options.critic_hidden    ? "critic_hidden"
                            : options.critic_conv    ? "critic_conv"
                            : options.central_critic ? "central_critic"
                                                     : nullptr;
  if (!options.shared_torso) options.shared_torso = common.sees_images() && critics_own == nullptr;
  if (*options.shared_torso && critics_own != nullptr) {
    fail("option '{}' needs a critic of its own, so shared_torso must be off", critics_own);
  }
  if (options.critic_conv && !common.sees_images())
    fail("option 'critic_conv' has no image to read");
  return options;
}

ActorCritic::ActorCritic(const EnvSpec& spec, const Options& options, Rng& rng,
                         NetworkFactory factory)
    : NeuralPolicy(spec, narrow<NetworkOptions>(with_defaults(options, spec)), std::move(factory),
                   options.central_critic, options.normalize_actions),
      options_(with_defaults(options, spec)) {
  build(rng);
}

ActorCritic::ActorCritic(const ActorCritic& other) : NeuralPolicy(other), options_(other.options_) {
  make_passes();
}

GroupNetworks ActorCritic::make_networks(int agent, Rng& rng) const {
  const ActionLayout& action = action_scale(agent).layout();
  GroupNetworks group{.action = action, .form = form(agent)};
  const auto add = [&](const NetworkSpec& spec) {
    group.networks.push_back(make_network(spec, rng));
    group.form.memory += spec.memory_size();
  };

  // A small last layer starts the policy close to uniform (Andrychowicz et al. 2021).
  const NetworkSpec::Head policy{.name = "policy", .size = action.n_outputs(), .gain = 0.01F};
  const NetworkSpec::Head value{.name = "value", .size = 1};
  NetworkSpec actor = torso(*options_.shared_torso ? "actor_critic" : "actor", agent);
  actor.heads = {policy};
  if (*options_.shared_torso) actor.heads.push_back(value);
  add(actor);

  if (!*options_.shared_torso) {
    NetworkSpec critic = torso("critic", agent);
    critic.inputs = group.form.inputs;
    critic.conv = options_.critic_conv.value_or(critic.conv);
    critic.hidden = options_.critic_hidden.value_or(critic.hidden);
    critic.heads = {value};
    add(critic);
  }
  if (action.n_ranges() > 0) {
    const NetworkSpec::Head bias{.name = "value", .size = action.n_ranges()};
    auto log_std = native_factory()({.role = "log_std", .heads = {bias}}, rng);
    // By default the noise of many ranges together is as large as that of two.
    const auto ranges = static_cast<double>(action.n_ranges());
    const double usual = options_.normalize_actions ? std::min(0.0, std::log(2 / ranges) / 2) : 0;
    const auto given = options_.log_std_init.given;
    NamedTensors initial = log_std->parameters();
    std::ranges::transform(action_scale(agent).radii(),
                           initial.at("value.bias").values<float>().begin(), [&](double radius) {
                             return static_cast<float>(given ? *given - std::log(radius) : usual);
                           });
    log_std->set_parameters(initial);
    group.networks.push_back(std::move(log_std));
  }
  return group;
}

void ActorCritic::make_passes() {
  passes_.clear();
  for (int group = 0; group < n_groups(); ++group) passes_.emplace_back(networks(group), 0);
}

template <class Visit>
void ActorCritic::decide(const Decisions& decisions, Actions& actions, const Visit& visit) {
  const Batch& batch = decisions.batch;
  RowMemory& memory = memory_or_own(decisions.memory);
  for (const int row : decisions.rows) batch.check(row);
  for_each_group(batch, decisions.rows, memory, [&](int group, Samples& samples, auto rows) {
    const Index carried = samples.memory.width();
    const bool with_critic = carried > 0 && !options_.central_critic;  // so that `value` is right
    ActorCriticPass& pass = passes_[group];
    decisions.deterministic ? pass.act_greedily(samples)
                            : pass.act(samples, samples.all(), decisions.rng);
    if (with_critic) pass.predict_values(samples, samples.all(), /*after_actor=*/true);
    for (int slot = 0; const int row : rows) {
      if (carried > 0) pass.remember(slot, memory.at(row, carried), with_critic);
      const auto sampled = samples.actions.row<float>(slot);
      action_scale(batch.layout()[row].agent).set_action(sampled, actions, row);
      visit(row, sampled, samples.log_probs.vector()[slot++]);
    }
  });
}

void ActorCritic::act(const Decisions& decisions, Actions& actions, Actions* unclipped) {
  decide(decisions, actions, [&](int row, std::span<const float> sampled, float /*log_prob*/) {
    if (unclipped == nullptr) return;
    const ActionScale& scale = action_scale(decisions.batch.layout()[row].agent);
    for (Index i = 0; const ActionLayout::Part& part : scale.layout().parts())
      unclipped->set_number(row, i++, scale.number(part, sampled));
  });
}

void ActorCritic::behave(const Decisions& decisions, float /*epsilon*/, Behavior& behavior) {
  decide(decisions, behavior.actions, [&](int row, std::span<const float> sampled, float log_prob) {
    std::ranges::copy(sampled, behavior.samples.row<float>(row).begin());
    behavior.log_probs[row] = log_prob;
  });
}

void ActorCritic::evaluate_actions(const Trajectory& trajectory, Samples& samples, int first,
                                   const std::function<void()>& heartbeat) {
  const int group = groups()[trajectory.agent];
  const int count = samples.size() - first;
  for (int step = 0; step < count; ++step) {
    features().encode(trajectory.agent, trajectory.observation(step), samples, first + step);
    if (step < trajectory.steps())
      action_scale(trajectory.agent)
          .as_sampled(trajectory.action(step), samples.actions.row<float>(first + step));
  }
  ActorCriticPass& pass = passes_[group];
  const bool has_memory = samples.memory.width() > 0;
  const int stride = has_memory ? 1 : 256;
  for (int step = 0; step < count; step += stride) {
    const Slice slice{.first = first + step, .rows = std::min(stride, count - step)};
    if (heartbeat) heartbeat();
    pass.evaluate_actions(samples, slice);
    if (!options_.central_critic) pass.predict_values(samples, slice, /*after_actor=*/true);
    if (has_memory && step + 1 < count)
      pass.remember(0, samples.memory.row<float>(slice.first + 1), !options_.central_critic);
  }
}

std::vector<float> ActorCritic::log_probs(const Trajectory& trajectory) {
  Samples::Form masked = networks(groups()[trajectory.agent]).form;
  masked.mask = trajectory.observations.masks.width();
  Samples samples(masked);
  samples.resize(trajectory.steps());
  evaluate_actions(trajectory, samples, 0);
  samples.log_probs.vector() -= action_scale(trajectory.agent).log_volume();
  const auto values = samples.log_probs.values<float>();
  return {values.begin(), values.end()};
}

void ActorCritic::probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                                MatrixView out) {
  for (const int row : rows) batch.check(row);
  for_each_group(batch, rows, memory, [&](int group, Samples& samples, auto /*rows*/) {
    Categorical choice(networks(group).action.counts());
    choice.set(infer_outputs(group, samples), samples.masks.values<std::uint8_t>());
    out = choice.probs();
  });
}

float ActorCritic::value(const Batch& batch, int row, RowMemory* memory) {
  check_batch(batch);
  if (options_.central_critic && spec().state.has_value() != batch.spec().state.has_value()) {
    fail("the central critic was trained {} a global state", spec().state ? "with" : "without");
  }
  if (options_.central_critic && options_.memory && options_.memory_over == MemoryOver::steps) {
    fail(
        "a central critic with memory has a value only in training, since acting gives it no "
        "state");
  }
  features().check(batch, {&row, 1});
  float value = 0;
  for_each_group(batch, {&row, 1}, memory_or_own(memory),
                 [&](int group, Samples& samples, auto /*rows*/) {
                   features().encode_context(batch, row, Moment::current, samples, 0);
                   passes_[group].predict_values(samples, samples.all());
                   value = reward_scale().value_of(samples.values.vector()[0]);
                 });
  return value;
}

void ActorCritic::persist(const Archive& archive) {
  NeuralPolicy::persist(archive);
  RewardScale scale = reward_scale();
  archive("reward_scale", scale);
  set_reward_scale(scale);
}

MatrixView ActorCritic::infer_outputs(int group, Samples& samples) {
  passes_[group].distribution(samples, samples.all());
  return passes_[group].outputs();
}

std::unique_ptr<Policy> ActorCritic::clone() const { return std::make_unique<ActorCritic>(*this); }

Json ActorCritic::describe() const { return description(type, to_json(options_)); }

}  // namespace canter
