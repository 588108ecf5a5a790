#include "canter/learn/context.hpp"

#include <cmath>

namespace canter {

void MetricMeans::add(std::string_view name, double value) {
  if (!std::isfinite(value)) {
    std::string words(name);
    std::ranges::replace(words, '_', ' ');
    fail<NumericError>("the {} is {}, so no step was taken on it", words,
                       describe_nonfinite(static_cast<float>(value)));
  }
  sums_[name] += value;
  ++counts_[name];
}

void MetricMeans::move_to(NamedNumbers& means) {
  means.clear();
  for (const auto& [name, sum] : sums_) means.append(name, sum / counts_[name]);
  sums_.clear();
  counts_.clear();
}

}  // namespace canter
