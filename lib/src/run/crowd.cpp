#include "canter/run/crowd.hpp"

#include "canter/policy/neural_policy.hpp"
#include "canter/run/checkpoint.hpp"

namespace canter {
namespace {

const EnvSpec& spec_of(Learner& learner) {
  const NeuralPolicy* policy = learner.policy().as_neural();
  if (policy == nullptr) fail("a crowd needs the spec of a learner that is not built in");
  return policy->spec();
}

}  // namespace

Crowd::Crowd(Learner& learner, const CrowdOptions& options)
    : Crowd(learner, spec_of(learner), options) {}

Crowd::Crowd(Learner& learner, const EnvSpec& spec, const CrowdOptions& options)
    : learner_(&learner),
      seen_(spec),
      batch_(spec),
      actions_(spec),
      places_(spec.rows()),
      has_state_(spec.n_envs),
      needs_finals_(
          !learner.describe().value(Json::json_pointer("/options/hindsight"), Json()).is_null()),
      played_(spec),
      rng_(learner.describe().value(Json::json_pointer("/options/seed"), std::uint64_t{0}), 1) {
  if (learner.ranks() != nullptr)
    fail("a distributed learner cannot have a crowd, whose steps would differ by rank");
  rows_.reserve(spec.rows());
  acting_.reserve(spec.rows());
  batch_.set_staggered(true);
  set_options(options);
}

void Crowd::set_options(const CrowdOptions& options) {
  const bool in_background = checked(options).mode == CrowdMode::background;
  if (options.max_lag && !in_background) fail("option 'max_lag' is for the background mode");
  wait();
  start_over();
  if (background_) options_ = {};  // in case the next cannot be made
  background_.reset();
  if (in_background)
    background_ = std::make_unique<Background>(*learner_, narrow<BackgroundOptions>(options));
  options_ = options;
}

void Crowd::join(Id id, int agent, std::optional<int> env) {
  const auto next = std::ranges::lower_bound(rows_, std::pair(id, 0));
  if (next != rows_.end() && next->first == id) fail("id {} has joined already", id);
  if (agent < 0 || agent >= spec().n_agents())
    fail("there are {} agents, so none has the number {}", spec().n_agents(), agent);
  if (env && (*env < 0 || *env >= spec().n_envs))
    fail("there are {} environments, so none has the number {}", spec().n_envs, *env);

  for (int at = env.value_or(0); at <= env.value_or(spec().n_envs - 1); ++at) {
    const int row = batch_.row(at, agent);
    if (places_[row].id) continue;
    places_[row].id = id;
    rows_.emplace(next, id, row);
    return;
  }
  const std::string& name = spec().agents[agent].name;
  if (env)
    fail("id {} cannot be '{}' in environment {}: id {} is", id, name, *env,
         *places_[batch_.row(*env, agent)].id);
  fail(
      "id {} cannot join, since all {} places for '{}' are taken: let another leave, or raise "
      "n_envs",
      id, spec().n_envs, name);
}

void Crowd::leave(Id id) {
  const int row = row_of(id);
  // An ending that the learner has not seen yet stays, to be reported for the place.
  Place& place = places_[row];
  place = {.has_final = place.has_final, .unreported = place.unreported};
  rows_.erase(std::ranges::lower_bound(rows_, std::pair(id, row)));
}

bool Crowd::has(Id id) const {
  return std::ranges::binary_search(rows_, id, {}, &std::pair<Id, int>::first);
}

int Crowd::row_of(Id id) const {
  const auto found = std::ranges::lower_bound(rows_, std::pair(id, 0));
  if (found != rows_.end() && found->first == id) return found->second;
  fail("there is no id {}: {} first", id, spec().n_agents() == 1 ? "observe it" : "let it join");
}

Crowd::Place& Crowd::place_between_decisions(Id id, std::string_view call) {
  Place& place = places_[row_of(id)];
  if (!place.has_action) return place;
  fail(
      "id {} has decided with the others, and its action has not been taken: {} before the first "
      "act of a pass, or after its own",
      id, call);
}

int Crowd::begin_observation(Id id) {
  place_between_decisions(id, "observe it").is_waiting = false;
  return row_of(id);
}

void Crowd::end_observation(int row) {
  Place& place = places_[row];
  const Observation seen = seen_.observation(row);
  if (!seen.table().is_usable(seen.row()))
    seen.table().fail_unusable(seen.row(), "the observation", fmt::format("id {}", *place.id));
  place.is_waiting = true;
  place.has_ended = false;
}

ObservationWriter Crowd::begin_state(int env) {
  if (!spec().state) fail("the spec has no global state");
  if (env < 0 || env >= spec().n_envs)
    fail("there are {} environments, so none has the number {}", spec().n_envs, env);
  has_state_[env] = false;
  return seen_.write_state(env);
}

void Crowd::end_state(int env) {
  seen_.check_state(env);
  has_state_[env] = true;
}

Action Crowd::act(Id id) {
  const int row = row_of(id);
  Place& place = places_[row];
  if (place.is_waiting) step(/*with_requests=*/true);
  if (!std::exchange(place.has_action, false))
    fail("id {} has nothing to act on: observe it first", id);
  return actions_[row];
}

void Crowd::reward(Id id, double amount) {
  Place& place = place_between_decisions(id, "reward it");
  if (place.has_ended && amount != 0)
    fail("the episode of id {} has ended: reward it before that", id);
  if (!is_finite(static_cast<float>(amount + place.unreported.reward)))
    fail<NumericError>("the reward is {} (id {})",
                       describe_nonfinite(static_cast<float>(amount + place.unreported.reward)),
                       id);
  place.episode_return += amount;
  if (place.is_open) place.unreported.reward += amount;
}

void Crowd::end(Id id, const Outcome& ending) {
  const int row = row_of(id);
  const auto [env, agent, block, index] = batch_.layout()[row];
  Place& place = place_between_decisions(id, "end its episode");
  if (ending.truncated && !place.is_waiting)
    fail("id {} cannot be truncated without its last observation: observe it first", id);
  if (needs_finals_ && place.is_open && !place.is_waiting)
    fail("hindsight needs the last observation of id {}: observe it before it terminates", id);
  if (place.is_open) {
    place.unreported.terminated = ending.terminated;
    place.unreported.truncated = ending.truncated;
    place.has_final = place.is_waiting;
    if (place.has_final) seen_.write_final(row).copy(seen_.observation(row));
    if (spec().state) seen_.write_state(env, Moment::final).copy(seen_.state(env));
  }
  if (place.episode_length > 0)
    latest_[episodes_++ % latest_.size()] = {
        .agent = agent, .total = place.episode_return, .length = place.episode_length};
  place = {
      .id = id, .has_ended = true, .has_final = place.has_final, .unreported = place.unreported};
}

/// A request that cannot be met is withdrawn, so that it does not hold up the others.
void Crowd::check_requests() {
  for (int row = 0; row < seen_.rows(); ++row) {
    Place& place = places_[row];
    if (!std::exchange(place.is_waiting, false)) continue;
    const int env = batch_.layout()[row].env;
    if (spec().state && !has_state_[env])
      fail("id {} cannot act before the global state of environment {} has been observed",
           *place.id, env);
    if (batch_.layout().actions(row).first_without_option(seen_.observation(row).mask()))
      fail("the mask of id {} leaves no legal action", *place.id);
    place.is_waiting = true;
  }
}

void Crowd::step(bool with_requests) {
  if (with_requests) check_requests();
  if (has_acted_ && options_.mode == CrowdMode::learn) {
    interruptions_ = learner_->clock().is_at(batch_) ? 0 : interruptions_ + 1;
    if (interruptions_ > 0) start_over();
    if (interruptions_ == 10)
      learner_->warn(
          "something else, such as another crowd, uses the learner between this crowd's passes, so "
          "it learns nothing from them: give all the agents one crowd");
  }
  try {
    has_acted_ ? batch_.next_step() : batch_.restart();
    for (int env = 0; env < spec().n_envs; ++env) write_step(env, with_requests);
    const Actions& decided = decide(/*follows=*/std::exchange(has_acted_, true));
    for (const int row : acting_) {
      Place& place = places_[row];
      actions_.copy(row, decided[row]);
      place.is_waiting = false;
      place.has_action = place.is_open = true;
      ++place.episode_length;
    }
  } catch (...) {
    start_over();
    throw;
  }
}

/// An environment steps when one of its agents' decisions has come to its end, or the turn passes.
void Crowd::write_step(int env, bool with_requests) {
  const auto rows = std::views::iota(batch_.row(env, 0), batch_.row(env + 1, 0));
  const auto asks = [&](int row) { return with_requests && places_[row].is_waiting; };
  const auto ends = [&](int row) { return places_[row].unreported.ended(); };
  const auto is_open = [&](int row) { return places_[row].is_open; };
  const bool is_a_turn = spec().turn_based && std::ranges::any_of(rows, is_open);
  const bool steps = std::ranges::any_of(
      rows, [&](int row) { return ends(row) || (asks(row) && (is_open(row) || is_a_turn)); });
  if (!steps) batch_.skip(env);
  if (std::ranges::any_of(rows, ends) && std::ranges::none_of(rows, is_open))
    batch_.end_episode(env);

  for (const int row : rows) {
    Place& place = places_[row];
    if (!place.is_open && !ends(row)) {
      batch_.abandon(row);
      place.unreported = {};
    }
    if (steps) batch_.report(row, std::exchange(place.unreported, {}));
    if (std::exchange(place.has_final, false))
      batch_.write_final(row).copy(seen_.observation(row, Moment::final));
    if (asks(row)) batch_.request_action(row).copy(seen_.observation(row));
  }
  if (!spec().state) return;
  for (const Moment moment : {Moment::current, Moment::final})
    batch_.write_state(env, moment).copy(seen_.state(env, moment));
}

const Actions& Crowd::decide(bool follows) {
  acting_rows(batch_, acting_);
  if (background_) {
    if (follows) background_->observe(batch_);
    return background_->act(batch_);
  }
  if (options_.mode == CrowdMode::learn) {
    if (follows) {
      learner_->observe(batch_);
      learner_->clock().count(batch_, nullptr);
    }
    const Actions& decided = learner_->act(batch_);
    learner_->clock().stand_at(batch_);
    return decided;
  }
  learner_->policy().act({.batch = batch_,
                          .rows = acting_,
                          .rng = rng_,
                          .deterministic = options_.mode == CrowdMode::play,
                          .memory = &memory_},
                         played_);
  return played_;
}

void Crowd::start_over() {
  has_acted_ = false;
  for (Place& place : places_) {
    place.is_open = place.has_final = false;
    place.unreported = {};
  }
}

void Crowd::post(Background::Task task) {
  std::exception_ptr earlier;  // which must not cost the caller this task
  try {
    if (std::ranges::any_of(places_, [](const Place& place) { return place.unreported.ended(); }))
      step(/*with_requests=*/false);
  } catch (...) {
    earlier = std::current_exception();
  }
  background_ ? background_->post(std::move(task)) : task(*learner_);
  if (earlier) std::rethrow_exception(earlier);
}

void Crowd::save(const std::filesystem::path& path) {
  post([path](Learner& learner) { learner.save(path); });
}

void Crowd::checkpoint(const std::filesystem::path& path) {
  post([path](Learner& learner) { canter::checkpoint(path, learner); });
}

void Crowd::wait(const std::function<void()>& heartbeat) {
  post([](Learner& /*learner*/) {});
  if (background_) background_->wait(heartbeat);
}

NamedNumbers Crowd::report() const {
  NamedNumbers numbers = background_ ? background_->report() : learner_->metrics();
  if (!background_) {
    numbers["steps"] = static_cast<double>(learner_->steps());
    numbers["updates"] = static_cast<double>(learner_->updates());
  }
  numbers["episodes"] = static_cast<double>(episodes_);
  NamedNumbers sums;
  NamedNumbers counts;
  const auto add = [&](const std::string& name, double value) {
    sums[name] += value;
    ++counts[name];
  };
  for (const Ended& episode : latest_ | std::views::take(episodes_)) {
    add("return", episode.total);
    add("length", static_cast<double>(episode.length));
    if (spec().n_agents() > 1) add("return/" + spec().agents[episode.agent].name, episode.total);
  }
  for (const auto& [name, sum] : sums) numbers[name] = sum / counts[name];
  return numbers;
}

}  // namespace canter
