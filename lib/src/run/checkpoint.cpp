#include "canter/run/checkpoint.hpp"

#include "canter/core/paths.hpp"
#include "canter/learn/learner_options.hpp"
#include "canter/policy/actor_critic.hpp"
#include "canter/policy/q_actor_critic.hpp"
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
  return made_for_loading(factory, [&](const NetworkFactory& blank) {
    return std::make_unique<P>(EnvSpec::from_json(description.at("env")),
                               from_json<typename P::Options>(description.at("options")), unused,
                               blank);
  });
}

/// These say only how a policy starts. A loaded one has the weights and the units of its file.
bool is_initial(std::string_view option) {
  return option == "log_std_init" || option == "fit_ranges" || option == "normalize_actions" ||
         option == "normalize_rewards";
}

/// A checkpoint's state has its meaning only under the same choice of these.
void check_same_run(const Json& theirs, const Json& mine) {
  const auto name = theirs.value("name", "another learner");
  if (name != mine.value("name", "another learner")) fail("the checkpoint is of a run of {}", name);
  for (const std::string option : {"optimizer", "sharing_target", "sharing_standardize"}) {
    const Json::json_pointer path("/options/" + option);
    if (theirs.contains(path) && mine.contains(path) && theirs[path] != mine[path])
      fail("the checkpoint is of a run with {} {}, not {}", option, theirs[path].dump(),
           mine[path].dump());
  }
}

/// Refuses what would load without complaint and then mean something else.
void check_matches(const Json& saved, Learner& learner, const EnvSpec* world, bool whole) {
  const Json& theirs = saved.at("policy");
  const Json mine = learner.policy().describe();
  if (const auto type = theirs.value("type", "custom"); type != mine.value("type", "custom")) {
    fail("the other policy is of the type {}, not {}", type, mine.value("type", "custom"));
  }
  if (theirs.contains("env") && mine.contains("env")) {
    const EnvSpec spec = EnvSpec::from_json(theirs["env"]);
    const EnvSpec current = EnvSpec::from_json(mine["env"]);
    spec.check_fits(current);
    if (world != nullptr) spec.check_fits(*world);
  }
  if (theirs.contains("options") && mine.contains("options")) {
    for (const auto& then : theirs["options"].items()) {
      const Json& now = mine["options"].at(then.key());
      if (then.value() == now || is_initial(then.key()) || may_change_in_a_policy(then.key()))
        continue;
      fail("the other policy has {} {}, not {}", then.key(), then.value().dump(), now.dump());
    }
  }
  if (whole) check_same_run(saved.at("learner"), learner.describe());
}

/// Calls `change`. If that throws, puts back all that `persist` saves.
template <class Persist, class Change>
void or_undo(const Persist& persist, const Change& change) {
  NamedTensors backup;
  persist(Archive::saving(backup));
  try {
    change();
  } catch (...) {
    persist(Archive::loading(backup));
    throw;
  }
}

/// What a learner plays in: a VecEnv, a caller's own Batch, or with no spec nothing.
struct World {
  const EnvSpec* spec = nullptr;
  std::string_view name{};
  std::function<bool(const Archive&)> persist{};  ///< returns whether that was all of it

  bool is_in(const SavedFile& file) const {
    const std::string rows =
        fmt::format("{}/{}", name, name == "envs" ? "episodes/returns" : "flags");
    const auto saved = file.tensors.find(rows);
    return spec != nullptr && saved != file.tensors.end() && saved->second.rows() == spec->rows();
  }
};

Resumed restore(const SavedFile& file, Learner& learner, const World& world) {
  if (learner.ranks() != nullptr)
    fail("load a file first, and then distribute: every rank would play the same episodes");
  const bool whole = from_description(file, [&](const Json& description) {
    const bool is_checkpoint = description.at("kind") == "checkpoint";
    check_matches(description, learner, world.spec, is_checkpoint);
    return is_checkpoint;
  });
  const auto persist = [&, with_world = world.is_in(file)](const Archive& archive,
                                                           bool all = true) {
    learner.persist(archive, all);
    return with_world && world.persist(archive[world.name]);
  };
  bool exact = false;
  or_undo(persist, [&] { exact = persist(Archive::loading(file.tensors), whole); });
  learner.clock().forget_batch();
  if (!whole) return Resumed::policy_only;
  return exact ? Resumed::exactly : Resumed::new_episodes;
}

}  // namespace

SavedFile saved_run(Learner& learner, VecEnv* envs) {
  SavedFile file = learner.saved_policy();
  file.description["kind"] = "checkpoint";
  const Archive archive = Archive::saving(file.tensors);
  learner.persist(archive);
  if (envs != nullptr) envs->persist(archive["envs"]);
  return file;
}

void checkpoint(const std::filesystem::path& path, Learner& learner, Batch& batch) {
  SavedFile file = saved_run(learner, nullptr);
  batch.persist(Archive::saving(file.tensors)["batch"]);
  learner.write(path, file);
}

