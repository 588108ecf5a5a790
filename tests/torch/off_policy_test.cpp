// SAC's and TD3's whole updates, against the papers' losses under autograd.

#include <numbers>

#include "torch/first_update.hpp"

namespace canter::test {
namespace {

constexpr int batch_rows = 24;
constexpr float discount = 0.9F;

/// Its observations, rewards, endings and masks are all random.
class Static final : public Env {
 public:
  explicit Static(const Space& action)
      : Env({.observation = Space::box(-9, 9, {3}),
             .action = action,
             .masked = action.choices() > 0,
             .max_steps = 4}) {}

  void reset() override {
    for (float& number : seen_) number = rng().normal();
    forbidden_ = rng().below(3);
  }
  Outcome step(Action /*action*/) override {
    reset();
    return {.reward = 2 * rng().normal(), .terminated = rng().below(4) == 0};
  }
  void observe(ObservationWriter out) const override {
    out.set(seen_);
    if (spec().masked) out.mask()[forbidden_] = 0;
  }

 private:
  std::array<float, 3> seen_{};
  int forbidden_ = 0;
};

template <class Options>
Options one_update(std::optional<int> quantiles) {
  return {.learning_starts = 0,
          .batch_size = batch_rows,
          .gamma = discount,
          .tau = 0.25F,
          .n_steps = 2,
          .train_freq = 40,
          .policy_delay = 1,
          .pretrain_updates = 0,
          .hidden = {8},
          .normalize_observations = false,
          .n_critics = 3,
          .n_quantiles = quantiles,
          .normalize_rewards = false,
          .average_weights = 0};
}

struct Sight {
  torch::Tensor observations, masks;
};

/// What was drawn, with a row for each.
struct Drawn {
  Drawn(const TransitionStore& store, const std::vector<int>& slots, const EnvSpec& spec) {
    const ActionLayout layout(spec.agents[0].action);
    Observations first(spec.agents[0].observation, batch_rows, layout.n_logits());
    Observations last = first;
    Matrix taken(batch_rows, layout.size());
    Matrix numbers(batch_rows, 5);
    for (Index row = 0; const int slot : slots) {
      const TransitionStore::Window window = store.window(slot, 2, discount);
      store.read(slot, {first, row});
      store.read_next(window.last, {last, row});
      std::ranges::copy(store.actions(slot), taken.row(row).begin());
      numbers.row(row++) << window.reward, window.discount, InTurn::weight(slot),
          slot < store.demonstrations() ? 1 : 0, window.last != slot ? discount : 0;
    }
    now = sight(first);
    next = sight(last);
    choices = leaf(taken).detach().slice(1, 0, layout.n_choices()).to(torch::kLong);
    ranges = leaf(taken).detach().slice(1, layout.n_choices());
    const auto columns = leaf(numbers).detach().unbind(1);
    std::tie(rewards, discounts, weights, is_shown, inner_discounts) =
        std::tie(columns[0], columns[1], columns[2], columns[3], columns[4]);
  }

  static Sight sight(const Observations& seen) {
    return {.observations = libtorch::borrow(seen.arrays[0]).clone(),
            .masks = seen.masks.width() > 0 ? libtorch::borrow(seen.masks) > 0 : torch::Tensor()};
  }

  Sight now, next;
  torch::Tensor choices, ranges, rewards, discounts, weights, is_shown, inner_discounts;
};

torch::Tensor noise(const FirstUpdate& update, int stream, Index width) {
  Rng rng(update.buffer->seed, stream);
  Matrix values(batch_rows, width);
  for (Index i = 0; i < values.size(); ++i) values.data()[i] = rng.normal();
  return width > 0 ? leaf(values).detach() : torch::zeros({batch_rows, 0});
}

torch::Tensor actor_head(const Leaves& w, const std::string& head, const Sight& sight) {
  return layer(w, head, layer(w, "hidden.0", sight.observations).relu());
}

/// The three critics, at some moment.
struct Critics {
  template <class Find>
  Critics(const Find& find, std::optional<int> quantiles) : atoms(quantiles.value_or(1)) {
    for (const char* role : roles) all.push_back(find(role));
  }

  /// [row][option][critic][atom]
  torch::Tensor operator()(const Sight& sight, const torch::Tensor& ranges) const {
    std::vector<torch::Tensor> each;
    for (const Leaves& w : all) {
      const torch::Tensor sums = layer(w, "hidden.0", torch::cat({sight.observations, ranges}, 1));
      const torch::Tensor x =
          torch::layer_norm(sums, {8}, w.at("norm.0.weight"), w.at("norm.0.bias")).relu();
      each.push_back(layer(w, "q", x).view({batch_rows, -1, atoms}));
    }
    return torch::stack(each, 2);
  }

