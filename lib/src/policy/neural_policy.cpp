#include "canter/policy/neural_policy.hpp"

#include "canter/nn/layer_list.hpp"

namespace canter {

NeuralPolicy::NeuralPolicy(const EnvSpec& spec, const NetworkOptions& options,
                           NetworkFactory factory, bool with_context, bool normalize_actions)
    : spec_(spec),
      fingerprint_(spec.fingerprint()),
      network_options_(options),
      factory_(std::move(factory)),
      features_(std::make_shared<Features>(spec, options, with_context)),
      groups_(options.sharing->initial_groups(spec)) {
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    if (features_->block(agent) == std::ssize(action_scales_))
      action_scales_.emplace_back(spec.agents[agent].action, normalize_actions);
  }
}

NeuralPolicy::NeuralPolicy(const NeuralPolicy& other)
    : Policy(other),
      spec_(other.spec_),
      fingerprint_(other.fingerprint_),
      network_options_(other.network_options_),
      factory_(other.factory_),
      features_(std::make_shared<Features>(other.features())),
      action_scales_(other.action_scales_),
      reward_scale_(other.reward_scale_),
      groups_(other.groups_),
      embeddings_(other.embeddings_) {
  for (const GroupNetworks& networks : other.networks_) networks_.push_back(networks.clone());
  make_workspaces();
}

void NeuralPolicy::build(Rng& rng) {
  for (int agent = 0; agent < spec_.n_agents(); ++agent) {
    if (groups_[agent] == n_groups()) networks_.push_back(make_networks(agent, rng));
  }
  make_workspaces();
  make_passes();
}

NetworkSpec NeuralPolicy::torso(std::string role, int agent) const {
  const NetworkOptions& options = network_options_;
  NetworkSpec spec{.role = std::move(role),
                   .inputs = features_->form(agent).inputs,
                   .hidden = *options.hidden,
                   .activation = *options.activation,
                   .layer_norm = options.layer_norm,
                   .precision = options.precision};
  if (features_->has_context()) spec.inputs.pop_back();
  if (!spec.is_dense()) spec.conv = *options.conv;
  if (options.memory) {
    spec.memory = {
        .cell = *options.memory, .size = options.memory_size, .carried = options.carries_memory()};
  }
  return spec;
}

std::unique_ptr<Network> NeuralPolicy::make_network(const NetworkSpec& spec, Rng& rng) const {
  spec.check();
  auto network = factory_ ? factory_(spec, rng) : nullptr;
  if (!network) fail("the network factory made no {}", spec.role);
  return network;
}

void NeuralPolicy::make_workspaces() {
  workspaces_.clear();
  for (const GroupNetworks& networks : networks_) {
    Samples::Form form = networks.form;
    form.mask = networks.action.n_logits();  // it obeys masks even if it trained without
    const Samples raw(form);
    form.encoded = networks.frozen_width();
    workspaces_.push_back({.raw = raw, .encoded = Samples(form)});
  }
}

void NeuralPolicy::regroup(std::span<const int> labels, Rng* untrained) {
  std::vector<int> groups = groups_from_labels(spec_, labels);
  if (groups == groups_) return;
  std::vector<GroupNetworks> networks;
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
  make_passes();
}

// Not an Eigen array, whose allocator depends on the flags that its user is compiled with.
std::vector<float> NeuralPolicy::outputs(const Batch& batch, int row, RowMemory* memory) {
  batch.check(row);
  std::vector<float> result;
  for_each_group(batch, {&row, 1}, memory_or_own(memory),
                 [&](int group, Samples& samples, auto /*rows*/) {
                   const MatrixView all = infer_outputs(group, samples);
                   for (Index i = 0; i < all.cols(); ++i) {
                     const auto [shift, scale] = output_unit(batch.layout()[row].agent, i);
                     result.push_back(static_cast<float>(shift + scale * all(0, i)));
                   }
                 });
  return result;
}

