#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "canter/core/options.hpp"
#include "canter/core/safetensors.hpp"
#include "canter/env/vec_env.hpp"
#include "canter/learn/learner.hpp"
#include "canter/nn/dense.hpp"

namespace canter {

/// How much of a run a file brought back.
enum class Resumed : std::uint8_t {
  exactly,       ///< it goes on as if it had never stopped
  new_episodes,  ///< the learner does, but with no state of its environments
  policy_only,   ///< the file held a policy, from which a new run starts
};

/// The whole run as a file's contents. `envs` may be null.
SavedFile saved_run(Learner& learner, VecEnv* envs);
/// Restores a learner that was made with the same spaces and networks, and `envs` unless null.
/// If it throws, neither has changed. With another number of environments, episodes start afresh.
Resumed resume(const SavedFile& file, Learner& learner, VecEnv* envs);

/// Saves all that the run depends on, atomically. Of several processes, each saves its own.
inline void checkpoint(const std::filesystem::path& path, Learner& learner, VecEnv& envs) {
  learner.write(path, saved_run(learner, &envs));
}
/// For a caller who owns the loop: call it after `observe`, and save the world's state yourself.
void checkpoint(const std::filesystem::path& path, Learner& learner, Batch& batch);
/// The learner alone, which will go on with new episodes.
inline void checkpoint(const std::filesystem::path& path, Learner& learner) {
  learner.write(path, saved_run(learner, nullptr));
}

inline Resumed resume(const std::filesystem::path& path, Learner& learner, VecEnv& envs) {
  return resume(read_safetensors(path), learner, &envs);
}
/// Unless it resumes exactly, `restart` the batch and begin new episodes.
Resumed resume(const std::filesystem::path& path, Learner& learner, Batch& batch);
inline Resumed resume(const std::filesystem::path& path, Learner& learner) {
  return resume(read_safetensors(path), learner, nullptr);
}

/// What a rank is to resume: its own file of the same save as `path`, or else that one.
std::filesystem::path checkpoint_of_rank(const std::filesystem::path& path, int rank);

/// Gives a learner the weights and normalisers of a policy with the same spaces and networks. Its
/// counts, schedules and pool stand, and its optimisers and rollout start afresh.
void copy_policy(Policy& from, Learner& to);

/// Copies some layers of a saved policy into a built-in learner's, as `copy_policy` does the whole.
/// A layer is chosen by the start of its name, such as "conv" or "hidden.0". The file may be
/// another algorithm's, with other actions. Returns how many tensors were copied.
int load_layers(const std::filesystem::path& path, Learner& learner,
                const std::vector<std::string>& layers);

/// Calls `use` with the policy in a policy file, which must be of the learner's kind. A built-in
/// one is a clone. Any other is the learner's own, which then gets its state back.
void with_saved_policy(const std::filesystem::path& path, Learner& learner,
                       const std::function<void(Policy&)>& use);

/// The built-in policy in a policy file or a checkpoint, to play or to evaluate.
std::unique_ptr<Policy> load_policy(const std::filesystem::path& path,
                                    const NetworkFactory& factory = native_factory());

/// Whether a built-in learner saved it, and not another that has the name of one.
bool is_built_in(const SavedFile& file);

/// The spec of the built-in learner that saved `file`, which must be named `name`, and the options
/// that it was given, with any `changes` that the file leaves room for. The rest are worked out
/// again.
std::pair<EnvSpec, Json> saved_learner(const SavedFile& file, std::string_view name,
                                       const Json& changes = Json::object());

/// Calls `make` with a factory that spends no time on initial weights, for a caller who loads them.
template <class Make>
auto made_for_loading(const NetworkFactory& factory, Make make) {
  const auto is_loading = std::make_shared<bool>(true);  // the policy may keep the factory
  auto made = make([factory, is_loading](NetworkSpec spec, Rng& rng) {
    spec.is_for_loading = *is_loading;
    return factory ? factory(spec, rng) : nullptr;
  });
  *is_loading = false;
  return made;
}

struct LoadOptions {
  NetworkFactory factory = native_factory();
  Resumed* resumed = nullptr;     ///< unless null, it is told how much of the run came back
  Json changes = Json::object();  ///< to how it trains, such as {{"learning_rate", 1e-4}}
};

namespace detail {

template <std::derived_from<Learner> L>
L load(const std::filesystem::path& path, VecEnv* envs, const LoadOptions& with) {
  const SavedFile file = read_safetensors(path);
  auto [spec, options] = saved_learner(file, L::name, with.changes);
  if (envs != nullptr) spec.n_envs = envs->spec().n_envs;
  const auto chosen = from_json<typename L::Options>(options);
  L learner = made_for_loading(
      with.factory, [&](const NetworkFactory& factory) { return L(spec, chosen, factory); });
  const Resumed how = resume(file, learner, envs);
  if (with.resumed != nullptr) *with.resumed = how;
  return learner;
}

}  // namespace detail

/// A built-in learner with the options and the state in a file, and `envs` as they were.
template <std::derived_from<Learner> L>
L load(const std::filesystem::path& path, VecEnv& envs, const LoadOptions& options = {}) {
  return detail::load<L>(path, &envs, options);
}
template <std::derived_from<Learner> L>
L load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load<L>(path, nullptr, options);
}

}  // namespace canter
