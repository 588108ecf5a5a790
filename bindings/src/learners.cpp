#include "canter/run/learners.hpp"

#include "bind.hpp"
#include "buffers.hpp"
#include "canter/learn/presets.hpp"
#include "canter/math/kmeans.hpp"
#include "canter/run/check_learner.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/parameters.hpp"
#include "canter/tasks/rung_rule_player.hpp"
#include "convert.hpp"
#include "losses.hpp"
#include "pulse.hpp"

namespace canter::python {
namespace {

/// A subclass of canter.Policy, behind the bridge in canter/_learners/interfaces.py.
class ForeignPolicy final : public Policy {
 public:
  explicit ForeignPolicy(py::object bridge) : bridge_(std::move(bridge)) {}

  /// Asks once for each set of rows with equal spaces, so that their observations stack.
  void act(const Decisions& decisions, Actions& actions) override {
    const py::gil_scoped_acquire gil;
    const Batch& batch = decisions.batch;
    const py::object copy = py::cast(batch, py::return_value_policy::copy);
    for (int block = 0; block < std::ssize(batch.layout().blocks()); ++block) {
      std::vector<int> rows;
      std::ranges::copy_if(decisions.rows, std::back_inserter(rows),
                           [&](int row) { return batch.layout()[row].block == block; });
      if (rows.empty()) continue;
      for (const int row : rows) batch.check(row);
      const py::array_t<int> asked(std::ssize(rows), rows.data());
      write_actions(bridge_.attr("act")(copy, asked, decisions.deterministic), batch, rows,
                    actions);
    }
  }

  Json describe() const override {
    const py::gil_scoped_acquire gil;
    return json_of(py::getattr(bridge_, "description", py::dict()));
  }

  void persist(const Archive& archive) override {
    const py::gil_scoped_acquire gil;
    persist_object(bridge_, archive);
  }

 private:
  py::object bridge_;
};

/// A subclass of canter.Learner, likewise.
class ForeignLearner final : public Learner {
 public:
  ForeignLearner(py::object bridge, const py::object& policy)
      : bridge_(std::move(bridge)), owner_of_policy_(policy), policy_(policy.cast<Policy*>()) {}

  const Actions& act(const Batch& batch) override {
    const py::gil_scoped_acquire gil;
    for (const int row : acting_rows(batch, rows_)) batch.check(row);
    Actions& actions = actions_.emplace(batch.spec());
    write_actions(bridge_.attr("act")(Batch(batch)), batch, rows_, actions);
    return actions;
  }

  void observe(const Batch& batch) override {
    const py::gil_scoped_acquire gil;
    for (int row = 0; row < batch.rows(); ++row) batch.check_reward(row);
    const py::object metrics = bridge_.attr("observe")(Batch(batch));
    if (!metrics.is_none()) read_numbers(py::dict(metrics), record_update());
  }

  Policy& policy() override { return *policy_; }

  Json describe() const override {
    const py::gil_scoped_acquire gil;
    return {{"name", bridge_.attr("name").cast<std::string>()}};
  }

 private:
  void persist_training(const Archive& archive) override {
    const py::gil_scoped_acquire gil;
    persist_object(bridge_, archive);
  }

