#include "canter/policy/actor_critic.hpp"

namespace canter {
namespace {

Sharing sharing_for(const EnvSpec& spec, const ActorCriticOptions& options) {
  return options.sharing.value_or(spec.turn_based ? Sharing::full : Sharing::full_with_id);
}

}  // namespace

ActorCriticNetworks ActorCritic::make_networks(int agent, Rng& rng) const {
  const Space& action = spec_.agents[agent].action;
  const Samples::Widths& widths = features_.widths(agent);
  // A small last layer starts the policy close to uniform (Andrychowicz et al. 2021).
  const NetworkSpec actor{
      .role = "actor",
      .inputs = {{.name = "features", .size = widths.features}},
      .hidden = options_.hidden,
      .activation = options_.activation,
      .heads = {{.name = "policy",
                 .size = action.is_discrete() ? action.choices() : action.size(),
                 .gain = 0.01F}}};
  NetworkSpec critic{.role = "critic",
                     .inputs = actor.inputs,
                     .hidden = options_.critic_hidden.value_or(options_.hidden),
                     .activation = options_.activation,
                     .heads = {{.name = "value", .size = 1}}};
  if (widths.context > 0) critic.inputs.push_back({.name = "context", .size = widths.context});
  const NetworkSpec log_std{
      .role = "log_std",
      .heads = {{.name = "value", .size = action.size(), .bias = options_.log_std_init}}};

  const auto make = [&](const NetworkSpec& spec) {
    auto network = factory_ ? factory_(spec, rng) : nullptr;
    if (!network) fail("the network factory made no {}", spec.role);
    return network;
  };
  return {.action = action,
          .widths = widths,
          .actor = make(actor),
          .critic = make(critic),
          .log_std = action.is_discrete() ? nullptr : dense_factory()(log_std, rng)};
}

ActorCritic::ActorCritic(const EnvSpec& spec, const ActorCriticOptions& options, Rng& rng,
                         NetworkFactory factory)
    : spec_(spec),
      fingerprint_(spec.fingerprint()),
      options_(checked(options)),
      factory_(std::move(factory)),
      features_(spec, {.normalize = options.normalize_observations,
                       .with_id = sharing_for(spec, options).mode == Sharing::full_with_id,
                       .with_context = options.central_critic}),
      groups_(sharing_for(spec, options).initial_groups(spec)) {
  options_.sharing = sharing_for(spec, options);
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    if (groups_[agent] == n_groups()) networks_.push_back(make_networks(agent, rng));
  }
  make_workspaces();
}

ActorCritic::ActorCritic(const ActorCritic& other)
    : Policy(other),
      spec_(other.spec_),
      fingerprint_(other.fingerprint_),
      options_(other.options_),
      factory_(other.factory_),
      features_(other.features_),
      groups_(other.groups_),
      embeddings_(other.embeddings_),
      reward_scale_(other.reward_scale_) {
  for (const ActorCriticNetworks& networks : other.networks_) networks_.push_back(networks.clone());
  make_workspaces();
}

std::unique_ptr<ActorCritic> ActorCritic::from_description(const Json& description,
                                                           const NetworkFactory& factory) {
  Rng unused;
  return std::make_unique<ActorCritic>(EnvSpec::from_json(description.at("env")),
                                       from_json<ActorCriticOptions>(description.at("options")),
                                       unused, factory);
}

void ActorCritic::make_workspaces() {
  workspaces_.clear();
  for (const ActorCriticNetworks& networks : networks_) {
    Samples::Widths widths = networks.widths;
    widths.mask = networks.action.choices();  // it obeys masks even if it trained without
    workspaces_.push_back({.samples = Samples(widths), .pass = ActorCriticPass(networks, 0)});
  }
}

void ActorCritic::regroup(std::span<const int> labels, Rng* untrained) {
  std::vector<int> groups = groups_from_labels(spec_, labels);
  if (groups == groups_) return;
  std::vector<ActorCriticNetworks> networks;
  for (int agent = 0; agent < spec_.n_agents(); ++agent) {
    if (groups[agent] < std::ssize(networks)) continue;
    std::vector<int> votes(n_groups());
    for (int other = agent; other < spec_.n_agents(); ++other) {
      if (groups[other] == groups[agent]) ++votes[groups_[other]];
    }
    const auto& most_used = networks_[std::ranges::max_element(votes) - votes.begin()];
    networks.push_back(untrained != nullptr ? make_networks(agent, *untrained) : most_used.clone());
  }
  groups_ = std::move(groups);
  networks_ = std::move(networks);
  make_workspaces();
}

void ActorCritic::set_threads(int threads) {
  for (const ActorCriticNetworks& networks : networks_) {
    networks.for_each([&](auto /*name*/, Network& network) { network.set_threads(threads); });
  }
}

NamedTensors ActorCritic::parameters() const {
  NamedTensors all;
  for (int group = 0; group < n_groups(); ++group) {
    const std::string prefix = n_groups() > 1 ? fmt::format("{}.", group) : "";
    networks_[group].for_each([&](std::string_view role, const Network& network) {
      for (auto& [name, tensor] : network.parameters()) {
        all[fmt::format("{}{}.{}", prefix, role, name)] = std::move(tensor);
      }
    });
  }
  return all;
}

Json ActorCritic::describe() const {
  Json networks = Json::array();
  for (const ActorCriticNetworks& group : networks_) {
    Json& specs = networks.emplace_back();
    group.for_each(
        [&](const char* role, const Network& network) { specs[role] = network.spec().to_json(); });
  }
  return {{"type", "actor_critic"},
          {"env", spec_.to_json()},
          {"options", to_json(options_)},
          {"networks", networks}};
}

void ActorCritic::persist(const Archive& archive) {
  std::vector<int> groups = groups_;
  archive("groups", groups);
  regroup(groups);
  if (options_.sharing->mode == Sharing::selective) {
    if (archive.is_loading())
      embeddings_ = Tensor(DType::float32, archive.read("embeddings").shape());
    archive("embeddings", embeddings_);
  }
  archive("normalizers", features_);
  archive("reward_scale", reward_scale_);
  for (int group = 0; group < n_groups(); ++group) {
    networks_[group].for_each([&](std::string_view role, Network& network) {
      archive["networks"][group](role, network);
    });
  }
}

}  // namespace canter
