#include "canter/learn/curiosity.hpp"

#include <cmath>

#include "learn/novelty.hpp"

namespace canter {

Curiosity::Curiosity(const EnvSpec& spec, Rng& rng, const RewardScale& earlier)
    : knows_unit_(earlier.sum_of_squares > 0 || earlier.baseline != 0) {
  const Layout layout(spec);
  for (const std::vector<int>& agents : layout.blocks())
    blocks_.emplace_back(spec.agents[agents[0]], rng);
  if (knows_unit_) track(earlier.typical_reward);
}

Curiosity::~Curiosity() = default;
Curiosity::Curiosity(Curiosity&& other) noexcept = default;
Curiosity& Curiosity::operator=(Curiosity&& other) noexcept = default;

void Curiosity::track(double reward) {
  if (!std::isnormal(static_cast<float>(reward))) return;
  ++own_.count;
  own_.sum_of_logs += std::log(std::abs(reward));
}

void Curiosity::pool(AllGather& ranks) {
  ranks.add(std::array{own_.count, own_.sum_of_logs}, [this](const AllGather::ByRank& all) {
    of_other_ranks_ = {.count = -own_.count, .sum_of_logs = -own_.sum_of_logs};
    for (const auto rank : all) {
      of_other_ranks_.count += rank[0];
      of_other_ranks_.sum_of_logs += rank[1];
    }
  });
}

double Curiosity::unit() const {
  const double count = own_.count + of_other_ranks_.count;
  return count > 0 ? std::exp((own_.sum_of_logs + of_other_ranks_.sum_of_logs) / count) : 1;
}

std::optional<double> Curiosity::take_first_unit() {
  if (knows_unit_ || own_.count + of_other_ranks_.count == 0) return std::nullopt;
  knows_unit_ = true;
  return unit();
}

std::optional<double> Curiosity::pay(float weight, const Batch& batch, Collector& collector) {
  constexpr double horizon = 100;  // the steps whose bonuses add up to `weight` rewards
  const auto moment = [&](int row) { return batch.ended(row) ? Moment::final : Moment::current; };

  // Nothing follows a termination, and its last observation need not have been written.
  rows_.clear();
  for (int row = 0; row < batch.rows(); ++row) {
    if (!collector.closes(batch, row) || batch.terminated(row)) continue;
    batch.check(row, moment(row));
    rows_.push_back(row);
  }
  if (rows_.empty()) return std::nullopt;

  const auto block_of = [&](int row) -> Novelty& { return blocks_[batch.layout()[row].block]; };
  for (const int row : rows_) block_of(row).add(batch.observation(row, moment(row)));
  for (Novelty& block : blocks_) block.measure();
  const double price = weight * unit() / horizon;
  double sum = 0;
  for (const int row : rows_) {
    const double bonus = price * block_of(row).take_next();
    collector.add_reward(row, bonus);
    sum += bonus;
  }
  return sum / static_cast<double>(rows_.size());
}

void Curiosity::persist(const Archive& archive) {
  for (Index i = 0; Novelty& block : blocks_) block.persist(archive[i++]);
  for (const auto& [name, sizes] : {std::pair("own", &own_), {"other_ranks", &of_other_ranks_}}) {
    archive[name]("count", sizes->count);
    archive[name]("sum_of_logs", sizes->sum_of_logs);
  }
  archive("knows_unit", knows_unit_);
}

}  // namespace canter
