// A new algorithm in one file, with its loss written for autograd: REINFORCE (Williams 1992).

#include <canter/canter.hpp>
#include <canter/torch/convert.hpp>
#include <canter/torch/factory.hpp>

#include "command_line.hpp"

namespace {

// clang-format off
#define REINFORCE_OPTIONS(option)                                                                  \
  option(float, learning_rate, 2e-3F, canter::positive, "Adam's step size.")                       \
  option(float, gamma, 0.99F, canter::between(0, 1), "The discount.")
// clang-format on

struct ReinforceOptions {
  CANTER_OPTIONS(REINFORCE_OPTIONS)
};

/// Samples from a softmax over a network's output. It takes a float Box and a Discrete from 0.
class Softmax final : public canter::Policy {
 public:
  Softmax(const canter::AgentSpec& agent, const canter::NetworkFactory& factory, canter::Rng& rng)
      : network(
            factory({.inputs = {{.name = "observation", .size = agent.observation.size()}},
                     .hidden = {64},
                     .heads = {{.name = "logits", .size = agent.action.choices(), .gain = 0.01F}}},
                    rng)),
        choice_(agent.action.counts()) {}

  void act(const canter::Decisions& decisions, canter::Actions& actions) override {
    canter::Matrix action(1, 1);
    for (const int row : decisions.rows) {
      const auto seen = decisions.batch.observation(row).values();
      network->infer(std::array{canter::TensorView::of(seen.data(), 1, seen.size())}, *tape);
      choice_.set(tape->head(0));
      decisions.deterministic ? choice_.mode(action) : choice_.sample(decisions.rng, action);
      actions.set(row, static_cast<int>(action(0)));
    }
  }

  void persist(const canter::Archive& archive) override { archive("network", *network); }

  std::unique_ptr<canter::Network> network;
  std::unique_ptr<canter::Tape> tape = network->tape();

 private:
  canter::Categorical choice_;
};

class Reinforce final : public canter::Learner {
 public:
  Reinforce(const canter::EnvSpec& spec, const ReinforceOptions& options,
            const canter::NetworkFactory& factory)
      : options_(options),
        policy_(spec.agents[0], factory, rng_),
        recorder_(spec),
        actions_(spec) {}

  const canter::Actions& act(const canter::Batch& batch) override {
    policy_.act({.batch = batch, .rows = canter::acting_rows(batch, rows_), .rng = rng_}, actions_);
    recorder_.on_act(batch, actions_);
    return actions_;
  }

  void observe(const canter::Batch& batch) override {
    recorder_.on_step(batch);
    for (int env = 0; env < batch.spec().n_envs; ++env) {
      for (const canter::Trajectory& episode : recorder_.take(env)) update(episode);
    }
  }

  canter::Policy& policy() override { return policy_; }

 private:
  void update(const canter::Trajectory& episode) {
    using canter::libtorch::borrow;
    std::vector<float> returns = episode.rewards;
    for (std::size_t t = returns.size() - 1; t-- > 0;)
      returns[t] += options_.gamma * returns[t + 1];

    // Autograd takes the loss back to the head, and the network goes on from there.
    canter::Tape& tape = *policy_.tape;
    policy_.network->forward(std::array{episode.observations.arrays[0].view(0, episode.steps())},
                             tape);
    const torch::Tensor logits = borrow(tape.head(0)).requires_grad_();
    const torch::Tensor log_probs =
        logits.log_softmax(1).gather(1, borrow(episode.actions).to(torch::kInt64));
    const torch::Tensor to_go = torch::tensor(returns);
    const torch::Tensor advantages = (to_go - to_go.mean()) / (to_go.std(false) + 1e-8);
    const torch::Tensor loss = -(log_probs.squeeze(1) * advantages).mean();
    loss.backward();
    borrow(tape.gradient(0)).copy_(logits.grad());
    policy_.network->backward(tape);

    optimizer_->step(options_.learning_rate);
    record_update()["loss"] = loss.item<double>();
  }

  void persist_training(const canter::Archive& archive) override {
    archive("rng", rng_);
    archive("optimizer", *optimizer_);
    archive("recorder", recorder_);
  }

  ReinforceOptions options_;
  canter::Rng rng_;
  Softmax policy_;
  std::unique_ptr<canter::Optimizer> optimizer_ = policy_.network->optimizer({});
  canter::Recorder recorder_;
  canter::Actions actions_;
  std::vector<int> rows_;
};

}  // namespace

int main(int argc, char** argv) try {
  ReinforceOptions options;
  std::int64_t steps = 200'000;
  CommandLine app("Trains REINFORCE on CartPole.");
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_options(options);
  CLI11_PARSE(app, argc, argv);

  const canter::libtorch::ThreadScope scope(1);
  auto envs = canter::vectorize<canter::tasks::CartPole>(1);
  Reinforce learner(envs.spec(), options,
                    canter::native_factory());  // or canter::libtorch::factory()
  app.resume(learner, &envs);
  app.train(learner, envs, steps, canter::ProgressBar());
  fmt::print("Mean return: {:.0f}\n", canter::evaluate(learner.policy(), envs).mean);
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
