#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "canter/core/image_layout.hpp"
#include "canter/core/statistics.hpp"
#include "canter/env/observation.hpp"
#include "canter/nn/network_spec.hpp"

namespace canter {

/// Writes `space.choices()` numbers: a 1 for each choice that was made, and zeros.
inline void one_hot(const Space& space, std::span<const int> choices, float* out) {
  std::fill_n(out, space.choices(), 0.0F);
  for (Index i = 0; i < space.size(); out += space.counts()[i++]) {
    out[choices[i] - space.starts()[i]] = 1;
  }
}

struct Encoding {
  bool normalize = false;
  std::optional<bool> images = false;  ///< if unset, the arrays that look like images are
  bool center_images = false;
  bool frames = false;  ///< each array's first axis is time, and each array an input of its own
};

/// Turns an observation into a network's inputs. Each image is one, in its own type. The other
/// fields go one after another into the first input, "features":
///
///   Discrete, MultiDiscrete   one-hot
///   MultiBinary               0 or 1
///   uint8 Box                 scaled from its bounds to [0, 1]
///   float Box                 (x - mean) / deviation, clipped to [-10, 10], if `normalize`. A Box
///                             that is declared [0, 1] is left as it is, so its zeros stay zeros.
class Encoder {
 public:
  static constexpr float limit = 10;

  explicit Encoder(const Space& space, const Encoding& encoding = {});

  const std::vector<NetworkSpec::Input>& inputs() const { return inputs_; }

  /// Writes a row of each input. The observation must have passed Batch::check.
  void encode(Observation observation, std::span<Tensor> inputs, Index row) const {
    for (int field = 0; const Part& part : parts_) {
      const Row array = row_of(observation, field++);
      Tensor& input = inputs[part.input];
      if (input.dtype() == DType::uint8) {
        part.write_images(array.as<std::uint8_t>(), input.row<std::uint8_t>(row).data());
      } else {
        part.write(array, input.row<float>(row).data() + part.first);
      }
    }
  }

  /// For an encoding with neither images nor frames, whose only input is `width()` features.
  Index width() const { return inputs_[0].size; }
  void encode(Observation observation, float* features) const {
    for (int field = 0; const Part& part : parts_) {
      part.write(row_of(observation, field++), features + part.first);
    }
  }

  /// Counts an observation toward the mean and the deviation, from the next `refresh` on.
  void track(Observation observation) {
    for (int field = 0; Part& part : parts_) {
      const Row array = row_of(observation, field++);
      if (part.method == Method::normalize) part.moments.add(array.as<float>());
    }
  }

  void refresh(Communicator* ranks = nullptr) {
    for (Part& part : parts_) {
      if (part.method != Method::normalize) continue;
      if (ranks != nullptr) part.moments.gather(*ranks);
      part.moments.merge();
      const bool known = part.moments.count() > 0;
      for (std::size_t i = 0; i < part.shift.size(); ++i) {
        part.shift[i] = static_cast<float>(part.moments.mean()[i]);
        part.scale[i] =
            known ? static_cast<float>(1 / std::sqrt(part.moments.variance()[i] + 1e-8)) : 1;
      }
    }
  }

  /// For each field, the `input` that it goes to and how. An image has its `layout`. For the rest,
  /// feature i is (x[number_i] - shift_i) * scale_i within the `limit`, or x[number_i] == shift_i
  /// where the scale is 0.
  Json recipe() const;

  void persist(const Archive& archive) {
    for (std::size_t field = 0; field < parts_.size(); ++field) {
      if (parts_[field].method != Method::normalize) continue;
      archive(std::to_string(field), parts_[field].moments);
    }
    refresh();
  }

 private:
  enum class Method : std::uint8_t { copy, binary, scale, normalize, one_hot, image };

  struct Row {
    const Tensor* array;
    Index index;

    template <class T>
    std::span<const T> as() const {
      return array->row<T>(index);
    }
  };
  static Row row_of(Observation observation, int field) {
    return {.array = &observation.table().arrays.at(field), .index = observation.row()};
  }

  struct Part {
    Space space;
    Method method;
    std::size_t input = 0;
    Index first = 0;  // in that input's row
    std::vector<float> shift{};
    std::vector<float> scale{};
    RunningMoments moments{};
    ImageLayout layout{};  // of one frame

    void write(Row array, float* out) const {
      switch (method) {
        case Method::copy: std::ranges::copy(array.as<float>(), out); break;
        case Method::binary: std::ranges::copy(array.as<int>(), out); break;
        case Method::scale: rescale(array.as<std::uint8_t>(), out); break;
        case Method::normalize: rescale(array.as<float>(), out); break;
        case Method::one_hot: one_hot(space, array.as<int>(), out); break;
        case Method::image: write_images(array.as<float>(), out); break;
      }
    }

    template <class T>
    void rescale(std::span<const T> values, float* out) const {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const float scaled = (static_cast<float>(values[i]) - shift[i]) * scale[i];
        out[i] = std::min(std::max(scaled, -limit), limit);
      }
    }

    template <class T>
    void write_images(std::span<const T> values, T* out) const {
      for (Index at = 0; at < std::ssize(values); at += layout.size()) {
        layout.interleave(&values[at], out + at);
      }
    }
  };

  static Part part_for(const Space& field, const Encoding& encoding);

  std::vector<Part> parts_;
  std::vector<NetworkSpec::Input> inputs_;
};

}  // namespace canter
