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
  Network* find(std::string_view role) const {
    for (const auto& network : networks) {
      if (network->spec().role == role) return network.get();
    }
    return nullptr;
  }

  /// As Network::piece_rows, for passes through them all.
  Index piece_rows() const {
    Index rows = networks[0]->piece_rows();
    for (const auto& network : networks) {
      if (!network->spec().inputs.empty()) rows = std::min(rows, network->piece_rows());
    }
    return rows;
  }

  double multiply_adds() const {
    double sum = 0;
    for (const auto& network : networks) sum += network->spec().multiply_adds();
    return sum;
  }

  /// The width of their frozen encoders' features side by side, or 0 unless they all have one.
  Index frozen_width() const {
    Index width = 0;
    for (const auto& network : networks) {
      if (!network->spec().inputs.empty() && network->frozen_width() == 0) return 0;
      width += network->frozen_width();
    }
    return width;
  }

  /// Where the features of the one with this role begin.
  Index frozen_column(std::string_view role) const {
    Index column = 0;
    for (auto network = networks.begin(); (*network)->spec().role != role; ++network)
      column += (*network)->frozen_width();
    return column;
  }

  Samples::Form form_with(Index encoded) const {
    Samples::Form changed = form;
    changed.encoded = encoded;
    return changed;
  }

  /// Null unless they are all on a device.
  std::unique_ptr<DeviceRows> device_rows() const {
    for (const auto& network : networks) {
      if (!network->spec().inputs.empty() && !network->device_rows()) return nullptr;
    }
    return networks[0]->device_rows();
  }

  GroupNetworks clone() const {
    GroupNetworks copy{.action = action, .form = form};
    for (const auto& network : networks) copy.networks.push_back(network->clone());
    return copy;
  }
};

/// One thread's passes of Samples through one network.
class Pass {
 public:
  /// The network's memory and its features begin at these columns of the samples'.
  Pass(Network& network, int thread, Index memory_column = 0, Index encoded_column = 0)
      : network_(&network),
        tape_(network.tape(thread)),
        views_(network.spec().inputs.size()),
        memory_column_(memory_column),
        encoded_column_(encoded_column),
        has_ids_(std::ranges::any_of(network.spec().inputs, &NetworkSpec::Input::ids)) {}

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

  void use_device(const Samples& samples, Slice slice, Inputs& all) {
    all.resident = {.rows = samples.device.rows.get(), .first = slice.first};
    if (!samples.device.slots.empty())
      all.resident.slots = std::span(samples.device.slots).subspan(slice.first, slice.rows);
    for (std::size_t i = 0; i < views_.size(); ++i) {
      if (samples.device.rows && samples.goes_to_device(i)) views_[i].data = nullptr;
    }
  }

  void add_ids(const Samples& samples, Slice slice, Inputs& all) {
    const auto ids = samples.ids.values<int>().subspan(slice.first, slice.rows);
    if (network_->takes_ids()) {
      all.ids = ids;
      return;
    }
    const auto& wanted = network_->spec().inputs;
    const auto i = std::ranges::find_if(wanted, &NetworkSpec::Input::ids) - wanted.begin();
    if (samples.encoded.width() > 0 && !wanted[i].is_extra) return;  // the encoder has read them
    const Index before = views_[i].width;
    MatrixView whole = with_one_hot_.matrix(slice.rows, wanted[i].size);
    whole.leftCols(before) = samples.inputs[i].matrix(slice.first, slice.rows);
    whole.rightCols(wanted[i].ids) = 0;
    for (Index row = 0; const int id : ids) whole(row++, before + id) = 1;
    views_[i] = TensorView::of(whole.data(), whole.rows(), whole.cols());
  }

  Network* network_;
  std::unique_ptr<Tape> tape_;
  std::vector<TensorView> views_;
  Index memory_column_;
  Index encoded_column_;
  bool has_ids_;
  Scratch with_one_hot_;
};

}  // namespace canter
