#include "run/acting_copies.hpp"

namespace canter {
namespace {

/// An observation in which about this share of the numbers are not the least that they can be.
void write_noise(ObservationWriter out, double share, Rng& rng) {
  for (int field = 0; const auto& [path, space] : out.table().fields) {
    visit_dtype(space.dtype(), [&, array = out.array(field++), &of = space]<class T>(T /*zero*/) {
      for (Index i = 0; T& number : array.template as<T>()) {
        const int most = of.is_discrete() ? of.counts()[i] : 256;
        const int least = of.is_discrete() ? of.starts()[i] : 0;
        const int drawn = least + (rng.uniform() < share ? rng.below(most) : 0);
        number = static_cast<T>(drawn);
        ++i;
      }
    });
  }
}

/// Lets the policy's workspaces grow to their full size. The engine takes other ways, with other
/// workspaces, for one row, for mostly zeros and for random actions.
void warm_up(NeuralPolicy& policy) {
  Batch batch(policy.spec());
  Behavior behavior(policy.spec());
  RowMemory memory;
  Rng rng;
  std::vector<int> rows;
  for (const double share : {1.0, 0.25, 0.05, 0.0}) {
    for (const float epsilon : {0.0F, 0.0F, 1.0F}) {
      batch.next_step();
      for (int row = 0; row < batch.rows(); ++row)
        write_noise(batch.request_action(row), share, rng);
      for (const auto asked : {acting_rows(batch, rows), std::span<const int>(rows).first(1)})
        policy.behave({.batch = batch, .rows = asked, .rng = rng, .memory = &memory}, epsilon,
                      behavior);
    }
  }
}

}  // namespace

ActingCopies::ActingCopies(Learner& learner) {
  for (Copy& copy : copies_) refresh(copy, learner);
}

void ActingCopies::refresh(Copy& copy, Learner& learner) {
  copy.exploration = learner.exploration();
  copy.updates = learner.updates();
  if (copy.owner && copy.policy().catch_up_with(*learner.trained_policy().as_neural())) return;
  copy.owner = learner.trained_policy().clone();
  copy.policy().set_threads(1);
  warm_up(copy.policy());
}

}  // namespace canter
