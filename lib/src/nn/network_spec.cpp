#include "canter/nn/network_spec.hpp"

#include <numbers>
#include <set>

#include "canter/core/options.hpp"

namespace canter {
namespace {

/// Gram-Schmidt on Gaussian vectors: as many as the shorter side, as long as the longer.
Tensor orthogonal(Index rows, Index columns, float gain, Rng& rng) {
  Tensor weights(DType::float32, {rows, columns});
  const auto [count, length] = std::minmax(rows, columns);
  Buffer<double> storage(count * length);
  Eigen::Map<Eigen::MatrixXd> basis(storage.data(), length, count);
  for (Index i = 0; i < count; ++i) {
    auto next = basis.col(i);
    for (double& value : next) value = rng.normal();
    for (Index j = 0; j < i; ++j) next -= next.dot(basis.col(j)) * basis.col(j);
    next.normalize();
  }
  if (rows < columns) {
    weights.matrix() = gain * basis.transpose().cast<float>().array();
  } else {
    weights.matrix() = gain * basis.cast<float>().array();
  }
  return weights;
}

}  // namespace

Index NetworkSpec::input_size() const {
  Index size = 0;
  for (const Input& input : inputs) size += input.size;
  return size;
}

void NetworkSpec::check() const {
  if (heads.empty()) fail("a network needs a head");
  if (std::ssize(hidden) > max_layers) fail("a network may have at most {} layers", max_layers);
  for (const auto& [name, size] : inputs) {
    if (size < 1) fail("the network's input '{}' has the size {}", name, size);
  }
  if (inputs.empty() && !hidden.empty()) fail("a network with hidden layers needs an input");
  auto width = static_cast<double>(input_size());
  double weights = 0;
  for (const int next : hidden) {
    if (next < 1 || next > max_width) {
      fail("a hidden layer must be from 1 to {} wide, not {}", max_width, next);
    }
    weights += std::exchange(width, next) * next;
  }
  std::set<std::string_view> names{"hidden"};
  for (const Head& head : heads) {
    if (head.size < 1) fail("the network's head '{}' has the size {}", head.name, head.size);
    if (!names.insert(head.name).second) fail("the name '{}' is taken in this network", head.name);
    weights += width * static_cast<double>(head.size);
  }
  constexpr double copies = 5;  // weights, their transpose, gradients and two moments
  require_memory(copies * sizeof(float) * weights, "training this network");
}

Json NetworkSpec::to_json() const {
  Json json{{"role", role},
            {"inputs", Json::array()},
            {"hidden", hidden},
            {"activation", OptionCodec<Activation>::write(activation)}};
  for (const auto& [name, size] : inputs)
    json["inputs"].push_back({{"name", name}, {"size", size}});
  for (const auto& [name, size, gain, bias] : heads) {
    json["heads"].push_back({{"name", name}, {"size", size}, {"gain", gain}, {"bias", bias}});
  }
  return json;
}

NetworkSpec NetworkSpec::from_json(const Json& json) {
  NetworkSpec spec{.role = json.value("role", ""),
                   .hidden = json.at("hidden").get<std::vector<int>>(),
                   .activation = OptionCodec<Activation>::read(json.at("activation"), any_value)};
  for (const Json& input : json.at("inputs")) {
    spec.inputs.push_back(
        {.name = input.at("name").get<std::string>(), .size = input.at("size").get<Index>()});
  }
  for (const Json& head : json.at("heads")) {
    spec.heads.push_back({.name = head.at("name").get<std::string>(),
                          .size = head.at("size").get<Index>(),
                          .gain = head.value("gain", 1.0F),
                          .bias = head.value("bias", 0.0F)});
  }
  spec.check();
  return spec;
}

NamedTensors initial_parameters(const NetworkSpec& spec, Rng& rng) {
  spec.check();
  NamedTensors parameters;
  Index width = spec.input_size();
  const auto add_layer = [&](const std::string& name, Index outputs, float gain, float bias) {
    if (width > 0) parameters[name + ".weight"] = orthogonal(outputs, width, gain, rng);
    (parameters[name + ".bias"] = Tensor(DType::float32, {outputs})).vector() = bias;
  };
  for (std::size_t i = 0; i < spec.hidden.size(); ++i) {
    add_layer(fmt::format("hidden.{}", i), spec.hidden[i], std::numbers::sqrt2_v<float>, 0);
    width = spec.hidden[i];
  }
  for (const auto& [name, size, gain, bias] : spec.heads) add_layer(name, size, gain, bias);
  return parameters;
}

}  // namespace canter