  py::object bridge_;
  py::object owner_of_policy_;
  Policy* policy_;
  std::optional<Actions> actions_;
  std::vector<int> rows_;
};

using Points = py::array_t<float, py::array::c_style | py::array::forcecast>;

ConstMatrixView view_of(const Points& points) {
  return {points.data(), points.shape(0), points.shape(1)};
}

/// Lets Ctrl-C through between one network and the next.
NetworkFactory interruptible(NetworkFactory factory) {
  return [factory = std::move(factory)](const NetworkSpec& spec, Rng& rng) {
    check_signals();
    return factory(spec, rng);
  };
}

template <class L>
void bind_learner(py::module_& module) {
  py::class_<L, Learner> bound(module, std::string(L::name).c_str());
  module.attr("learners")[py::str(L::name)] = bound;
  bound
      .def(py::init(
          [](py::handle spec, py::handle options, const Engine& engine, bool is_for_loading) {
            const EnvSpec parsed = EnvSpec::from_json(json_of(spec));
            const auto chosen = from_json<typename L::Options>(json_of(options));
            const auto make = [&](const NetworkFactory& factory) {
              return std::make_unique<L>(parsed, chosen, interruptible(factory));
            };
            const py::gil_scoped_release released;
            auto learner =
                is_for_loading ? made_for_loading(engine.factory, make) : make(engine.factory);
            learner->set_warning_handler(warn_in_python);
            if (!is_for_loading) learner->give_warnings();
            return learner;
          }))
      .def_static("check_options",
                  [](py::handle options, py::handle changes) {
                    return python_of(to_json(from_json<typename L::Options>(
                        with_changes(json_of(options), json_of(changes)))));
                  })
      .def("set_options",
           [](L& learner, py::handle changes) { learner.set_options(json_of(changes)); })
      .def("set_extra_loss",
           [](L& learner, const py::object& loss) {
             updating(learner, [&, own = extra_loss_of(loss)] { learner.set_extra_loss(own); });
           })
      .def("set_reward_bonus",
           [](L& learner, const py::object& bonus) {
             learner.set_reward_bonus(reward_bonus_of(bonus));
           })
      .def_static("presets",
                  [] {
                    Json all = Json::object();
                    for (const auto& [name, options] : presets::named<typename L::Options>())
                      all[std::string(name)] = to_json(options);
                    return python_of(all);
                  })
      .def("add_demonstrations",
           [](L& learner, const Demonstrations& shown) { learner.add_demonstrations(shown); })
      .def_static("describe_options", describe_options<typename L::Options>);
  if constexpr (requires(L learner) { learner.transitions(); }) {
    bound
        .def("set_buffer",
             [](L& learner, const py::object& bridge) {
               learner.set_buffer(std::make_shared<ForeignBuffer>(bridge));
             })
        .def("set_goal_reward", [](L& learner, const py::object& function) {
          learner.set_goal_reward(goal_rewards_of(function));
        });
  }
}

/// `make(envs, seed)` gives a learner that Python owns.
void check_agents(const py::function& make, py::handle observation, py::handle action,
                  std::int64_t steps, bool bootstraps) {
  const CheckLearnerOptions options{.steps = steps,
                                    .observation = Space::from_json(json_of(observation)),
                                    .action = Space::from_json(json_of(action)),
                                    .bootstraps = bootstraps};
  const py::gil_scoped_release released;
  check_learner(
      [&](const EnvSpec& spec, std::uint64_t seed) {
        const py::gil_scoped_acquire gil;
        const py::object learner = make(check_learner_envs(spec), seed);
        return std::shared_ptr<Learner>(shared(learner), learner.cast<Learner*>());
      },
      options);
}

}  // namespace

void bind_learners(py::module_& module) {
  py::class_<Policy>(module, "Policy")
      .def("describe", [](const Policy& policy) { return python_of(policy.describe()); })
      .def("clone", &Policy::clone)
      .def("act", [](Policy& policy, const Batch& batch, const std::vector<int>& rows,
                     bool deterministic, std::uint64_t seed) {
        for (const int row : rows) {
          if (row < 0 || row >= batch.rows() || !batch.must_act(row))
            fail("row {} is not to act", row);
        }
        Rng rng(seed);
        Actions actions(batch.spec());
        policy.act({.batch = batch, .rows = rows, .rng = rng, .deterministic = deterministic},
                   actions);
        return read_actions(batch, rows, actions);
      });
  py::class_<ForeignPolicy, Policy>(module, "ForeignPolicy").def(py::init<py::object>());
  py::class_<RandomPolicy, Policy>(module, "RandomPolicy").def(py::init());
  py::class_<tasks::RungRulePlayer, Policy>(module, "RungRulePlayer").def(py::init());
  py::class_<NeuralPolicy, Policy>(module, "NeuralPolicy")
      .def("parameters", [](const NeuralPolicy& policy) { return to_dict(policy.parameters()); })
      .def("recipe",
           [](const NeuralPolicy& policy, int agent) { return python_of(policy.recipe(agent)); })
      .def("embeddings", [](const NeuralPolicy& policy) { return to_array(policy.embeddings()); })
      .def_property_readonly("groups", [](const NeuralPolicy& policy) {
        return std::vector(policy.groups().begin(), policy.groups().end());
      });

  const py::class_<ActorCritic, NeuralPolicy> actor_critic(module, "ActorCritic");
  const py::class_<QPolicy, NeuralPolicy> q_policy(module, "QPolicy");
  const py::class_<SoftPolicy, NeuralPolicy> soft(module, "SoftPolicy");
  const py::class_<DeterministicPolicy, NeuralPolicy> deterministic(module, "DeterministicPolicy");

  py::class_<Learner>(module, "Learner")
      .def("act",
           [](Learner& learner, const Batch& batch) {
             std::vector<int> rows;
             const Actions* actions = updating(learner, [&] { return &learner.act(batch); });
             return read_actions(batch, acting_rows(batch, rows), *actions);
           })
      .def("observe",
           [](Learner& learner, const Batch& batch) {
             updating(learner, [&] { learner.observe(batch); });
           })
      .def("update_from",
           [](Learner& learner, const std::vector<Trajectory>& trajectories) {
             updating(learner, [&] { learner.update_from(trajectories); });
           })
      .def(
          "lineup", [](Learner& learner, Policy& policy) { return learner.seats().lineup(policy); },
          py::keep_alive<0, 2>())
      .def("copy_from", [](Learner& learner, Policy& other) { copy_policy(other, learner); })
      .def("set_parameters",
           [](Learner& learner, const py::dict& all) { set_parameters(learner, to_tensors(all)); })
      .def("load_layers",
           [](Learner& learner, const std::filesystem::path& path,
              const std::vector<std::string>& layers) { load_layers(path, learner, layers); })
      .def_property_readonly("histograms",
                             [](const Learner& learner) {
                               py::dict all;
                               for (const auto& [name, bins] : learner.histograms())
                                 all[py::str(name)] =
                                     py::make_tuple(bins.low, bins.high, bins.counts);
                               return all;
                             })
      .def_property_readonly("policy", &Learner::policy)
      .def("freeze", [](Learner& learner, int agent) { learner.seats().freeze(agent); })
      .def("assign",
           [](Learner& learner, int agent, const py::object& policy) {
             // Python owns the policy, and a game that ends while the GIL is released may drop it.
             learner.seats().assign(
                 agent, policy.is_none()
                            ? nullptr
                            : std::shared_ptr<Policy>(shared(policy), policy.cast<Policy*>()));
           })
      .def_property_readonly("is_first_rank", &Learner::is_first_rank)
      .def_property_readonly("is_pretraining", &Learner::is_pretraining)
      .def_property_readonly("steps", &Learner::steps)
      .def_property_readonly("updates", &Learner::updates)
      .def_property_readonly("metrics",
                             [](const Learner& learner) { return to_dict(learner.metrics()); })
      .def("describe", [](const Learner& learner) { return python_of(learner.describe()); });
  py::class_<ForeignLearner, Learner>(module, "ForeignLearner")
      .def(py::init<py::object, py::object>());
  module.attr("learners") = py::dict();
  [&]<class... L>(std::tuple<L...>* /*list*/) {
    (bind_learner<L>(module), ...);
  }(static_cast<BuiltInLearners*>(nullptr));
  bind_learner<OnPolicy>(module);
  module.def("check_learner", check_agents);

  module.def("kmeans", [](const Points& points, int k, std::uint64_t seed) {
    Rng rng(seed);
    const Clustering found = kmeans(view_of(points), k, rng);
    return std::pair(found.labels, found.inertia);
  });
  module.def("davies_bouldin", [](const Points& points, const std::vector<int>& labels) {
    return davies_bouldin(view_of(points), labels);
  });
}

}  // namespace canter::python
