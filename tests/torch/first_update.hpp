#pragma once

#include <canter/torch/factory.hpp>

#include "support.hpp"

namespace canter::test {

using Leaves = std::map<std::string, torch::Tensor>;

/// Draws every slot in turn, each with a weight of its own.
struct InTurn final : ReplayBuffer {
  static float weight(int slot) { return 0.5F + 0.1F * static_cast<float>(slot % 7); }
  void add(const Added& transition) override { size = std::max(size, transition.slot + 1); }
  void sample(const Draw& draw) override {
    seed = Rng(draw.rng)();
    drawn.clear();
    for (int i = 0; i < std::ssize(draw.slots); ++i)
      draw.weights[i] = weight(drawn.emplace_back(draw.slots[i] = i % size));
  }
  void clear() override { size = 0; }

  int size = 0;
  std::vector<int> drawn;
  std::uint64_t seed = 0;  ///< of the update's noise
};

/// A learner's first update, from networks that differ from their targets.
class FirstUpdate {
 public:
  /// `spread` is the deviation of what is added to each weight.
  template <class L>
  FirstUpdate(L& learner, VecEnv& envs, std::int64_t steps, float spread = 0.5F)
      : before_(saved_run(learner, nullptr)) {
    Rng rng;
    for (auto& [name, values] : before_.tensors) {
      if (name.starts_with("policy/networks/"))
        values.vector() += spread * random_matrix(values.size(), 1, rng).col(0);
    }
    learner.set_buffer(buffer);
    resume(before_, learner, nullptr);
    train(learner, envs, {.steps = steps});
    REQUIRE(learner.updates() == 1);
    after_ = saved_run(learner, nullptr);
  }

  Leaves before(std::string_view role) const { return leaves(before_, weights(role)); }
  Leaves after(std::string_view role) const { return leaves(after_, weights(role)); }
  Leaves target(std::string_view unit, std::string_view role, bool has_moved = false) const {
    return leaves(has_moved ? after_ : before_,
                  fmt::format("learner/state/{}/target/0/{}/", unit, role));
  }

  /// Against the gradients that `own` holds. After one step, Adam's mean is a tenth of the
  /// gradient.
  void check_gradients(std::string_view unit, std::string_view role, const Leaves& own,
                       double tolerance = 1e-5) const {
    const Leaves moments =
        leaves(after_, fmt::format("learner/state/{}/optimizer/0/{}/mean/", unit, role));
    REQUIRE(moments.size() == own.size());
    for (const auto& [name, mean] : moments) {
      INFO(role << " " << name);
      CHECK(difference(own.at(name).grad(), (10 * mean).data_ptr<float>()) < tolerance);
    }
  }

  std::shared_ptr<InTurn> buffer = std::make_shared<InTurn>();

 private:
  static std::string weights(std::string_view role) {
    return fmt::format("policy/networks/0/{}/", role);
  }

  static Leaves leaves(const SavedFile& run, const std::string& prefix) {
    Leaves found;
    for (const auto& [name, values] : run.tensors) {
      if (name.starts_with(prefix))
        found[name.substr(prefix.size())] = libtorch::borrow(values).clone().requires_grad_();
    }
    REQUIRE(!found.empty());
    return found;
  }

  SavedFile before_;
  SavedFile after_;
};

inline torch::Tensor layer(const Leaves& w, const std::string& name, const torch::Tensor& x) {
  return torch::linear(x, w.at(name + ".weight"), w.at(name + ".bias"));
}

}  // namespace canter::test
