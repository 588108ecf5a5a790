#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "canter/core/image_layout.hpp"
#include "canter/core/statistics.hpp"
#include "canter/env/observation.hpp"
#include "canter/nn/network_spec.hpp"
#include "canter/policy/normalizer.hpp"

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
  bool fit_ranges = false;
  bool from_first = false;  ///< without `normalize`, float64 is measured from its first reading
  std::optional<bool> images = false;  ///< if unset, the arrays that look like images are
  bool center_images = false;
  bool frames = false;  ///< each array's first axis is time, and each array an input of its own
};

/// Turns an observation into a network's inputs. Each image is one, in its own type. The other
/// fields go one after another into the first input, "features":
///
///   Discrete, MultiDiscrete   one-hot
///   MultiBinary               0 or 1
///   uint8 Box, or in [0, 1]   scaled from its range to [0, 1], so that its zeros stay zeros
///   any other Box             (x - mean) / deviation, if `normalize`
///
/// What is scaled is then clipped to [-10, 10].
class Encoder {
 public:
  static constexpr float limit = 10;

  explicit Encoder(const Space& space, const Encoding& encoding = {});

  const std::vector<NetworkSpec::Input>& inputs() const { return inputs_; }

  /// Writes a row of each input. The observation must have passed Batch::check.
  void encode(Observation observation, std::span<Tensor> inputs, Index row) const;

  /// For an encoding with neither images nor frames, whose only input is `width()` features.
  Index width() const { return inputs_[0].size; }
  void encode(Observation observation, float* features) const;

  /// Counts an observation toward the normalisers, from the next `refresh` on.
  void track(Observation observation);

  /// Ends a step.
  void refresh(const Occasion& occasion = {});
  void pool(AllGather& ranks);
  /// As RangeGuard's, named as a part of `what`.
  std::optional<WildReading> take_wild(std::string_view what, bool is_ending);

  /// For each field, the `input` that it goes to and how. An image has its `layout` and its
  /// `stretch`. For the rest, feature i is (x[number_i] - shift_i) * scale_i within the `limit`, in
  /// float64 if it is `precise`; or x[number_i] == shift_i where the scale is 0.
  Json recipe() const;

  void persist(const Archive& archive);

 private:
  enum class Method : std::uint8_t { numbers, binary, one_hot, image };

  struct Row {
    const Tensor* array;
    Index index;

    template <class T>
    std::span<const T> as() const {
      return array->row<T>(index);
    }
    /// For a Box, which may come in another precision than the encoder was made for.
    template <class Visit>
    void visit(Visit use) const {
      if (array->dtype() == DType::float32) return use(as<float>());
      array->dtype() == DType::float64 ? use(as<double>()) : use(as<std::uint8_t>());
    }
  };
  static Row row_of(Observation observation, int field) {
    return {.array = &observation.table().arrays.at(field), .index = observation.row()};
  }

  /// A network scales an image by its declared range. One that fills little of that is stretched
  /// first, in its own type:  (pixel - shift) * gain + low, from `lowest` to `highest`.
  struct Stretch {
    float shift, gain, low, lowest, highest;
  };

  struct Part {
    Space space;
    Method method;
    std::string path{};
    std::size_t input = 0;
    Index first = 0;  // in that input's row
    Normalizer normalizer{};
    ImageLayout layout{};                 // of one frame
    std::vector<double> newest_frames{};  // a workspace

    template <class T>
    void track(std::span<const T> values) {
      // A stack's older frames have been seen already, or are the zeros before an episode.
      if (space.is_stack()) values = values.last(values.size() / space.shape()[0]);
      if (method != Method::image && !space.is_stack()) return normalizer.add(values);
      if (method != Method::image) {
        newest_frames.clear();
        while (std::ssize(newest_frames) < space.size())
          newest_frames.insert(newest_frames.end(), values.begin(), values.end());
        return normalizer.add<double>(newest_frames);
      }
      std::array extremes{values[0], values[0]};
      for (const T value : values)
        extremes = {std::min(extremes[0], value), std::max(extremes[1], value)};
      for (const T& extreme : extremes) normalizer.add(std::span(&extreme, 1));
    }

    /// Floats that are not normalised are not clipped either.
    bool is_clipped() const { return normalizer.is_learning() || space.dtype() == DType::uint8; }
    Stretch stretch() const;

    void write(Row array, float* out) const;

    template <class T>
    void write_numbers(std::span<const T> values, float* out) const {
      if (is_clipped()) return normalizer.apply(values, limit, out);
      if (std::is_same_v<T, double> && !normalizer.shifts().empty())
        return normalizer.apply(values, std::numeric_limits<float>::max(), out);
      std::ranges::copy(values, out);
    }

    template <class T, class Pixel>
    void write_images(std::span<const T> values, Pixel* out) const {
      for (Index at = 0; at < std::ssize(values); at += layout.size()) {
        layout.interleave(&values[at], out + at);
      }
      if (!normalizer.is_learning()) return;
      const auto [shift, gain, low, lowest, highest] = stretch();
      if (std::is_integral_v<Pixel> && gain == 1) return;
      for (Pixel& pixel : std::span(out, values.size())) {
        const float stretched = (static_cast<float>(pixel) - shift) * gain + low;
        pixel = static_cast<Pixel>(std::min(std::max(stretched, lowest), highest));
      }
    }
  };

  static Part part_for(const Space& field, const Encoding& encoding);

  std::vector<Part> parts_;
  std::vector<NetworkSpec::Input> inputs_;
};

}  // namespace canter
