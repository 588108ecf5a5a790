#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "canter/core/archive.hpp"
#include "canter/core/tensor.hpp"

namespace canter {

/// Decisions as networks see them, a row each.
struct Samples {
  struct Widths {
    Index features = 0;
    Index context = 0;
    Index mask = 0;
    Index action = 0;
  };

  explicit Samples(const Widths& widths)
      : features(DType::float32, {0, widths.features}),
        context(DType::float32, {0, widths.context}),
        masks(DType::uint8, {0, widths.mask}),
        actions(DType::float32, {0, widths.action}) {}

  Tensor features;  ///< the encoded observation
  Tensor context;   ///< what only a central critic sees
  Tensor masks;
  Tensor actions;  ///< as sampled: neither clipped to a Box nor moved to a Discrete's start
  Tensor log_probs;
  Tensor values;
  Tensor advantages;
  Tensor returns;

  int size() const { return static_cast<int>(features.rows()); }

  void resize(Index rows) {
    for (const auto& [name, column] : columns()) (this->*column).resize(rows);
  }
  void reserve(Index rows) {
    double row_bytes = 0;
    for (const auto& [name, column] : columns()) {
      row_bytes += static_cast<double>((this->*column).width() * size_of((this->*column).dtype()));
    }
    require_memory(static_cast<double>(rows) * row_bytes, "a rollout this long");
    for (const auto& [name, column] : columns()) (this->*column).reserve(rows);
  }
  /// Becomes the given rows of `source`, which may be this if they ascend.
  void gather(const Samples& source, std::span<const int> rows) {
    for (const auto& [name, column] : columns()) (this->*column).gather(source.*column, rows);
  }

  void persist(const Archive& archive) {
    for (const auto& [name, column] : columns()) {
      archive.resizable(name, this->*column);
      archive.check((this->*column).rows() == features.rows(), name);
    }
  }

 private:
  static constexpr std::array<std::pair<std::string_view, Tensor Samples::*>, 8> columns() {
    return {{{"features", &Samples::features},
             {"context", &Samples::context},
             {"masks", &Samples::masks},
             {"actions", &Samples::actions},
             {"log_probs", &Samples::log_probs},
             {"values", &Samples::values},
             {"advantages", &Samples::advantages},
             {"returns", &Samples::returns}}};
  }
};

}  // namespace canter
