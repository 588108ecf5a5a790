#include "canter/nn/network_spec.hpp"

#include <climits>
#include <ranges>
#include <set>

#include "canter/core/options.hpp"
#include "canter/nn/layer_list.hpp"

namespace canter {
namespace {

void check_width(std::string_view what, int width) {
  if (width >= 1 && width <= NetworkSpec::max_width) return;
  fail("{} must be from 1 to {}, not {}", what, NetworkSpec::max_width, width);
}

void check_input(const NetworkSpec::Input& input) {
  const auto& image = input.image;
  const Index frame = image ? image->height * image->width * image->channels : input.frame_size();
  if (frame < 1 || input.size != frame * std::max<Index>(1, input.frames)) {
    fail("the network's input '{}' has the size {}", input.name, input.size);
  }
  if (input.dtype != DType::float32 && (input.dtype != DType::uint8 || !image)) {
    fail("the network's input '{}' must be float32, or a uint8 image", input.name);
  }
}

Index size_after(const NetworkSpec::Input& input, std::span<const Convolution> conv) {
  if (!input.image) return input.frame_size();
  auto [height, width, channels, shift, scale] = *input.image;
  for (const Convolution& layer : conv) {
    height = layer.side_after(height);
    width = layer.side_after(width);
    channels = layer.channels;
  }
  if (std::min(height, width) > 0) return height * width * channels;
  Index least = 1;
  for (const Convolution& layer : conv | std::views::reverse) {
    least = std::clamp<Index>((least - 1) * layer.stride + layer.kernel - 2 * Index{layer.padding},
                              1, INT_MAX);
  }
  fail(
      "the image '{}' is {} by {}, which is too small for these convolutions: they need at least "
      "{} by {}. Resize it, or choose another `conv`",
      input.name, input.image->height, input.image->width, least, least);
}

}  // namespace

Index NetworkSpec::input_size() const {
  Index size = 0;
  for (const Input& input : inputs) size += size_after(input, conv);
  return size;
}

double NetworkSpec::multiply_adds() const {
  double sum = 0;
  for (const NetworkLayer& layer : layers_of(*this)) {
    const bool reads_frames = layer.image >= 0 || layer.is_recurrent();
    sum += layer.multiply_adds() * static_cast<double>(reads_frames && frames() > 0 ? frames() : 1);
  }
  return sum;
}

void NetworkSpec::check() const {
  if (heads.empty()) fail("a network needs a head");
  if (std::ssize(hidden) + std::ssize(conv) > max_layers) {
    fail("a network may have at most {} layers", max_layers);
  }
  if (inputs.empty() && (!hidden.empty() || memory)) fail("a network with layers needs an input");
  for (const Input& input : inputs) {
    check_input(input);
    if (input.frames > 0 && (!memory || memory->carried)) {
      fail("the network's input '{}' is a sequence, but no memory reads it", input.name);
    }
    if (input.frames > 0 && input.frames != frames())
      fail("the network's inputs have both {} and {} frames", input.frames, frames());
  }
  for (const Convolution& layer : conv) {
    check_width("a convolution's channels", layer.channels);
    check_width("a convolution's kernel", layer.kernel);
    check_width("a convolution's stride", layer.stride);
    if (layer.padding < 0 || layer.padding >= layer.kernel) {
      fail("a convolution's padding must be from 0 to {}, not {}", layer.kernel - 1, layer.padding);
    }
  }
  if (memory) check_width("a memory's size", memory->size);
  for (const int width : hidden) check_width("a hidden layer's width", width);
  std::set<std::string_view> names{"conv", "encoder", "memory", "hidden"};
  if (layer_norm) names.insert("norm");
  for (const Head& head : heads) {
    if (head.size < 1) fail("the network's head '{}' has the size {}", head.name, head.size);
    if (!names.insert(head.name).second) fail("the name '{}' is taken in this network", head.name);
  }
  double weights = 0;
  for (const NetworkLayer& layer : layers_of(*this)) weights += layer.n_weights();
  constexpr double copies = 5;  // weights, their transpose, gradients and two moments
  require_memory(copies * sizeof(float) * weights, "training this network");
}

Json NetworkSpec::to_json() const {
  Json json{{"role", role},          {"inputs", Json::array()},
            {"conv", Json::array()}, {"memory", nullptr},
            {"hidden", hidden},      {"activation", OptionCodec<Activation>::write(activation)}};
  for (const auto& [name, size, dtype, image, frames, is_extra, ids] : inputs) {
    json["inputs"].push_back({{"name", name},
                              {"size", size},
                              {"dtype", name_of(dtype)},
                              {"image", nullptr},
                              {"frames", frames},
                              {"is_extra", is_extra}});
    if (!image) continue;
    json["inputs"].back()["image"] = {{"height", image->height},
                                      {"width", image->width},
                                      {"channels", image->channels},
                                      {"shift", image->shift},
                                      {"scale", image->scale}};
  }
  for (const auto& [channels, kernel, stride, padding] : conv) {
    json["conv"].push_back({channels, kernel, stride, padding});
  }
  if (memory) {
    json["memory"] = {{"cell", OptionCodec<Cell>::write(memory->cell)},
                      {"size", memory->size},
                      {"carried", memory->carried}};
  }
  if (layer_norm) json["layer_norm"] = true;
  for (const auto& [name, size, gain, bias] : heads) {
    json["heads"].push_back({{"name", name}, {"size", size}, {"gain", gain}, {"bias", bias}});
  }
  return json;
}

Index Convolution::side_after(Index side) const {
  const Index room = side + 2 * Index{padding} - kernel;
  return room < 0 ? 0 : room / stride + 1;
}

bool NetworkSpec::has_role(std::string_view wanted) const {
  return role == wanted ||
         std::string_view(role).substr(0, role.find_last_not_of("0123456789") + 1) == wanted;
}

Index NetworkSpec::memory_size() const {
  if (!memory || !memory->carried) return 0;
  return Index{memory->size} * (memory->cell == Cell::lstm ? 2 : 1);
}

Index NetworkSpec::frames() const {
  Index most = 0;
  for (const Input& input : inputs) most = std::max(most, input.frames);
  return most;
}

bool NetworkSpec::is_dense() const {
  return !memory && std::ranges::none_of(inputs, [](const Input& in) { return !!in.image; });
}

}  // namespace canter