  /// [row][option][kept]: the lowest, or all but the highest two quantiles for each critic.
  torch::Tensor lowest(const Sight& sight, const torch::Tensor& ranges) const {
    const torch::Tensor sorted = std::get<0>((*this)(sight, ranges).flatten(2).sort(2));
    return sorted.slice(2, 0, atoms == 1 ? 1 : 3 * (atoms - 2));
  }

  /// `y` is [row][atom], and `options` [row][branch].
  void check_regression(const FirstUpdate& update, const Drawn& drawn, const torch::Tensor& options,
                        const torch::Tensor& y) const {
    const torch::Tensor q = (*this)(drawn.now, drawn.ranges)
                                .index({torch::arange(batch_rows).unsqueeze(1), options})
                                .unsqueeze(4);
    const torch::Tensor errors = y.detach().view({batch_rows, 1, 1, 1, -1}) - q;
    const torch::Tensor taus = ((torch::arange(atoms) + 0.5) / atoms).unsqueeze(1);
    const torch::Tensor losses =
        atoms == 1 ? errors.square() / 2
                   : (taus - (errors < 0).to(torch::kFloat)).abs() *
                         torch::huber_loss(errors, torch::zeros_like(errors), at::Reduction::None);
    (drawn.weights * losses.mean({1, 3, 4}).sum(1)).mean().backward();
    for (int i = 0; i < 3; ++i) update.check_gradients("critics", roles[i], all[i], 1e-4);
  }

  static constexpr std::array roles{"critic1", "critic2", "critic3"};
  std::vector<Leaves> all;
  std::int64_t atoms;
};

/// A sample from SAC's actor, with its choices left as probabilities.
struct SoftAction {
  SoftAction(const Leaves& w, const Sight& sight, const ActionLayout& layout,
             const torch::Tensor& epsilon)
      : ranges(epsilon),
        log_prob(torch::zeros({batch_rows})),
        shares(torch::ones({batch_rows, 1})) {
    const torch::Tensor head = actor_head(w, "policy", sight);
    if (layout.n_ranges() > 0) {
      const torch::Tensor log_std = actor_head(w, "log_std", sight).clamp(-20, 2);
      const torch::Tensor u = head.slice(1, layout.n_logits()) + log_std.exp() * epsilon;
      largest = u.abs().max().item<float>();
      ranges = u.tanh();
      log_prob = (-epsilon.square() / 2 - log_std - std::log(2 * std::numbers::pi) / 2 -
                  2 * (std::numbers::ln2 - u - torch::softplus(-2 * u)))
                     .sum(1);
    }
    if (layout.n_choices() == 0) return;
    std::vector<torch::Tensor> logs =
        head.slice(1, 0, layout.n_logits())
            .masked_fill(~sight.masks, -1e9)
            .split_with_sizes(
                std::vector<std::int64_t>(layout.counts().begin(), layout.counts().end()), 1);
    for (torch::Tensor& one : logs) one = one.log_softmax(1);
    const torch::Tensor all = torch::cat(logs, 1);
    log_prob = log_prob + (all.exp() * all).sum(1);
    shares = all.exp() / layout.n_choices();
  }

