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
  ++loads_;
}

void Network::encode(Inputs /*inputs*/, MatrixView /*features*/) const {
  fail("the {} network has no frozen encoder", spec_.role);
}

void Network::backward_to_inputs(Tape& /*tape*/) {
  fail("the {} network cannot pass a gradient to its inputs alone", spec_.role);
}

void Network::sum_gradients(Communicator& /*ranks*/) {
  fail("the {} network cannot be trained by several processes", spec_.role);
}

void Network::begin(const Inputs& inputs, Tape& tape) const {
  if (inputs.size() != spec_.inputs.size()) {
    fail("the network takes {} inputs, not {}", spec_.inputs.size(), inputs.size());
  }
  tape.rows_ = inputs.empty() ? 1 : inputs[0].rows;
  if (inputs.features != nullptr && frozen_width() == 0)
    fail("the {} network has no frozen encoder", spec_.role);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const NetworkSpec::Input& wanted = spec_.inputs[i];
    if (inputs.features != nullptr && !wanted.is_extra) continue;
    const TensorView& input = inputs[i];
    const Index width = wanted.size - (inputs.ids.empty() ? 0 : wanted.ids);
    if (input.dtype != wanted.dtype || input.width != width || input.rows != tape.rows_) {
      fail("the network's input '{}' must be {} [{}, {}], not {} [{}, {}]", wanted.name,
           name_of(wanted.dtype), tape.rows_, width, name_of(input.dtype), input.rows, input.width);
    }
  }
  if (!inputs.empty() && !inputs.starts.empty() && std::ssize(inputs.starts) != tape.rows_) {
    fail("{} rows cannot have {} flags for their sequences", tape.rows_, inputs.starts.size());
  }
}

}  // namespace canter
