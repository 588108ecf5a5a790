#include "canter/run/checkpoint.hpp"

#include "canter/policy/actor_critic.hpp"
#include "canter/policy/q_policy.hpp"

namespace canter {
namespace {

/// A description that passed its checksum can still be another program's, or a later Canter's.
template <class Read>
auto from_description(const SavedFile& file, Read read) {
  try {
    if (file.description.at("kind") == "demonstrations")
      fail<FileError>("the file holds demonstrations, not a policy");
    return read(file.description);
  } catch (const Json::exception& error) {
    fail<FileError>("the file does not describe what is needed: {}", error.what());
  }
}

/// A policy shaped like the one that gave this description, ready for its `persist`.
template <class P>
std::unique_ptr<Policy> rebuild(const Json& description, const NetworkFactory& factory) {
  Rng unused;
  return std::make_unique<P>(EnvSpec::from_json(description.at("env")),
                             from_json<typename P::Options>(description.at("options")), unused,
                             factory);
}

/// Refuses what would load without complaint and then mean something else.
void check_matches(const Json& saved, Learner& learner, const VecEnv* envs, bool whole) {
  const Json& theirs = saved.at("policy");
  const Json mine = learner.policy().describe();
  if (const auto type = theirs.value("type", "custom"); type != mine.value("type", "custom")) {
    fail("the other policy is of the type {}, not {}", type, mine.value("type", "custom"));
  }
  if (theirs.contains("env") && mine.contains("env")) {
    const EnvSpec spec = EnvSpec::from_json(theirs["env"]);
    const EnvSpec current = EnvSpec::from_json(mine["env"]);
    spec.check_fits(current);
    if (envs != nullptr) spec.check_fits(envs->spec());
    if (whole && spec.n_envs != current.n_envs) {
      fail("the checkpoint is of a run with {} environments, not {}", spec.n_envs, current.n_envs);
    }
  }
  if (theirs.contains("options") && mine.contains("options")) {
    for (const auto& then : theirs["options"].items()) {
      const Json& now = mine["options"].at(then.key());
      if (then.value() == now || then.key() == "log_std_init") continue;
      fail("the other policy has {} {}, not {}", then.key(), then.value().dump(), now.dump());
    }
  }
  const auto name = saved.at("learner").value("name", "another learner");
  if (whole && name != learner.describe().value("name", "another learner")) {
    fail("the checkpoint is of a run of {}", name);
  }
}

}  // namespace

SavedFile saved_run(Learner& learner, VecEnv* envs) {
  SavedFile file = learner.saved_policy();
  file.description["kind"] = "checkpoint";
  const Archive archive = Archive::saving(file.tensors);
  learner.persist(archive);
  if (envs == nullptr) return file;
  envs->persist(archive["envs"]);
  file.description["steps"] = envs->steps();
  return file;
}

Resumed resume(const SavedFile& file, Learner& learner, VecEnv* envs) {
  if (learner.ranks() != nullptr)
    fail("load a file first, and then distribute: every rank would play the same episodes");
  const bool whole = from_description(file, [&](const Json& description) {
    const bool is_checkpoint = description.at("kind") == "checkpoint";
    check_matches(description, learner, envs, is_checkpoint);
    return is_checkpoint;
  });
  const Archive saved = Archive::loading(file.tensors);
  const bool with_envs = envs != nullptr && !saved["envs"].names().empty();

  const SavedFile backup = saved_run(learner, with_envs ? envs : nullptr);
  bool exact = envs == nullptr;
  try {
    learner.persist(saved, whole);
    if (with_envs) exact = envs->persist(saved["envs"]);
  } catch (...) {
    learner.persist(Archive::loading(backup.tensors));
    if (with_envs) envs->persist(Archive::loading(backup.tensors)["envs"]);
    throw;
  }
  if (envs != nullptr && !with_envs) envs->abandon();
  if (!whole) return Resumed::policy_only;
  return exact ? Resumed::exactly : Resumed::new_episodes;
}

void copy_policy(Policy& from, Learner& to) {
  check_matches({{"policy", from.describe()}, {"learner", Json::object()}}, to, nullptr, false);
  NamedTensors state;
  from.persist(Archive::saving(state));
  const SavedFile backup = saved_run(to, nullptr);
  try {
    to.replace_policy(Archive::loading(state));
  } catch (...) {
    to.persist(Archive::loading(backup.tensors));
    throw;
  }
}

std::unique_ptr<Policy> load_like(const std::filesystem::path& path, Learner& learner) {
  const SavedFile file = read_safetensors(path);
  if (file.description.is_object() && file.description.value("kind", Json()) == "checkpoint")
    fail("'{}' holds a whole run, which a policy must not replace", path.string());
  try {
    from_description(file, [&](const Json& description) {
      check_matches(description, learner, nullptr, false);
    });
  } catch (const InvalidArgument& error) {
    fail("'{}' holds another kind of policy: {}", path.string(), error.what());
  }
  auto policy = learner.policy().clone();
  policy->persist(Archive::loading(file.tensors)["policy"]);
  return policy;
}

std::unique_ptr<Policy> load_policy(const std::filesystem::path& path,
                                    const NetworkFactory& factory) {
  const SavedFile file = read_safetensors(path);
  auto policy = from_description(file, [&](const Json& description) {
    const Json& saved = description.at("policy");
    if (saved.value("type", "") == ActorCritic::type) return rebuild<ActorCritic>(saved, factory);
    if (saved.value("type", "") == QPolicy::type) return rebuild<QPolicy>(saved, factory);
    fail<FileError>("'{}' holds no built-in policy: make its learner, and resume", path.string());
  });
  policy->persist(Archive::loading(file.tensors)["policy"]);
  return policy;
}

std::pair<EnvSpec, Json> saved_learner(const SavedFile& file, std::string_view name) {
  return from_description(file, [&](const Json& description) {
    const Json& learner = description.at("learner");
    if (const auto saver = learner.value("name", "another learner"); saver != name) {
      fail<FileError>("the file was saved by {}, not by {}", saver, name);
    }
    Json options = learner.at("options");
    if (description.at("kind") == "policy") {  // a new run may have other environments
      for (const Json& derived : learner.at("derived")) options.erase(derived.get<std::string>());
      options.update(description.at("policy").at("options"));
    }
    return std::pair(EnvSpec::from_json(description.at("policy").at("env")), options);
  });
}

}  // namespace canter
