#include "canter/nn/network_spec.hpp"

#include <climits>
#include <numbers>
#include <numeric>
#include <ranges>
#include <set>

#include "canter/core/options.hpp"

namespace canter {
namespace {

using Basis = Eigen::Map<Eigen::MatrixXd>;

/// Gram-Schmidt on Gaussian vectors.
void draw_orthonormal(Basis basis, Rng& rng) {
  for (Index i = 0; i < basis.cols(); ++i) {
    auto next = basis.col(i);
    for (double& value : next) value = rng.normal();
    for (Index j = 0; j < i; ++j) next -= next.dot(basis.col(j)) * basis.col(j);
    next.normalize();
  }
}

/// Random waves of the orthonormal DCT-IV, sqrt(2 / n) cos(pi (2j + 1)(2k + 1) / 4n), with the
/// entries shuffled and their signs flipped at random. It takes one operation for each number.
void draw_orthonormal_waves(Basis basis, Rng& rng) {
  const Index n = basis.rows();
  std::vector<double> cosines(8 * n);
  for (double i = 0; double& cosine : cosines) {
    const auto length = static_cast<double>(n);
    cosine = std::sqrt(2 / length) * std::cos(std::numbers::pi * i++ / (4 * length));
  }
  std::vector<Index> waves(n);
  std::iota(waves.begin(), waves.end(), 0);
  std::vector<Index> places = waves;
  rng.shuffle(waves);
  rng.shuffle(places);
  std::vector<double> signs(n);
  for (double& sign : signs) sign = 2 * rng.below(2) - 1;

  for (Index i = 0; i < basis.cols(); ++i) {
    const Index wave = 2 * waves[i] + 1;
    for (Index j = 0, phase = wave; j < n; ++j, phase += 2 * wave) {
      if (phase >= 8 * n) phase -= 8 * n;
      basis(places[j], i) = signs[j] * cosines[phase];
    }
  }
}

/// As many orthonormal vectors as the shorter side, as long as the longer.
Tensor orthogonal(const Shape& shape, float gain, Rng& rng) {
  Tensor weights(DType::float32, shape);
  const Index rows = weights.rows();
  const Index columns = weights.width();
  const auto [count, length] = std::minmax(rows, columns);
  Buffer<double> storage(count * length);
  const Basis basis(storage.data(), length, count);
  constexpr Index quick = Index{1} << 27;  // operations of Gram-Schmidt: a tenth of a second
  count* length <= quick / count ? draw_orthonormal(basis, rng)
                                 : draw_orthonormal_waves(basis, rng);
  if (rows < columns) {
    weights.matrix() = gain * basis.transpose().cast<float>().array();
  } else {
    weights.matrix() = gain * basis.cast<float>().array();
  }
  return weights;
}

/// The weights of a recurrent cell can be too many to make orthogonal in good time.
Tensor uniform(Index rows, Index columns, Rng& rng) {
  Tensor weights(DType::float32, {rows, columns});
  const double reach = 1 / std::sqrt(static_cast<double>(columns));
  for (float& weight : weights.values<float>()) {
    weight = static_cast<float>(rng.uniform(-reach, reach));
  }
  return weights;
}

Index gates_of(const NetworkSpec::Memory& memory) {
  return Index{memory.size} * (memory.cell == Cell::lstm ? 4 : 3);
}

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
  double frames = 1;
  for (const Input& input : inputs) {
    frames = std::max(frames, static_cast<double>(input.frames));
    if (!input.image) continue;
    auto [height, width, channels, shift, scale] = *input.image;
    for (const Convolution& layer : conv) {
      height = layer.side_after(height);
      width = layer.side_after(width);
      sum += static_cast<double>(height * width * std::exchange(channels, layer.channels)) *
             layer.channels * layer.kernel * layer.kernel;
    }
  }
  auto width = static_cast<double>(input_size());
  if (memory)
    sum += (std::exchange(width, memory->size) + memory->size) *
           static_cast<double>(gates_of(*memory));
  sum *= frames;
  for (const int next : hidden) sum += std::exchange(width, next) * next;
  for (const Head& head : heads) sum += width * static_cast<double>(head.size);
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
  }
  double weights = 0;
  for (double channels = 1; const Convolution& layer : conv) {
    check_width("a convolution's channels", layer.channels);
    check_width("a convolution's kernel", layer.kernel);
    check_width("a convolution's stride", layer.stride);
    if (layer.padding < 0 || layer.padding >= layer.kernel) {
      fail("a convolution's padding must be from 0 to {}, not {}", layer.kernel - 1, layer.padding);
    }
    weights +=
        std::exchange(channels, layer.channels) * layer.channels * layer.kernel * layer.kernel;
  }
  auto width = static_cast<double>(input_size());
  if (memory) {
    check_width("a memory's size", memory->size);
    weights += (std::exchange(width, memory->size) + memory->size) *
               static_cast<double>(gates_of(*memory));
  }
  for (const int next : hidden) {
    check_width("a hidden layer's width", next);
    weights += std::exchange(width, next) * next;
  }
  std::set<std::string_view> names{"conv", "encoder", "memory", "hidden"};
  for (const Head& head : heads) {
    if (head.size < 1) fail("the network's head '{}' has the size {}", head.name, head.size);
    if (!names.insert(head.name).second) fail("the name '{}' is taken in this network", head.name);
    weights += width * static_cast<double>(head.size);
  }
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
  for (const auto& [name, size, gain, bias] : heads) {
    json["heads"].push_back({{"name", name}, {"size", size}, {"gain", gain}, {"bias", bias}});
  }
  return json;
}

