#include "canter/policy/q_actor_critic.hpp"

#include "canter/replay/scenes.hpp"

namespace canter {
namespace {

void check_squashable(const EnvSpec& spec, bool is_soft) {
  const char* learner = is_soft ? "SAC" : "TD3";
  for (const auto& [name, observation, action] : spec.agents) {
    const ActionLayout layout(action);
    if (!is_soft && layout.n_choices() > 0)
      fail("TD3 needs a Box of actions, with no choices or masks, but '{}' acts in {}: use SAC",
           name, action.describe());
    for (Index i = 0; const ActionLayout::Part& part : layout.parts()) {
      if (!part.is_bounded())
        fail(
            "{} needs bounds for its actions, but index {} of the Box that '{}' acts in is from "
            "{:g} to {:g}: give the Box its true bounds",
            learner, i, name, part.low, part.high);
      ++i;
    }
  }
}

}  // namespace

QActorCriticOptions with_defaults(QActorCriticOptions options, const EnvSpec& spec) {
  const bool has_widths = options.hidden && !options.hidden->empty();
  if (!options.critic_hidden)
    options.critic_hidden = has_widths ? options.hidden : Widths{128, 128};
  if (!options.hidden) options.hidden = Widths{128, 128};
  unless_set(options.activation, Activation::relu);
  const NetworkOptions common = with_defaults(narrow<NetworkOptions>(options), spec);
  if (common.carries_memory())
    fail(
        "SAC and TD3 have no memory over steps: stack frames, with memory_over=\"frames\" or no "
        "memory");
  return widen(common, checked(options));
}

QActorCritic::QActorCritic(const EnvSpec& spec, const Options& options, Rng& rng,
                           NetworkFactory factory, bool is_soft)
    : NeuralPolicy(spec, narrow<NetworkOptions>(with_defaults(options, spec)), std::move(factory),
                   options.central_critic, /*normalize_actions=*/true),
      options_(with_defaults(options, spec)),
      is_soft_(is_soft) {
  check_squashable(spec, is_soft);
  build(rng);
}

QActorCritic::QActorCritic(const QActorCritic& other)
    : NeuralPolicy(other),
      options_(other.options_),
      is_soft_(other.is_soft_),
      noise_(other.noise_) {
  make_passes();
}

GroupNetworks QActorCritic::make_networks(int agent, Rng& rng) const {
  const ActionLayout& action = action_scale(agent).layout();
  GroupNetworks group{.action = action, .form = form(agent)};
  NetworkSpec actor = torso("actor", agent);
  actor.heads = {{.name = "policy", .size = action.n_outputs(), .gain = 0.01F}};
  if (is_soft_ && action.n_ranges() > 0)
    actor.heads.push_back({.name = "log_std", .size = action.n_ranges(), .gain = 0.01F});
  group.networks.push_back(make_network(actor, rng));

  if (const Index width = options_.central_critic ? Scenes::action_width(spec()) : 0; width > 0)
    group.form.inputs.push_back({.name = "other_actions", .size = width, .is_extra = true});
  if (action.n_ranges() > 0)
    group.form.inputs.push_back({.name = "action", .size = action.n_ranges(), .is_extra = true});
  for (int number = 1; number <= options_.n_critics; ++number) {
    NetworkSpec critic = torso(fmt::format("critic{}", number), agent);
    critic.inputs = group.form.inputs;
    critic.hidden = *options_.critic_hidden;
    critic.layer_norm = critic.layer_norm || options_.critic_layer_norm;
    critic.heads = {
        {.name = "q",
         .size = std::max<Index>(1, action.n_logits()) * options_.n_quantiles.value_or(1),
         .gain = 0.1F}};
    group.networks.push_back(make_network(critic, rng));
  }
  if (is_soft_)
    group.networks.push_back(
        native_factory()({.role = "temperature", .heads = {{.name = "log", .size = 1}}}, rng));
  return group;
}

void QActorCritic::make_passes() {
  actors_.clear();
  critics_.clear();
  temperatures_.clear();
  for (int group = 0; group < n_groups(); ++group) {
    actors_.emplace_back(networks(group).action, *networks(group).networks[0], 0);
    critics_.emplace_back(networks(group), networks(group), 0);
    if (is_soft_) temperatures_.push_back(networks(group).networks.back()->tape());
  }
}

float QActorCritic::log_temperature(int group) {
  networks(group).networks.back()->infer({}, *temperatures_[group]);
  return temperatures_[group]->head(0)(0, 0);
}

MatrixView QActorCritic::infer_outputs(int group, Samples& samples) {
  actors_[group].infer(samples);
  return actors_[group].outputs();
}

void QActorCritic::explore(const Decisions& decisions, float noise, Actions& actions,
                           const StandIn& features) {
  const Batch& batch = decisions.batch;
  for (const int row : decisions.rows) batch.check(row);
  const auto decide = [&](int group, Samples& samples, std::span<const int> rows) {
    ActorPass& actor = actors_[group];
    actor.infer(samples);
    is_soft_ && !decisions.deterministic ? actor.sample(decisions.rng) : actor.take_mode();
    if (noise > 0 && !decisions.deterministic) actor.add_noise(decisions.rng, noise);
    actor.write_actions(decisions.deterministic ? nullptr : &decisions.rng,
                        samples.actions.matrix());
    for (Index slot = 0; const int row : rows)
      action_scale(batch.layout()[row].agent)
          .set_action(samples.actions.row<float>(slot++), actions, row);
  };
  for_each_group(batch, decisions.rows, memory_or_own(decisions.memory), decide, features);
}

float QActorCritic::value(const Batch& batch, int row, RowMemory* memory) {
  if (options_.central_critic && Scenes::action_width(spec()) > 0)
    fail("a central critic that reads the other agents' actions has a value only in training");
  features().check(batch, {&row, 1});
  float value = 0;
  for_each_group(
      batch, {&row, 1}, memory_or_own(memory), [&](int group, Samples& samples, auto /*rows*/) {
        features().encode_context(batch, row, Moment::current, samples, 0);
        ActorPass& actor = actors_[group];
        actor.infer(samples);
        actor.take_mode();
        CriticPasses::set_ranges(actor.ranges(), samples);
        const MatrixView values =
            critics_[group].values(samples, options_.n_quantiles ? Pooling::mean : Pooling::lowest,
                                   /*for_backward=*/false);
        value = (values * actor.option_weights()).sum();
      });
  return reward_scale().value_of(value);
}

void QActorCritic::probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                                 MatrixView out) {
  for (const int row : rows) batch.check(row);
  for_each_group(batch, rows, memory, [&](int group, Samples& samples, auto /*rows*/) {
    actors_[group].infer(samples);
    out = actors_[group].choices().probs();
  });
}

void QActorCritic::persist(const Archive& archive) {
  NeuralPolicy::persist(archive);
  archive("noise", noise_);
  RewardScale scale = reward_scale();
  archive("reward_scale", scale);
  set_reward_scale(scale);
}

std::unique_ptr<Policy> SoftPolicy::clone() const { return std::make_unique<SoftPolicy>(*this); }

Json SoftPolicy::describe() const { return description(type, to_json(options())); }

std::unique_ptr<Policy> DeterministicPolicy::clone() const {
  return std::make_unique<DeterministicPolicy>(*this);
}

Json DeterministicPolicy::describe() const { return description(type, to_json(options())); }

}  // namespace canter
