#include "canter/learn/reward_bonus.hpp"

#include <numeric>

namespace canter {

BonusTracker::BonusTracker(const EnvSpec& spec) : is_known_(spec.rows()) {
  const Layout layout(spec);
  for (const std::vector<int>& agents : layout.blocks()) {
    const Index rows = spec.n_envs * std::ssize(agents);
    const ActionLayout& action = layout.actions(agents[0]);
    blocks_.push_back({.observations = Observations(spec.agents[agents[0]].observation, rows, 0),
                       .actions = Tensor(action.dtype(), {rows, action.size()})});
  }
}

void BonusTracker::on_act(const Batch& batch, std::span<const int> rows, const Actions& actions) {
  for (const int row : rows) {
    const Layout::Place& place = batch.layout()[row];
    Decisions& kept = blocks_[place.block];
    ObservationWriter(kept.observations, place.index).copy(batch.observation(row));
    visit_dtype(kept.actions.dtype(), [&]<class T>(T /*zero*/) {
      for (Index i = 0; T& number : kept.actions.row<T>(place.index))
        number = static_cast<T>(actions[row][i++]);
    });
    is_known_[row] = 1;
  }
}

std::optional<double> BonusTracker::pay(const RewardBonus& bonus, const Batch& batch,
                                        Collector& collector) {
  std::vector<int> rows;
  std::vector<double> bonuses;
  for (int block = 0; const auto& [observations, actions] : blocks_) {
    Observations before(observations.space, 0, 0);
    Observations after = before;
    std::vector<int> places;
    for (int row = 0; row < batch.rows(); ++row) {
      const Layout::Place& place = batch.layout()[row];
      if (place.block != block || is_known_[row] == 0 || !collector.closes(batch, row)) continue;
      const Moment moment = batch.ended(row) ? Moment::final : Moment::current;
      if (!batch.terminated(row)) batch.check(row, moment);
      for (Observations* table : {&before, &after}) table->resize(std::ssize(places) + 1);
      ObservationWriter(before, std::ssize(places)).copy(Observation(observations, place.index));
      ObservationWriter(after, std::ssize(places)).copy(batch.observation(row, moment));
      places.push_back(place.index);
      rows.push_back(row);
    }
    const int agent = batch.layout().blocks()[block++][0];
    if (places.empty()) continue;
    Tensor taken(actions.dtype(), {0, actions.width()});
    taken.gather(actions, places);
    bonuses.resize(rows.size());
    bonus({.agent = agent, .observations = before, .actions = taken, .next_observations = after},
          std::span(bonuses).last(places.size()));
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const auto one = static_cast<float>(bonuses[i]); !is_finite(one))
      fail<NumericError>("the reward bonus is {} ({})", describe_nonfinite(one),
                         batch.where(rows[i]));
  }
  for (std::size_t i = 0; i < rows.size(); ++i) collector.add_reward(rows[i], bonuses[i]);
  if (rows.empty()) return std::nullopt;
  return std::reduce(bonuses.begin(), bonuses.end()) / static_cast<double>(rows.size());
}

void BonusTracker::persist(const Archive& archive) {
  if (!archive.has("is_known") || !archive.has_rows("is_known", std::ssize(is_known_))) {
    std::ranges::fill(is_known_, 0);
    return;
  }
  archive("is_known", is_known_);
  for (Index i = 0; Decisions& block : blocks_) {
    archive[i]("observations", block.observations);
    archive[i++]("actions", block.actions);
  }
}

}  // namespace canter
