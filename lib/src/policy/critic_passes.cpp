#include "canter/policy/critic_passes.hpp"

namespace canter {

CriticPasses::CriticPasses(const GroupNetworks& group, const GroupNetworks& holder, int thread)
    : options_(std::max<Index>(1, group.action.n_logits())) {
  for (const auto& network : holder.networks) {
    if (network->spec().has_role("critic"))
      passes_.emplace_back(*network, thread, 0, group.frozen_column(network->spec().role));
  }
  atoms_ = passes_[0].network().spec().heads[0].size / options_;
}

void CriticPasses::infer(const Samples& samples) {
  for (Pass& pass : passes_) pass.infer(samples);
}

void CriticPasses::forward(const Samples& samples) {
  for (Pass& pass : passes_) pass.forward(samples);
}

void CriticPasses::backward() {
  for (Pass& pass : passes_) pass.backward();
}

MatrixView CriticPasses::values(const Samples& samples, Pooling pooling, bool for_backward) {
  pooling_ = pooling;
  VectorView values = values_.vector(samples.size() * options_);
  lowest_.assign(values.size(), 0);
  for (int critic = 0; critic < used(); ++critic) {
    for_backward ? passes_[critic].forward(samples) : passes_[critic].infer(samples);
    const MatrixView atoms(outputs(critic).data(), values.size(), atoms_);
    for (Index i = 0; i < values.size(); ++i) {
      const float value = atoms_ == 1 ? atoms(i, 0) : atoms.row(i).mean();
      if (critic == 0) {
        values[i] = value;
      } else if (pooling == Pooling::mean) {
        values[i] += (value - values[i]) / static_cast<float>(critic + 1);
      } else {
        lowest_[i] = value < values[i] ? critic : lowest_[i];
        values[i] = std::min(value, values[i]);
      }
    }
  }
  return values_.matrix(samples.size(), options_);
}

void CriticPasses::backward_to_ranges(MatrixIn value_gradients, MatrixView range_gradients) {
  const bool is_mean = pooling_ == Pooling::mean;
  const float share = 1 / static_cast<float>(atoms_ * (is_mean ? size() : 1));
  range_gradients = 0;
  for (int critic = 0; critic < used(); ++critic) {
    float* next = gradients(critic).data();
    for (Index row = 0, i = 0; row < value_gradients.rows(); ++row) {
      for (Index option = 0; option < options_; ++option, ++i) {
        const float counts = is_mean || lowest_[i] == critic ? share : 0;
        next = std::fill_n(next, atoms_, counts * value_gradients(row, option));
      }
    }
    Network& network = passes_[critic].network();
    network.backward_to_last_input(passes_[critic].tape());
    range_gradients +=
        passes_[critic].tape().input_gradient(static_cast<int>(network.spec().inputs.size()) - 1);
  }
}

}  // namespace canter
