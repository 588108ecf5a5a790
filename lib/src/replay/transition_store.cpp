#include "canter/replay/transition_store.hpp"

namespace canter {

TransitionStore::TransitionStore(const EnvSpec& spec, int capacity)
    : capacity_(capacity), collector_(spec.rows()) {
  if (capacity < 1) fail("a replay buffer needs room for a transition, not {}", capacity);
  const Layout layout(spec);
  for (int row = 0; row < spec.rows(); ++row) trails_.push_back({.agent = layout[row].agent});
  Index widest_key = 0;
  for (const std::vector<int>& agents : layout.blocks()) {
    const auto& [name, observation, action] = spec.agents[agents[0]];
    if (action.kind() != Space::Kind::discrete) {
      fail("replay stores Discrete actions, but '{}' acts in {}", name, action.describe());
    }
    widest_key =
        std::max(widest_key,
                 stores_.emplace_back(observation, spec.masked ? action.choices() : 0).key_size());
  }
  entries_ = Tensor(DType::int32, {0, key_column + 2 * widest_key});

  double bytes_each = 0;
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    action_spaces_.push_back(spec.agents[agent].action);
    blocks_.push_back(layout[agent].block);
    bytes_each += static_cast<double>(store_of(agent).least_bytes()) / spec.n_agents();
  }
  check_fits_memory(bytes_each +
                    static_cast<double>(entries_.width() * sizeof(int) + sizeof(double)));
}

void TransitionStore::check_fits_memory(double bytes_each) const {
  require_memory(bytes_each * capacity_,
                 fmt::format("a replay buffer of {} transitions (buffer_size)", capacity_));
}

Index TransitionStore::bytes() const {
  Index total = std::ssize(entries_.bytes()) + size() * Index{sizeof(double)};
  for (const ObservationStore& store : stores_) total += store.bytes();
  return total;
}

void TransitionStore::begin(Trail& trail, Observation observation) {
  end(trail);
  ObservationStore& store = store_of(trail.agent);
  trail.key.resize(store.key_size());
  store.add(observation, {}, trail.key);
}

void TransitionStore::end(Trail& trail) {
  if (!trail.key.empty()) store_of(trail.agent).release(trail.key);
  trail.key.clear();
  trail.previous = -1;
}

void TransitionStore::release(int slot) {
  for (const int which : {0, 1}) store_of(agent(slot)).release(key(slot, which));
}

void TransitionStore::announce(int slot, ReplayBuffer& buffer) const {
  buffer.add({.slot = slot,
              .agent = agent(slot),
              .reward = static_cast<float>(rewards_[slot]),
              .is_demonstration = slot < demonstrations_});
}

void TransitionStore::extend(Trail& trail, int action, double reward,
                             std::optional<Observation> after, ReplayBuffer& buffer) {
  const int slot = slot_of(written_);
  if (slot < size()) {
    release(slot);
  } else {
    entries_.resize(slot + 1);
    rewards_.resize(slot + 1);
  }
  // The ring may have come round to the transition before, if this agent has waited long.
  if (trail.previous >= 0 && (slot < demonstrations_ || trail.previous > written_ - capacity_)) {
    entries_.row<int>(slot_of(trail.previous))[next_column] = slot;
  }
  trail.previous = written_++;

  ObservationStore& store = store_of(trail.agent);
  const auto entry = entries_.row<int>(slot);
  const auto own_key = entry.subspan(key_column, store.key_size());
  const auto next_key = entry.subspan(key_column + store.key_size(), store.key_size());
  entry[agent_column] = trail.agent;
  entry[action_column] = action;
  entry[next_column] = after ? link::none : link::terminal;
  rewards_[slot] = reward;
  std::ranges::copy(trail.key, own_key.begin());  // with the trail's references
  if (after) {
    store.add(*after, own_key, next_key);
  } else {
    std::ranges::copy(own_key, next_key.begin());
    store.share(next_key);
  }
  std::ranges::copy(next_key, trail.key.begin());
  store.share(trail.key);
  announce(slot, buffer);
}

void TransitionStore::add_demonstration(const Trajectory& trajectory, ReplayBuffer& buffer) {
  if (size() > demonstrations_)
    fail("demonstrations must be added before the learner's first step");
  if (trajectory.steps() > INT_MAX - capacity_ - demonstrations_)
    fail("there are too many transitions to number");
  demonstrations_ += static_cast<int>(trajectory.steps());
  Trail trail{.agent = trajectory.agent};
  begin(trail, trajectory.observation(0));
  for (Index step = 0; step < trajectory.steps(); ++step) {
    const bool terminates = trajectory.terminated && step + 1 == trajectory.steps();
    extend(trail, trajectory.action(step).choice() - action_spaces_[trail.agent].starts()[0],
           trajectory.reward(step),
           terminates ? std::nullopt : std::optional(trajectory.observation(step + 1)), buffer);
  }
  end(trail);
}

