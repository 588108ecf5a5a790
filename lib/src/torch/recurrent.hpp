#pragma once

#include <torch/nn/modules/rnn.h>
#include <torch/nn/utils/rnn.h>

#include <algorithm>
#include <numeric>

#include "canter/nn/network_spec.hpp"

namespace canter::libtorch {

/// An LSTM or a GRU, whose whole state is one tensor with a row for each sequence.
class Recurrent {
 public:
  struct Result {
    torch::Tensor outputs;
    torch::Tensor state;
  };

  Recurrent(torch::nn::Module& parent, const NetworkSpec::Memory& spec, Index inputs)
      : size_(spec.size) {
    if (spec.cell == Cell::lstm) {
      lstm_ = parent.register_module("memory", torch::nn::LSTM(inputs, spec.size));
    } else {
      gru_ = parent.register_module("memory", torch::nn::GRU(inputs, spec.size));
    }
  }

  /// The output after the last of [rows, frames, inputs], from a zero state.
  torch::Tensor over_frames(const torch::Tensor& frames) {
    const torch::Tensor zeros = frames.new_zeros({frames.size(0), lstm_ ? 2 * size_ : size_});
    return in_step(frames.transpose(0, 1), zeros).outputs.select(0, -1);
  }

  /// The same, where frame t of a row is `frames[places[row][t]]`. On a CPU, the whole-sequence
  /// LSTM repacks its weights at each call, which for an image's features takes longer than using
  /// them.
  torch::Tensor over_frames(const torch::Tensor& frames, const torch::Tensor& places) {
    const auto stacked = [&](const torch::Tensor& values) {
      return values.index_select(0, places.flatten()).unflatten(0, places.sizes());
    };
    if (gru_) return over_frames(stacked(frames));
    const auto w = lstm_->all_weights();
    torch::Tensor output = frames.new_zeros({places.size(0), size_});
    torch::Tensor cell = output;
    for (const auto& from_frame : stacked(torch::linear(frames, w[0], w[2] + w[3])).unbind(1)) {
      const auto gates = from_frame.addmm(output, w[1].t()).chunk(4, 1);  // in, forget, new, out
      cell = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
      output = gates[3].sigmoid() * cell.tanh();
    }
    return output;
  }

  /// Each row's output, and each sequence's last state, as Inputs describes them.
  Result over_rows(const torch::Tensor& rows, const torch::Tensor& states,
                   std::span<const std::uint8_t> starts) {
    std::vector<Index> firsts{0};
    for (Index row = 1; row < rows.size(0); ++row) {
      if (starts.empty() || starts[row] != 0) firsts.push_back(row);
    }
    const Index count = std::ssize(firsts);
    if (count == rows.size(0)) return one_step(rows, states);

    const torch::Tensor initial = states.index_select(0, indices(firsts, rows));
    firsts.push_back(rows.size(0));
    const auto length = [&](Index sequence) { return firsts[sequence + 1] - firsts[sequence]; };
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), length);

    // Packed: step by step, and within a step from the longest sequence to the shortest.
    std::vector<Index> packed;
    std::vector<Index> widths(length(order[0]));
    for (Index step = 0; step < std::ssize(widths); ++step) {
      for (Index& i = widths[step]; i < count && length(order[i]) > step; ++i) {
        packed.push_back(firsts[order[i]] + step);
      }
    }
    const torch::Tensor to_packed = indices(packed, rows);
    const torch::Tensor to_order = indices(order, rows);
    const Result result = ragged(Packed(rows.index_select(0, to_packed), torch::tensor(widths)),
                                 initial.index_select(0, to_order));
    return {.outputs = result.outputs.index_select(0, to_packed.argsort()),
            .state = result.state.index_select(0, to_order.argsort())};
  }

 private:
  using Packed = torch::nn::utils::rnn::PackedSequence;

  static torch::Tensor indices(const std::vector<Index>& values, const torch::Tensor& like) {
    return torch::tensor(values).to(like.device());
  }

  std::tuple<torch::Tensor, torch::Tensor> split(const torch::Tensor& state) const {
    return {state.narrow(1, 0, size_).unsqueeze(0).contiguous(),
            state.narrow(1, size_, size_).unsqueeze(0).contiguous()};
  }

  static torch::Tensor joined(const std::tuple<torch::Tensor, torch::Tensor>& state) {
    return torch::cat({std::get<0>(state).squeeze(0), std::get<1>(state).squeeze(0)}, 1);
  }

  /// The whole-sequence kernels would repack the weights for this one step.
  Result one_step(const torch::Tensor& rows, const torch::Tensor& state) const {
    const auto w = lstm_ ? lstm_->all_weights() : gru_->all_weights();
    if (gru_) {
      const torch::Tensor next = torch::gru_cell(rows, state, w[0], w[1], w[2], w[3]);
      return {.outputs = next, .state = next};
    }
    const auto [output, cell] = torch::lstm_cell(rows, state.chunk(2, 1), w[0], w[1], w[2], w[3]);
    return {.outputs = output, .state = torch::cat({output, cell}, 1)};
  }

  /// Sequences of one length, as [steps, sequences, inputs].
  Result in_step(const torch::Tensor& steps, const torch::Tensor& state) {
    if (gru_) {
      const auto [outputs, last] = gru_->forward(steps, state.unsqueeze(0).contiguous());
      return {.outputs = outputs, .state = last.squeeze(0)};
    }
    const auto [outputs, last] = lstm_->forward(steps, split(state));
    return {.outputs = outputs, .state = joined(last)};
  }

  Result ragged(const Packed& packed, const torch::Tensor& state) {
    if (gru_) {
      const auto [outputs, last] =
          gru_->forward_with_packed_input(packed, state.unsqueeze(0).contiguous());
      return {.outputs = outputs.data(), .state = last.squeeze(0)};
    }
    const auto [outputs, last] = lstm_->forward_with_packed_input(packed, split(state));
    return {.outputs = outputs.data(), .state = joined(last)};
  }

  Index size_;
  std::shared_ptr<torch::nn::LSTMImpl> lstm_;
  std::shared_ptr<torch::nn::GRUImpl> gru_;
};

}  // namespace canter::libtorch
