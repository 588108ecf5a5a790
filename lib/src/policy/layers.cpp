#include "canter/policy/layers.hpp"

namespace canter {

namespace conv {

std::vector<Convolution> nature() {
  return {{.channels = 32, .kernel = 8, .stride = 4},
          {.channels = 64, .kernel = 4, .stride = 2},
          {.channels = 64, .kernel = 3}};
}

std::vector<Convolution> halving(std::initializer_list<int> channels) {
  std::vector<Convolution> layers;
  for (const int count : channels) {
    layers.push_back({.channels = count, .kernel = 4, .stride = 2, .padding = 1});
  }
  return layers;
}

}  // namespace conv

}  // namespace canter
