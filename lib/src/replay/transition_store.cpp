#include "canter/replay/transition_store.hpp"

namespace canter {
namespace {

Observation to_store(const Batch& batch, int row, Moment moment, const StandIn& stand_in) {
  return stand_in ? stand_in(row, moment) : batch.observation(row, moment);
}

}  // namespace

TransitionStore::TransitionStore(const EnvSpec& spec, int capacity, Index memory,
                                 bool for_hindsight)
    : capacity_(capacity), collector_(spec.rows()) {
  if (for_hindsight) episodes_.emplace();
  if (capacity < 1) fail("a replay buffer needs room for a transition, not {}", capacity);
  const Layout layout(spec);
  for (int row = 0; row < spec.rows(); ++row) trails_.push_back({.agent = layout[row].agent});
  Index widest_key = 0;
  Index widest_action = 0;
  for (const std::vector<int>& agents : layout.blocks()) {
    const auto& [name, observation, action] = spec.agents[agents[0]];
    action_scales_.emplace_back(action, /*normalize=*/true);
    stores_.emplace_back(observation, spec.masked ? action.choices() : 0);
    widest_key = std::max(widest_key, stores_.back().key_size());
    widest_action = std::max(widest_action, action.size());
  }
  columns_.add("agent", DType::int32);
  columns_.add("observation", DType::int32, widest_key);
  columns_.add("next_observation", DType::int32, widest_key);
  columns_.add("action", DType::float32, widest_action);
  columns_.add("memory", DType::float32, memory);
  columns_.add("reward", DType::float64);
  columns_.add("next", DType::int32);
  open_actions_ = Tensor(DType::float32, {spec.rows(), widest_action});
  open_memories_ = Tensor(DType::float32, {spec.rows(), memory});

  auto bytes_each = static_cast<double>(columns_.row_bytes() + sizeof(int));
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    blocks_.push_back(layout[agent].block);
    bytes_each += static_cast<double>(store_of(agent).least_bytes()) / spec.n_agents();
  }
  check_fits_memory(bytes_each);
}

void TransitionStore::check_fits_memory(double bytes_each) const {
  require_memory(bytes_each * capacity_,
                 fmt::format("a replay buffer of {} transitions (buffer_size)", capacity_));
}

Index TransitionStore::bytes() const {
  Index total = size() * (columns_.row_bytes() + Index{sizeof(int)});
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
              .reward = static_cast<float>(reward(slot)),
              .is_demonstration = slot < demonstrations_});
  if (slot >= demonstrations_ && is_imitated(slot)) buffer.promote(slot);
}

/// By doubling, but never past what the ring can use.
void TransitionStore::grow() {
  const Index rows = size() + 1;
  if (rows > demonstrations_ && rows > static_cast<Index>(previous_.capacity())) {
    const Index room = std::min(2 * rows, Index{demonstrations_} + capacity_);
    columns_.reserve(room);
    previous_.reserve(room);
  }
  columns_.resize(rows);
  previous_.resize(rows);
  imitated_.resize(rows);
}

void TransitionStore::scale_rewards(double factor) {
  for (double& reward : columns_[reward_column].values<double>()) reward *= factor;
}

int TransitionStore::extend(Trail& trail, double reward, bool terminates,
                            std::optional<Observation> after, ReplayBuffer& buffer) {
  const int slot = slot_of(written_);
  if (slot < size()) {
    release(slot);
    if (next(slot) >= 0) previous_[next(slot)] = link::none;
  } else {
    grow();
  }
  imitated_[slot] = slot < demonstrations_ ? 1 : 0;
  trail.last_slot = slot;
  // The ring may have come round to the transition before, if this agent has waited long.
  const bool follows =
      trail.previous >= 0 && (slot < demonstrations_ || trail.previous > written_ - capacity_);
  previous_[slot] = follows ? slot_of(trail.previous) : link::none;
  if (follows) columns_[next_column].row<int>(previous_[slot])[0] = slot;
  trail.previous = written_++;
  if (episodes_) episodes_->add(slot, previous_[slot]);

  ObservationStore& store = store_of(trail.agent);
  const auto own_key = columns_[observation_column].row<int>(slot).first(store.key_size());
  const auto next_key = columns_[next_observation_column].row<int>(slot).first(store.key_size());
  columns_[agent_column].row<int>(slot)[0] = trail.agent;
  columns_[reward_column].row<double>(slot)[0] = reward;
  columns_[next_column].row<int>(slot)[0] = terminates ? link::terminal : link::none;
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
  return slot;
}

