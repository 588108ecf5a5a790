#include "canter/learn/agent_embedder.hpp"

#include <numeric>

#include "canter/nn/dense.hpp"

namespace canter {

AgentEmbedder::AgentEmbedder(const Tensor& transitions, SepsColumns columns, int n_agents,
                             const SepsOptions& options, Rng& rng)
    : transitions_(&transitions),
      columns_(columns),
      n_agents_(n_agents),
      options_(options),
      ids_(DType::float32, {0, n_agents}),
      z_(DType::float32, {0, options.sharing_latent}),
      noise_(z_),
      inputs_(DType::float32, {0, columns.input_width()}),
      place_(n_agents) {
  const int hidden = options.sharing_hidden;
  const Index latent = options.sharing_latent;
  // Small heads start all agents at one point, so that only the data can draw them apart.
  encoder_ = native_factory()({.role = "encoder",
                               .inputs = {{.name = "id", .size = n_agents}},
                               .hidden = {hidden},
                               .heads = {{.name = "mean", .size = latent, .gain = 0.01F},
                                         {.name = "log_variance", .size = latent, .gain = 0.01F}}},
                              rng);
  decoder_ = native_factory()(
      {.role = "decoder",
       .inputs = {{.name = "z", .size = latent},
                  {.name = "transition", .size = columns.input_width()}},
       .hidden = {hidden, hidden},
       .heads = {{.name = "target", .size = columns.target_width(), .gain = 0.1F}}},
      rng);
  encoded_ = encoder_->tape();
  decoded_ = decoder_->tape();
}

int AgentEmbedder::agent_of(int row) const {
  return static_cast<int>(transitions_->row<float>(row)[SepsColumns::agent]);
}

void AgentEmbedder::encode(std::span<const int> agents) {
  ids_.resize(std::ssize(agents));
  ids_.vector() = 0;
  for (Index i = 0; i < ids_.rows(); ++i) ids_.row<float>(i)[agents[i]] = 1;
  encoder_->forward(std::array{ids_.view()}, *encoded_);
}

/// Decodes `z_`, leaves the errors in the head's gradient, and returns the sum of their squares.
double AgentEmbedder::decode(std::span<const int> rows) {
  const ConstMatrixView all = transitions_->matrix();
  inputs_.resize(std::ssize(rows));
  for (Index i = 0; i < inputs_.rows(); ++i) {
    std::copy_n(&all.coeffRef(rows[i], SepsColumns::input), inputs_.width(),
                inputs_.row<float>(i).begin());
  }
  decoder_->forward(std::array{z_.view(), inputs_.view()}, *decoded_);
  const MatrixView predictions = decoded_->head(0);
  MatrixView errors = decoded_->gradient(0);
  for (Index i = 0; i < errors.rows(); ++i) {
    errors.row(i) = predictions.row(i) - all.row(rows[i]).tail(columns_.target_width());
  }
  return errors.square().sum();
}

double AgentEmbedder::backpropagate(std::span<const int> rows, Rng& rng) {
  // The encoder takes each agent in the minibatch once.
  present_.clear();
  for (const int row : rows) place_[agent_of(row)] = -1;
  for (const int row : rows) {
    if (place_[agent_of(row)] >= 0) continue;
    place_[agent_of(row)] = static_cast<int>(present_.size());
    present_.push_back(agent_of(row));
  }
  encode(present_);
  const MatrixView means = encoded_->head(0);
  const MatrixView log_variances = encoded_->head(1);
  MatrixView deviations = deviations_.matrix(means.rows(), means.cols());
  deviations = (0.5F * log_variances).exp();

  // The reparameterisation: z = mean + deviation * noise.
  const Index n = std::ssize(rows);
  z_.resize(n);
  noise_.resize(n);
  for (float& value : noise_.values<float>()) value = rng.normal();
  for (Index i = 0; i < n; ++i) {
    const int agent = place_[agent_of(rows[i])];
    noise_.matrix().row(i) *= deviations.row(agent);
    z_.matrix().row(i) = means.row(agent) + noise_.matrix().row(i);
  }
  double loss = decode(rows);
  const float weight = 1.0F / static_cast<float>(n);
  decoded_->gradient(0) *= 2 * weight;
  decoder_->backward(*decoded_, /*to_inputs=*/true);

  // KL = (variance + mean^2 - 1 - log variance) / 2, for each row.
  const float beta = options_.sharing_kl_coef;
  const MatrixView z_gradients = decoded_->input_gradient(0);
  MatrixView mean_gradients = encoded_->gradient(0);
  MatrixView log_variance_gradients = encoded_->gradient(1);
  mean_gradients = 0;
  log_variance_gradients = 0;
  for (Index i = 0; i < n; ++i) {
    const int agent = place_[agent_of(rows[i])];
    const auto excess = deviations.row(agent).square() - 1;
    loss += beta * (excess + means.row(agent).square() - log_variances.row(agent)).sum() / 2;
    mean_gradients.row(agent) += z_gradients.row(i) + weight * beta * means.row(agent);
    log_variance_gradients.row(agent) +=
        0.5F * (z_gradients.row(i) * noise_.matrix().row(i) + weight * beta * excess);
  }
  encoder_->backward(*encoded_);
  return loss * weight;
}

void AgentEmbedder::fit(std::vector<int> rows, Rng& rng, const std::function<void()>& heartbeat) {
  const std::array optimizers{encoder_->optimizer({}), decoder_->optimizer({})};
  const auto batch = static_cast<std::size_t>(options_.sharing_batch_size);
  for (int epoch = 0; epoch < options_.sharing_epochs; ++epoch) {
    rng.shuffle(rows);
    for (std::size_t first = 0; first < rows.size(); first += batch) {
      if (heartbeat) heartbeat();
      const auto minibatch = std::span(rows).subspan(first, std::min(batch, rows.size() - first));
      if (const auto loss = static_cast<float>(backpropagate(minibatch, rng)); !is_finite(loss)) {
        fail<NumericError>(
            "selective sharing's loss is {}: lower sharing_learning_rate, or scale "
            "the observations and rewards",
            describe_nonfinite(loss));
      }
      for (const auto& optimizer : optimizers) optimizer->step(options_.sharing_learning_rate);
    }
  }
}

Tensor AgentEmbedder::embeddings() {
  std::vector<int> everyone(n_agents_);
  std::iota(everyone.begin(), everyone.end(), 0);
  encode(everyone);
  Tensor means(DType::float32, {n_agents_, options_.sharing_latent});
  means.matrix() = encoded_->head(0);
  return means;
}

double AgentEmbedder::error(std::span<const int> rows, const Tensor& embeddings) {
  const auto piece = static_cast<std::size_t>(decoder_->piece_rows());
  double sum = 0;
  for (std::size_t first = 0; first < rows.size(); first += piece) {
    const auto some = rows.subspan(first, std::min(piece, rows.size() - first));
    present_.resize(some.size());
    std::ranges::transform(some, present_.begin(), [&](int row) { return agent_of(row); });
    z_.gather(embeddings, present_);
    sum += decode(some);
  }
  return sum / static_cast<double>(rows.size());
}

}  // namespace canter
