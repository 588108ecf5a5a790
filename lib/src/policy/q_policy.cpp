#include "canter/policy/q_policy.hpp"

namespace canter {

QOptions with_defaults(QOptions options, const EnvSpec& spec) {
  if (!options.activation) options.activation = Activation::relu;
  const NetworkOptions common = with_defaults(narrow<NetworkOptions>(options), spec);
  if (common.carries_memory()) {
    fail(
        "DQN and DQfD have no memory over steps: stack frames, with or without memory_over=frames");
  }
  for (const auto& [name, observation, action] : spec.agents) {
    if (action.kind() == Space::Kind::discrete) continue;
    fail("DQN and DQfD need Discrete actions, but '{}' acts in {}", name, action.describe());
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
  GroupNetworks group{.action = spec().agents[agent].action, .form = form(agent)};
  NetworkSpec network = torso("q", agent);
  network.heads = {
      {.name = options_.dueling ? "advantage" : "q", .size = group.action.choices(), .gain = 0.1F}};
  if (options_.dueling) network.heads.push_back({.name = "value", .size = 1, .gain = 0.1F});
  group.networks.push_back(make_network(network, rng));
  return group;
}

void QPolicy::make_passes() {
  passes_.clear();
  for (int group = 0; group < n_groups(); ++group) passes_.emplace_back(networks(group), 0);
}

template <class Visit>
void QPolicy::for_each_row(const Batch& batch, std::span<const int> rows, Visit visit) {
  for (const int row : rows) batch.check(row);
  for_each_group(
      batch, rows, memory_or_own(nullptr), [&](int group, const Samples& samples, auto its_rows) {
        const MatrixView q = passes_[group].infer(samples);
        if (!all_finite({q.data(), q.data() + q.size()})) {
          fail<NumericError>("the Q-values hold a NaN or an infinity, so training has diverged");
        }
        for (Index i = 0; const int row : its_rows) {
          visit(row, row_of(q, i), samples.masks.row<std::uint8_t>(i));
          ++i;
        }
      });
}

void QPolicy::explore(const Decisions& decisions, float epsilon, Actions& actions) {
  const Batch& batch = decisions.batch;
  greedy_.clear();
  exploring_.clear();
  for (const int row : decisions.rows)
    (epsilon > 0 && decisions.rng.uniform() < epsilon ? exploring_ : greedy_).push_back(row);
  for_each_row(batch, greedy_, [&](int row, auto q, auto mask) {
    actions.set(row,
                spec().agents[batch.layout()[row].agent].action.starts()[0] + best_action(q, mask));
  });
  RandomPolicy().act({.batch = batch, .rows = exploring_, .rng = decisions.rng}, actions);
}

void QPolicy::probabilities(const Batch& batch, std::span<const int> rows, RowMemory& /*memory*/,
                            MatrixView out) {
  Index next = 0;
  for_each_row(batch, rows, [&](int /*row*/, auto q, auto mask) {
    const auto chances = row_of(out, next++);
    const auto legal = static_cast<float>(std::ssize(mask) - std::ranges::count(mask, 0));
    for (Index i = 0; i < std::ssize(q); ++i) chances[i] = mask[i] != 0 ? epsilon_ / legal : 0;
    chances[best_action(q, mask)] += 1 - epsilon_;
  });
}

float QPolicy::value(const Batch& batch, int row, RowMemory* /*memory*/) {
  float value = 0;
  for_each_row(batch, {&row, 1},
               [&](int /*row*/, auto q, auto mask) { value = q[best_action(q, mask)]; });
  return reward_scale().value_of(value);
}

}  // namespace canter
