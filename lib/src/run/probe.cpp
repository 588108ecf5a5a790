#include "canter/run/probe.hpp"

#include "canter/policy/neural_policy.hpp"

namespace canter {
namespace {

/// With room for a mask, which a policy obeys even if it was trained without.
EnvSpec for_probing(EnvSpec spec, Index n_envs) {
  spec.n_envs = static_cast<int>(n_envs);
  spec.masked = spec.has_choices();
  return spec;
}

/// Enough for the matrix kernels' full speed, and fewer where observations are large.
Index rows_in_a_chunk(const EnvSpec& spec) {
  constexpr Index most_rows = 256;
  constexpr Index most_numbers = Index{1} << 21;
  Index numbers = 1;
  for (const AgentSpec& agent : spec.agents) {
    for (const auto& [name, field] : agent.observation.fields()) numbers += field.size();
  }
  return std::clamp<Index>(most_numbers / numbers, 1, most_rows);
}

void check_row(Observation seen, Index row) {
  if (!seen.table().is_usable(seen.row()))
    seen.table().fail_unusable(seen.row(), "the observation", fmt::format("row {}", row));
  if (!seen.mask().empty() && std::ranges::max(seen.mask()) == 0)
    fail("the mask of row {} leaves no legal action", row);
}

}  // namespace

Probe::Probe(Policy& policy, EnvSpec spec, std::uint64_t seed)
    : policy_(&policy), one_(for_probing(std::move(spec), 1)), rng_(seed, 1) {
  if (policy_->as_neural() == nullptr) return;
  const Json options = policy.describe().at("options");
  const bool has_memory = !options.at("memory").is_null() && options.at("memory_over") == "steps";
  tells_agents_apart_ = has_memory || options.at("sharing") != "full";
  has_central_critic_ = options.value("central_critic", false);
}

int Probe::agent(std::optional<int> given) const {
  if (given && (*given < 0 || *given >= spec().n_agents()))
    fail("there are {} agents, so none has the number {}", spec().n_agents(), *given);
  if (!given && spec().n_agents() > 1 && (tells_agents_apart_ || built_in("groups").n_groups() > 1))
    fail("say which agent this is, as in agent='{}'", spec().agents[0].name);
  return given.value_or(0);
}

NeuralPolicy& Probe::built_in(std::string_view wanted) const {
  auto* policy = policy_->as_neural();
  if (policy == nullptr) fail("only a built-in policy has {}", wanted);
  return *policy;
}

int Probe::show(const Write& observation, std::optional<int> given) {
  const int row = agent(given);
  one_.batch.next_step();
  observation(one_.batch.request_action(row));
  return row;
}

Action Probe::act(const Write& observation, const ProbeOptions& options) {
  const int row = show(observation, options.agent);
  policy_->act({.batch = one_.batch,
                .rows = {&row, 1},
                .rng = rng_,
                .deterministic = options.deterministic,
                .memory = &one_.memory},
               one_.actions);
  return one_.actions[row];
}

void Probe::reset_memory() {
  one_.batch.restart();
  one_.memory.clear();
}

float Probe::value(const Write& observation, std::optional<int> agent, const Context& context) {
  Batch& batch = one_.batch;
  if (has_central_critic_ && !context.state && context.agents.empty())
    fail("a central critic needs the state, as in value(..., state=...)");
  if (context.state && !batch.spec().state) fail("the environment has no global state");
  if (!context.agents.empty() && std::ssize(context.agents) != batch.rows())
    fail("state needs an entry for each of the {} agents", batch.rows());

  const int row = show(observation, agent);
  if (context.state) context.state(batch.write_state(0));
  for (int other = 0; other < std::ssize(context.agents); ++other) {
    if (other != row && context.agents[other]) context.agents[other](batch.request_action(other));
  }
  return built_in("a value").value(batch, row, &one_.memory);
}

std::vector<float> Probe::outputs(const Write& observation, std::optional<int> agent) {
  const int row = show(observation, agent);
  return built_in("outputs").outputs(one_.batch, row, &one_.memory);
}

void Probe::for_each_chunk(Index rows, const WriteRow& observations, int agent,
                           const std::function<bool(Index row)>& goes_on, const Visit& visit) {
  const Index chunk = std::min(rows, rows_in_a_chunk(spec()));
  if (chunk > (many_ ? many_->batch.spec().n_envs : 0)) many_.emplace(for_probing(spec(), chunk));
  std::vector<int> places;
  for (Index first = 0; first < rows; first += chunk) {
    Batch& batch = many_->batch;
    batch.restart();
    many_->memory.clear();
    places.resize(std::min(chunk, rows - first));
    for (int i = 0; i < std::ssize(places); ++i) {
      places[i] = batch.row(i, agent);
      if (goes_on && goes_on(first + i)) batch.request_action(places[i]);  // an earlier turn
    }
    batch.next_step();
    for (Index row = first; const int place : places)
      observations(row++, batch.request_action(place));
    try {
      visit(first, places);
    } catch (const Error&) {  // the policy checks the rows, but knows them by their places
      for (Index row = first; const int place : places) check_row(batch.observation(place), row++);
      throw;
    }
  }
}

Tensor Probe::decide(Index rows, const WriteRow& observations, const ProbeOptions& options,
                     Tensor* state, std::span<const std::uint8_t> episode_start) {
  const int who = agent(options.agent);
  const ActionLayout layout(spec().agents[who].action);
  Shape shape = layout.shape();
  shape.insert(shape.begin(), rows);
  Tensor actions(layout.dtype(), shape);
  Tensor next_state;
  const bool has_state = state != nullptr && state->size() > 0;
  std::function<bool(Index)> goes_on;
  if (has_state || !episode_start.empty())
    goes_on = [&](Index row) { return episode_start.empty() || episode_start[row] == 0; };

  for_each_chunk(rows, observations, who, goes_on, [&](Index first, std::span<const int> places) {
    RowMemory& memory = many_->memory;
    for (Index i = 0; has_state && i < std::ssize(places); ++i)
      std::ranges::copy(state->row<float>(first + i), memory.at(places[i], state->width()).begin());
    policy_->act({.batch = many_->batch,
                  .rows = places,
                  .rng = rng_,
                  .deterministic = options.deterministic,
                  .memory = &memory},
                 many_->actions);
    visit_dtype(layout.dtype(), [&]<class T>(T /*zero*/) {
      for (Index row = first; const int place : places)
        std::ranges::copy(many_->actions.at<T>(place), actions.row<T>(row++).begin());
    });
    if (state == nullptr) return;

    const Index width = memory.size(places[0]);
    if (has_state && width != state->width())
      fail("the policy's state has {} numbers for each row, not {}", width, state->width());
    if (first == 0) next_state = Tensor(DType::float32, {rows, width});
    for (Index row = first; const int place : places)
      std::ranges::copy(memory.at(place, width), next_state.row<float>(row++).begin());
  });
  if (state != nullptr) *state = std::move(next_state);
  return actions;
}

Tensor Probe::act_batch(Index rows, const WriteRow& observations, const ProbeOptions& options) {
  return decide(rows, observations, options, nullptr, {});
}

Tensor Probe::predict(Index rows, const WriteRow& observations, Tensor& state,
                      std::span<const std::uint8_t> episode_start, const ProbeOptions& options) {
  if (state.size() > 0 && state.rows() != rows)
    fail("there are {} observations, but the state has {} rows", rows, state.rows());
  if (!episode_start.empty() && std::ssize(episode_start) != rows)
    fail("there are {} observations, but episode_start has {} flags", rows, episode_start.size());
  return decide(rows, observations, options, &state, episode_start);
}

Tensor Probe::probabilities(Index rows, const WriteRow& observations, std::optional<int> agent) {
  NeuralPolicy& policy = built_in("probabilities");
  const int who = this->agent(agent);
  const Space& space = spec().agents[who].action;
  if (space.kind() != Space::Kind::discrete)
    fail("probabilities are for Discrete actions, not {}", space.describe());
  Tensor all(DType::float32, {rows, space.choices()});
  for_each_chunk(rows, observations, who, {}, [&](Index first, std::span<const int> places) {
    policy.probabilities(many_->batch, places, many_->memory,
                         all.matrix(first, std::ssize(places)));
  });
  return all;
}

}  // namespace canter