Json NeuralPolicy::recipe(int agent) const {
  if (agent < 0 || agent >= spec_.n_agents())
    fail("there are {} agents, so none has the number {}", spec_.n_agents(), agent);
  Json recipe = features_->recipe(agent);
  recipe["group"] = groups_[agent];
  const NetworkSpec& network = networks_[groups_[agent]].networks[0]->spec();
  recipe["network"] = network.to_json();
  for (const NetworkLayer& layer : layers_of(network)) recipe["layers"].push_back(layer.to_json());
  for (Index i = 0; i < network.heads[0].size; ++i) {
    const auto [shift, scale] = output_unit(agent, i);
    recipe["outputs"]["shift"].push_back(shift);
    recipe["outputs"]["scale"].push_back(scale);
  }
  const ActionLayout& layout = action_scale(agent).layout();
  recipe["squashed"] = squashes_ranges() ? layout.n_ranges() : 0;
  recipe["branches"] = layout.counts();
  for (Index first = 0; const auto& [path, field] : layout.space().fields()) {
    recipe["action"].push_back(
        {{"space", field.to_json()}, {"output", layout.parts()[first].output}});
    first += field.size();
  }
  return recipe;
}

void NeuralPolicy::set_threads(int threads) {
  for (const GroupNetworks& group : networks_) {
    for (const auto& network : group.networks) network->set_threads(threads);
  }
}

NamedTensors NeuralPolicy::parameters() const {
  NamedTensors all;
  for (int group = 0; group < n_groups(); ++group) {
    const std::string prefix = n_groups() > 1 ? fmt::format("{}.", group) : "";
    for (const auto& network : networks_[group].networks) {
      for (auto& [name, tensor] : network->parameters()) {
        all[fmt::format("{}{}.{}", prefix, network->spec().role, name)] = std::move(tensor);
      }
    }
  }
  return all;
}

void NeuralPolicy::set_parameters(const NamedTensors& all) {
  for (int group = 0; group < n_groups(); ++group) {
    const std::string prefix = n_groups() > 1 ? fmt::format("{}.", group) : "";
    for (const auto& network : networks_[group].networks) {
      NamedTensors own = network->parameters();
      for (auto& [name, tensor] : own)
        tensor = all.at(fmt::format("{}{}.{}", prefix, network->spec().role, name));
      network->set_parameters(own);
    }
  }
}

bool NeuralPolicy::catch_up_with(const NeuralPolicy& original) {
  if (groups_ != original.groups_) return false;
  features() = original.features();
  action_scales_ = original.action_scales_;
  blend(original, 1);
  return true;
}

void NeuralPolicy::blend(const NeuralPolicy& original, float share) {
  reward_scale_ = original.reward_scale_;
  for (int group = 0; group < n_groups(); ++group) {
    for (std::size_t i = 0; const auto& network : networks_[group].networks)
      network->blend(*original.networks_[group].networks[i++], share);
  }
}

Json NeuralPolicy::description(std::string_view type, const Json& options) const {
  Json networks = Json::array();
  for (const GroupNetworks& group : networks_) {
    Json& specs = networks.emplace_back();
    for (const auto& network : group.networks)
      specs[network->spec().role] = network->spec().to_json();
  }
  return {{"type", type}, {"env", spec_.to_json()}, {"options", options}, {"networks", networks}};
}

void NeuralPolicy::persist(const Archive& archive) {
  std::vector<int> groups = groups_;
  archive("groups", groups);
  regroup(groups);
  if (network_options_.sharing->mode == Sharing::selective) {
    if (archive.is_loading())
      embeddings_ = Tensor(DType::float32, archive.read("embeddings").shape());
    archive("embeddings", embeddings_);
  }
  archive("normalizers", features());
  for (std::size_t i = 0; i < action_scales_.size(); ++i)
    archive["actions"](std::to_string(i), action_scales_[i]);
  for (int group = 0; group < n_groups(); ++group) {
    for (const auto& network : networks_[group].networks) {
      archive["networks"][group](network->spec().role, *network);
    }
  }
}

int NeuralPolicy::first_agent_of(int group) const {
  return static_cast<int>(std::ranges::find(groups_, group) - groups_.begin());
}

void NeuralPolicy::check_batch(const Batch& batch) {
  if (batch.fingerprint() == fingerprint_) return;
  spec_.check_fits(batch.spec());
  fingerprint_ = batch.fingerprint();
}

}  // namespace canter
