// Files between systems. "save FOLDER NAME" trains and leaves a checkpoint there, and "open FOLDER"
// plays and resumes each that it finds.

#include <canter/canter.hpp>

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  // The folder's name is in here, since Windows would give it to main in a code page.
  const std::filesystem::path folder =
      std::filesystem::path(words.at(1)) / u8"caf\u00E9 \u5B66\u7FD2";
  auto envs = canter::vectorize<canter::tasks::CartPole>(8);
  if (words[0] == "save") {
    canter::PPO ppo(envs.spec(), {.n_steps = 32, .gamma = 0.98F});
    canter::train(ppo, envs, {.steps = 30'000});
    canter::checkpoint(folder / words.at(2), ppo, envs);
    return 0;
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    canter::Resumed how{};
    auto ppo = canter::load<canter::PPO>(entry.path(), envs, {.resumed = &how});
    canter::train(ppo, envs, {.steps = 256});
    const double mean = canter::evaluate(ppo.policy(), envs, {.episodes = 8}).mean;
    fmt::print("the file from {} scores {}\n", canter::to_utf8(entry.path().filename()), mean);
    if (how != canter::Resumed::exactly || mean < 150) return 1;
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
