#pragma once

#include "../module.h"

namespace canter::python::through::nn {

/// Python's module holds the weights, since it knows how to lay them out for cuDNN.
class RecurrentWeights : public Module {
 public:
  RecurrentWeights(const char* kind, std::int64_t inputs, std::int64_t size)
      : module_(call<Object>(attribute<Object>(package(), "nn").handle(), kind, inputs, size,
                             Keyword{"dtype", kFloat32}, Keyword{"device", "cpu"})) {
    for (const char* name : {"weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"})
      register_parameter(name, attribute<Tensor>(module_.handle(), name));
  }

  void to(const Device& device) override { call<void>(module_.handle(), "to", device); }

 private:
  Object module_;
};

struct LSTMImpl : RecurrentWeights {
  LSTMImpl(std::int64_t inputs, std::int64_t size) : RecurrentWeights("LSTM", inputs, size) {}
};

struct GRUImpl : RecurrentWeights {
  GRUImpl(std::int64_t inputs, std::int64_t size) : RecurrentWeights("GRU", inputs, size) {}
};

}  // namespace canter::python::through::nn