void TransitionStore::check_takes_demonstrations() const {
  if (size() > demonstrations_)
    fail("demonstrations must be added before the learner's first step");
}

void TransitionStore::add_demonstration(const Trajectory& trajectory, ReplayBuffer& buffer) {
  check_takes_demonstrations();
  if (trajectory.steps() > INT_MAX - capacity_ - demonstrations_)
    fail("there are too many transitions to number");
  const int first =
      std::exchange(demonstrations_, demonstrations_ + static_cast<int>(trajectory.steps()));
  Trail trail{.agent = trajectory.agent};
  begin(trail, trajectory.observation(0));
  for (Index step = 0; step < trajectory.steps(); ++step) {
    const bool terminates = trajectory.terminated && step + 1 == trajectory.steps();
    const Observations& seen = trajectory.observations;
    const bool is_kept =
        !terminates || (episodes_ && step + 1 < seen.rows() && seen.is_usable(step + 1));
    const int slot =
        extend(trail, trajectory.reward(step), terminates,
               is_kept ? std::optional(trajectory.observation(step + 1)) : std::nullopt, buffer);
    const ActionScale& scale = action_scale(trail.agent);
    for (Index i = 0; const ActionLayout::Part& part : scale.layout().parts())
      columns_[action_column].row<float>(slot)[part.column] =
          scale.sample_of(part, part.nearest(trajectory.action(step)[i++]));
    std::ranges::fill(columns_[memory_column].row<float>(slot), 0.0F);
  }
  end(trail);
  for (const int step : trajectory.slips) imitated_[first + step] = 0;
}

void TransitionStore::imitate_episode(int row, ReplayBuffer& buffer) {
  for (int slot = trails_[row].last_slot; slot >= 0 && !is_imitated(slot); slot = previous(slot)) {
    imitated_[slot] = 1;
    buffer.promote(slot);
  }
}

void TransitionStore::act(const Batch& batch, std::span<const int> rows, const Actions& actions,
                          const StandIn& stand_in) {
  for (const int row : rows) {
    Trail& trail = trails_[row];
    if (batch.is_first(row) || trail.key.empty())
      begin(trail, to_store(batch, row, Moment::current, stand_in));
    action_scales_[blocks_[trail.agent]].as_sampled(actions[row], open_actions_.row<float>(row));
    collector_.open(row, 0);
  }
}

void TransitionStore::observe(const Batch& batch, ReplayBuffer& buffer, const StandIn& stand_in) {
  for (int row = 0; row < batch.rows(); ++row) {
    if (collector_.is_open(row) && batch.must_act(row) && !batch.ended(row)) batch.check(row);
    if (collector_.is_open(row) && episodes_ && batch.terminated(row))
      batch.check(row, Moment::final);
  }
  const int own_before = size() - demonstrations_;
  collector_.collect(batch, [&](const Transition& closed) {
    const auto& [row, unused, reward, ending] = closed;
    std::optional<Observation> after;
    if (ending != Ending::terminated || episodes_)
      after = to_store(batch, row, ending == Ending::acts_again ? Moment::current : Moment::final,
                       stand_in);
    const int slot = extend(trails_[row], collector_.exact_reward(closed),
                            ending == Ending::terminated, after, buffer);
    std::ranges::copy(open_actions_.row_bytes(row),
                      columns_[action_column].row_bytes(slot).begin());
    std::ranges::copy(open_memories_.row_bytes(row),
                      columns_[memory_column].row_bytes(slot).begin());
    if (ending != Ending::acts_again) end(trails_[row]);
  });
  // What looked like a stack may not be one. That shows long before the memory has run out.
  constexpr int enough = 2000;
  if (own_before < enough && size() - demonstrations_ >= enough) {
    check_fits_memory(static_cast<double>(bytes()) / static_cast<double>(size() + trails_.size()));
  }
}

