#include "canter/run/monitors.hpp"

namespace canter {

KeepBest::KeepBest(const std::filesystem::path& path, VecEnv& envs, std::int64_t interval,
                   const EvaluateOptions& options)
    : path_(expand_home(path)), envs_(&envs), options_(checked(options)), timer_(interval) {}

void KeepBest::on_start(Run& run) {
  if (envs_ == &run.envs) fail("KeepBest needs environments other than training's");
  timer_.start(run.steps());
  prepare_to_write(path_);
  judged_at_ = -1;
  if (!best_ && std::filesystem::exists(path_))
    with_saved_policy(path_, run.learner, [&](Policy& saved) { best_ = score(saved); });
}

void KeepBest::on_pretraining(Run& run) {
  if (!run.learner.is_pretraining()) on_interval(run);
}

void KeepBest::on_step(Run& run) {
  if (timer_.rings(run.steps())) on_interval(run);
}

void KeepBest::on_end(Run& run) {
  if (judged_at_ != run.steps()) on_interval(run);
}

void KeepBest::on_interval(Run& run) {
  judged_at_ = run.steps();
  latest_ = score(run.learner.policy());
  if (best_ && *latest_ < *best_) return;
  save(run, path_);
  best_ = latest_;
}

double KeepBest::score(Policy& policy) {
  if (!opponent_ && needs_opponent(envs_->spec())) opponent_ = std::make_shared<RandomPolicy>();
  if (!opponent_) return evaluate(policy, *envs_, options_).mean;
  return match(policy, *opponent_, *envs_, options_).points() / options_.episodes;
}

std::filesystem::path prepared_path(const std::filesystem::path& pattern, std::int64_t steps) {
  constexpr std::string_view mark = "{steps}";
  std::string path = to_utf8(pattern);
  for (auto at = path.find(mark); at != std::string::npos; at = path.find(mark))
    path.replace(at, mark.size(), std::to_string(steps));
  if (path.find("{steps") != std::string::npos)
    fail("'{}' can hold only a plain {}", to_utf8(pattern), mark);
  prepare_to_write(from_utf8(path));
  return from_utf8(path);
}

void Checkpoints::on_start(Run& run) {
  prepared_path(path_, run.steps());
  written_at_.reset();
  timer_.start(run.steps());
  pretraining_timer_.start(run.learner.updates());
}

void Checkpoints::on_pretraining(Run& run) {
  if (pretraining_timer_.rings(run.learner.updates())) on_interval(run);
}

void Checkpoints::on_step(Run& run) {
  if (timer_.rings(run.steps())) on_interval(run);
}

void Checkpoints::on_end(Run& run) {
  if (written_at_ != progress_of(run)) on_interval(run);
}

void Checkpoints::on_interval(Run& run) {
  save(run, prepared_path(path_, run.steps()));
  written_at_ = progress_of(run);
}

void Checkpoints::save(Run& run, const std::filesystem::path& path) {
  checkpoint(path, run.learner, run.envs);
}

Checkpoints::Progress Checkpoints::progress_of(Run& run) {
  return {run.steps(), run.learner.updates(), run.learner.clock().surplus};
}

void Videos::on_start(Run& run) {
  if (envs_ == &run.envs) fail("Videos needs environments other than training's");
  check_draws();
  timer_.start(run.envs.episodes().count());
}

void Videos::on_step(Run& run) {
  const std::int64_t episodes = run.envs.episodes().count();
  if (timer_.rings(episodes)) make_video(run, /*seed=*/episodes);
}

void Videos::check_draws() {
  envs_->batch();
  picture_of(*envs_);
}

void Videos::make_video(Run& run, std::int64_t seed) {
  write_(run, film(run.learner.policy(), *envs_, {.seed = seed}));
}

}  // namespace canter
