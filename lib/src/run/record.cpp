#include "canter/run/record.hpp"

namespace canter {

namespace detail {

std::vector<Trajectory> record(Policy& policy, VecEnv& envs, RecordOptions options,
                               const std::function<void()>& heartbeat, bool keeps_samples,
                               double slip_rate) {
  struct Scribe final : Policy, Spectator {
    Scribe(Policy& of, const EnvSpec& spec)
        : player(&of), samples(spec), random(spec), recorder(spec) {}

    void act(const Decisions& decisions, Actions& actions) override {
      sampler != nullptr ? sampler->act(decisions, actions, &samples)
                         : player->act(decisions, actions);
      slipping.clear();
      for (const int row : decisions.rows) {
        if (slip_rate > 0 && decisions.rng.uniform() < slip_rate) slip(decisions, row, actions);
      }
    }
    /// A random action that is the player's own is no slip.
    void slip(const Decisions& decisions, int row, Actions& actions) {
      RandomPolicy().act({.batch = decisions.batch, .rows = {&row, 1}, .rng = decisions.rng},
                         random);
      bool differs = false;
      for (Index i = 0; i < actions[row].size(); ++i) {
        differs = differs || actions[row][i] != random[row][i];
        actions.set_number(row, i, random[row][i]);
      }
      if (differs) slipping.push_back(row);
    }
    void on_act(const Batch& batch, const Actions& actions) override {
      recorder.on_act(batch, sampler != nullptr ? samples : actions);
      for (const int row : slipping) recorder.mark_slip(row);
    }
    void on_step(const Batch& batch) override { recorder.on_step(batch); }
    void on_episode(const Episode& episode, bool counts) override {
      std::vector<Trajectory> ended = recorder.take(episode.env);
      if (counts) std::ranges::move(ended, std::back_inserter(kept));
    }

    Policy* player;
    ActorCritic* sampler = nullptr;
    Actions samples;
    Actions random;
    Recorder recorder;
    std::vector<Trajectory> kept;
    double slip_rate = 0;
    std::vector<int> slipping;
  } scribe(policy, envs.spec());
  if (std::isnan(slip_rate) || slip_rate < 0 || slip_rate >= 1)
    fail("slip_rate must be at least 0 and below 1, not {}", slip_rate);
  scribe.slip_rate = slip_rate;
  ActorCritic* actor = policy.as_actor_critic();
  if (keeps_samples && !options.deterministic) scribe.sampler = actor;

  options.seed = static_cast<std::int64_t>(Rng(checked(options).seed, 1)() >> 1U);
  evaluate(scribe, envs, narrow<EvaluateOptions>(options), heartbeat, &scribe);
  for (Trajectory& trajectory : scribe.kept) {
    if (heartbeat) heartbeat();
    if (actor != nullptr && slip_rate == 0) trajectory.log_probs = actor->log_probs(trajectory);
  }
  return std::move(scribe.kept);
}

}  // namespace detail

std::vector<Trajectory> record(Policy& policy, VecEnv& envs, RecordOptions options,
                               const std::function<void()>& heartbeat) {
  return detail::record(policy, envs, options, heartbeat, /*keeps_samples=*/true);
}

Tensor picture_of(const VecEnv& envs) {
  Tensor picture = envs.render(0);
  if (picture.dtype() == DType::uint8 && picture.shape().size() == 3 && picture.shape()[2] == 3)
    return picture;
  fail(
      "the environment draws no RGB pictures. The kart does; a Python one needs "
      "render_mode=\"rgb_array\", and one in C++ its own `render`");
}

Tensor film(Policy& policy, VecEnv& envs, EvaluateOptions options,
            const std::function<void()>& heartbeat, Index max_frames) {
  struct Camera final : Spectator {
    Camera(VecEnv& at, Index most) : envs(&at), max_frames(most) {}
    void on_act(const Batch& /*batch*/, const Actions& /*actions*/) override {
      if (frames.rows() >= max_frames) return;
      const Tensor picture = picture_of(*envs);
      Shape shape = picture.shape();
      shape.insert(shape.begin(), 0);
      if (frames.rows() == 0) frames = Tensor(DType::uint8, shape);
      if (picture.size() != frames.width()) fail("the environment's pictures change in size");
      frames.resize(frames.rows() + 1);
      std::ranges::copy(picture.values<std::uint8_t>(),
                        frames.row<std::uint8_t>(frames.rows() - 1).begin());
    }
    VecEnv* envs;
    Index max_frames;
    Tensor frames;
  } camera(envs, max_frames);
  options.episodes = 1;
  evaluate(policy, envs, options, heartbeat, &camera);
  return std::move(camera.frames);
}

}  // namespace canter