void TransitionStore::forget_experience() {
  for (Trail& trail : trails_) end(trail);
  for (int slot = demonstrations_; slot < size(); ++slot) release(slot);
  columns_.resize(demonstrations_);
  previous_.resize(demonstrations_);
  imitated_.resize(demonstrations_);
  written_ = demonstrations_;
  std::ranges::fill(collector_.slots(), Collector::closed);
  index_episodes();
}

template <class Visit>
void TransitionStore::for_each_slot(const Visit& visit) const {
  for (int slot = 0; slot < demonstrations_; ++slot) visit(slot);
  for (std::int64_t serial = written_ - (size() - demonstrations_); serial < written_; ++serial)
    visit(slot_of(serial));
}

void TransitionStore::fill(ReplayBuffer& buffer) const {
  buffer.clear();
  for_each_slot([&](int slot) { announce(slot, buffer); });
}

/// Returns whether each link leads from an older slot to a newer one.
bool TransitionStore::index_episodes() {
  if (!episodes_) return true;
  EpisodeIndex& index = episodes_.emplace();
  bool is_ordered = true;
  for_each_slot([&](int slot) {
    const int before = previous(slot);
    is_ordered =
        is_ordered && (before < 0 || (index.contains(before) &&
                                      (before < demonstrations_) == (slot < demonstrations_)));
    if (is_ordered) index.add(slot, before);
  });
  return is_ordered;
}

void TransitionStore::persist(const Archive& archive) {
  int capacity = capacity_;
  archive("capacity", capacity);
  if (capacity != capacity_)
    fail("the saved replay buffer has a buffer_size of {}, not {}", capacity, capacity_);
  archive("demonstrations", demonstrations_);
  archive.count("written", written_);
  archive("columns", columns_);
  if (archive.is_loading()) {
    imitated_.resize(size());
    for (int slot = 0; slot < size(); ++slot) imitated_[slot] = slot < demonstrations_ ? 1 : 0;
  }
  archive.optional("imitated", imitated_);
  for (std::size_t i = 0; i < stores_.size(); ++i) archive["frames"](std::to_string(i), stores_[i]);
  if (archive.has_rows("open/previous", std::ssize(trails_))) persist_trails(archive["open"]);
  if (archive.is_loading()) archive.check(count_references() && index_episodes(), "columns");
}

void TransitionStore::persist_trails(const Archive& archive) {
  archive("collector", collector_);
  archive("action", open_actions_);
  archive("memory", open_memories_);
  Tensor keys(DType::int32, {std::ssize(trails_), columns_[observation_column].width()});
  std::vector<std::int64_t> previous;
  std::ranges::fill(keys.values<int>(), -1);
  for (Index row = 0; const Trail& trail : trails_) {
    std::ranges::copy(trail.key, keys.row<int>(row++).begin());
    previous.push_back(trail.previous);
  }
  archive("observation", keys);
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
  if (demonstrations_ < 0 || written_ < demonstrations_ ||
      size() != std::min(written_, std::int64_t{demonstrations_} + capacity_)) {
    return false;
  }
  const auto is_action = [&](int agent, std::span<const float> action) {
    return action_scales_[blocks_[agent]].is_sample(action);
  };
  previous_.assign(size(), link::none);
  for (int slot = 0; slot < size(); ++slot) {
    if (agent(slot) < 0 || agent(slot) >= std::ssize(blocks_) ||
        !is_action(agent(slot), actions(slot)))
      return false;
    if (next(slot) >= size() || (next(slot) >= 0 && agent(next(slot)) != agent(slot))) return false;
    if (next(slot) >= 0 && std::exchange(previous_[next(slot)], slot) >= 0) return false;
    if (!store_of(agent(slot)).adopt(key(slot, 0)) || !store_of(agent(slot)).adopt(key(slot, 1)))
      return false;
  }
  for (int row = 0; const Trail& trail : trails_) {
    if (collector_.is_open(row) &&
        (trail.key.empty() || !is_action(trail.agent, open_actions_.row<float>(row))))
      return false;
    if (trail.previous >= written_ ||
        (!trail.key.empty() && !store_of(trail.agent).adopt(trail.key)))
      return false;
    ++row;
  }
  for (ObservationStore& store : stores_) store.collect();
  return true;
}

bool TransitionStore::has_next(int slot) const {
  return next(slot) != link::terminal || !std::ranges::equal(key(slot, 0), key(slot, 1));
}

}  // namespace canter
