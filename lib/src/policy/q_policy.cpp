#include "canter/policy/q_policy.hpp"

namespace canter {

QOptions with_defaults(QOptions options, const EnvSpec& spec) {
  if (!options.activation) options.activation = Activation::relu;
  const NetworkOptions common = with_defaults(narrow<NetworkOptions>(options), spec);
  for (const auto& [name, observation, action] : spec.agents) {
    if (ActionLayout(action).n_ranges() == 0) continue;
    fail("DQN and DQfD need discrete actions, with no Box, but '{}' acts in {}", name,
         action.describe());
  }
  return widen(common, checked(options));
}

QPolicy::QPolicy(const EnvSpec& spec, const Options& options, Rng& rng, NetworkFactory factory)
    : NeuralPolicy(spec, narrow<NetworkOptions>(with_defaults(options, spec)), std::move(factory),
                   /*with_context=*/false, /*normalize_actions=*/false),
      options_(with_defaults(options, spec)),
      normalizes_rewards_(options.normalize_rewards) {
  build(rng);
}

QPolicy::QPolicy(const QPolicy& other)
    : NeuralPolicy(other),
      options_(other.options_),
      normalizes_rewards_(other.normalizes_rewards_),
      epsilon_(other.epsilon_) {
  make_passes();
}

GroupNetworks QPolicy::make_networks(int agent, Rng& rng) const {
  GroupNetworks group{.action = action_scale(agent).layout(), .form = form(agent)};
  NetworkSpec network = torso("q", agent);
  network.heads = {{.name = options_.dueling ? "advantage" : "q",
                    .size = group.action.n_logits(),
                    .gain = 0.1F}};
  if (options_.dueling) network.heads.push_back({.name = "value", .size = 1, .gain = 0.1F});
  group.networks.push_back(make_network(network, rng));
  group.form.memory = network.memory_size();
  return group;
}

void QPolicy::make_passes() {
  passes_.clear();
  for (int group = 0; group < n_groups(); ++group) passes_.emplace_back(networks(group), 0);
}

template <class Visit>
void QPolicy::for_each_row(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                           Visit visit, const StandIn& features) {
  for (const int row : rows) batch.check(row);
  for_each_group(
      batch, rows, memory,
      [&](int group, Samples& samples, auto its_rows) {
        const MatrixView q = infer_outputs(group, samples);
        if (!all_finite({q.data(), q.data() + q.size()}))
          fail<NumericError>("the Q-values hold a NaN or an infinity, so training has diverged");
        for (Index i = 0; i < q.rows(); ++i)
          visit(its_rows[i], passes_[group], std::span(q.row(i).data(), q.cols()), samples, i);
      },
      features);
}

void QPolicy::explore(const Decisions& decisions, float epsilon, Actions& actions,
                      const StandIn& features) {
  const Batch& batch = decisions.batch;
  RowMemory& memory = memory_or_own(decisions.memory);
  const Index carried = networks(0).form.memory;
  greedy_.clear();
  exploring_.clear();
  for (const int row : decisions.rows)
    (epsilon > 0 && decisions.rng.uniform() < epsilon ? exploring_ : greedy_).push_back(row);
  // A memory must see every observation, whoever chooses the action.
  for_each_row(
      batch, carried > 0 ? decisions.rows : greedy_, memory,
      [&](int row, const QPass& pass, std::span<const float> q, const Samples& samples, Index i) {
        if (carried > 0) pass.remember(i, memory.at(row, carried));
        for (const Branch& branch : pass.branches()) {
          const int best = best_action(branch.of(q), branch.of(samples.masks.row<std::uint8_t>(i)));
          actions.set_number(row, branch.column,
                             actions.layout(row).parts()[branch.column].low + best);
        }
      },
      features);
  RandomPolicy().act({.batch = batch, .rows = exploring_, .rng = decisions.rng}, actions);
}

void QPolicy::probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                            MatrixView out) {
  for_each_row(batch, rows, memory,
               [&](int /*row*/, const QPass& /*pass*/, std::span<const float> q,
                   const Samples& samples, Index i) {
                 const auto mask = samples.masks.row<std::uint8_t>(i);
                 const auto legal =
                     static_cast<float>(std::ssize(mask) - std::ranges::count(mask, 0));
                 for (Index k = 0; k < std::ssize(q); ++k)
                   out(i, k) = mask[k] != 0 ? epsilon_ / legal : 0;
                 out(i, best_action(q, mask)) += 1 - epsilon_;
               });
}

float QPolicy::value(const Batch& batch, int row, RowMemory* memory) {
  float value = 0;
  for_each_row(batch, {&row, 1}, memory_or_own(memory),
               [&](int /*row*/, const QPass& pass, std::span<const float> q, const Samples& samples,
                   Index i) {
                 for (const Branch& branch : pass.branches()) {
                   const auto own = branch.of(q);
                   value += own[best_action(own, branch.of(samples.masks.row<std::uint8_t>(i)))] /
                            static_cast<float>(pass.branches().size());
                 }
               });
  return reward_scale().value_of(value);
}

void QPolicy::persist(const Archive& archive) {
  NeuralPolicy::persist(archive);
  archive("epsilon", epsilon_);
  if (archive.is_loading()) normalizes_rewards_ = archive.has("reward_scale/count");
  RewardScale scale = normalizes_rewards_ ? reward_scale() : RewardScale();
  if (normalizes_rewards_) archive("reward_scale", scale);
  set_reward_scale(scale);
}

std::unique_ptr<Policy> QPolicy::clone() const { return std::make_unique<QPolicy>(*this); }

Json QPolicy::describe() const { return description(type, to_json(options_)); }

}  // namespace canter
