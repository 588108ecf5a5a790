#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/env/observation.hpp"
#include "canter/nn/network.hpp"

namespace canter {

/// Consecutive rows of Samples.
struct Slice {
  Index first;
  Index rows;
};

/// Decisions as networks see them, a row each.
struct Samples {
  struct Form {
    std::vector<NetworkSpec::Input> inputs;  ///< the last may be one that only a critic reads
    Index mask = 0;
    Index action = 0;
    Index memory = 0;
    Index encoded = 0;  ///< if positive, the observation's inputs have no columns
  };

  /// Where the inputs that have no ids are also kept, or in a minibatch only kept.
  struct Device {
    std::shared_ptr<DeviceRows> rows{};
    Index uploaded = 0;        ///< the first so many are there
    std::vector<int> slots{};  ///< a minibatch's, among those rows
  };

  explicit Samples(const Form& form);

  std::vector<Tensor> inputs;  ///< the encoded observation
  Tensor encoded;              ///< in its place, the features of each network's frozen encoder
  Tensor ids;                  ///< where agents have ids, the place of the 1 in each one-hot
  Tensor masks;
  Tensor actions;  ///< as sampled: see ActionScale
  Tensor memory;   ///< before the decision: the actor's, and then the critic's
  Tensor starts;   ///< with memory, 1 for each decision that begins a sequence in an update
  Tensor log_probs;
  Tensor values;
  Tensor advantages;
  Tensor returns;
  std::optional<Observations> observations;  ///< as the environment gave them, if they are wanted
  Device device;

  int size() const { return static_cast<int>(values.rows()); }
  Slice all() const { return {.first = 0, .rows = size()}; }

  void resize(Index rows);

  bool goes_to_device(std::size_t input) const {
    return input != id_input_ && inputs[input].width() > 0;
  }

  /// Sends the device the rows before `end` that it lacks, which must not change afterwards.
  void upload(Index end);

  void reserve(Index rows);

  /// Becomes the given rows of `source`, which may be this if they ascend. Inputs that it has on
  /// a device stay there, unless they are wanted `on_host`.
  void gather(const Samples& source, std::span<const int> rows, bool on_host = false);

  void persist(const Archive& archive);

 private:
  static constexpr std::array<std::pair<std::string_view, Tensor Samples::*>, 10> columns() {
    return {{{"encoded", &Samples::encoded},
             {"ids", &Samples::ids},
             {"masks", &Samples::masks},
             {"actions", &Samples::actions},
             {"memory", &Samples::memory},
             {"starts", &Samples::starts},
             {"log_probs", &Samples::log_probs},
             {"values", &Samples::values},
             {"advantages", &Samples::advantages},
             {"returns", &Samples::returns}}};
  }

  template <class Visit>
  void for_each_column(Visit visit) {
    for (std::size_t i = 0; i < inputs.size(); ++i) visit(fmt::format("inputs/{}", i), inputs[i]);
    for (const auto& [name, column] : columns()) visit(std::string(name), this->*column);
  }

  Index n_ids_ = 0;
  std::optional<std::size_t> id_input_;
};

}  // namespace canter
