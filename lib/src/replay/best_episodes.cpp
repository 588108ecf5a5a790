#include "canter/replay/best_episodes.hpp"

namespace canter {

void BestEpisodes::add_demonstration(const Trajectory& episode) {
  double sum = 0;
  for (Index step = 0; step < episode.steps(); ++step) sum += episode.reward(step);
  std::vector<double>& worst = agents_[episode.agent].worst_shown;
  if (worst.empty() || sum < worst[0]) worst = {sum};
}

bool BestEpisodes::ends_one(const Earning& earned, float share) {
  const double own = returns_[earned.row] += earned.reward;
  if (earned.ending == Ending::acts_again) return false;
  auto& [latest, worst_shown] = agents_[earned.row % agents_.size()];
  latest.reserve(remembered);
  if (latest.size() == remembered) latest.erase(latest.begin());
  latest.push_back(own);
  const auto share_of = [&](auto holds) {
    return static_cast<float>(std::ranges::count_if(latest, holds)) /
           static_cast<float>(latest.size());
  };
  // Most episodes may tie, as before a rare reward is found, and then none of those stands out.
  return latest.size() >= enough && (worst_shown.empty() || own >= worst_shown[0]) &&
         share_of([&](double other) { return other > own; }) < share &&
         share_of([&](double other) { return other < own; }) >= 0.5F;
}

void BestEpisodes::persist(const Archive& archive) {
  if (archive.has_rows("returns", std::ssize(returns_))) archive("returns", returns_);
  for (Index i = 0; Agent& agent : agents_) {
    archive[i].resizable("latest", agent.latest);
    archive[i].resizable("worst_shown", agent.worst_shown);
    archive[i++].check(agent.latest.size() <= remembered, "latest");
  }
}

}  // namespace canter
