// MuJoCo through its own C API: SAC swings up a pendulum whose motor is too weak to lift it.

#include <canter/canter.hpp>
#include <mujoco/mujoco.h>

#include "command_line.hpp"

constexpr const char* model_xml = R"(
<mujoco>
  <option timestep="0.01"/>
  <worldbody>
    <body>
      <joint name="hinge" axis="0 1 0" damping="0.02"/>
      <geom type="capsule" fromto="0 0 0 0 0 -1" size="0.03" mass="1"/>
    </body>
  </worldbody>
  <actuator><motor joint="hinge" ctrlrange="-2 2"/></actuator>
</mujoco>)";

using Model = std::shared_ptr<const mjModel>;

Model compile(const char* xml) {
  std::array<char, 512> error{};
  const std::unique_ptr<mjSpec, void (*)(mjSpec*)> spec(
      mj_parseXMLString(xml, nullptr, error.data(), error.size()), mj_deleteSpec);
  if (!spec) canter::fail("MuJoCo cannot read the model: {}", error.data());
  mjModel* model = mj_compile(spec.get(), nullptr);
  if (model == nullptr)
    canter::fail("MuJoCo cannot compile the model: {}", mjs_getError(spec.get()));
  return {model, mj_deleteModel};
}

/// Environments share the model, and each has its own data.
class SwingUp final : public canter::Env {
 public:
  explicit SwingUp(const Model& model)
      : Env({.observation = canter::Space::box(-canter::unbounded, canter::unbounded, {3}),
             .action = canter::Space::box(static_cast<float>(model->actuator_ctrlrange[0]),
                                          static_cast<float>(model->actuator_ctrlrange[1]), {1}),
             .max_steps = 200}),
        model_(model),
        data_(mj_makeData(model.get()), mj_deleteData) {}

  void reset() override {
    mj_resetData(model_.get(), data_.get());
    data_->qpos[0] = rng().uniform(-mjPI, mjPI);
  }

  canter::Outcome step(canter::Action action) override {
    data_->ctrl[0] = action[0];
    for (int i = 0; i < 5; ++i) mj_step(model_.get(), data_.get());
    return {.reward = -std::cos(data_->qpos[0])};  // the height of its tip
  }

  void observe(canter::ObservationWriter out) const override {
    out.set({std::cos(data_->qpos[0]), std::sin(data_->qpos[0]), data_->qvel[0]});
  }

 private:
  Model model_;
  std::unique_ptr<mjData, void (*)(mjData*)> data_;
};

int main(int argc, char** argv) try {
  canter::SACOptions options{.hidden = {64, 64}};
  std::int64_t steps = 20'000;
  CommandLine app("Swings up a pendulum that MuJoCo simulates.");
  app.add_option("--steps", steps, "Steps to train for");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  auto envs = canter::vectorize<SwingUp>(1, {.seed = options.seed}, compile(model_xml));
  canter::SAC sac(envs.spec(), options);
  app.resume(sac, &envs);
  app.train(sac, envs, steps, canter::ProgressBar());
  fmt::print("mean height of the tip, from -1 to 1: {:.2f}\n",
             canter::evaluate(sac.policy(), envs).mean / 200);
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
