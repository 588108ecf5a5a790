#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/env/observation.hpp"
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
      : ids(DType::int32, {0, std::ranges::any_of(form.inputs, &NetworkSpec::Input::ids) ? 1 : 0}),
        masks(DType::uint8, {0, form.mask}),
        actions(DType::float32, {0, form.action}),
        memory(DType::float32, {0, form.memory}),
        starts(DType::uint8, {0, form.memory > 0 ? 1 : 0}) {
    for (const auto& input : form.inputs) {
      inputs.emplace_back(input.dtype, Shape{0, input.size - input.ids});
      n_ids_ += input.ids;
    }
  }

  std::vector<Tensor> inputs;  ///< the encoded observation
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

  int size() const { return static_cast<int>(values.rows()); }
  Slice all() const { return {.first = 0, .rows = size()}; }

  void resize(Index rows) {
    for (Tensor& input : inputs) input.resize(rows);
    for (const auto& [name, column] : columns()) (this->*column).resize(rows);
    if (observations) observations->resize(rows);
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
    for (std::size_t i = 0; observations && i < observations->arrays.size(); ++i)
      observations->arrays[i].gather(source.observations->arrays[i], rows);
    if (observations) observations->resize(size());
  }

  void persist(const Archive& archive) {
    for_each_column([&](const std::string& name, Tensor& column) {
      archive.resizable(name, column);
      archive.check(column.rows() == inputs[0].rows(), name);
    });
    if (observations) observations->resize(size());
    if (observations) archive("observations", *observations);
    const auto is_id = [&](int id) { return id >= 0 && id < n_ids_; };
    archive.check(std::ranges::all_of(ids.values<int>(), is_id), "ids");
  }

 private:
  static constexpr std::array<std::pair<std::string_view, Tensor Samples::*>, 9> columns() {
    return {{{"ids", &Samples::ids},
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
};

}  // namespace canter
