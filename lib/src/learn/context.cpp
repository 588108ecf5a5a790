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

void LearnerContext::check_precision(Precision wanted) {
  if (policy->networks(0).networks[0]->precision() == wanted) return;
  warnings.emplace_back(
      "option 'precision' has no effect, and this trains in float32: it needs the native engine, "
      "and bfloat16 a CPU with AVX512-BF16 or Arm's BF16");
}

std::vector<std::string> LearnerContext::take_warnings(bool is_ending) {
  if (const auto wild = policy->features().take_wild(is_ending))
    diagnosis.on_wild_observation(*wild);
  if (const auto wild = rewards.take_wild(is_ending)) diagnosis.on_wild_reward(*wild);
  std::ranges::move(diagnosis.take_warnings(), std::back_inserter(warnings));
  return std::exchange(warnings, {});
}

void MetricMeans::fill_from(const NamedNumbers& means) {
  for (const auto& [name, mean] : means) {
    if (!sums_.find(name)) add(name, mean);
  }
}

void MetricMeans::fill_from(const NamedNumbers& means, std::string_view name) {
  if (const auto mean = means.find(name); mean && !sums_.find(name)) add(name, *mean);
}

void MetricMeans::persist(const Archive& archive) {
  archive("sums", sums_);
  archive("counts", counts_);
}

}  // namespace canter