  torch::Tensor ranges, log_prob, shares;
  float largest = 0;
};

void check_blended(const FirstUpdate& update, const char* role) {
  const Leaves moved = update.target("critics", role, /*has_moved=*/true);
  const Leaves own = update.after(role);
  for (const auto& [name, old] : update.target("critics", role))
    CHECK(difference(0.75 * old + 0.25 * own.at(name), moved.at(name).data_ptr<float>()) < 1e-6);
}

/// The actor's loss comes last, and goes through the critics.
void check_no_gradient_is_left(NeuralPolicy& policy) {
  for (const char* role : Critics::roles) {
    for (const auto& [name, values] : policy.networks(0).find(role)->gradients())
      CHECK((values.vector() == 0).all());
  }
}

}  // namespace

TEST_CASE("SAC's gradients are autograd's, for every kind of action, and where a tanh saturates") {
  const Space box = Space::box(10, 30, {2});
  const Space action =
      GENERATE_COPY(box, Space::discrete(3), Space::tuple({Space::multi_discrete({3, 2}), box}));
  const auto quantiles = GENERATE(std::optional<int>(), std::optional(5));
  const bool saturates = GENERATE(false, true);
  auto options = one_update<SACOptions>(quantiles);
  options.ent_coef_init = 0.3F;
  options.target_entropy = -0.5F;
  auto envs = vectorize<Static>(1, {}, action);
  SAC sac(envs.spec(), options, GENERATE(native_factory(), libtorch::factory()));
  const FirstUpdate update(sac, envs, 40, saturates ? 2 : 0.2F);

  const ActionLayout layout(action);
  const Drawn drawn(sac.transitions(), update.buffer->drawn, envs.spec());
  CHECK((drawn.ranges.abs() <= 1).all().item<bool>());
  const Leaves actor = update.before("actor");
  const Leaves temperature = update.before("temperature");
  const torch::Tensor alpha = 0.3 * temperature.at("log.bias").detach().exp();

  const Critics targets([&](auto role) { return update.target("critics", role); }, quantiles);
  const SoftAction next(actor, drawn.next, layout, noise(update, 0, layout.n_ranges()));
  const torch::Tensor soft_values =
      (next.shares.unsqueeze(2) * targets.lowest(drawn.next, next.ranges)).sum(1) -
      alpha * next.log_prob.unsqueeze(1);
  const torch::Tensor entropy = -next.log_prob.masked_select(drawn.discounts > 0).mean();
  const torch::Tensor paid = drawn.rewards + alpha * entropy * drawn.inner_discounts;
  Critics([&](auto role) { return update.before(role); }, quantiles)
      .check_regression(update, drawn,
                        layout.n_choices() > 0
                            ? drawn.choices + 3 * torch::arange(layout.n_choices())
                            : torch::zeros({batch_rows, 1}, torch::kLong),
                        paid.unsqueeze(1) + drawn.discounts.unsqueeze(1) * soft_values);

  const SoftAction own(actor, drawn.now, layout, noise(update, 1, layout.n_ranges()));
  if (layout.n_ranges() > 0) CHECK((own.largest > 20) == saturates);
  const torch::Tensor atoms =
      Critics([&](auto role) { return update.after(role); }, quantiles)(drawn.now, own.ranges);
  const torch::Tensor values = quantiles ? atoms.mean({2, 3}) : atoms.amin({2, 3});
  (alpha * own.log_prob - (own.shares * values).sum(1)).mean().backward();
  (-temperature.at("log.bias") * (own.log_prob.detach() - 0.5)).mean().backward();
  update.check_gradients("actor", "actor", actor, 2e-4);
  update.check_gradients("actor", "temperature", temperature, 1e-4);
  check_no_gradient_is_left(sac.policy());
  check_blended(update, "critic2");
}

TEST_CASE("TD3's gradients are autograd's, with its cloning term and its penalty") {
  const auto quantiles = GENERATE(std::optional<int>(), std::optional(5));
  const float spread = GENERATE(0.2F, 2.0F);
  auto options = one_update<TD3Options>(quantiles);
  options.bc_coef = 0.4;
  options.target_policy_noise = 0.6F;
  options.preactivation_coef = 0.02F;
  auto envs = vectorize<Static>(1, {}, Space::box(10, 30, {2}));
  TD3 td3(envs.spec(), options, GENERATE(native_factory(), libtorch::factory()));
  RandomPolicy random;
  td3.add_demonstrations(demonstrate(random, envs, {.episodes = 3}));
  const FirstUpdate update(td3, envs, 40, spread);

  const Drawn drawn(td3.transitions(), update.buffer->drawn, envs.spec());
  const Critics targets([&](auto role) { return update.target("critics", role); }, quantiles);
  const torch::Tensor next =
      (actor_head(update.target("critics", "actor"), "policy", drawn.next).tanh() +
       (0.6 * noise(update, 0, 2)).clamp(-0.5, 0.5))
          .clamp(-1, 1);
  const Critics critics([&](auto role) { return update.before(role); }, quantiles);
  critics.check_regression(
      update, drawn, torch::zeros({batch_rows, 1}, torch::kLong),
      drawn.rewards.unsqueeze(1) +
          drawn.discounts.unsqueeze(1) * targets.lowest(drawn.next, next).squeeze(1));

  const Leaves actor = update.before("actor");
  const torch::Tensor mu = actor_head(actor, "policy", drawn.now);
  const torch::Tensor own = mu.tanh();
  const torch::Tensor atoms =
      Critics([&](auto role) { return update.after(role); }, quantiles)(drawn.now, own);
  const torch::Tensor size = critics(drawn.now, drawn.ranges).mean(3).abs().mean().detach();
  const torch::Tensor cloning =
      (drawn.is_shown * (own - drawn.ranges).square().mean(1)).sum() / drawn.is_shown.sum();
  const torch::Tensor value = (quantiles ? atoms : atoms.select(2, 0)).mean();
  (0.4 * size.clamp_min(1) * cloning + 0.02 * mu.square().sum(1).mean() - value).backward();
  update.check_gradients("actor", "actor", actor, 1e-4);
  check_no_gradient_is_left(td3.policy());
  check_blended(update, "actor");
}

}  // namespace canter::test
