#include "canter/policy/q_pass.hpp"

namespace canter {

QPass::QPass(const GroupNetworks& group, int thread)
    : pass_(*group.networks[0], thread), is_dueling_(group.networks[0]->spec().heads.size() > 1) {
  for (const ActionLayout::Part& part : group.action.parts())
    branches_.push_back({.column = part.column, .first = part.output, .count = part.count});
}

MatrixView QPass::infer(const Samples& samples, Slice slice) {
  pass_.infer(samples, slice);
  return values();
}

MatrixView QPass::infer(const Samples& samples) {
  pass_.infer(samples);
  return values();
}

MatrixView QPass::forward(const Samples& samples) {
  pass_.forward(samples);
  return values();
}

void QPass::backward() {
  if (is_dueling_) {
    pass_.tape().gradient(1) = gradient().rowwise().sum();
    for_each_branch(gradient(), [](Index /*row*/, VectorView own) { own -= own.mean(); });
  }
  pass_.backward();
}

MatrixView QPass::values() {
  const MatrixView q = pass_.tape().head(0);
  if (!is_dueling_) return q;
  const MatrixView state = pass_.tape().head(1);
  for_each_branch(q, [&](Index row, VectorView own) { own += state(row, 0) - own.mean(); });
  return q;
}

}  // namespace canter
