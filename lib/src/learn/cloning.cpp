#include "canter/learn/cloning.hpp"

namespace canter {

CloningRows::CloningRows(const Optimizers& optimizers, int group, int thread)
    : policy_(optimizers.context().policy.get()),
      group_(group),
      reader_(optimizers.context(), group),
      samples_(reader_.blank()),
      pass_(policy_->networks(group), thread) {}

/// Each sequence starts from a blank memory.
void CloningRows::forward(Minibatch& minibatch, Slice slice) {
  const TransitionStore& store = *minibatch.store;
  reader_.begin(minibatch);
  int row = 0;
  for (const auto& [draw, first, burn_in, length] : minibatch.part(group_, slice)) {
    samples_.resize(row + length);
    // The store's actions are in [-1, 1], and the policy's may not be.
    const ActionScale& stored = store.action_scale(store.agent(first));
    const ActionScale& own = policy_->action_scale(store.agent(first));
    for (int i = 0, slot = first; i < length; ++i, ++row, slot = store.next(slot)) {
      reader_.write(samples_, row, draw, slot);
      reader_.write_action(samples_, row, draw, slot);
      const auto action = samples_.actions.row<float>(row);
      for (const ActionLayout::Part& part : own.layout().parts())
        action[part.column] = own.sample_of(part, stored.number(part, action));
      std::ranges::fill(samples_.starts.row<std::uint8_t>(row), i == 0 ? 1 : 0);
      imitated()[row] = minibatch.imitates(draw, slot) ? 1 : 0;
    }
  }
  pass_.forward_actor(samples_).log_probs(samples_.actions.matrix(), log_probs());
}

void CloningRows::backward() {
  pass_.backward_distribution(samples_, log_prob_gradients(), /*entropy_gradient=*/0);
  pass_.backward_actor();
}

TransitionStore Cloning::make_store() const {
  EnvSpec spec = context_->policy->spec();
  spec.n_envs = 1;
  return {spec, 1};
}

void Cloning::add(const Demonstrations& demonstrations) {
  if (!store_) store_ = make_store();
  UniformReplay unused;
  for (const Trajectory& episode : demonstrations.episodes()) {
    context_->policy->features().track(episode);
    store_->add_demonstration(episode, unused);
  }
}

/// L = -log pi(a | s), weighted as a rollout's rows are.
void Cloning::add_gradient(Trainable<ActorCriticRows>& networks, const Settings& settings,
                           float coef, Rng rng) {
  const NeuralPolicy& policy = *context_->policy;
  const int length = policy.networks(0).form.memory > 0 ? settings.sequence_length : 1;
  minibatch_.store = &*store_;
  minibatch_.imitable = store_->size();
  minibatch_.slots.resize(ceil_div(Index{settings.batch_size} * policy.n_groups(), length));
  for (int& slot : minibatch_.slots) slot = rng.below(store_->size());
  minibatch_.augmentation = context_->augmentation;
  minibatch_.augmentation.seed = rng();
  minibatch_.arrange(policy, length, /*burn_in=*/0, rng);

  if (!actor_) actor_ = networks.with_rows<CloningRows>();
  const float weight = coef * static_cast<float>(policy.spec().agents_per_step()) /
                       static_cast<float>(minibatch_.rows);
  context_->metrics.add("cloning_loss", actor_->backward(minibatch_, [&](CloningRows& rows) {
    rows.log_prob_gradients() = -weight * rows.imitated();
    return -static_cast<double>((rows.imitated() * rows.log_probs()).sum());
  }));
}

void Cloning::pretrain(Trainable<ActorCriticRows>& networks, const Settings& settings) {
  context_->allow_interruption();
  add_gradient(networks, settings, 1, Rng(Rng(context_->rng)(), pretrained_));
  networks.step();
  // The critic has had no gradient, and Adam would take its first for a large one.
  if (++pretrained_ == settings.pretrain_updates) networks.restart();
}

void Cloning::backward(Trainable<ActorCriticRows>& networks, const Settings& settings,
                       std::int64_t number) {
  const float coef = store_ ? settings.coef(context_->steps) : 0;
  if (coef == 0) return;
  context_->has_stepped = true;  // the learner has reported this minibatch, and must finish it
  add_gradient(networks, settings, coef, Rng(Rng(context_->rng)(), number));
}

void Cloning::persist(const Archive& archive) {
  if (archive.is_loading()) {
    std::optional<TransitionStore> loaded;
    if (archive.has("pretrained")) loaded.emplace(make_store()).persist(archive);
    archive.check(!loaded || loaded->size() > 0, "demonstrations");
    store_ = std::move(loaded);
  } else if (store_) {
    store_->persist(archive);
  }
  if (store_) archive.count("pretrained", pretrained_);
}

}  // namespace canter
