#include "canter/nn/network.hpp"

namespace canter {

Tape::Tape(const NetworkSpec& spec) : memory_{.width = spec.memory_size()} {
  for (const auto& head : spec.heads) heads_.push_back({.width = head.size});
  for (const auto& input : spec.inputs) input_gradients_.push_back({.width = input.size});
  gradients_ = heads_;
}

double Network::squared_parameter_norm() const {
  double sum = 0;
  for (const auto& [name, values] : parameters())
    sum += values.dtype() == DType::float32 ? values.vector().square().sum() : 0;
  return sum;
}

void Network::persist(const Archive& archive) {
  if (archive.is_loading()) return load(archive);
  for (auto& [name, tensor] : parameters()) archive(name, tensor);
}

void Network::load(const Archive& archive) {
  NamedTensors values = parameters();
  for (const std::string& name : archive.names()) {
    if (!values.contains(name)) fail<FileError>("the network has no parameter '{}'", name);
  }
  for (auto& [name, tensor] : values) archive(name, tensor);
  assign(values);
}

}  // namespace canter
