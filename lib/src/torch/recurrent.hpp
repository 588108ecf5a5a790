#pragma once

#include <torch/nn/modules/rnn.h>

#include <algorithm>
#include <numeric>

#include "canter/nn/network_spec.hpp"
#include "torch/runtime.hpp"

namespace canter::libtorch {

/// An LSTM or a GRU, whose whole state is one tensor with a row for each sequence.
class Recurrent {
 public:
  struct Result {
    torch::Tensor outputs;
    torch::Tensor state;
  };

  Recurrent(torch::nn::Module& parent, const NetworkSpec::Memory& spec, Index inputs)
      : size_(spec.size), is_lstm_(spec.cell == Cell::lstm) {
    if (is_lstm_) {
      module_ = std::make_shared<torch::nn::LSTMImpl>(inputs, spec.size);
    } else {
      module_ = std::make_shared<torch::nn::GRUImpl>(inputs, spec.size);
    }
    weights_ = parent.register_module("memory", module_)->parameters();
  }

  /// The output after the last of [rows, frames, inputs], from a zero state.
  torch::Tensor over_frames(const torch::Tensor& frames) {
    const torch::Tensor zeros = frames.new_zeros({frames.size(0), is_lstm_ ? 2 * size_ : size_});
    return in_step(frames.transpose(0, 1), zeros).outputs.select(0, -1);
  }

  /// The same, where frame t of a row is `frames[places[row][t]]`. On a CPU, the whole-sequence
  /// LSTM repacks its weights at each call, which for an image's features takes longer than using
  /// them.
  torch::Tensor over_frames(const torch::Tensor& frames, const torch::Tensor& places) {
    const auto stacked = [&](const torch::Tensor& values) {
      return values.index_select(0, places.flatten()).unflatten(0, places.sizes());
    };
    if (!is_lstm_) return over_frames(stacked(frames));
    const Tensors& w = weights_;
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
    std::vector<std::int64_t> firsts{0};
    for (Index row = 1; row < rows.size(0); ++row) {
      if (starts.empty() || starts[row] != 0) firsts.push_back(row);
    }
    const Index count = std::ssize(firsts);
    if (count == rows.size(0)) return one_step(rows, states);

    const torch::Tensor initial = states.index_select(0, indices(firsts, rows));
    firsts.push_back(rows.size(0));
    const auto length = [&](Index sequence) { return firsts[sequence + 1] - firsts[sequence]; };
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), length);

    // Packed: step by step, and within a step from the longest sequence to the shortest.
    std::vector<std::int64_t> packed;
    std::vector<std::int64_t> widths(length(order[0]));
    for (Index step = 0; step < std::ssize(widths); ++step) {
      for (auto& i = widths[step]; i < count && length(order[i]) > step; ++i) {
        packed.push_back(firsts[order[i]] + step);
      }
    }
    const torch::Tensor to_packed = indices(packed, rows);
    const torch::Tensor to_order = indices(order, rows);
    const Result result = ragged(rows.index_select(0, to_packed), torch::tensor(widths),
                                 initial.index_select(0, to_order));
    return {.outputs = result.outputs.index_select(0, to_packed.argsort()),
            .state = result.state.index_select(0, to_order.argsort())};
  }

 private:
  static torch::Tensor indices(const std::vector<std::int64_t>& values, const torch::Tensor& like) {
    return torch::tensor(values).to(like.device());
  }

  /// The whole-sequence kernels would repack the weights for this one step.
  Result one_step(const torch::Tensor& rows, const torch::Tensor& state) const {
    const Tensors& w = weights_;
    if (!is_lstm_) {
      const torch::Tensor next = torch::gru_cell(rows, state, w[0], w[1], w[2], w[3]);
      return {.outputs = next, .state = next};
    }
    const auto [output, cell] = torch::lstm_cell(rows, state.chunk(2, 1), w[0], w[1], w[2], w[3]);
    return {.outputs = output, .state = torch::cat({output, cell}, 1)};
  }

  /// Sequences of one length, as [steps, sequences, inputs].
  Result in_step(const torch::Tensor& steps, const torch::Tensor& state) const {
    constexpr bool batch_first = false;
    const bool trains = module_->is_training();
    if (is_lstm_) {
      return of_lstm(torch::lstm(steps, parts(state), weights_, has_biases, layers, dropout, trains,
                                 bidirectional, batch_first));
    }
    return of_gru(torch::gru(steps, parts(state)[0], weights_, has_biases, layers, dropout, trains,
                             bidirectional, batch_first));
  }

  Result ragged(const torch::Tensor& packed, const torch::Tensor& widths,
                const torch::Tensor& state) const {
    const bool trains = module_->is_training();
    if (is_lstm_) {
      return of_lstm(torch::lstm(packed, widths, parts(state), weights_, has_biases, layers,
                                 dropout, trains, bidirectional));
    }
    return of_gru(torch::gru(packed, widths, parts(state)[0], weights_, has_biases, layers, dropout,
                             trains, bidirectional));
  }

  Tensors parts(const torch::Tensor& state) const {
    Tensors halves = state.unsqueeze(0).chunk(is_lstm_ ? 2 : 1, 2);
    for (torch::Tensor& half : halves) half = half.contiguous();
    return halves;
  }

  static Result of_lstm(const std::tuple<torch::Tensor, torch::Tensor, torch::Tensor>& results) {
    const auto& [outputs, output, cell] = results;
    return {.outputs = outputs, .state = torch::cat({output, cell}, 2).squeeze(0)};
  }

  static Result of_gru(const std::tuple<torch::Tensor, torch::Tensor>& results) {
    return {.outputs = std::get<0>(results), .state = std::get<1>(results).squeeze(0)};
  }

  static constexpr bool has_biases = true;
  static constexpr int layers = 1;
  static constexpr double dropout = 0;
  static constexpr bool bidirectional = false;

  Index size_;
  bool is_lstm_;
  std::shared_ptr<torch::nn::Module> module_;
  Tensors weights_;  // for the input and for the state, and then their biases
};

}  // namespace canter::libtorch
