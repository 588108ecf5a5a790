#include "support.hpp"

namespace canter::test {

TEST_CASE("the generator's distributions have the right moments") {
  Rng rng(1);
  std::vector<double> normal(100'000);
  std::vector<double> uniform(100'000);
  std::ranges::generate(normal, [&] { return rng.normal(); });
  std::ranges::generate(uniform, [&] { return rng.uniform(); });
  CHECK_THAT(Summary::of(normal).mean, near(0, 0.02));
  CHECK_THAT(Summary::of(normal).std, near(1, 0.02));
  CHECK_THAT(Summary::of(uniform).mean, near(0.5, 0.01));
  CHECK(std::ranges::max(uniform) < 1);
  CHECK(Rng(1, 2)() != Rng(2, 1)());
}

TEST_CASE("a shuffle reaches every order equally") {
  Rng rng(2);
  std::map<std::array<int, 3>, int> seen;
  for (int i = 0; i < 60'000; ++i) {
    std::array order{0, 1, 2};
    rng.shuffle(order);
    ++seen[order];
  }
  CHECK(seen.size() == 6);
  for (const auto& [order, count] : seen) CHECK_THAT(count, near(10'000, 400));
}

TEST_CASE("running moments do not depend on how samples are batched") {
  Rng rng(3);
  RunningMoments moments(1);
  std::vector<double> all;
  for (int i = 0; i < 1000; ++i) {
    const float value = 1e4F + rng.normal();
    all.push_back(value);
    moments.add({&value, 1});
    if (rng.below(7) == 0) moments.merge();
  }
  moments.merge();
  CHECK_THAT(moments.mean()[0], near(Summary::of(all).mean, 1e-8));
  CHECK_THAT(std::sqrt(moments.variance()[0]), near(Summary::of(all).std, 1e-6));
}

TEST_CASE("a histogram has a bin for every value") {
  Histogram histogram{.low = 0, .high = 3, .counts = {0, 0, 0}};
  for (const double value : {-HUGE_VAL, double{NAN}, 1.5, 3.0, HUGE_VAL}) histogram.add(value);
  CHECK(histogram.counts == std::vector<double>{2, 1, 2});
}

TEST_CASE("a thread pool does each piece once, and passes exceptions on as themselves") {
  ThreadPool pool(GENERATE(1, 2, 5));
  for (const Index count : {0, 1, 3, 100}) {
    std::vector<int> done(count);
    pool.for_each(count, [&](int /*thread*/, Index i) { ++done[i]; });
    CHECK(std::ranges::count(done, 1) == count);
  }
  const auto throw_at_the_end = [](int /*thread*/, Index i) {
    if (i == 9) throw std::domain_error("mine");
  };
  CHECK_THROWS_AS(pool.for_each(10, throw_at_the_end), std::domain_error);
  CHECK_NOTHROW(pool.for_each(9, throw_at_the_end));
}

}  // namespace canter::test
