#include "canter/env/policy.hpp"

namespace canter {

void RandomPolicy::act(const Decisions& decisions, Actions& actions) {
  const Batch& batch = decisions.batch;
  for (const int row : decisions.rows) {
    batch.check(row);
    const auto mask = batch.observation(row).mask();
    for (Index i = 0; const ActionLayout::Part& part : batch.layout().actions(row).parts())
      actions.set_number(
          row, i++,
          part.is_choice() ? choose(part, mask, decisions.rng) : draw(part, decisions.rng));
  }
}

double RandomPolicy::choose(const ActionLayout::Part& part, std::span<const std::uint8_t> mask,
                            Rng& rng) {
  while (true) {
    const int choice = rng.below(part.count);
    if (mask.empty() || mask[part.output + choice] != 0) return part.low + choice;
  }
}

double RandomPolicy::draw(const ActionLayout::Part& part, Rng& rng) {
  const double edge = part.is_whole ? 0.5 : 0;  // so that the ends are as likely as the rest
  const bool is_bounded =
      is_finite(static_cast<float>(part.low)) && is_finite(static_cast<float>(part.high));
  return part.nearest(is_bounded ? rng.uniform(part.low - edge, part.high + edge) : rng.normal());
}

Json Policy::describe() const { return Json::object(); }

std::span<const int> acting_rows(const Batch& batch, std::vector<int>& rows) {
  rows.clear();
  for (int row = 0; row < batch.rows(); ++row) {
    if (batch.must_act(row)) rows.push_back(row);
  }
  return rows;
}

}  // namespace canter
