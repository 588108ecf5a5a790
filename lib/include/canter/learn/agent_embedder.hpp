#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "canter/learn/seps_options.hpp"
#include "canter/nn/network.hpp"

namespace canter {

/// The columns of one gathered transition: a header, the decoder's input, and its target.
struct SepsColumns {
  static constexpr Index agent = 0;    ///< its place among those with its spaces
  static constexpr Index episode = 1;  ///< the episode's number, modulo `folds`
  static constexpr Index input = 2;    ///< the observation, then the action
  static constexpr int folds = 10;

  Index observation_width;
  Index action_width;

  Index input_width() const { return observation_width + action_width; }
  Index target() const { return input + input_width(); }  ///< an observation, then the reward
  Index target_width() const { return observation_width + 1; }
  Index width() const { return target() + target_width(); }
};

/// SePS's encoder and decoder (Christianos et al. 2021, section 3). The encoder sees only an
/// agent's id, and the decoder only its embedding z, so z must carry whatever sets that agent's
/// dynamics and rewards apart:
///   L = |decoder(z, o, a) - (o', r)|^2 + beta * KL(q(z | id) || N(0, I)),   z ~ q(z | id).
class AgentEmbedder {
 public:
  /// `transitions` must outlive this.
  AgentEmbedder(const Tensor& transitions, SepsColumns columns, int n_agents,
                const SepsOptions& options, Rng& rng);

  /// Trains on these rows. `heartbeat` is called between minibatches.
  void fit(std::vector<int> rows, Rng& rng, const std::function<void()>& heartbeat);
  /// Adds to both networks' gradients those of the mean loss on these rows, and returns that loss.
  double backpropagate(std::span<const int> rows, Rng& rng);

  /// The mean of each agent's z, a row each.
  Tensor embeddings();
  /// The decoder's mean squared error on these rows, given an embedding for each agent.
  double error(std::span<const int> rows, const Tensor& embeddings);

  Network& encoder() { return *encoder_; }
  Network& decoder() { return *decoder_; }

 private:
  int agent_of(int row) const;
  void encode(std::span<const int> agents);
  double decode(std::span<const int> rows);

  const Tensor* transitions_;
  SepsColumns columns_;
  int n_agents_;
  SepsOptions options_;
  std::unique_ptr<Network> encoder_;
  std::unique_ptr<Network> decoder_;
  std::unique_ptr<Tape> encoded_;
  std::unique_ptr<Tape> decoded_;
  Tensor ids_;
  Tensor z_;
  Tensor noise_;
  Tensor inputs_;
  Scratch deviations_;
  std::vector<int> present_;  // the agents in a minibatch
  std::vector<int> place_;    // each agent's among them
};

}  // namespace canter
