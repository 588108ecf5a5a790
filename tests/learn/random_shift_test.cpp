#include <canter/math/pixels.hpp>

#include <set>

#include "support.hpp"

namespace canter::test {
namespace {

/// One step: shows an upright or a level bar, always in the same place, and pays 1 for saying
/// which.
class Bar final : public Env {
 public:
  explicit Bar(int offset = 0)
      : Env({.observation = Space::box(0, 255, {10, 10}, DType::uint8),
             .action = Space::discrete(2)}),
        centre_(11 * (5 + offset)) {}

  void reset() override { is_upright_ = rng().below(2); }
  Outcome step(Action action) override {
    return {.reward = action.choice() == is_upright_ ? 1.0 : 0.0, .terminated = true};
  }
  void observe(ObservationWriter out) const override {
    std::array<int, 100> pixels{};
    for (const int i : {-1, 0, 1}) pixels[centre_ + i * (is_upright_ == 1 ? 10 : 1)] = 255;
    out.set(pixels);
  }
  bool persist(const Archive& archive) override {
    archive("is_upright", is_upright_);
    return true;
  }

 private:
  int centre_;
  int is_upright_ = 0;
};

/// The mean return where the bar is elsewhere.
double return_elsewhere(Learner& learner, std::int64_t steps) {
  auto envs = vectorize<Bar>(8);
  train(learner, envs, {.steps = steps});
  double sum = 0;
  for (const int offset : {-2, -1, 1, 2}) {
    auto moved = vectorize<Bar>(8, {}, offset);
    sum += evaluate(learner.policy(), moved, {.episodes = 64}).mean;
  }
  return sum / 4;
}

}  // namespace

TEST_CASE("a shifted image takes each pixel from the nearest place in the original") {
  Rng rng(0);
  for (int trial = 0; trial < 200; ++trial) {
    const PixelGrid grid{
        .height = 1 + rng.below(6), .width = 1 + rng.below(6), .pixel_bytes = 1 + rng.below(4)};
    const Index down = rng.below(15) - 7;
    const Index right = rng.below(15) - 7;
    std::vector<std::byte> from(grid.bytes());
    std::vector<std::byte> to(grid.bytes());
    for (int i = 0; std::byte& value : from) value = static_cast<std::byte>(++i);
    shift_image(grid, from.data(), down, right, to.data());
    for (Index i = 0; i < grid.bytes(); ++i) {
      const Index pixel = i / grid.pixel_bytes;
      const Index y = std::clamp<Index>(pixel / grid.width - down, 0, grid.height - 1);
      const Index x = std::clamp<Index>(pixel % grid.width - right, 0, grid.width - 1);
      REQUIRE(to[i] == from[(y * grid.width + x) * grid.pixel_bytes + i % grid.pixel_bytes]);
    }
  }
}

TEST_CASE("a random shift reaches every offset, and moves a stack's frames alike") {
  const Samples::Form form{
      .inputs = {{.name = "image",
                  .size = 50,
                  .dtype = DType::uint8,
                  .image = NetworkSpec::Image{.height = 5, .width = 5, .channels = 1},
                  .frames = 2}}};
  Samples samples(form);
  samples.resize(1);
  const auto pixels = samples.inputs[0].row<std::uint8_t>(0);
  ImageShifter shifter;
  std::set<Index> places;
  for (int stream = 0; stream < 100; ++stream) {
    std::ranges::fill(pixels, 0);
    pixels[12] = pixels[37] = 1;
    shifter({.shift = 1, .seed = 5}, stream, form, samples, 0);
    REQUIRE(std::ranges::equal(pixels.first(25), pixels.last(25)));
    places.insert(std::ranges::find(pixels, 1) - pixels.begin());
  }
  CHECK(places == std::set<Index>{6, 7, 8, 11, 12, 13, 16, 17, 18});
}

TEST_CASE("with random shifts, every learner knows a shape where it has never been") {
  const EnvSpec spec = vectorize<Bar>(8).spec();
  const int reach = GENERATE(0, 2);
  // Without the entropy, a policy that is right in the centre soon has no advantages to learn from.
  PPO ppo(spec, {.learning_rate = 2e-3,
                 .n_steps = 16,
                 .n_epochs = 2,
                 .ent_coef = 0.3,
                 .hidden = {32},
                 .random_shift = reach});
  DQN dqn(spec, {.learning_rate = 2e-3,
                 .learning_starts = 0,
                 .train_freq = 24,
                 .hidden = {32},
                 .random_shift = reach});
  CAPTURE(reach);
  CHECK((return_elsewhere(ppo, 12'000) > 0.7) == (reach > 0));
  CHECK((return_elsewhere(dqn, 12'000) > 0.7) == (reach > 0));

  double mean = 0;  // A2C gains less, and less surely
  for (int seed = 0; seed < 3; ++seed) {
    A2C a2c(spec, {.learning_rate = 2e-3,
                   .n_steps = 2,
                   .optimizer = OptimizerKind::adam,
                   .ent_coef = 0.1,
                   .hidden = {32},
                   .seed = seed,
                   .random_shift = reach});
    mean += return_elsewhere(a2c, 20'000) / 3;
  }
  CHECK((mean > 0.55) == (reach > 0));
}

TEST_CASE("a run with random shifts resumes exactly, with memory and threads too") {
  const auto memory = GENERATE(std::optional<Cell>(), std::optional(Cell::gru));
  const auto check = [&]<class Algorithm>(Algorithm first) {
    auto envs = vectorize<Bar>(8);
    train(first, envs, {.steps = 200});
    const SavedFile halfway = saved_run(first, &envs);
    train(first, envs, {.steps = 200});
    for (const int reach : {2, 0}) {
      Algorithm later(envs.spec(), first.options());
      resume(halfway, later, &envs);
      later.set_options({{"random_shift", reach}});
      train(later, envs, {.steps = 200});
      CHECK((later.policy().parameters() == first.policy().parameters()) == (reach > 0));
    }
  };
  const EnvSpec spec = vectorize<Bar>(8).spec();
  check(PPO(spec, {.n_steps = 8,
                   .n_epochs = 2,
                   .hidden = {8},
                   .memory = memory,
                   .threads = 2,
                   .random_shift = 2}));
  check(DQN(spec, {.learning_starts = 0,
                   .batch_size = 32,
                   .train_freq = 16,
                   .hidden = {8},
                   .memory = memory,
                   .threads = 2,
                   .random_shift = 2}));
}

TEST_CASE("a random shift is refused where it has nothing to move, or would stop every update") {
  CHECK_THROWS_WITH(PPO(Counter().spec(), {.random_shift = 1}), has("'random_shift' has no image"));
  CHECK_THROWS_WITH(PPO(Bar().spec(), {.target_kl = 0.02F, .random_shift = 1}), has("'target_kl'"));
  DQN dqn(Bar().spec());
  CHECK_THROWS_WITH(dqn.set_options({{"random_shift", 10}}), has("10 by 10 out of sight"));
  CHECK(dqn.options().random_shift == 0);
}

}  // namespace canter::test
