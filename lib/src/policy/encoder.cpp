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
    return {.space = field, .method = Method::image, .layout = *layout};
  }
  if (field.kind() == Space::Kind::multi_binary) return {.space = field, .method = Method::binary};
  if (field.is_discrete()) return {.space = field, .method = Method::one_hot};

  Part part{.space = field, .method = Method::scale};
  bool is_unit = true;
  for (Index i = 0; i < field.size(); ++i) {
    is_unit = is_unit && field.low(i) == 0 && field.high(i) == 1;
    part.shift.push_back(field.low(i));
    part.scale.push_back(1 / std::max(1.0F, field.high(i) - field.low(i)));
  }
  if (field.dtype() == DType::uint8) return part;
  if (is_unit || !encoding.normalize) return {.space = field, .method = Method::copy};
  part.method = Method::normalize;
  part.moments = RunningMoments(field.size());
  return part;
}

Json Encoder::recipe() const {
  Json fields = Json::array();
  for (const Part& part : parts_) {
    Json& field = fields.emplace_back(Json{{"input", part.input}});
    if (part.method == Method::image) {
      const auto& [stack, height, width, channels, channels_first] = part.layout;
      field["layout"] = {
          {"stack", stack}, {"channels", channels}, {"channels_first", channels_first}};
      continue;
    }
    const auto add = [&](Index number, float shift, float scale) {
      field["number"].push_back(number);
      field["shift"].push_back(shift);
      field["scale"].push_back(scale);
    };
    const bool rescales = !part.shift.empty();
    field["limit"] = rescales ? Json(limit) : Json();
    for (Index i = 0; i < part.space.size(); ++i) {
      if (part.method != Method::one_hot)
        add(i, rescales ? part.shift[i] : 0, rescales ? part.scale[i] : 1);
      for (int choice = 0; part.method == Method::one_hot && choice < part.space.counts()[i];
           ++choice) {
        add(i, static_cast<float>(part.space.starts()[i] + choice), 0);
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
    input.dtype = field.dtype();
    input.image = scaled_by_bounds(part.layout, field, encoding.center_images);
  }
  refresh();
}

}  // namespace canter
