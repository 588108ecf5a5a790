#include "support.hpp"

namespace canter::test {

namespace {

constexpr double tolerance = 2e-5;

Vector column(const Matrix& matrix) { return matrix.col(0); }

}  // namespace

TEST_CASE("the categorical distribution matches autograd") {
  Rng rng(GENERATE(range(0, 40)));
  std::vector<int> counts(1 + rng.below(3));
  std::ranges::generate(counts, [&] { return 1 + rng.below(9); });
  const Index rows = 1 + rng.below(2) * rng.below(40);
  const Index width = std::reduce(counts.begin(), counts.end());
  const Matrix logits = 3 * random_matrix(rows, width, rng);
  const Matrix upstream = random_matrix(rows, 1, rng);
  std::vector<std::uint8_t> masks(logits.size());
  std::ranges::generate(masks, [&] { return rng.below(3) > 0; });
  Matrix actions(rows, counts.size());
  for (Index row = 0, at = 0; row < rows; ++row) {
    for (Index k = 0; k < actions.cols(); at += counts[k++]) {
      const int choice = rng.below(counts[k]);
      actions(row, k) = static_cast<float>(choice);
      masks[at + choice] = 1;
    }
  }

  Categorical distribution(counts);
  distribution.set(logits, masks);
  Vector log_probs(rows);
  Matrix gradients(rows, width);
  distribution.log_probs(actions, log_probs);
  distribution.backward(actions, column(upstream), 0.7F, gradients);

  const torch::Tensor z = leaf(logits);
  const torch::Tensor illegal = torch::from_blob(masks.data(), {rows, width}, torch::kUInt8) == 0;
  const torch::Tensor chosen = leaf(actions).detach().to(torch::kInt64);
  torch::Tensor expected = torch::zeros({rows, 1});
  torch::Tensor entropy = torch::zeros({});
  for (Index k = 0, first = 0; k < actions.cols(); first += counts[k++]) {
    const auto logs = z.masked_fill(illegal, -1e9).narrow(1, first, counts[k]).log_softmax(1);
    expected = expected + logs.gather(1, chosen.narrow(1, k, 1));
    entropy = entropy - (logs.exp() * logs).sum();
  }
  ((expected * leaf(upstream)).sum() + 0.7 * entropy).backward();
  CHECK(difference(expected, log_probs.data()) < tolerance);
  CHECK_THAT(distribution.entropy(), near(entropy.item<double>(), 1e-4));
  CHECK(difference(z.grad(), gradients.data()) < tolerance);
}

TEST_CASE("the Gaussian matches autograd") {
  Rng rng(GENERATE(range(0, 40)));
  const Index rows = 1 + rng.below(2) * rng.below(40);
  const Index width = 1 + rng.below(7);
  const Matrix means = random_matrix(rows, width, rng);
  const Matrix log_stds = random_matrix(width, 1, rng) / 2;
  const Matrix actions = random_matrix(rows, width, rng);
  const Matrix upstream = random_matrix(rows, 1, rng);

  Gaussian distribution;
  distribution.set(means, column(log_stds));
  Vector log_probs(rows);
  Matrix mean_gradients(rows, width);
  Vector log_std_gradients(width);
  distribution.log_probs(actions, log_probs);
  distribution.backward(actions, column(upstream), 0.7F, mean_gradients, log_std_gradients);

  const torch::Tensor mu = leaf(means);
  const torch::Tensor log_sigma = leaf(log_stds);
  const torch::Tensor variance = (2 * log_sigma.t()).exp();
  const torch::Tensor density =
      (-(leaf(actions) - mu).square().to(torch::kFloat64) / (2 * variance)).exp() /
      (2 * std::numbers::pi * variance).sqrt();
  const torch::Tensor expected = density.log().sum(1, true);
  const torch::Tensor entropy =
      rows * (2 * std::numbers::pi * std::numbers::e * variance).log().sum() / 2;
  ((expected * leaf(upstream)).sum() + 0.7 * entropy).backward();
  CHECK(difference(expected, log_probs.data()) < tolerance);
  CHECK_THAT(distribution.entropy(), near(entropy.item<double>(), 1e-3));
  CHECK(difference(mu.grad(), mean_gradients.data()) < tolerance);
  CHECK(difference(log_sigma.grad(), log_std_gradients.data()) < tolerance);
}

TEST_CASE("the loss of SePS's encoder and decoder matches autograd") {
  Rng rng(GENERATE(range(0, 5)));
  const SepsColumns columns{.observation_width = 3, .action_width = 2};
  constexpr int agents = 4, latent = 10, rows = 9;
  Tensor transitions(DType::float32, {rows, columns.width()});
  transitions.matrix() = random_matrix(rows, columns.width(), rng);
  for (float& agent : transitions.matrix().col(SepsColumns::agent))
    agent = static_cast<float>(rng.below(agents));
  AgentEmbedder embedder(transitions, columns, agents, {.sharing_kl_coef = 0.3F}, rng);

  std::map<std::string, torch::Tensor> weights;
  for (Network* network : {&embedder.encoder(), &embedder.decoder()}) {
    NamedTensors values = network->parameters();
    for (auto& [name, value] : values) {
      value.vector() = column(random_matrix(value.size(), 1, rng)) / 8;
      weights[network->spec().role + name] = libtorch::borrow(value).clone().requires_grad_();
    }
    network->set_parameters(values);
  }
  const auto layer = [&](const std::string& name, const torch::Tensor& x) {
    return torch::linear(x, weights.at(name + ".weight"), weights.at(name + ".bias"));
  };
  Rng same = rng;
  Matrix noise(rows, latent);
  for (float& value : std::span(noise.data(), noise.size())) value = same.normal();
  const torch::Tensor data = libtorch::borrow(transitions);
  const auto ids = torch::one_hot(data.select(1, SepsColumns::agent).to(torch::kInt64), agents);
  const auto torso = layer("encoderhidden.0", ids.to(torch::kFloat32)).relu();
  const auto mean = layer("encodermean", torso);
  const auto log_variance = layer("encoderlog_variance", torso);
  const auto z = mean + (log_variance / 2).exp() * leaf(noise);
  const auto input = torch::cat({z, data.narrow(1, SepsColumns::input, columns.input_width())}, 1);
  const auto output = layer(
      "decodertarget", layer("decoderhidden.1", layer("decoderhidden.0", input).relu()).relu());
  const auto kl = (log_variance.exp() + mean.square() - 1 - log_variance).sum() / 2;
  const auto loss =
      ((output - data.narrow(1, columns.target(), columns.target_width())).square().sum() +
       0.3 * kl) /
      rows;
  loss.backward();

  CHECK_THAT(embedder.backpropagate(std::array{0, 1, 2, 3, 4, 5, 6, 7, 8}, rng),
             near(loss.item<double>(), 1e-4));
  for (Network* network : {&embedder.encoder(), &embedder.decoder()}) {
    for (const auto& [name, gradient] : network->gradients()) {
      CHECK(difference(weights.at(network->spec().role + name).grad(), gradient.vector().data()) <
            tolerance);
    }
  }
}

TEST_CASE("each loss matches autograd") {
  Rng rng(GENERATE(range(0, 40)));
  const Index rows = 1 + rng.below(2) * rng.below(100);
  const Vector now = column(random_matrix(rows, 1, rng)) / 4;
  const Vector old = column(random_matrix(rows, 1, rng)) / 4;
  const Vector other = column(random_matrix(rows, 1, rng));
  const torch::Tensor x = leaf(now);
  const torch::Tensor x_old = leaf(old);
  const torch::Tensor y = leaf(other);
  Vector gradient(rows);
  const auto compare = [&](double loss, const torch::Tensor& per_row) {
    x.mutable_grad().reset();
    (0.3 * per_row.sum()).backward();
    CHECK_THAT(loss, near(per_row.sum().item<double>(), 1e-4));
    CHECK(difference(x.grad(), gradient.data()) < tolerance);
  };

  compare(policy_gradient_loss(now, other, 0.3F, gradient), -x * y);
  compare(squared_error_loss(now, other, 0.3F, gradient), (x - y).square());
  compare(clipped_value_loss(now, old, other, 0.2F, 0.3F, gradient),
          (x_old + (x - x_old).clamp(-0.2, 0.2) - y).square());
  const SurrogateLoss surrogate = clipped_surrogate_loss(now, old, other, 0.2F, 0.3F, gradient);
  const torch::Tensor ratio = (x - x_old).exp();
  compare(surrogate.loss, -torch::min(ratio * y, ratio.clamp(0.8, 1.2) * y));
  CHECK_THAT(surrogate.kl, near((ratio - 1 - ratio.log()).sum().item<double>(), 1e-4));
  CHECK(surrogate.clipped == ((ratio - 1).abs() > 0.2).sum().item<double>());
}

}  // namespace canter::test
