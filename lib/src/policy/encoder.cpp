#include "canter/policy/encoder.hpp"

namespace canter {
namespace {

std::optional<ImageLayout> image_in(const Space& field, const Encoding& encoding) {
  if (field.kind() != Space::Kind::box) return std::nullopt;
  const auto shape = std::span(field.shape()).subspan(encoding.frames ? 1 : 0);
  const auto layout =
      field.is_stack() && !encoding.frames ? ImageLayout::of_stack(shape) : ImageLayout::of(shape);
  if (!layout) return std::nullopt;
  const auto [side, long_side] = std::minmax(layout->height, layout->width);
  const auto [low, high] = field.outer_bounds();
  const bool has_pixels = field.dtype() == DType::uint8 || (low == 0 && high == 1);
  const bool looks_like_one =
      is_finite(high - low) && side >= (has_pixels ? 7 : 32) && long_side <= 8 * side;
  return encoding.images.value_or(looks_like_one) ? layout : std::nullopt;
}

NetworkSpec::Image scaled_by_bounds(const ImageLayout& layout, const Space& field, bool center) {
  NetworkSpec::Image image{
      .height = layout.height, .width = layout.width, .channels = layout.planes()};
  const auto [low, high] = field.outer_bounds();
  if (!is_finite(high - low) || high == low) return image;
  image.shift = center ? (low + high) / 2 : low;
  image.scale = (center ? 2.0F : 1.0F) / (high - low);
  return image;
}

/// One with no bounds is fitted to [0, 1].
std::pair<float, float> low_and_width(const Space& image) {
  const auto [low, high] = image.outer_bounds();
  return is_finite(high - low) && high > low ? std::pair(low, high - low) : std::pair(0.0F, 1.0F);
}

Normalizer normalizer_for(const Space& box, const Encoding& encoding) {
  std::vector<double> lows;
  std::vector<double> widths;
  bool is_unit = true;
  for (Index i = 0; i < box.size(); ++i) {
    is_unit = is_unit && box.low(i) == 0 && box.high(i) == 1;
    lows.push_back(box.low(i));
    widths.push_back(std::max(1.0F, box.high(i) - box.low(i)));
  }
  if (box.dtype() == DType::uint8 || (is_unit && encoding.normalize))
    return Normalizer::by_range(std::move(lows), std::move(widths), encoding.fit_ranges);
  if (encoding.normalize) return Normalizer::by_moments(box.size());
  return encoding.from_first && box.dtype() == DType::float64
             ? Normalizer::by_first_reading(box.size())
             : Normalizer();
}

/// The length of the first axis, which must be the same for every array.
Index frames_in(const Space& space) {
  const auto fields = space.fields();
  for (const auto& [path, field] : fields) {
    const Shape& shape = field.shape();
    // A lone axis is a stack only of single choices; in a Box it would more likely be a mistake.
    const bool is_one_image = !field.is_stack() && field.dtype() == DType::uint8 &&
                              image_in(field, {.images = std::nullopt}) &&
                              (shape.size() == 2 || shape.back() == 3);
    if (!is_one_image && shape.size() >= (field.is_discrete() ? 1 : 2) &&
        shape[0] == fields[0].second.shape()[0])
      continue;
    fail(
        "memory over frames needs a stack of frames, as the frame_stack wrapper gives, but the "
        "observation is {}",
        space.describe());
  }
  return fields[0].second.shape()[0];
}

}  // namespace

Encoder::Part Encoder::part_for(const Space& field, const Encoding& encoding) {
  if (const auto layout = image_in(field, encoding)) {
    const auto [low, width] = low_and_width(field);
    return {.space = field,
            .method = Method::image,
            .normalizer = Normalizer::by_range({low}, {width}, encoding.fit_ranges),
            .layout = *layout};
  }
  if (field.kind() == Space::Kind::multi_binary) return {.space = field, .method = Method::binary};
  if (field.is_discrete()) return {.space = field, .method = Method::one_hot};

  return {.space = field, .method = Method::numbers, .normalizer = normalizer_for(field, encoding)};
}

Encoder::Stretch Encoder::Part::stretch() const {
  const auto [low, width] = low_and_width(space);
  const auto shift = static_cast<float>(normalizer.shifts()[0]);
  const auto gain = static_cast<float>(normalizer.scales()[0] * width);
  if (space.dtype() != DType::uint8)
    return {.shift = shift,
            .gain = gain,
            .low = low,
            .lowest = low - limit * width,
            .highest = low + limit * width};
  return {.shift = gain > 1 ? shift : low,
          .gain = std::max(gain, 1.0F),
          .low = low,
          .lowest = 0,
          .highest = 255};
}

std::optional<WildReading> Encoder::take_wild(std::string_view what, bool is_ending) {
  for (Part& part : parts_) {
    auto wild = part.normalizer.take_wild(is_ending);
    if (!wild) continue;
    wild->what =
        fmt::format("{} of {}{}",
                    part.method == Method::image ? "a pixel" : fmt::format("index {}", wild->entry),
                    what, part.path.empty() ? "" : fmt::format("'s entry '{}'", part.path));
    return wild;
  }
  return std::nullopt;
}

Json Encoder::recipe() const {
  Json fields = Json::array();
  for (const Part& part : parts_) {
    Json& field = fields.emplace_back(Json{{"input", part.input}});
    if (part.method == Method::image) {
      const auto& [stack, height, width, channels, channels_first] = part.layout;
      field["layout"] = {
          {"stack", stack}, {"channels", channels}, {"channels_first", channels_first}};
      const auto [shift, gain, low, lowest, highest] = part.stretch();
      field["stretch"] =
          part.normalizer.is_learning() ? Json{shift, gain, low, lowest, highest} : Json();
      continue;
    }
    const auto add = [&](Index number, double shift, double scale) {
      field["number"].push_back(number);
      field["shift"].push_back(shift);
      field["scale"].push_back(scale);
    };
    const bool rescales = part.is_clipped();
    field["limit"] = rescales ? Json(limit) : Json();
    field["precise"] = part.space.dtype() == DType::float64 && part.normalizer.is_precise();
    for (Index i = 0; i < part.space.size(); ++i) {
      if (part.method != Method::one_hot)
        add(i, rescales ? part.normalizer.shifts()[i] : 0,
            rescales ? part.normalizer.scales()[i] : 1);
      for (int choice = 0; part.method == Method::one_hot && choice < part.space.counts()[i];
           ++choice) {
        add(i, part.space.starts()[i] + choice, 0);
      }
    }
  }
  return fields;
}

Encoder::Encoder(const Space& space, const Encoding& encoding) {
  const Index frames = encoding.frames ? frames_in(space) : 0;
  const auto fields = space.fields();
  for (const auto& [path, field] : fields) parts_.push_back(part_for(field, encoding));
  const auto stands_alone = [&](const Part& part) {
    return encoding.frames || part.method == Method::image;
  };
  if (!std::ranges::all_of(parts_, stands_alone)) inputs_.push_back({.name = "features"});

  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    const auto& [path, field] = fields[i];
    part.path = path;
    const bool is_image = part.method == Method::image;
    if (stands_alone(part)) {
      std::string name = !path.empty() ? path : is_image ? "image" : "features";
      while (std::ranges::count(inputs_, name, &NetworkSpec::Input::name) > 0) name += '_';
      part.input = inputs_.size();
      inputs_.push_back({.name = name, .frames = frames});
    }
    NetworkSpec::Input& input = inputs_[part.input];
    part.first = input.size;
    input.size += part.method == Method::one_hot ? field.choices() : field.size();
    if (input.size % std::max<Index>(1, frames) != 0) {
      fail("the frames of {} do not have the same choices", field.describe());
    }
    if (!is_image) continue;
    input.dtype = field.dtype() == DType::uint8 ? DType::uint8 : DType::float32;
    input.image = scaled_by_bounds(part.layout, field, encoding.center_images);
  }
}

