// Trains A2C to race a kart from pixels, keeps the best policy, and films it as it learns.

#include <canter/canter.hpp>
#include <canter/torch/factory.hpp>

#include <thread>

#include "command_line.hpp"
#include "kart_pictures.hpp"

namespace {

using canter::tasks::Kart;

/// One frame shows all that steering needs, so this has no memory and learns in a minute.
canter::A2COptions quick() {
  return {.learning_rate = 5e-4,
          .n_steps = 8,
          .gamma = 0.95F,
          .optimizer = canter::OptimizerKind::adam,
          .hidden = {128},
          .conv = {{.channels = 16, .kernel = 8, .stride = 4},
                   {.channels = 32, .kernel = 4, .stride = 2}},
          .center_images = true};
}

}  // namespace

int main(int argc, char** argv) try {
  canter::A2COptions options = quick();
  std::int64_t steps = 100'000;
  std::int64_t video_interval = 100;
  int episodes = 20;
  bool watch = false;
  std::string device = "cpu";
  std::string level = "episodes";
  std::filesystem::path folder = "kart";
  std::filesystem::path log_file;
  CommandLine app("Trains A2C to race from pixels.");
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_option("--device", device, "A GPU to train on through libtorch, such as cuda");
  app.add_option("--episodes", episodes, "Episodes in each evaluation");
  app.add_option("--output", folder,
                 "The folder for best.safetensors, videos and TensorBoard events");
  app.add_option("--video-interval", video_interval, "Episodes between videos");
  app.add_option("--log-level", level, "episodes, updates or histograms");
  app.add_option("--log-file", log_file, "Logs there, and not to the terminal");
  app.add_flag("--watch", watch, "Shows the first kart live, at 60 frames a second");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  const bool is_reference = options.memory_over == canter::MemoryOver::frames;
  const auto make_envs = [&](int count) {
    return canter::vectorize_wrapped<Kart>(
        count,
        {.frame_stack = is_reference ? std::optional(16) : std::nullopt,
         .noop_start = Kart::countdown},
        {.seed = options.seed});
  };
  auto envs = make_envs(is_reference ? 1 : 16);
  auto trials = make_envs(std::clamp(episodes, 1, 20));
  auto studio = make_envs(1);
  const auto engine =
      device == "cpu" ? canter::native_factory() : canter::libtorch::factory(device);
  canter::A2C a2c(envs.spec(), options, engine);
  app.resume(a2c, &envs);

  std::filesystem::create_directories(folder);
  canter::KeepBest best(folder / "best.safetensors", trials, 25'000, {.episodes = episodes});
  canter::Videos videos(studio, video_interval,
                        [&](const canter::Run& run, const canter::Tensor& frames) {
                          write_gif(folder / fmt::format("{}.gif", run.steps()), frames);
                        });
  const auto chosen = canter::OptionCodec<canter::LogLevel>::read(level, canter::any_value);
  canter::TextLog log =
      log_file.empty() ? canter::TextLog(chosen) : canter::TextLog(chosen, log_file);
  canter::Every live(1, [&](canter::Run& run) {
    if (!watch) return;
    draw_in_terminal(run.envs.render(0));
    std::this_thread::sleep_for(std::chrono::milliseconds(16));
  });
  app.train(a2c, envs, steps, best, videos, log, live,
            canter::TensorBoardLog(folder / "events", 1000));

  const auto policy = canter::load_policy(folder / "best.safetensors", engine);
  const auto result = canter::evaluate(*policy, trials, {.episodes = episodes, .seed = 1});
  const auto laps = std::ranges::count(result.episodes, 1.0, [](const canter::Episode& episode) {
    return episode.info.find("finished");
  });
  fmt::print("The best policy finishes {} of {} laps, with a mean return of {:.0f}.\n", laps,
             episodes, result.mean);
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
