#include "canter/replay/hindsight.hpp"

namespace canter {
namespace {

int field_named(std::string_view name, const AgentSpec& agent) {
  const auto fields = agent.observation.fields();
  const auto found = std::ranges::find(fields, name, &Space::Entry::first);
  if (found != fields.end()) return static_cast<int>(found - fields.begin());
  fail(
      "hindsight needs goals: a Dict observation with the arrays 'achieved_goal' and "
      "'desired_goal', but '{}' observes {}",
      agent.name, agent.observation.describe());
}

bool holds_the_same(const Space& a, const Space& b) {
  return a.shape() == b.shape() &&
         (is_real(a.dtype()) ? is_real(b.dtype()) : a.dtype() == b.dtype()) &&
         std::ranges::equal(a.counts(), b.counts()) && std::ranges::equal(a.starts(), b.starts());
}

void write_numbers(std::span<const double> numbers, Tensor& array, Index row) {
  visit_dtype(array.dtype(), [&]<class T>(T /*zero*/) {
    std::ranges::transform(numbers, array.row<T>(row).begin(),
                           [](double number) { return static_cast<T>(number); });
  });
}

void append_numbers(const Tensor& one_row, std::vector<double>& numbers) {
  visit_dtype(one_row.dtype(), [&]<class T>(T /*zero*/) {
    numbers.insert(numbers.end(), one_row.values<T>().begin(), one_row.values<T>().end());
  });
}

}  // namespace

Hindsight::Hindsight(const EnvSpec& spec) {
  const Layout layout(spec);
  for (int agent = 0; agent < spec.n_agents(); ++agent)
    block_numbers_.push_back(layout[agent].block);
  for (const std::vector<int>& agents : layout.blocks()) {
    const AgentSpec& agent = spec.agents[agents[0]];
    const Block& block = blocks_.emplace_back(
        Block{.seen = {agent.observation, 1, spec.masked ? agent.action.choices() : 0},
              .achieved = field_named("achieved_goal", agent),
              .desired = field_named("desired_goal", agent)});
    const Space& first = blocks_[0].seen.fields[blocks_[0].achieved].second;
    goal_size_ = first.size();
    for (const int field : {block.achieved, block.desired}) {
      const auto& [name, goal] = block.seen.fields[field];
      if (!holds_the_same(goal, first))
        fail("hindsight needs all goals in one space, but an 'achieved_goal' is {} and a '{}' {}",
             first.describe(), name, goal.describe());
    }
  }
}

void Hindsight::check_has_rewards() const {
  if (!rewards_)
    fail(
        "hindsight needs the reward for any goal: the environment's compute_reward in Python, or "
        "set_goal_reward in C++");
}

void Hindsight::read_goal(const Block& block, int field) {
  goal_.clear();
  append_numbers(block.seen.arrays[field], goal_);
}

void Hindsight::add_row(int slot, const Block& block, std::span<const double> desired) {
  slots_.push_back(slot);
  append_numbers(block.seen.arrays[block.achieved], achieved_);
  desired_.insert(desired_.end(), desired.begin(), desired.end());
}

void Hindsight::compute() {
  check_has_rewards();
  const Index rows = std::ssize(slots_);
  outcomes_.assign(rows, {});
  if (rows > 0)
    rewards_({achieved_.data(), rows, goal_size_}, {desired_.data(), rows, goal_size_}, outcomes_);
  for (const Outcome& outcome : outcomes_) {
    if (const auto reward = static_cast<float>(outcome.reward); !is_finite(reward))
      fail<NumericError>("the reward for a goal in hindsight is {}", describe_nonfinite(reward));
  }
}

Outcome Hindsight::outcome_for(int agent, Observation after) {
  Block& block = block_of(agent);
  if (&after.table() != &block.seen) ObservationWriter(block.seen, 0).copy(after);
  slots_.clear(), achieved_.clear(), desired_.clear();
  read_goal(block, block.desired);
  add_row(link::none, block, goal_);
  compute();
  return outcomes_[0];
}

Observation Hindsight::fulfilled(int agent, Observation observation) {
  Block& block = block_of(agent);
  ObservationWriter(block.seen, 0).copy(observation);
  read_goal(block, block.achieved);
  write_numbers(goal_, block.seen.arrays[block.desired], 0);
  return {block.seen, 0};
}

void Hindsight::relabel(const TransitionStore& store, std::span<const int> slots,
                        const Relabelling& how, Rng& rng) {
  draws_.clear();
  slots_.clear(), achieved_.clear(), desired_.clear();
  for (const int slot : slots) {
    Draw& draw = draws_.emplace_back(Draw{.first = static_cast<int>(slots_.size())});
    if (rng.uniform() >= how.share || !store.has_next(slot)) continue;
    // A demonstration that terminated may lack its last observation.
    const auto known = [&](std::span<const int> steps) {
      return steps.first(steps.size() - (store.has_next(steps.back()) ? 0 : 1));
    };
    const auto ahead = known(store.episodes().from(slot));
    const auto sources = how.choice == GoalChoice::future  ? ahead
                         : how.choice == GoalChoice::final ? ahead.last(1)
                                                           : known(store.episodes().whole(slot));
    Block& block = block_of(store.agent(slot));
    store.read_next(sources[rng.below(static_cast<int>(sources.size()))], {block.seen, 0});
    read_goal(block, block.achieved);

    draw.steps = std::min(how.n_steps, static_cast<int>(ahead.size()));
    for (const int step : ahead.first(draw.steps)) {
      store.read_next(step, {block.seen, 0});
      add_row(step, block, goal_);
    }
    draw.terminated = store.next(slots_.back()) == link::terminal;
    if (!draw.terminated) continue;
    read_goal(block, block.desired);
    add_row(link::none, block, goal_);
  }
  compute();

  // An episode that ended at its own goal would have gone on. Any other ending stands.
  for (const auto& [first, steps, terminated] : draws_) {
    if (terminated && !outcomes_[first + steps].terminated)
      outcomes_[first + steps - 1].terminated = true;
  }
}

void Hindsight::write_goal(int draw, int agent, ObservationWriter observation) const {
  write_numbers(std::span(desired_).subspan(draws_[draw].first * goal_size_, goal_size_),
                observation.table().arrays[blocks_[block_numbers_[agent]].desired],
                observation.row());
}

TransitionStore::Window Hindsight::window(int draw, int n, float gamma,
                                          const RewardFilter& filter) const {
  TransitionStore::Window window{.reward = 0, .discount = 1, .last = link::none};
  for (int step = 0; step < std::min(n, draws_[draw].steps) && window.discount > 0; ++step) {
    const int row = draws_[draw].first + step;
    window.reward += window.discount * filter(outcomes_[row].reward);
    if (step > 0) window.inner_discounts += window.discount;
    window.discount *= outcomes_[row].terminated ? 0 : gamma;
    window.last = slots_[row];
  }
  return window;
}

}  // namespace canter