void TransitionStore::act(const Batch& batch, std::span<const int> rows, const Actions& actions) {
  for (const int row : rows) {
    Trail& trail = trails_[row];
    if (batch.is_first(row) || trail.key.empty()) begin(trail, batch.observation(row));
    collector_.open(row, actions[row].choice() - action_spaces_[trail.agent].starts()[0]);
  }
}

std::span<const Earning> TransitionStore::observe(const Batch& batch, ReplayBuffer& buffer) {
  for (int row = 0; row < batch.rows(); ++row) {
    if (is_open(row) && batch.must_act(row) && !batch.ended(row)) batch.check(row);
  }
  const int own_before = size() - demonstrations_;
  collector_.collect(batch, [&](const Transition& closed) {
    const auto& [row, action, reward, ending] = closed;
    std::optional<Observation> after;
    if (ending != Ending::terminated)
      after = batch.observation(row, ending == Ending::truncated ? Moment::final : Moment::current);
    extend(trails_[row], action, collector_.exact_reward(closed), after, buffer);
    if (ending != Ending::acts_again) end(trails_[row]);
  });
  // What looked like a stack may not be one. That shows long before the memory has run out.
  constexpr int enough = 2000;
  if (own_before < enough && size() - demonstrations_ >= enough) {
    check_fits_memory(static_cast<double>(bytes()) / static_cast<double>(size() + trails_.size()));
  }
  return collector_.earnings();
}

void TransitionStore::forget_experience() {
  for (Trail& trail : trails_) end(trail);
  for (int slot = demonstrations_; slot < size(); ++slot) release(slot);
  entries_.resize(demonstrations_);
  rewards_.resize(demonstrations_);
  written_ = demonstrations_;
  std::ranges::fill(collector_.slots(), Collector::closed);
}

void TransitionStore::fill(ReplayBuffer& buffer) const {
  buffer.clear();
  for (int slot = 0; slot < demonstrations_; ++slot) announce(slot, buffer);
  for (std::int64_t serial = written_ - (size() - demonstrations_); serial < written_; ++serial)
    announce(slot_of(serial), buffer);
}

void TransitionStore::persist(const Archive& archive) {
  int capacity = capacity_;
  archive("capacity", capacity);
  if (capacity != capacity_)
    fail("the saved replay buffer has a buffer_size of {}, not {}", capacity, capacity_);
  archive("demonstrations", demonstrations_);
  archive.count("written", written_);
  archive.resizable("entries", entries_);
  archive.resizable("rewards", rewards_);
  for (std::size_t i = 0; i < stores_.size(); ++i) archive["frames"](std::to_string(i), stores_[i]);
  if (archive.has_rows("previous", std::ssize(trails_))) persist_trails(archive);
  if (archive.is_loading()) archive.check(count_references(), "entries");
}

void TransitionStore::persist_trails(const Archive& archive) {
  archive("collector", collector_);
  const Index widest_key = (entries_.width() - key_column) / 2;
  Tensor keys(DType::int32, {std::ssize(trails_), widest_key});
  std::vector<std::int64_t> previous;
  std::ranges::fill(keys.values<int>(), -1);
  for (Index row = 0; const Trail& trail : trails_) {
    std::ranges::copy(trail.key, keys.row<int>(row++).begin());
    previous.push_back(trail.previous);
  }
  archive("keys", keys);
  archive("previous", previous);
  if (!archive.is_loading()) return;
  for (Index row = 0; Trail& trail : trails_) {
    const auto key = keys.row<int>(row);
    trail.key.assign(key.begin(),
                     key.begin() + (key[0] < 0 ? 0 : store_of(trail.agent).key_size()));
    trail.previous = previous[row++];
  }
}

/// Returns whether everything that was loaded refers to something that exists.
bool TransitionStore::count_references() {
  if (demonstrations_ < 0 || written_ < demonstrations_ || entries_.rows() != size() ||
      size() != std::min(written_, std::int64_t{demonstrations_} + capacity_)) {
    return false;
  }
  const auto is_action = [&](int agent, int action) {
    return action >= 0 && action < action_spaces_[agent].choices();
  };
  for (int slot = 0; slot < size(); ++slot) {
    if (agent(slot) < 0 || agent(slot) >= std::ssize(blocks_) ||
        !is_action(agent(slot), action(slot)))
      return false;
    if (next(slot) >= size() || (next(slot) >= 0 && agent(next(slot)) != agent(slot))) return false;
    if (!store_of(agent(slot)).adopt(key(slot, 0)) || !store_of(agent(slot)).adopt(key(slot, 1)))
      return false;
  }
  for (int row = 0; const Trail& trail : trails_) {
    if (is_open(row) && (trail.key.empty() || !is_action(trail.agent, collector_.slots()[row])))
      return false;
    if (trail.previous >= written_ ||
        (!trail.key.empty() && !store_of(trail.agent).adopt(trail.key)))
      return false;
    ++row;
  }
  for (ObservationStore& store : stores_) store.collect();
  return true;
}

}  // namespace canter
