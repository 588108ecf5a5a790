#include "canter/learn/weight_average.hpp"

#include <cmath>

#include "canter/learn/processes.hpp"

namespace canter {
namespace {

void copy_state(Policy& from, Policy& to) {
  NamedTensors state;
  from.persist(Archive::saving(state));
  to.persist(Archive::loading(state));
}

}  // namespace

WeightAverage::WeightAverage(NeuralPolicy& trained, int threads)
    : trained_(&trained), average_(trained.clone()), loads_(count_loads()) {
  policy().share_features_of(trained);
  policy().set_threads(threads);
}

void WeightAverage::add(float span) {
  // It waits until the share is worth a pass over the weights, and is not lost to rounding.
  constexpr double least_share = 1.0 / 32;
  const double kept = static_cast<double>(averaged_) / static_cast<double>(++updates_);
  const double share = 1 - std::pow(kept, 1 / span);
  if (share < least_share) return;
  policy().blend(*trained_, static_cast<float>(share));
  averaged_ = updates_;
}

void WeightAverage::restart() {
  copy_state(*trained_, *average_);
  updates_ = averaged_ = 0;
  loads_ = count_loads();
}

void WeightAverage::pass_on() {
  copy_state(*average_, *trained_);
  updates_ = averaged_ = 0;
  loads_ = count_loads();
}

void WeightAverage::join(Communicator& ranks) {
  Processes::share_policy(ranks, *average_);
  loads_ = count_loads();
}

void WeightAverage::persist(const Archive& archive) {
  archive.count("updates", updates_);
  archive.count("averaged", averaged_);
  archive.check(averaged_ <= updates_, "averaged");
}

std::int64_t WeightAverage::count_loads() {
  std::int64_t loads = 0;
  for (int group = 0; group < policy().n_groups(); ++group) {
    for (const auto& network : policy().networks(group).networks) loads += network->loads();
  }
  return loads;
}

}  // namespace canter
