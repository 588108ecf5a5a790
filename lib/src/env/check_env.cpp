#include "canter/env/check_env.hpp"

#include <cstring>

#include "canter/core/crc32c.hpp"
#include "canter/env/policy.hpp"
#include "canter/env/vectorize.hpp"

namespace canter {
namespace {

void check_bounds(Observation seen, std::string_view what, std::string_view where) {
  const Observations& table = seen.table();
  for (int field = 0; field < std::ssize(table.fields); ++field) {
    const Space& space = table.fields[field].second;
    for (Index i = 0; !space.is_discrete() && i < space.size(); ++i) {
      const auto value = static_cast<float>(table.arrays[field].number(seen.row(), i));
      if (value < space.low(i) || value > space.high(i)) {
        fail("{} holds {} at index {}, outside its bounds [{}, {}] ({})",
             table.describe(what, field), value, i, space.low(i), space.high(i), where);
      }
    }
  }
}

/// What is written over zeros and what is written over ones differ wherever nothing was written.
template <class Observe>
void check_written(Observation like, std::string_view what, std::string_view where,
                   Observe observe) {
  const auto written_over = [&](std::byte filler) {
    Observations table(like.table().space, 1, like.table().masks.width());
    for (Tensor& array : table.arrays) std::ranges::fill(array.bytes(), filler);
    observe(ObservationWriter(table, 0));
    return table;
  };
  const Observations zeros = written_over(std::byte{0});
  const Observations ones = written_over(std::byte{1});
  for (int field = 0; field < std::ssize(zeros.arrays); ++field) {
    const auto bytes = zeros.arrays[field].bytes();
    const auto differs = std::ranges::mismatch(bytes, ones.arrays[field].bytes()).in1;
    if (differs == bytes.end()) continue;
    fail("index {} of {} is left unwritten ({})",
         (differs - bytes.begin()) / size_of(zeros.arrays[field].dtype()),
         zeros.describe(what, field), where);
  }
}

void check_batch(const MultiAgentEnv& env, const Batch& batch) {
  for (int agent = 0; agent < batch.rows(); ++agent) {
    const std::string where = batch.where(agent);
    batch.check_reward(agent);
    if (batch.truncated(agent)) batch.check(agent, Moment::final);
    if (!batch.must_act(agent)) continue;
    check_written(batch.observation(agent), "the observation", where,
                  [&](ObservationWriter out) { env.observe(agent, out); });
    batch.check(agent);
    check_bounds(batch.observation(agent), "the observation", where);
  }
  if (!batch.spec().state) return;
  check_written(batch.state(0), "the global state", batch.where(0),
                [&](ObservationWriter out) { env.observe_state(out); });
  batch.check_state(0);
  check_bounds(batch.state(0), "the global state", batch.where(0));
}

/// A checksum of all that a learner would see.
std::uint32_t digest(const Batch& batch) {
  std::uint32_t crc = 0;
  for (int row = 0; row < batch.rows(); ++row) {
    const std::array status{batch.reward(row), static_cast<float>(batch.ended(row))};
    crc = crc32c(std::as_bytes(std::span(status)), crc);
    if (!batch.must_act(row)) continue;
    const Observation seen = batch.observation(row);
    for (const Tensor& array : seen.table().arrays) {
      const std::size_t row_bytes = array.bytes().size() / array.rows();
      crc = crc32c(array.bytes().subspan(seen.row() * row_bytes, row_bytes), crc);
    }
  }
  return crc;
}

constexpr int longest_wait = 500;  // steps in which nobody acts

[[noreturn]] void fail_stalled(const Batch& batch) {
  int agent = 0;
  while (!batch.is_live(agent)) ++agent;
  fail(
      "nobody has had to act for {} steps, yet the episode goes on: when a game is over, end every "
      "agent ({})",
      longest_wait, batch.where(agent));
}

std::vector<std::uint32_t> play(EnvPool& pool, int steps, std::uint64_t seed) {
  RandomPolicy policy;
  Rng rng(seed);
  Actions actions(pool.spec());
  std::vector<int> rows;
  std::vector<std::uint32_t> digests;
  for (int step = 0, idle = 0; step < steps; ++step) {
    const Batch& batch = pool.batch();
    check_batch(pool[0], batch);
    digests.push_back(digest(batch));
    policy.act({.batch = batch, .rows = acting_rows(batch, rows), .rng = rng}, actions);
    idle = rows.empty() ? idle + 1 : 0;
    if (idle == longest_wait) fail_stalled(batch);
    pool.step(actions);
  }
  return digests;
}

}  // namespace

void check_env(MultiAgentEnv& env, int steps) {
  if (steps < 1) fail("steps must be at least 1, not {}", steps);
  EnvPool pool({std::shared_ptr<MultiAgentEnv>(&env, [](MultiAgentEnv* /*borrowed*/) {})});
  const auto play_from_reset = [&] {
    pool.reset(0);
    return play(pool, steps, 0);
  };
  if (const auto first = play_from_reset(); first != play_from_reset()) {
    fail(
        "one seed and one series of actions gave two different runs: draw all randomness from "
        "the seeded generator, and have reset set all state");
  }

  // Stop part of the way into an episode, where there is state to lose.
  play(pool, 3, 1);
  NamedTensors saved;
  if (!pool.persist(Archive::saving(saved))) return;
  const auto expected = play(pool, steps, 2);
  play(pool, 2, 3);
  pool.persist(Archive::loading(saved));
  if (play(pool, steps, 2) != expected) {
    fail(
        "a restored environment went on differently from the saved one: its saved state is "
        "missing something");
  }
}

}  // namespace canter