void Encoder::persist(const Archive& archive) {
  for (std::size_t field = 0; field < parts_.size(); ++field)
    archive(std::to_string(field), parts_[field].normalizer);
}

inline void Encoder::Part::write(Row array, float* out) const {
  if (method == Method::numbers) return array.visit([&](auto row) { write_numbers(row, out); });
  if (method == Method::one_hot) return one_hot(space, array.as<int>(), out);
  if (method == Method::image) return array.visit([&](auto row) { write_images(row, out); });
  std::ranges::copy(array.as<int>(), out);
}

void Encoder::encode(Observation observation, std::span<Tensor> inputs, Index row) const {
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

void Encoder::encode(Observation observation, float* features) const {
  for (int field = 0; const Part& part : parts_) {
    part.write(row_of(observation, field++), features + part.first);
  }
}

void Encoder::track(Observation observation) {
  for (int field = 0; Part& part : parts_) {
    const Row array = row_of(observation, field++);
    if (part.normalizer.is_learning()) array.visit([&](auto values) { part.track(values); });
  }
}

void Encoder::refresh(const Occasion& occasion) {
  for (Part& part : parts_) part.normalizer.refresh(occasion);
}

void Encoder::pool(AllGather& ranks) {
  for (Part& part : parts_) part.normalizer.pool(ranks);
}

}  // namespace canter
