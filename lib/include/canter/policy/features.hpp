#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"
#include "canter/policy/encoder.hpp"
#include "canter/replay/samples.hpp"

namespace canter {

/// Turns the rows of a batch into what networks read. Agents with equal spaces share a normaliser.
class Features {
 public:
  struct Options {
    bool normalize = false;
    bool with_id = false;       ///< append the agent's one-hot place among those with its spaces
    bool with_context = false;  ///< the global state, or else every agent's observation
  };

  Features(const EnvSpec& spec, const Options& options) : agents_(spec.agents.size()) {
    const Layout layout(spec);
    for (const std::vector<int>& block : layout.blocks()) {
      const AgentSpec& first = spec.agents[block[0]];
      const Index encoded = encoders_.emplace_back(first.observation, options.normalize).width();
      const bool with_id = options.with_id && block.size() > 1;
      for (Index place = 0; place < std::ssize(block); ++place) {
        agents_[block[place]] = {.encoder = encoders_.size() - 1,
                                 .id = with_id ? encoded + place : no_id,
                                 .widths = {.features = encoded + (with_id ? std::ssize(block) : 0),
                                            .mask = spec.masked ? first.action.choices() : 0,
                                            .action = first.action.size()}};
      }
    }
    if (options.with_context) add_context(spec, options.normalize);
  }

  const Samples::Widths& widths(int agent) const { return agents_[agent].widths; }
  const Encoder& encoder(int agent) const { return encoders_[agents_[agent].encoder]; }

  /// Throws unless the rows, and whatever a critic would read beside them, are usable.
  void check(const Batch& batch, std::span<const int> rows) const {
    for (const int row : rows) batch.check(row);
    for_each_state(batch, rows, [&](int env) { batch.check_state(env); });
  }

  /// Moves the normalisers toward these rows' observations.
  void track(const Batch& batch, std::span<const int> rows) {
    for (const int row : rows) {
      encoders_[agents_[batch.layout()[row].agent].encoder].track(batch.observation(row));
    }
    for (Encoder& encoder : encoders_) encoder.refresh();
    for_each_state(batch, rows, [&](int env) { state_encoder_->track(batch.state(env)); });
    if (state_encoder_) state_encoder_->refresh();
  }

  /// Writes the features and the mask of a row into a slot.
  void encode(const Batch& batch, int row, Moment moment, Samples& out, int slot) const {
    const Agent& agent = agents_[batch.layout()[row].agent];
    const Encoder& encoder = encoders_[agent.encoder];
    const Observation observation = batch.observation(row, moment);
    const auto features = out.features.row<float>(slot);
    encoder.encode(observation, features.data());
    if (agent.id != no_id) {
      std::ranges::fill(features.subspan(encoder.width()), 0.0F);
      features[agent.id] = 1;
    }
    if (out.masks.width() == 0) return;
    const auto mask = out.masks.row<std::uint8_t>(slot);
    if (observation.mask().empty()) {
      std::ranges::fill(mask, 1);
    } else {
      std::ranges::copy(observation.mask(), mask.begin());
    }
  }

  /// Writes what only the critic reads, if anything.
  void encode_context(const Batch& batch, int row, Moment moment, Samples& out, int slot) const {
    if (out.context.width() == 0) return;
    const int env = batch.layout()[row].env;
    float* context = out.context.row<float>(slot).data();
    if (state_encoder_) {
      if (moment == Moment::final) batch.check_state(env, moment);
      return state_encoder_->encode(batch.state(env, moment), context);
    }
    for (int agent = 0; agent < std::ssize(agents_); context += encoder(agent++).width()) {
      const int other = batch.row(env, agent);
      if (moment == Moment::final && batch.truncated(other)) {
        encoder(agent).encode(batch.observation(other, Moment::final), context);
      } else if (batch.must_act(other) &&
                 (moment == Moment::current || !batch.episode_ended(env))) {
        encoder(agent).encode(batch.observation(other), context);
      } else {
        std::fill_n(context, encoder(agent).width(), 0.0F);  // the agent is absent
      }
    }
  }

  void persist(const Archive& archive) {
    for (std::size_t i = 0; i < encoders_.size(); ++i) archive(std::to_string(i), encoders_[i]);
    if (state_encoder_) archive("state", *state_encoder_);
  }

 private:
  static constexpr Index no_id = -1;

  struct Agent {
    std::size_t encoder = 0;
    Index id = no_id;  ///< the feature that is 1
    Samples::Widths widths;
  };

  void add_context(const EnvSpec& spec, bool normalize) {
    Index width = 0;
    if (spec.state) {
      width = state_encoder_.emplace(*spec.state, normalize).width();
    } else if (spec.turn_based) {
      fail(
          "central_critic has nothing to read: the environment has no global state, and players "
          "who wait for their turn have no observation");
    } else if (spec.n_agents() == 1) {
      fail("central_critic has nothing to read: the environment has no global state and one agent");
    } else {
      for (int agent = 0; agent < spec.n_agents(); ++agent) width += encoder(agent).width();
    }
    for (Agent& agent : agents_) agent.widths.context = width;
  }

  /// Once for each environment among ascending `rows`, if the critic reads the state.
  template <class Visit>
  void for_each_state(const Batch& batch, std::span<const int> rows, Visit visit) const {
    if (!state_encoder_) return;
    for (int last = -1; const int row : rows) {
      const int env = batch.layout()[row].env;
      if (std::exchange(last, env) != env) visit(env);
    }
  }

  std::vector<Agent> agents_;
  std::vector<Encoder> encoders_;
  std::optional<Encoder> state_encoder_;
};

/// Sets a row's action from a sampled one: clipped to a Box, or moved to a Discrete's start.
inline void set_action(const Space& space, std::span<const float> sampled, Actions& actions,
                       int row) {
  if (space.is_discrete()) {
    const auto choices = actions.at<int>(row);
    for (Index i = 0; i < space.size(); ++i) {
      choices[i] = space.starts()[i] + static_cast<int>(sampled[i]);
    }
    return;
  }
  const auto values = actions.at<float>(row);
  for (Index i = 0; i < space.size(); ++i) {
    values[i] = std::clamp(sampled[i], space.low(i), space.high(i));
  }
}

}  // namespace canter