Resumed resume(const SavedFile& file, Learner& learner, VecEnv* envs) {
  if (envs == nullptr) return restore(file, learner, {});
  const World world{.spec = &envs->spec(), .name = "envs", .persist = [&](const Archive& archive) {
                      return envs->persist(archive);
                    }};
  const Resumed how = restore(file, learner, world);
  world.is_in(file) ? envs->claim() : envs->start_run(learner.steps());
  learner.clock().stand_at(envs->last_batch());
  return how;
}

Resumed resume(const std::filesystem::path& path, Learner& learner, Batch& batch) {
  const World world{.spec = &batch.spec(), .name = "batch", .persist = [&](const Archive& archive) {
                      batch.persist(archive);
                      return true;
                    }};
  const Resumed how = restore(read_safetensors(path), learner, world);
  batch.renew_origin();
  if (how == Resumed::exactly) learner.clock().stand_at(batch);
  return how;
}

std::filesystem::path checkpoint_of_rank(const std::filesystem::path& path, int rank) {
  auto own = path_of_rank(expand_home(path), rank);
  if (rank == 0 || !std::filesystem::exists(own)) return path;
  const auto moment = [](const std::filesystem::path& of) {
    SavedFile file = read_safetensors(of);
    std::erase_if(file.tensors, [](const auto& entry) {
      return !entry.first.starts_with("policy/networks/") && entry.first != "learner/steps" &&
             entry.first != "learner/updates";
    });
    return std::move(file.tensors);
  };
  return moment(own) == moment(path) ? own : path;
}

void copy_policy(Policy& from, Learner& to) {
  check_matches({{"policy", from.describe()}, {"learner", Json::object()}}, to, nullptr, false);
  NamedTensors state;
  from.persist(Archive::saving(state));
  or_undo([&](const Archive& archive) { to.persist(archive); },
          [&] { to.replace_policy(Archive::loading(state)); });
}

void with_saved_policy(const std::filesystem::path& path, Learner& learner,
                       const std::function<void(Policy&)>& use) {
  const SavedFile file = read_safetensors(path);
  if (file.description.is_object() && file.description.value("kind", Json()) == "checkpoint")
    fail("'{}' holds a whole run, which a policy must not replace", to_utf8(path));
  try {
    from_description(file, [&](const Json& description) {
      check_matches(description, learner, nullptr, false);
    });
  } catch (const InvalidArgument& error) {
    fail("'{}' holds another kind of policy: {}", to_utf8(path), error.what());
  }
  const bool is_built_in = learner.policy().as_neural() != nullptr;
  const std::unique_ptr<Policy> copy = is_built_in ? learner.policy().clone() : nullptr;
  Policy& policy = is_built_in ? *copy : learner.policy();
  NamedTensors own;
  policy.persist(Archive::saving(own));
  or_undo([&](const Archive& archive) { policy.persist(archive); },
          [&] {
            policy.persist(Archive::loading(file.tensors)["policy"]);
            use(policy);
          });
  policy.persist(Archive::loading(own));
}

std::unique_ptr<Policy> load_policy(const std::filesystem::path& path,
                                    const NetworkFactory& factory) {
  const SavedFile file = read_safetensors(path);
  auto policy = from_description(file, [&](const Json& description) {
    const Json& saved = description.at("policy");
    const std::string type = saved.value("type", "");
    if (type == ActorCritic::type) return rebuild<ActorCritic>(saved, factory);
    if (type == QPolicy::type) return rebuild<QPolicy>(saved, factory);
    if (type == SoftPolicy::type) return rebuild<SoftPolicy>(saved, factory);
    if (type == DeterministicPolicy::type) return rebuild<DeterministicPolicy>(saved, factory);
    fail<FileError>("'{}' holds no built-in policy: make its learner, and resume", to_utf8(path));
  });
  policy->persist(Archive::loading(file.tensors)["policy"]);
  return policy;
}

bool is_built_in(const SavedFile& file) {
  return from_description(
      file, [](const Json& description) { return description.at("learner").contains("given"); });
}

std::pair<EnvSpec, Json> saved_learner(const SavedFile& file, std::string_view name,
                                       const Json& changes) {
  return from_description(file, [&](const Json& description) {
    const Json& learner = description.at("learner");
    if (const auto saver = learner.value("name", "another learner"); saver != name) {
      fail<FileError>("the file was saved by {}, not by {}", saver, name);
    }
    if (!learner.contains("given"))
      fail<FileError>(
          "the file was saved by a learner that is not built in, though it is named {}: make that "
          "learner, and resume",
          name);
    Json options = learner.at("given");
    const Json networks = description.at("policy").value("options", Json::object());
    for (const auto& item : networks.items()) {
      if (options.contains(item.key())) options[item.key()] = item.value();
    }
    check_changes(learner.at("options"), changes, networks, description.at("kind") == "checkpoint");
    return std::pair(EnvSpec::from_json(description.at("policy").at("env")),
                     with_changes(options, changes));
  });
}

}  // namespace canter
