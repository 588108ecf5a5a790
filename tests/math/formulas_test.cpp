#include <canter/math/critic_losses.hpp>

#include "support.hpp"

namespace canter::test {

TEST_CASE("GAE bootstraps after a truncation and not after a termination") {
  const Vector rewards = vector({1, 1, 0});
  const Vector values = vector({0.5, 0.5, 2});
  Vector advantages(3);
  generalized_advantages(rewards, values, std::array{1, 2, link::none}, 0.9F, 0.8F, advantages);
  CHECK(advantages.isApprox(vector({2.606F, 2.3F, 0})));
  generalized_advantages(rewards, values, std::array{1, link::terminal, link::none}, 0.9F, 0.8F,
                         advantages);
  CHECK(advantages.isApprox(vector({1.31F, 0.5F, 0})));
}

TEST_CASE("n-step returns of interleaved environments never mix") {
  const std::array next{2, 3, 4, 5, link::terminal, link::terminal};
  Vector returns(6);
  generalized_advantages(vector({1, 100, 1, 100, 1, 100}), Vector::Zero(6), next, 0.5F, 1, returns);
  CHECK(returns[0] == 1.75F);
  CHECK(returns[1] == 175);
}

TEST_CASE("masked logits have no probability, no entropy and no gradient") {
  Categorical distribution(std::array{4});
  distribution.set(Matrix::Zero(1, 4), std::array<std::uint8_t, 4>{1, 0, 1, 0});
  CHECK_THAT(distribution.entropy(), near(0.693147));
  Matrix gradients(1, 4);
  distribution.backward(Matrix::Zero(1, 1), vector({1}), 0.3F, gradients);
  CHECK((gradients.row(0).transpose() == vector({0.5, 0, -0.5, 0})).all());
}

TEST_CASE("a MultiDiscrete's log-probability sums over its masked choices") {
  Categorical distribution(std::array{5, 3});
  distribution.set(Matrix::Zero(1, 8), std::array<std::uint8_t, 8>{0, 1, 0, 1, 0, 1, 1, 1});
  Vector log_prob(1);
  distribution.log_probs(Matrix::Constant(1, 2, 1), log_prob);
  CHECK_THAT(log_prob[0], near(-std::log(6)));
}

TEST_CASE("samples follow the probabilities, and huge illegal logits are never chosen") {
  constexpr Index rows = 40'000;
  const Matrix logits = vector({1e20F, std::log(3.0F), -500, 0, 80}).transpose().replicate(rows, 1);
  std::vector<std::uint8_t> masks;
  for (Index i = 0; i < rows; ++i) masks.insert(masks.end(), {0, 1, 1, 1, 0});
  Categorical distribution(std::array{5});
  distribution.set(logits, masks);
  Matrix actions(rows, 1);
  Rng rng(0);
  distribution.sample(rng, actions);
  CHECK((actions == 1 || actions == 3).all());
  CHECK_THAT(static_cast<double>((actions == 1).count()) / rows, near(0.75, 0.01));
  distribution.mode(actions);
  CHECK((actions == 1).all());
}

TEST_CASE("a column-major matrix gives the same distribution") {
  Rng rng(0);
  const Matrix logits = random_matrix(3, 4, rng);
  Categorical by_rows(std::array{4});
  Categorical by_columns(std::array{4});
  by_rows.set(logits);
  by_columns.set(Eigen::ArrayXXf(logits));
  CHECK((by_rows.probs() == by_columns.probs()).all());
}

TEST_CASE("a squashed Gaussian's log-probability stays exact where its tanh is 1 in float32") {
  SquashedGaussian gaussian;
  gaussian.set(vector({0, 1, 20, -300}), Matrix::Zero(4, 1), Matrix::Zero(4, 1));
  CHECK(gaussian.log_probs().isApprox(vector({-0.918939F, -0.051377F, 37.69477F, 597.6948F})));
  CHECK(gaussian.actions().col(0).isApprox(vector({0, 0.761594F, 1, -1})));
}

TEST_CASE("the quantile Huber loss weighs an error by its side, and truncation keeps the lowest") {
  Vector gradient(2);
  CHECK(quantile_huber_loss(vector({0, 3}), vector({0.5}), 1, gradient) == 0.265625F);
  CHECK((gradient == vector({-0.0625, 0.125})).all());
  std::array<float, 4> pooled{4, 1, 3, 2};
  CHECK((lowest_atoms(pooled, 3) == vector({1, 2, 3})).all());
}

}  // namespace canter::test
