#pragma once

#include <filesystem>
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
  new_episodes,  ///< the learner does, but the environments had no state to restore
  policy_only,   ///< the file held a policy, from which a new run starts
};

/// The whole run as a file's contents. `envs` may be null.
SavedFile saved_run(Learner& learner, VecEnv* envs);
/// Restores a learner that was made with the same spaces and networks, and `envs` unless null.
/// If it throws, neither has changed.
Resumed resume(const SavedFile& file, Learner& learner, VecEnv* envs);

/// Saves all that the run depends on, atomically. Of several processes, only rank 0 does.
inline void checkpoint(const std::filesystem::path& path, Learner& learner, VecEnv& envs) {
  if (learner.is_first_rank()) write_safetensors(path, saved_run(learner, &envs));
}
/// For a caller who owns the loop, and saves the world's state itself.
inline void checkpoint(const std::filesystem::path& path, Learner& learner) {
  if (learner.is_first_rank()) write_safetensors(path, saved_run(learner, nullptr));
}

inline Resumed resume(const std::filesystem::path& path, Learner& learner, VecEnv& envs) {
  return resume(read_safetensors(path), learner, &envs);
}
inline Resumed resume(const std::filesystem::path& path, Learner& learner) {
  return resume(read_safetensors(path), learner, nullptr);
}

/// Gives a learner the weights and normalisers of a policy with the same spaces and networks. Its
/// counts, schedules and pool stand, and its optimisers and rollout start afresh.
void copy_policy(Policy& from, Learner& to);

/// Copies some layers of a saved policy into a built-in learner's, as `copy_policy` does the whole.
/// A layer is chosen by the start of its name, such as "conv" or "hidden.0". The file may be
/// another algorithm's, with other actions. Returns how many tensors were copied.
int load_layers(const std::filesystem::path& path, Learner& learner,
                std::span<const std::string> layers);

/// A clone of the learner's policy, with the state of the one in a policy file.
std::unique_ptr<Policy> load_like(const std::filesystem::path& path, Learner& learner);

/// The built-in policy in a policy file or a checkpoint, to play or to evaluate.
std::unique_ptr<Policy> load_policy(const std::filesystem::path& path,
                                    const NetworkFactory& factory = dense_factory());

/// The spec and the options of the built-in learner that saved `file`, which must be named `name`.
std::pair<EnvSpec, Json> saved_learner(const SavedFile& file, std::string_view name);

/// A learner with the options and the state in a file, and `envs`, unless null, as they were.
/// `resumed`, unless null, is told how much of the run came back.
template <std::derived_from<Learner> L>
L load(const std::filesystem::path& path, VecEnv* envs = nullptr,
       const NetworkFactory& factory = dense_factory(), Resumed* resumed = nullptr) {
  const SavedFile file = read_safetensors(path);
  auto [spec, options] = saved_learner(file, L::name);
  if (envs != nullptr) spec.n_envs = envs->spec().n_envs;
  L learner(spec, from_json<typename L::Options>(options), factory);
  const Resumed how = resume(file, learner, envs);
  if (resumed != nullptr) *resumed = how;
  return learner;
}

}  // namespace canter
