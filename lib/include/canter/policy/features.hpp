#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "canter/env/batch.hpp"
#include "canter/policy/encoder.hpp"
#include "canter/policy/network_options.hpp"
#include "canter/replay/samples.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Turns the rows of a batch into what networks read. Agents with equal spaces share a normaliser.
class Features {
 public:
  /// `with_context` adds a last input: the global state, or else every agent's observation.
  Features(const EnvSpec& spec, const NetworkOptions& options, bool with_context);

  static Encoding encoding(const NetworkOptions& options);

  /// With no memory, which is the networks' to say.
  const Samples::Form& form(int agent) const { return blocks_[agents_[agent].block].form; }
  const Encoder& encoder(int agent) const { return blocks_[agents_[agent].block].encoder; }
  /// The number of the agent's set of equal spaces.
  Index block(int agent) const { return static_cast<Index>(agents_[agent].block); }
  bool has_context() const { return has_context_; }

  /// The encoder's `fields`, and the one-hot `id` that ends an input, or null.
  Json recipe(int agent) const;

  /// Throws unless the rows, and whatever a critic would read beside them, are usable.
  void check(const Batch& batch, std::span<const int> rows) const;

  /// Moves the normalisers toward these rows' observations.
  void track(const Batch& batch, std::span<const int> rows, const Occasion& occasion = {});

  /// It counts from the next `refresh` on.
  void track(int agent, Observation observation);

  void track(const Trajectory& episode);

  void refresh(const Occasion& occasion);
  void pool(AllGather& ranks);

  /// As RangeGuard's.
  std::optional<WildReading> take_wild(bool is_ending);

  /// Writes the inputs and the mask of a row into a slot. `encoded` is the caller's to write.
  void encode(const Batch& batch, int row, Moment moment, Samples& out, int slot) const;

  void encode(int agent, Observation observation, Samples& out, int slot) const;

  /// Writes what only the critic reads, if anything.
  void encode_context(const Batch& batch, int row, Moment moment, Samples& out, int slot) const;

  // The same from its parts, for a context that has been stored.
  std::span<float> context_in(Samples& samples, int agent, int slot) const {
    return samples.inputs[form(agent).inputs.size() - 1].row<float>(slot);
  }
  void encode_state(Observation state, std::span<float> context) const {
    state_encoder_->encode(state, context.data());
  }
  /// `seen(agent)` is its observation, or empty if it is absent.
  template <class Seen>
  void encode_everyone(const Seen& seen, std::span<float> context) const {
    float* next = context.data();
    for (int agent = 0; agent < std::ssize(agents_); next += encoder(agent++).width()) {
      if (const std::optional<Observation> observation = seen(agent)) {
        encoder(agent).encode(*observation, next);
      } else {
        std::fill_n(next, encoder(agent).width(), 0.0F);
      }
    }
  }

  void persist(const Archive& archive);

 private:
  /// The agents with one pair of spaces.
  struct Block {
    Encoder encoder;
    std::string name = "the observation";
    Samples::Form form{};
    Index ids = 0;  // the width of the one-hot id, if any, which ends its input
    std::size_t id_input = 0;
  };
  struct Agent {
    std::size_t block = 0;
    Index place = 0;  // among its block's agents
  };

  void add_context(const EnvSpec& spec, const NetworkOptions& options);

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
  std::vector<Block> blocks_;
  std::optional<Encoder> state_encoder_;
  bool has_context_;
};

}  // namespace canter
