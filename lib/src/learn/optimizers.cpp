#include "canter/learn/optimizers.hpp"

#include <cmath>

namespace canter {

namespace {

/// Stands in for the processes, so that many networks' gradients go in one exchange: it first
/// gathers what it is asked to sum, and is then asked again, for the results.
class FlatGradients final : public Communicator {
 public:
  FlatGradients(Communicator& ranks, std::vector<float>& flat, double rows)
      : ranks_(&ranks), flat_(&flat), scale_(static_cast<float>(rows)) {
    flat.assign(1, scale_);
  }

  int rank() const override { return ranks_->rank(); }
  int size() const override { return ranks_->size(); }
  void sum(std::span<float> values) override { transfer(values); }
  void sum(std::span<double> values) override { transfer(values); }
  void broadcast(std::span<std::byte> bytes) override { ranks_->broadcast(bytes); }

  /// Each process counts by its rows.
  void exchange() {
    ranks_->sum(*flat_);
    scale_ = 1 / std::max(1.0F, (*flat_)[next_++]);
  }

 private:
  template <class T>
  void transfer(std::span<T> values) {
    const std::size_t first = next_ > 0 ? next_ : flat_->size();
    if (next_ == 0) flat_->resize(first + values.size());
    float* flat = flat_->data() + first;
    if (next_ == 0) {
      for (const T value : values) *flat++ = static_cast<float>(value) * scale_;
    } else {
      for (T& value : values) value = *flat++ * scale_;
      next_ += values.size();
    }
  }

