#include "canter/learn/frozen_features.hpp"

namespace canter {
namespace {

EnvSpec spec_of_features(const NeuralPolicy& policy) {
  EnvSpec spec = policy.spec();
  for (int agent = 0; AgentSpec& own : spec.agents)
    own.observation =
        FrozenFeatures::space(policy.networks(policy.groups()[agent++]).frozen_width());
  return spec;
}

void copy_mask(Observation from, ObservationWriter to) {
  std::ranges::fill(to.mask(), 1);
  if (!to.mask().empty()) std::ranges::copy(from.mask(), to.mask().begin());
}

}  // namespace

bool FrozenFeatures::suit(const NeuralPolicy& policy) {
  return std::ranges::all_of(policy.groups(),
                             [&](int group) { return policy.networks(group).frozen_width() > 0; });
}

std::uint32_t FrozenFeatures::checksum(const NeuralPolicy& policy) {
  std::vector<std::uint32_t> by_group(policy.n_groups());
  for (int group = 0; group < policy.n_groups(); ++group) {
    for (const auto& network : policy.networks(group).networks)
      by_group[group] = 31 * by_group[group] + network->frozen_checksum();
  }
  std::uint32_t sum = 0;
  for (const int group : policy.groups()) sum = 31 * sum + by_group[group];
  return sum;
}

FrozenFeatures::FrozenFeatures(NeuralPolicy& policy)
    : policy_(&policy), spec_(spec_of_features(policy)), layout_(spec_), is_known_(spec_.rows()) {
  for (int group = 0; group < policy.n_groups(); ++group) {
    groups_.push_back({.samples = Samples(policy.networks(group).form), .passes = {}});
    for (const auto& network : policy.networks(group).networks) {
      if (network->frozen_width() > 0) groups_.back().passes.emplace_back(*network, 0);
    }
  }
  for (const std::vector<int>& agents : layout_.blocks()) {
    const AgentSpec& first = spec_.agents[agents[0]];
    tables_.insert(tables_.end(), 2,
                   {first.observation, spec_.n_envs * std::ssize(agents),
                    spec_.masked ? first.action.choices() : 0});
  }
}

template <class Write>
void FrozenFeatures::run(Group& group, const Write& write) {
  for (Index column = 0; Pass& pass : group.passes) {
    const MatrixView features =
        features_.matrix(group.samples.size(), pass.network().frozen_width());
    pass.encode(group.samples, features);
    if (!all_finite(features.data(), features.size()))
      fail<NumericError>("the encoder's output holds a NaN or an infinity");
    for (Index i = 0; i < features.rows(); ++i)
      write(i).values().segment(column, features.cols()) = features.row(i).transpose();
    column += features.cols();
  }
}

void FrozenFeatures::act(const Batch& batch, std::span<const int> rows) {
  rows_.clear();
  for (const int row : rows) {
    if (batch.is_first(row) || is_known_[row] == 0) rows_.push_back(row);
  }
  encode(batch, Moment::current);
}

void FrozenFeatures::encode(const Batch& batch, Moment moment) {
  for (const int row : rows_) batch.check(row, moment);
  for (int number = 0; Group& group : groups_) {
    of_group_.clear();
    for (const int row : rows_) {
      if (policy_->groups()[layout_[row].agent] == number) of_group_.push_back(row);
    }
    ++number;
    if (of_group_.empty()) continue;
    group.samples.resize(std::ssize(of_group_));
    for (int slot = 0; const int row : of_group_)
      policy_->features().encode(batch, row, moment, group.samples, slot++);
    run(group, [&](Index i) {
      const int row = of_group_[i];
      const ObservationWriter out(tables_[2 * layout_[row].block + static_cast<int>(moment)],
                                  layout_[row].index);
      copy_mask(batch.observation(row, moment), out);
      return out;
    });
  }
  for (const int row : rows_) is_known_[row] |= moment == Moment::current ? 1U : 0U;
}

Trajectory FrozenFeatures::encoded(const Trajectory& trajectory,
                                   const std::function<void()>& heartbeat) {
  constexpr Index at_a_time = 64;
  const Observations& raw = trajectory.observations;
  Trajectory result = trajectory;
  result.observations = {spec_.agents[trajectory.agent].observation, raw.rows(), raw.masks.width()};
  result.observations.masks = raw.masks;
  Group& group = groups_[policy_->groups()[trajectory.agent]];
  for (Index first = 0; first < raw.rows(); first += at_a_time) {
    if (heartbeat) heartbeat();
    group.samples.resize(std::min(at_a_time, raw.rows() - first));
    for (int slot = 0; slot < group.samples.size(); ++slot)
      policy_->features().encode(trajectory.agent, {raw, first + slot}, group.samples, slot);
    run(group, [&](Index i) { return ObservationWriter(result.observations, first + i); });
  }
  return result;
}

void FrozenFeatures::persist(const Archive& archive) {
  archive("is_known", is_known_);
  for (std::size_t block = 0; 2 * block < tables_.size(); ++block)
    archive(std::to_string(block), tables_[2 * block]);
}

Space FrozenFeatures::space(Index width) {
  constexpr float far = std::numeric_limits<float>::infinity();
  return Space::box(-far, far, {width});
}

}  // namespace canter
