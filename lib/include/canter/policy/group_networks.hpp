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
  void infer(const Samples& samples, Slice slice) {
    network_->infer(inputs(samples, slice), *tape_);
  }

  /// As the sequences that `starts` marks.
  void infer(const Samples& samples) { network_->infer(sequences(samples), *tape_); }
  void forward(const Samples& samples) { network_->forward(sequences(samples), *tape_); }

  void backward() { network_->backward(*tape_); }

  void encode(const Samples& samples, MatrixView features) {
    network_->encode(inputs(samples, samples.all()), features);
  }

  /// Writes this network's part of the memory that followed a sequence of the last `infer`.
  void remember(Index row, std::span<float> memory) const {
    std::ranges::copy(tape_->memory().row(row), memory.begin() + memory_column_);
  }

 private:
  Inputs sequences(const Samples& samples) {
    Inputs all = inputs(samples, samples.all());
    all.starts = samples.starts.values<std::uint8_t>();
    return all;
  }

  Inputs inputs(const Samples& samples, Slice slice) {
    for (std::size_t i = 0; i < views_.size(); ++i) {
      views_[i] = samples.inputs[i].view(slice.first, slice.rows);
    }
    Inputs all(views_);
    if (has_ids_) add_ids(samples, slice, all);
    if (samples.device.uploaded >= slice.first + slice.rows) use_device(samples, slice, all);
    if (samples.encoded.width() > 0 && !views_.empty()) {
      all.features = &samples.encoded.row<float>(slice.first)[encoded_column_];
      all.features_stride = samples.encoded.width();
    }
    all.memory_stride = samples.memory.width();
    if (all.memory_stride > 0) all.memory = &samples.memory.row<float>(slice.first)[memory_column_];
    return all;
  }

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
