#include "canter/learn/learner.hpp"

namespace canter {

SavedFile Learner::saved_policy() {
  SavedFile file{.description = {{"kind", "policy"},
                                 {"learner", describe()},
                                 {"policy", policy().describe()},
                                 {"steps", steps()},
                                 {"updates", updates()}},
                 .tensors = {},
                 .warn = warn_};
  policy().persist(Archive::saving(file.tensors)["policy"]);
  if (file.tensors.empty())
    fail(
        "the policy has no state to save: give it persist in C++, or save_state and load_state in "
        "Python");
  return file;
}

/// Rank 0 never waits, so that it may also save alone.
void Learner::write(const std::filesystem::path& path, const SavedFile& file) {
  if (ranks() == nullptr) return write_safetensors(path, file);
  const auto kind = file.description.at("kind").get<std::string>();
  const std::string moment =
      fmt::format("{} {} {} {}", clock_.job, clock_.calls, steps(), updates());
  if (saves_.first != moment) saves_ = {moment, 0};
  const std::string event = fmt::format("{} {}", moment, saves_.second++);
  if (is_first_rank()) {
    try {
      write_safetensors(path, file);
    } catch (...) {
      ranks()->announce(event);
      throw;
    }
    return ranks()->announce(event);
  }
  ranks()->wait_for(event);
  if (kind == "checkpoint") write_safetensors(path_of_rank(path, ranks()->rank()), file);
}

void Learner::persist(const Archive& archive, bool whole) {
  policy().persist(archive["policy"]);
  if (archive.is_loading()) {
    clock_.restart();
    updates_ = resumed_rank_ = 0;
    metrics_.clear();
    histograms_.clear();
    on_policy_replaced();
    on_new_run();
  }
  if (!whole) return;
  const Archive run = archive["learner"];
  clock_.persist(run);
  run.count("updates", updates_);
  run("metrics", metrics_);
  int rank = ranks() != nullptr ? ranks()->rank() : 0;
  run.optional("rank", archive.is_loading() ? resumed_rank_ : rank);
  persist_training(run["state"]);
}

std::filesystem::path path_of_rank(const std::filesystem::path& path, int rank) {
  if (rank == 0) return path;
  std::filesystem::path own = path;
  own.replace_extension() += fmt::format(".rank{}", rank);
  return own += path.extension();
}

Json Learner::describe() const { return Json::object(); }

void Learner::replace_policy(const Archive& state) {
  policy().persist(state);
  on_policy_replaced();
}

void Learner::warn(const std::string& message) const {
  if (warn_) warn_(message);
}

NamedNumbers& Learner::record_update() {
  ++updates_;
  return metrics_;
}

Histogram& Learner::histogram(std::string_view name) {
  const auto found = histograms_.find(name);
  return found != histograms_.end() ? found->second : histograms_[std::string(name)];
}

void Learner::fail_in_background() { fail("only a built-in learner can learn in the background"); }

}  // namespace canter
