#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/nn/network_spec.hpp"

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
  };

  explicit Samples(const Form& form)
      : masks(DType::uint8, {0, form.mask}),
        actions(DType::float32, {0, form.action}),
        memory(DType::float32, {0, form.memory}),
        starts(DType::uint8, {0, form.memory > 0 ? 1 : 0}) {
    for (const auto& input : form.inputs) inputs.emplace_back(input.dtype, Shape{0, input.size});
  }

  std::vector<Tensor> inputs;  ///< the encoded observation
  Tensor masks;
  Tensor actions;  ///< as sampled: neither clipped to a Box nor moved to a Discrete's start
  Tensor memory;   ///< before the decision: the actor's, and then the critic's
  Tensor starts;   ///< with memory, 1 for each decision that begins a sequence in an update
  Tensor log_probs;
  Tensor values;
  Tensor advantages;
  Tensor returns;

  int size() const { return static_cast<int>(values.rows()); }

  void resize(Index rows) {
    for (Tensor& input : inputs) input.resize(rows);
    for (const auto& [name, column] : columns()) (this->*column).resize(rows);
  }

  void reserve(Index rows) {
    double row_bytes = 0;
    for_each_column([&](const std::string& /*name*/, const Tensor& column) {
      row_bytes += static_cast<double>(column.width() * size_of(column.dtype()));
    });
    require_memory(static_cast<double>(rows) * row_bytes, "a rollout this long");
    for_each_column([&](const std::string& /*name*/, Tensor& column) { column.reserve(rows); });
  }

  /// Becomes the given rows of `source`, which may be this if they ascend.
  void gather(const Samples& source, std::span<const int> rows) {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].gather(source.inputs[i], rows);
    for (const auto& [name, column] : columns()) (this->*column).gather(source.*column, rows);
  }

  void persist(const Archive& archive) {
    for_each_column([&](const std::string& name, Tensor& column) {
      archive.resizable(name, column);
      archive.check(column.rows() == inputs[0].rows(), name);
    });
  }

 private:
  static constexpr std::array<std::pair<std::string_view, Tensor Samples::*>, 8> columns() {
    return {{{"masks", &Samples::masks},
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
};

}  // namespace canter
