#include "learn/novelty.hpp"

#include "canter/nn/native.hpp"
#include "canter/policy/features.hpp"

namespace canter {
namespace {

constexpr Index novelty_batch_size = 64;
constexpr float novelty_learning_rate = 3e-4F;
// Once a task is solved its states are all familiar, and a stray one must not outweigh the prize.
constexpr double highest_novelty = 5;

/// Images get the convolutions that a policy would have by default.
NetworkSpec distilled_network(const AgentSpec& agent, const Encoder& encoder) {
  const NetworkOptions usual = with_defaults(NetworkOptions(), {.agents = {agent}});
  return {.role = "novelty",
          .inputs = encoder.inputs(),
          .conv = usual.conv.value_or(std::vector<Convolution>()),
          .hidden = {128, 128},
          .heads = {{.name = "embedding", .size = 32}}};
}

}  // namespace

Novelty::Novelty(const AgentSpec& agent, Rng& rng)
    : encoder_(agent.observation, Features::encoding({})),
      target_(native_factory()(distilled_network(agent, encoder_), rng)),
      predictor_(native_factory()(target_->spec(), rng)),
      optimizer_(predictor_->optimizer({})),
      targets_(target_->tape()),
      predictions_(predictor_->tape()) {
  for (const NetworkSpec::Input& input : encoder_.inputs())
    inputs_.emplace_back(input.dtype, Shape{0, input.size});
}

void Novelty::add(Observation observation) {
  const Index row = inputs_[0].rows();
  for (Tensor& input : inputs_) input.resize(row + 1);
  encoder_.track(observation);
  encoder_.encode(observation, inputs_, row);
}

Inputs Novelty::inputs_from(Index first) {
  views_.clear();
  for (const Tensor& input : inputs_) views_.push_back(input.view(first, input.rows() - first));
  return views_;
}

void Novelty::measure() {
  novelties_.clear();
  taken_ = 0;
  if (measured_ == inputs_[0].rows()) return;
  encoder_.refresh();
  const Inputs inputs = inputs_from(std::exchange(measured_, inputs_[0].rows()));
  target_->infer(inputs, *targets_);
  predictor_->infer(inputs, *predictions_);
  for (Index row = 0; row < targets_->rows(); ++row) {
    const float error =
        (predictions_->head(0).row(row) - targets_->head(0).row(row)).square().sum();
    mean_error_ += (error - mean_error_) / ++count_;
    novelties_.push_back(error > 0 ? std::min(error / mean_error_, highest_novelty) : 0);
  }
  if (measured_ >= novelty_batch_size) train();
}

void Novelty::train() {
  const Inputs inputs = inputs_from(0);
  target_->infer(inputs, *targets_);
  predictor_->forward(inputs, *predictions_);
  predictions_->gradient(0) = (predictions_->head(0) - targets_->head(0)) / measured_;
  predictor_->backward(*predictions_);
  optimizer_->step(novelty_learning_rate);
  for (Tensor& input : inputs_) input.resize(0);
  measured_ = 0;
}

void Novelty::persist(const Archive& archive) {
  archive("normalizers", encoder_);
  archive("target", *target_);
  archive("predictor", *predictor_);
  archive("optimizer", *optimizer_);
  for (Index i = 0; Tensor& input : inputs_)
    archive["inputs"].resizable(std::to_string(i++), input);
  measured_ = inputs_[0].rows();
  archive.check(std::ranges::count(inputs_, measured_, &Tensor::rows) == std::ssize(inputs_),
                "inputs");
  archive("count", count_);
  archive("mean_error", mean_error_);
}

}  // namespace canter