  Communicator* ranks_;
  std::vector<float>* flat_;
  float scale_;
  std::size_t next_ = 0;  // to read, once they have been exchanged
};

}  // namespace

Optimizers::Optimizers(LearnerContext& context, TrainableOptions options)
    : context_(&context),
      options_(std::move(options)),
      norm_name_(options_.roles == std::vector<std::string>{"critic"} ? "critic_gradient"
                                                                      : "gradient_norm") {
  restart();
}

void Optimizers::restart() {
  NeuralPolicy& policy = *context_->policy;
  policy.set_threads(context_->pool->size());
  ++generation_;
  members_.clear();
  targets_.clear();
  followers_.clear();
  target_age_ = -1;
  actor_share_ = 1;
  has_gradient_.assign(policy.n_groups(), false);
  is_concurrent_ = true;
  double weights = 0;
  for (int group = 0; group < policy.n_groups(); ++group) {
    const GroupNetworks& all = policy.networks(group);
    if (options_.has_target) targets_.push_back({.action = all.action, .form = all.form});
    is_concurrent_ = is_concurrent_ && all.piece_rows() > 0;
    for (const auto& network : all.networks) {
      const auto has_role = [&](const std::string& role) { return network->spec().has_role(role); };
      const bool is_trained =
          options_.roles.empty() || std::ranges::any_of(options_.roles, has_role);
      if (options_.has_target &&
          (is_trained || std::ranges::any_of(options_.more_targets, has_role)))
        followers_.emplace_back(targets_.back().networks.emplace_back(network->clone()).get(),
                                network.get());
      if (!is_trained) continue;
      members_.push_back({.group = group,
                          .network = network.get(),
                          .optimizer = network->optimizer(context_->optimizer.spec)});
      weights += network->spec().multiply_adds();
    }
  }
  if (members_.empty()) fail("the policy has no network with any of the roles {}", options_.roles);
  is_concurrent_ = is_concurrent_ && weights >= 30'000;  // fewer take less than handing them over
}

void Optimizers::configure() {
  if (context_->optimizer.desired_kl == 0) actor_share_ = 1;
  for (Member& member : members_) {
    NamedTensors moments;
    member.optimizer->persist(Archive::saving(moments));
    member.optimizer = member.network->optimizer(context_->optimizer.spec);
    member.optimizer->persist(Archive::loading(moments));
  }
}

void Optimizers::average(double rows, std::span<double> group_rows, std::span<double> means) {
  if (context_->ranks) {
    FlatGradients flat(*context_->ranks, exchanged_, rows);
    const auto visit = [&] {
      for (const Member& member : members_) member.network->sum_gradients(flat);
      flat.sum(group_rows);
      flat.sum(means);
    };
    visit();
    flat.exchange();
    visit();
  }
  for (std::size_t group = 0; group < group_rows.size(); ++group)
    has_gradient_[group] = has_gradient_[group] || group_rows[group] > 0;
}

/// Those with a gradient: side by side, where the networks leave threads to their caller.
template <class Visit>
void Optimizers::for_each_moving(const Visit& visit) {
  const auto one = [&](int /*thread*/, Index i) {
    if (has_gradient_[members_[i].group]) visit(members_[i]);
  };
  if (is_concurrent_) return context_->pool->for_each(std::ssize(members_), one);
  for (Index i = 0; i < std::ssize(members_); ++i) one(0, i);
}

void Optimizers::step() {
  const OptimizerSettings& settings = context_->optimizer;
  for_each_moving([](Member& member) { member.squares = member.network->squared_gradient_norm(); });
  double squares = 0;
  for (const Member& member : members_) squares += has_gradient_[member.group] ? member.squares : 0;
  const double norm = std::sqrt(squares);
  context_->metrics.add(norm_name_, norm);

  const float scale = settings.max_grad_norm ? clipping_scale(norm, *settings.max_grad_norm) : 1;
  const auto rate = static_cast<float>(actor_share_ * settings.learning_rate(context_->steps));
  const float critic_rate =
      settings.critic_learning_rate.value_or(settings.learning_rate)(context_->steps);
  for_each_moving([&](const Member& member) {
    member.optimizer->step(member.network->spec().has_role("critic") ? critic_rate : rate, scale);
  });
  has_gradient_.assign(has_gradient_.size(), false);
  context_->has_stepped = true;

  context_->metrics.add("learning_rate", rate);
  if (settings.spec.weight_decay == 0) return;
  squares = 0;
  for (const Member& member : members_) squares += member.network->squared_parameter_norm();
  context_->metrics.add("l2_loss", squares / 2);
}

/// An integral controller, on the logarithm of the step size. Over a usual update of 160
/// minibatches, a divergence of twice the desired one takes about a quarter off.
void Optimizers::adapt_actor_step(double kl) {
  constexpr double gain = 0.002;
  constexpr double least_share = 0.01;
  const double desired = context_->optimizer.desired_kl;
  if (desired == 0) return;
  const double change = std::exp(gain * std::max(-2.0, 1 - kl / desired));
  actor_share_ = std::clamp(actor_share_ * change, least_share, 1.0);
}

void Optimizers::clear_gradients() {
  for (const Member& member : members_) member.network->clear_gradients();
  has_gradient_.assign(has_gradient_.size(), false);
}

void Optimizers::update_target(float tau, std::int64_t interval, std::int64_t age) {
  if (targets_.empty()) fail("'{}' has no target networks", options_.name);
  const std::int64_t times = target_age_ < 0 ? 0 : age / interval - target_age_ / interval;
  target_age_ = age;
  if (times > 0) blend_target(1 - std::pow(1 - tau, static_cast<float>(times)));
}

void Optimizers::blend_target(float tau) {
  if (targets_.empty()) fail("'{}' has no target networks", options_.name);
  const auto blend = [&](int /*thread*/, Index i) {
    followers_[i].first->blend(*followers_[i].second, tau);
  };
  if (is_concurrent_) return context_->pool->for_each(std::ssize(followers_), blend);
  for (Index i = 0; i < std::ssize(followers_); ++i) blend(0, i);
}

void Optimizers::persist(const Archive& parent) {
  const Archive archive = parent[options_.name];
  archive.optional("target_age", target_age_);
  if (archive.is_loading()) actor_share_ = 1;
  if (context_->optimizer.desired_kl > 0) archive.optional("actor_share", actor_share_);
  archive.check(actor_share_ > 0 && actor_share_ <= 1, "actor_share");
  for (const Member& member : members_)
    archive["optimizer"][member.group](member.network->spec().role, *member.optimizer);
  for (Index group = 0; group < std::ssize(targets_); ++group) {
    for (const auto& target : targets_[group].networks)
      archive["target"][group](target->spec().role, *target);
  }
}

}  // namespace canter