NamedTensors initial_parameters(const NetworkSpec& spec, Rng& rng) {
  constexpr float root_two = std::numbers::sqrt2_v<float>;
  spec.check();
  NamedTensors parameters;
  const auto add_layer = [&](const std::string& name, const Shape& shape, float gain, float bias) {
    if (shape[1] > 0) {
      parameters[name + ".weight"] =
          spec.is_for_loading ? Tensor(DType::float32, shape) : orthogonal(shape, gain, rng);
    }
    (parameters[name + ".bias"] = Tensor(DType::float32, {shape[0]})).vector() = bias;
  };
  for (std::size_t input = 0; input < spec.inputs.size(); ++input) {
    const auto& image = spec.inputs[input].image;
    for (std::size_t i = 0; image && i < spec.conv.size(); ++i) {
      const Convolution& layer = spec.conv[i];
      const Index before = i == 0 ? image->channels : spec.conv[i - 1].channels;
      add_layer(fmt::format("conv.{}.{}", input, i),
                {layer.channels, before, layer.kernel, layer.kernel}, root_two, 0);
    }
  }
  Index width = spec.input_size();
  if (const auto& memory = spec.memory) {
    const Index gates = gates_of(*memory);
    parameters["memory.weight_ih_l0"] = uniform(gates, std::exchange(width, memory->size), rng);
    parameters["memory.weight_hh_l0"] = uniform(gates, width, rng);
    parameters["memory.bias_ih_l0"] = parameters["memory.bias_hh_l0"] =
        Tensor(DType::float32, {gates});
    // The second gate of either cell keeps the old state. It starts open (Jozefowicz et al. 2015).
    parameters["memory.bias_ih_l0"].vector().segment(width, width) = 1;
  }
  for (std::size_t i = 0; i < spec.hidden.size(); ++i) {
    add_layer(fmt::format("hidden.{}", i), {spec.hidden[i], width}, root_two, 0);
    width = spec.hidden[i];
  }
  for (const auto& [name, size, gain, bias] : spec.heads)
    add_layer(name, {size, width}, gain, bias);
  return parameters;
}

}  // namespace canter
