#pragma once

#include <memory>
#include <vector>

#include "canter/env/action_layout.hpp"
#include "canter/nn/network.hpp"
#include "canter/replay/samples.hpp"

namespace canter {

/// The networks of one group of agents.
struct GroupNetworks {
  ActionLayout action;
  Samples::Form form;
  std::vector<std::unique_ptr<Network>> networks{};

  /// The one whose spec has this role, or null.
  Network* find(std::string_view role) const;

  /// As Network::piece_rows, for passes through them all.
  Index piece_rows() const;

  double multiply_adds() const;

  /// The width of their frozen encoders' features side by side, or 0 unless they all have one.
  Index frozen_width() const;

  /// Where the features of the one with this role begin.
  Index frozen_column(std::string_view role) const;

  Samples::Form form_with(Index encoded) const;

  /// Null unless they are all on a device.
  std::unique_ptr<DeviceRows> device_rows() const;

  GroupNetworks clone() const;
};

/// One thread's passes of Samples through one network.
class Pass {
 public:
  /// The network's memory and its features begin at these columns of the samples'.
  Pass(Network& network, int thread, Index memory_column = 0, Index encoded_column = 0);

  Network& network() const { return *network_; }
  Tape& tape() const { return *tape_; }

  /// Each row from its own memory.
  void infer(const Samples& samples, Slice slice);

  /// As the sequences that `starts` marks.
  void infer(const Samples& samples);
  void forward(const Samples& samples);

  void backward() { network_->backward(*tape_); }

  void encode(const Samples& samples, MatrixView features);

  /// Writes this network's part of the memory that followed a sequence of the last `infer`.
  void remember(Index row, std::span<float> memory) const;

 private:
  Inputs sequences(const Samples& samples);

  Inputs inputs(const Samples& samples, Slice slice);

  void use_device(const Samples& samples, Slice slice, Inputs& all);

  void add_ids(const Samples& samples, Slice slice, Inputs& all);

  Network* network_;
  std::unique_ptr<Tape> tape_;
  std::vector<TensorView> views_;
  Index memory_column_;
  Index encoded_column_;
  bool has_ids_;
  Scratch with_one_hot_;
};

}  // namespace canter
