#include "support.hpp"

namespace canter::test {
namespace {

float normalized(const Normalizer& normalizer, double reading) {
  float out = 0;
  normalizer.apply<double>({&reading, 1}, 10, &out);
  return out;
}

void add_step(Normalizer& normalizer, double reading, int step, int environments = 1) {
  for (int env = 0; env < environments; ++env) normalizer.add<double>({&reading, 1});
  normalizer.refresh({.step = static_cast<double>(step)});
}

}  // namespace

TEST_CASE("readings are normalised alike in any units") {
  Rng rng(GENERATE(range(0, 20)));
  const double scale = std::pow(10, rng.uniform(-6, 6));
  const double shift = std::pow(10, rng.uniform(-6, 6));
  auto plain = Normalizer::by_moments(1);
  auto other = plain;
  for (int step = 0; step < 500; ++step) {
    const double reading = rng.normal();
    add_step(plain, reading, step);
    add_step(other, shift + scale * reading, step);
  }
  CHECK_THAT(normalized(plain, 2), near(2, 0.25));
  CHECK_THAT(normalized(other, shift + scale * 2), near(normalized(plain, 2), 0.02));
}

TEST_CASE("a wild reading is left out and told of once, whenever it comes and to however many") {
  const int wild_step = GENERATE(0, 1, 3, 4, 200);
  const int environments = GENERATE(1, 8);
  Rng rng(wild_step);
  auto normalizer = Normalizer::by_moments(1);
  std::vector<WildReading> told;
  for (int step = 0; step < 600; ++step) {
    add_step(normalizer, step == wild_step ? -1e30 : rng.normal(), step, environments);
    if (const auto wild = normalizer.take_wild()) told.push_back(*wild);
  }
  CHECK_THAT(normalized(normalizer, 2), near(2, 0.25));
  REQUIRE(told.size() == 1);
  CHECK(told[0].value == -1e30);
  CHECK(told[0].occasion.step == wild_step);
}

TEST_CASE("a fault that lasts some steps is left out too, and told of if training ends first") {
  Rng rng;
  auto normalizer = Normalizer::by_moments(1);
  for (int step = 0; step < 330; ++step)
    add_step(normalizer, step >= 300 && step < 320 ? 1e9 : rng.normal(), step);
  CHECK_THAT(normalized(normalizer, 2), near(2, 0.25));
  CHECK_FALSE(normalizer.take_wild());
  CHECK(normalizer.take_wild(/*is_ending=*/true).value().occasion.step == 300);
}

TEST_CASE("a change that lasts is taken as real, with no warning") {
  Rng rng;
  auto normalizer = Normalizer::by_moments(1);
  for (int step = 0; step < 5000; ++step) {
    add_step(normalizer, rng.normal() * (step < 100 ? 1e-9 : 1), step);
    CHECK_FALSE(normalizer.take_wild());
  }
  CHECK_THAT(normalized(normalizer, 2), near(2, 0.25));
}

TEST_CASE("an entry that has been constant stays near 0 in float32, and a rare event shows") {
  auto constant = Normalizer::by_moments(1);
  auto rare = constant;
  for (int step = 0; step < 100; ++step) {
    add_step(constant, 1234.567, step);
    add_step(rare, step == 50 ? 1e-9 : 0, step);
  }
  CHECK_THAT(normalized(constant, 1234.567F), near(0, 1e-3));
  CHECK(normalized(rare, 0) == 0);
  CHECK_THAT(normalized(rare, 1e-9), near(1));
}

TEST_CASE("a normaliser that is saved while it holds a step goes on alike") {
  Rng rng;
  auto first = Normalizer::by_moments(1);
  auto second = first;
  for (int step = 0; step < 50; ++step) add_step(first, step < 48 ? rng.normal() : 1e3, step);
  NamedTensors saved;
  first.persist(Archive::saving(saved));
  second.persist(Archive::loading(saved));
  for (Normalizer* one : {&first, &second}) {
    for (int step = 50; step < 52; ++step) add_step(*one, 1e3, step);
  }
  CHECK(first.scales()[0] < 0.1);
  CHECK(first.scales()[0] == second.scales()[0]);
}

}  // namespace canter::test
