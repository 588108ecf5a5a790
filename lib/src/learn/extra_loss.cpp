#include "canter/learn/extra_loss.hpp"

namespace canter {

ExtraGradients::ExtraGradients(const ExtraLoss& extra_loss, const NeuralPolicy& policy, int group,
                               const NetworkOutputs& pass)
    : outputs(DType::float32, {pass.outputs.rows(), pass.outputs.cols()}),
      values(DType::float32, {pass.values.size()}),
      log_probs(DType::float32, {pass.log_probs.size()}) {
  const Samples& samples = pass.samples;
  const Index rows = samples.size();
  const int agent = policy.first_agent_of(group);
  const ActionScale& scale = policy.action_scale(agent);
  const RewardScale& returns = policy.reward_scale();

  Matrix actions(rows, scale.layout().size());
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; const ActionLayout::Part& part : scale.layout().parts())
      actions(row, i++) = static_cast<float>(scale.number(part, samples.actions.row<float>(row)));
  }
  Matrix in_units = pass.outputs;
  for (Index i = 0; i < in_units.cols(); ++i) {
    const auto [shift, unit] = policy.output_unit(agent, i);
    in_units.col(i) = (in_units.col(i).cast<double>() * unit + shift).cast<float>();
  }
  const auto as_value = [&](float output) { return returns.value_of(output); };
  const Index on_policy = pass.log_probs.size();
  Eigen::ArrayXXf columns(rows, 4);
  columns.col(0) = pass.values.unaryExpr(as_value);
  columns.col(1).head(on_policy) = pass.log_probs - scale.log_volume();
  columns.col(2) = samples.log_probs.vector() - scale.log_volume();
  columns.col(3) = samples.returns.vector().unaryExpr(as_value);

  LossRows given{.agent = agent,
                 .observations = *samples.observations,
                 .masks = samples.masks,
                 .actions = {actions.data(), rows, actions.cols()},
                 .outputs = {in_units.data(), rows, in_units.cols()},
                 .values = {columns.col(0).data(), rows},
                 .value_unit = pass.value_unit,
                 .log_probs = {columns.col(1).data(), on_policy},
                 .old_log_probs = {columns.col(2).data(), on_policy},
                 .advantages = {samples.advantages.vector().data(), on_policy},
                 .returns = {columns.col(3).data(), on_policy},
                 .entropy = pass.entropy / static_cast<double>(rows) + scale.log_volume(),
                 .output_gradients = outputs.matrix(),
                 .value_gradients = values.vector(),
                 .log_prob_gradients = log_probs.vector()};
  loss = extra_loss(given) * static_cast<double>(rows);

  const float share = pass.weight * static_cast<float>(rows);
  for (Index i = 0; i < in_units.cols(); ++i)
    outputs.matrix().col(i) *= static_cast<float>(share * policy.output_unit(agent, i).scale);
  values.vector() *= static_cast<float>(share * returns.unit());
  log_probs.vector() *= share;
  entropy = static_cast<float>(pass.weight * given.entropy_gradient);
}

}  // namespace canter
