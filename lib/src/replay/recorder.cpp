#include "canter/replay/recorder.hpp"

namespace canter {

void Recorder::on_act(const Batch& batch, const Actions& actions) {
  for (int row = 0; row < batch.rows(); ++row) {
    if (!batch.must_act(row)) continue;
    if (batch.is_first(row) || !open_[row])
      open_[row].emplace(batch.spec(), batch.layout()[row].agent);
    open_[row]->see(batch.observation(row));
    open_[row]->act(actions[row], 0);
    collector_.open(row, 0);
  }
}

void Recorder::on_step(const Batch& batch) {
  collector_.collect(batch, [&](const Transition& closed) {
    Trajectory& trajectory = *open_[closed.row];
    trajectory.set_reward(std::ssize(trajectory.rewards) - 1, collector_.exact_reward(closed));
    if (closed.ending == Ending::acts_again) return;
    trajectory.terminated = closed.ending == Ending::terminated;
    if (!trajectory.terminated) trajectory.see(batch.observation(closed.row, Moment::final));
    ended_[batch.layout()[closed.row].env].push_back(
        *std::exchange(open_[closed.row], std::nullopt));
  });
}

void Recorder::stop(const Batch& batch) {
  for (int row = 0; row < batch.rows(); ++row) {
    std::optional<Trajectory> trajectory = std::exchange(open_[row], std::nullopt);
    if (!trajectory) continue;
    if (std::exchange(collector_.slots()[row], Collector::closed) == Collector::closed) {
      trajectory->see(batch.observation(row));
    } else {  // what its last action led to is not known
      trajectory->actions.resize(trajectory->steps() - 1);
      trajectory->rewards.pop_back();
      std::erase(trajectory->slips, trajectory->steps());
    }
    if (trajectory->steps() > 0) ended_[batch.layout()[row].env].push_back(*std::move(trajectory));
  }
}

void Recorder::persist(const Archive& archive) {
  archive("collector", collector_);
  for (int row = 0; row < spec_.rows(); ++row) {
    std::optional<Trajectory>& trajectory = open_[row];
    if (archive.is_loading()) {
      trajectory.reset();
      if (!archive[row].names().empty()) trajectory.emplace(spec_, row % spec_.n_agents());
    }
    if (trajectory) trajectory->persist(archive[row]);
    archive.check(
        trajectory ? !trajectory->rewards.empty() : collector_.slots()[row] == Collector::closed,
        "collector");
  }
}

}  // namespace canter
