#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "canter/core/statistics.hpp"
#include "canter/env/observation.hpp"

namespace canter {

/// Writes `space.choices()` numbers: a 1 for each choice that was made, and zeros.
inline void one_hot(const Space& space, std::span<const int> choices, float* out) {
  std::fill_n(out, space.choices(), 0.0F);
  for (Index i = 0; i < space.size(); out += space.counts()[i++]) {
    out[choices[i] - space.starts()[i]] = 1;
  }
}

/// Turns an observation into one vector of features, field after field:
///
///   Discrete, MultiDiscrete   one-hot
///   MultiBinary               0 or 1
///   uint8 Box                 scaled from its bounds to [0, 1]
///   float Box                 (x - mean) / deviation, clipped to [-10, 10], if `normalize`. A Box
///                             that is declared [0, 1] is left as it is, so its zeros stay zeros.
class Encoder {
 public:
  static constexpr float limit = 10;

  Encoder(const Space& space, bool normalize) {
    for (const auto& [path, field] : space.fields()) {
      const Method method = method_for(field, normalize);
      Part& part = parts_.emplace_back(Part{.space = field, .method = method, .first = width_});
      width_ += method == Method::one_hot ? field.choices() : field.size();
      if (method != Method::scale && method != Method::normalize) continue;
      part.shift.assign(field.size(), 0);
      part.scale.assign(field.size(), 1);
      if (method == Method::normalize) part.moments = RunningMoments(field.size());
      for (Index i = 0; method == Method::scale && i < field.size(); ++i) {
        part.shift[i] = field.low(i);
        part.scale[i] = 1 / std::max(1.0F, field.high(i) - field.low(i));
      }
    }
  }

  Index width() const { return width_; }

  /// Writes `width()` features. The observation must have passed Batch::check.
  void encode(Observation observation, float* features) const {
    for (int field = 0; const Part& part : parts_) {
      const Observation array = observation[field++];
      float* out = features + part.first;
      switch (part.method) {
        case Method::copy: std::ranges::copy(array.as<float>(), out); break;
        case Method::binary: std::ranges::copy(array.as<int>(), out); break;
        case Method::scale: part.rescale(array.as<std::uint8_t>(), out); break;
        case Method::normalize: part.rescale(array.as<float>(), out); break;
        case Method::one_hot: one_hot(part.space, array.as<int>(), out); break;
      }
    }
  }

  /// Counts an observation toward the mean and the deviation, from the next `refresh` on.
  void track(Observation observation) {
    for (int field = 0; field < std::ssize(parts_); ++field) {
      if (parts_[field].method != Method::normalize) continue;
      parts_[field].moments.add(observation[field].as<float>());
    }
  }

  void refresh() {
    for (Part& part : parts_) {
      if (part.method != Method::normalize) continue;
      part.moments.merge();
      const bool known = part.moments.count() > 0;
      for (std::size_t i = 0; i < part.shift.size(); ++i) {
        part.shift[i] = static_cast<float>(part.moments.mean()[i]);
        part.scale[i] =
            known ? static_cast<float>(1 / std::sqrt(part.moments.variance()[i] + 1e-8)) : 1;
      }
    }
  }

  void persist(const Archive& archive) {
    for (std::size_t field = 0; field < parts_.size(); ++field) {
      if (parts_[field].method != Method::normalize) continue;
      archive(std::to_string(field), parts_[field].moments);
    }
    refresh();
  }

 private:
  enum class Method : std::uint8_t { copy, binary, scale, normalize, one_hot };

  struct Part {
    Space space;
    Method method;
    Index first;
    std::vector<float> shift{};
    std::vector<float> scale{};
    RunningMoments moments{};

    template <class T>
    void rescale(std::span<const T> values, float* out) const {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const float scaled = (static_cast<float>(values[i]) - shift[i]) * scale[i];
        out[i] = std::min(std::max(scaled, -limit), limit);
      }
    }
  };

  static Method method_for(const Space& field, bool normalize) {
    if (field.kind() == Space::Kind::multi_binary) return Method::binary;
    if (field.is_discrete()) return Method::one_hot;
    if (field.dtype() == DType::uint8) return Method::scale;
    for (Index i = 0; normalize && i < field.size(); ++i) {
      if (field.low(i) != 0 || field.high(i) != 1) return Method::normalize;
    }
    return Method::copy;
  }

  std::vector<Part> parts_;
  Index width_ = 0;
};

}  // namespace canter
