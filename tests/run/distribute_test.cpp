#include <catch2/catch_template_test_macros.hpp>
#include <condition_variable>
#include <future>

#include "../examples/awr.hpp"
#include "support.hpp"

namespace canter::test {

using awr::AWR;
namespace {

/// Of two threads. GCC 12's std::barrier loses wake-ups on every system but Linux.
class Meeting {
 public:
  void arrive_and_wait() {
    std::unique_lock lock(mutex_);
    const int complete = (arrivals_++ / 2 + 1) * 2;
    arrived_.notify_all();
    arrived_.wait(lock, [&] { return arrivals_ >= complete; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  int arrivals_ = 0;
};

/// A host's own Communicator, between two threads.
class Neighbour final : public Communicator {
 public:
  struct Table {
    Meeting meeting;
    std::array<std::vector<std::byte>, 2> offers;
    std::array<int, 2> exchanges{};
  };

  Neighbour(Table& table, int rank) : table_(&table), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return 2; }
  void sum(std::span<float> values) override { exchange(values, std::plus()); }
  void sum(std::span<double> values) override { exchange(values, std::plus()); }
  void broadcast(std::span<std::byte> bytes) override {
    exchange(bytes, [](std::byte first, std::byte /*second*/) { return first; });
  }

 private:
  template <class T, class Combine>
  void exchange(std::span<T> values, Combine combine) {
    ++table_->exchanges[rank_];
    table_->offers[rank_].assign(std::as_bytes(values).begin(), std::as_bytes(values).end());
    table_->meeting.arrive_and_wait();
    const auto* first = reinterpret_cast<const T*>(table_->offers[0].data());
    const auto* second = reinterpret_cast<const T*>(table_->offers[1].data());
    std::transform(first, first + values.size(), second, values.begin(), combine);
    table_->meeting.arrive_and_wait();
  }

  Table* table_;
  int rank_;
};

/// What `run(rank, its communicator, the table)` gives on each.
template <class Run>
auto on_two_ranks(const Run& run) {
  Neighbour::Table table;
  const auto one = [&](int rank) {
    return run(rank, std::make_shared<Neighbour>(table, rank), table);
  };
  auto second = std::async(std::launch::async, one, 1);
  const auto first = one(0);
  return std::pair(first, second.get());
}

}  // namespace

TEMPLATE_TEST_CASE("two ranks of a C++ host learn one policy", "", A2C, PPO, DQN, AWR) {
  const auto [first, second] = on_two_ranks([](int rank, const auto& ranks, auto& /*table*/) {
    auto envs = vectorize<Cue>(4 + rank, {}, Space::discrete(3));
    TestType learner(envs.spec(), {.learning_rate = 1e-3, .n_steps = 16, .seed = rank});
    distribute(learner, envs, ranks);
    train(learner, envs, {.steps = 2000});
    return std::pair(learner.policy().parameters(), evaluate(learner.policy(), envs).mean);
  });
  CHECK(first == second);
  CHECK(first.second == 1);
}

TEST_CASE("curious ranks learn one policy") {
  const auto [first, second] = on_two_ranks([](int rank, const auto& ranks, auto& /*table*/) {
    auto envs = vectorize<Cue>(4, {}, Space::discrete(3));
    A2C a2c(envs.spec(), {.learning_rate = 1e-3, .seed = rank, .curiosity = 0.5});
    distribute(a2c, envs, ranks);
    train(a2c, envs, {.steps = 2000});
    return std::pair(a2c.policy().parameters(), evaluate(a2c.policy(), envs).mean);
  });
  CHECK(first == second);
  CHECK(first.second == 1);
}

TEST_CASE("ranks become curious together, and only if none of them has met a goal") {
  const bool one_has_ended = GENERATE(false, true);
  const auto [first, second] = on_two_ranks([&](int rank, const auto& ranks, auto& /*table*/) {
    auto envs = vectorize<Counter>(2, {}, 3, /*terminates=*/one_has_ended && rank == 1);
    A2C a2c(envs.spec(), {.hidden = {4}, .diagnose = false, .curiosity_after = 200});
    distribute(a2c, envs, ranks);
    return train(a2c, envs, {.steps = 600}).find("curiosity").has_value();
  });
  CHECK(first == !one_has_ended);
  CHECK(second == first);
}

TEST_CASE(
    "ranks meet once for each rollout and once for each gradient step, and pool their "
    "normalisers") {
  const auto [first, second] =
      on_two_ranks([](int rank, const auto& ranks, Neighbour::Table& table) {
        auto envs = vectorize<Counter>(1, {}, 2 + 2 * rank, true, Space::box(-1, 1, {1}));
        PPO ppo(envs.spec(), {.n_steps = 40, .batch_size = 20, .n_epochs = 3});
        distribute(ppo, envs, ranks);
        std::vector<int> exchanges;
        for (const int steps : {78, 2, 80}) {
          table.exchanges[rank] = 0;
          train(ppo, envs, {.steps = steps});
          exchanges.push_back(table.exchanges[rank]);
        }
        const NamedTensors state = ppo.saved_policy().tensors;
        return std::tuple(exchanges, state.at("policy/normalizers/0/0/mean").number(0, 0),
                          state.at("policy/normalizers/0/0/variance").number(0, 0));
      });
  CHECK(first == second);
  const auto& [exchanges, mean, variance] = first;
  CHECK(exchanges == std::vector{0, 1 + 6, 1 + 6});
  CHECK_THAT(mean, near(1, 0.05));  // of 0, 1, 0, 1 on one rank and 0, 1, 2, 3 on the other
  CHECK_THAT(variance, near(1, 0.05));
}

TEMPLATE_TEST_CASE("each rank resumes exactly, with its own environments", "", PPO, DQN) {
  const Folder folder;
  const auto make = [](int rank) { return vectorize<tasks::Acrobot>(2 + rank, {.max_steps = 30}); };
  const auto straight = on_two_ranks([&](int rank, const auto& ranks, auto& /*table*/) {
    auto envs = make(rank);
    TestType learner(envs.spec(), {.n_steps = 16, .hidden = {8}});
    distribute(learner, envs, ranks);
    train(learner, envs, {.steps = 1010});
    checkpoint(folder / "run.safetensors", learner, envs);
    train(learner, envs, {.steps = 200});
    return learner.saved_policy().tensors;
  });
  const auto resumed = on_two_ranks([&](int rank, const auto& ranks, auto& /*table*/) {
    auto envs = make(rank);
    auto learner = load<TestType>(checkpoint_of_rank(folder / "run.safetensors", rank), envs);
    distribute(learner, envs, ranks);
    train(learner, envs, {.steps = 200});
    return learner.saved_policy().tensors;
  });
  CHECK((straight == resumed));

  // A rank's file from another save is left alone.
  CHECK(checkpoint_of_rank(folder / "run.safetensors", 1) == folder / "run.rank1.safetensors");
  auto envs = make(0);
  auto alone = load<TestType>(folder / "run.safetensors", envs);
  train(alone, envs, {.steps = 2}, Checkpoints(folder / "run.safetensors", 100));
  CHECK(checkpoint_of_rank(folder / "run.safetensors", 1) == folder / "run.safetensors");
}

}  // namespace canter::test
