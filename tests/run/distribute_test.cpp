#include <barrier>
#include <catch2/catch_template_test_macros.hpp>
#include <future>

#include "support.hpp"

namespace canter::test {
namespace {

/// A host's own Communicator, between two threads.
class Neighbour final : public Communicator {
 public:
  struct Table {
    std::barrier<> meeting{2};
    std::array<std::vector<std::byte>, 2> offers;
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

}  // namespace

TEMPLATE_TEST_CASE("two ranks of a C++ host learn one policy", "", A2C, PPO, DQN) {
  Neighbour::Table table;
  const auto run = [&](int rank) {
    auto envs = vectorize<Cue>(4 + rank, {}, Space::discrete(3));
    TestType learner(envs.spec(), {.learning_rate = 1e-3, .n_steps = 16, .seed = rank});
    distribute(learner, envs, std::make_shared<Neighbour>(table, rank));
    train(learner, envs, {.steps = 2000});
    return std::pair(learner.policy().parameters(), evaluate(learner.policy(), envs).mean);
  };
  auto second = std::async(std::launch::async, run, 1);
  const auto first = run(0);
  CHECK(first == second.get());
  CHECK(first.second == 1);
}

}  // namespace canter::test
