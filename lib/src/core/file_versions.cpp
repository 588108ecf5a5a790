#include "core/file_versions.hpp"

#include <cmath>
#include <limits>

// Format 1 in the terms of format 2. What it lacks and this does not add takes its default.

namespace canter {
namespace {
namespace format_1 {

const std::string state = "learner/state/";

/// Of each name that starts with `from`.
void rename(NamedTensors& tensors, const std::string& from, const std::string& to) {
  NamedTensors moved;
  for (auto entry = tensors.lower_bound(from);
       entry != tensors.end() && entry->first.starts_with(from);) {
    auto node = tensors.extract(entry++);
    node.key().replace(0, from.size(), to);
    moved.insert(std::move(node));
  }
  tensors.merge(moved);
}

template <class T>
void put(NamedTensors& tensors, const std::string& name, T value) {
  Archive::saving(tensors)(name, value);
}

template <class T>
T take(NamedTensors& tensors, const std::string& name) {
  T value{};
  Archive::loading(tensors)(name, value);
  tensors.erase(name);
  return value;
}

/// So many columns of a table, from `first`, in another type.
template <class To, class From>
Tensor columns_of(const Tensor& table, Index first, Index count) {
  if (first < 0 || count < 0 || first + count > table.width())
    fail<FileError>("a saved table is too narrow");
  Tensor part(dtype_of<To>(), {table.rows(), count});
  for (Index row = 0; row < table.rows(); ++row)
    std::ranges::copy(table.row<From>(row).subspan(first, count), part.row<To>(row).begin());
  return part;
}

/// It trained in the environment's own actions and Q-values, on ranges as they were declared. And
/// it saved options that were worked out as if they had been given, with a list of them.
void migrate_options(Json& description) {
  for (const char* part : {"policy", "learner"}) {
    if (!description[part].contains("options") ||
        !description[part]["options"].contains("normalize_observations"))
      continue;
    Json& options = description[part]["options"];
    options["fit_ranges"] = false;
    options[description["policy"]["type"] == "q" ? "normalize_rewards" : "normalize_actions"] =
        false;
  }
  Json& learner = description["learner"];
  if (!learner.contains("derived")) return;  // a learner of the user's own
  learner["given"] = Json(learner.at("options"));
  for (const Json& name : learner["derived"]) learner["given"][name.get<std::string>()] = nullptr;
  // In the units that it keeps, its default is today's. As given, it would be warned of as unused.
  if (learner["given"].value("priority_epsilon", Json()) == 0.001)
    learner["given"]["priority_epsilon"] = nullptr;
  learner.erase("derived");

  // These defaults have changed since.
  const Json name = learner.value("name", Json());
  Json& given = learner["given"];
  given["average_weights"] = 0;
  if (name == "PPO" || name == "A2C") given["curiosity_after"] = 0;
  if (name == "DQN")
    given.update({{"n_steps", learner["options"].at("n_steps")}, {"munchausen", 0}});
}

/// A variance had a fixed epsilon, and readings no range: three deviations stand in for it.
void migrate_normalizer(NamedTensors& tensors, const std::string& prefix) {
  const Archive saved = Archive::loading(tensors);
  std::vector<double> lows;
  saved.resizable(prefix + "mean", lows);
  std::vector<double> highs = lows;
  std::vector<double> variances = lows;
  double count = 0;
  saved(prefix + "variance", variances);
  saved(prefix + "count", count);
  for (std::size_t i = 0; i < lows.size(); ++i) {
    lows[i] =
        count > 0 ? lows[i] - 3 * std::sqrt(variances[i]) : std::numeric_limits<double>::max();
    highs[i] =
        count > 0 ? highs[i] + 3 * std::sqrt(variances[i]) : std::numeric_limits<double>::lowest();
  }
  put(tensors, prefix + "epsilon", 1e-8);
  put(tensors, prefix + "exceptions", std::vector(lows.size(), 1.0));
  put(tensors, prefix + "range/low", lows);
  put(tensors, prefix + "range/high", highs);
  put(tensors, prefix + "range/bursts", std::vector(lows.size(), 0));
  put(tensors, prefix + "range/time", 0.0);
  tensors[prefix + "range/held"] = Tensor(DType::float64, {0, 6});
}

/// An agent's id was a one-hot at the end of an input, and is now the place of its 1.
void split_off_ids(SavedFile& file, int group, const std::string& prefix) {
  NamedTensors& tensors = file.tensors;
  const Json& policy = file.description["policy"];
  const Archive saved = Archive::loading(tensors);
  const Index members = std::ranges::count(saved.read("policy/groups").values<int>(), group);
  Tensor ids(DType::int32, {saved.read(prefix + "values").rows(), 0});
  if (policy.at("options").at("sharing") == "full+id" && members > 1) {
    const Json& inputs = policy.at("networks").at(group).front().at("inputs");
    const std::string name = fmt::format(
        "{}inputs/{}", prefix, inputs.at(inputs.size() - 1).at("is_extra") ? inputs.size() - 1 : 0);
    const Tensor& whole = saved.read(name);
    const Tensor one_hots = columns_of<float, float>(whole, whole.width() - members, members);
    tensors[name] = columns_of<float, float>(whole, 0, whole.width() - members);
    ids = Tensor(DType::int32, {whole.rows(), 1});
    for (Index row = 0; int& id : ids.values<int>()) one_hots.matrix().row(row++).maxCoeff(&id);
  }
  tensors[prefix + "ids"] = std::move(ids);
}

void migrate_rollouts(SavedFile& file) {
  NamedTensors& tensors = file.tensors;
  for (const auto& [from, to] : {std::pair("experience/rollouts/", "rollouts/groups/"),
                                 {"experience/", "rollouts/"},
                                 {"progress", "rollouts/progress"},
                                 {"optimizers/", "networks/optimizer/"},
                                 {"rewards/sums", "rewards/running/return"}}) {
    rename(tensors, state + from, state + to);
  }
  const bool is_updating = take<bool>(tensors, state + "is_updating");
  put(tensors, state + "updates_due", std::int64_t{is_updating ? 1 : 0});
  put(tensors, state + "rollouts/minibatches_done",
      is_updating ? take<std::int64_t>(tensors, state + "minibatches") : 0);
  put(tensors, state + "rollouts/unpolled_steps", std::int64_t{0});
  put(tensors, state + "rollouts/has_advantages", is_updating);
  put(tensors, state + "rollouts/is_shuffled", false);
  for (int group = 0; tensors.contains(fmt::format("{}rollouts/groups/{}/values", state, group));
       ++group)
    split_off_ids(file, group, fmt::format("{}rollouts/groups/{}/", state, group));

  const auto count = take<double>(tensors, state + "rewards/scale/count");
  for (const char* name : {"returns", "nonzero", "nonzero_squares"})
    put(tensors, state + "rewards/sums/" + name, count);
  rename(tensors, state + "rewards/scale/sum_of_squares", state + "rewards/sums/return_squares");
  put(tensors, state + "rewards/may_have_baseline", false);
}

/// Transitions were one table of integers: an agent, an action, a link, and then two keys.
void migrate_replay(NamedTensors& tensors) {
  for (const auto& [from, to] : {std::pair("owed", "updates_due"),
                                 {"trainer/optimizers/", "networks/optimizer/"},
                                 {"pretrained", "replay/pretrained"},
                                 {"own_buffer", "replay/has_own_buffer"},
                                 {"buffer/", "replay/buffer/"},
                                 {"transitions/keys", "replay/open/observation"},
                                 {"transitions/previous", "replay/open/previous"},
                                 {"transitions/collector/", "replay/open/collector/"},
                                 {"transitions/", "replay/"}}) {
    rename(tensors, state + from, state + to);
  }
  for (int group = 0; !Archive::loading(tensors)[state + "trainer/targets"][group].names().empty();
       ++group)
    rename(tensors, fmt::format("{}trainer/targets/{}/", state, group),
           fmt::format("{}networks/target/{}/q/", state, group));

  const std::string replay = state + "replay/";
  const Archive saved = Archive::loading(tensors);
  const Tensor& entries = saved.read(replay + "entries");
  const Index key = (entries.width() - 3) / 2;
  tensors[replay + "columns/agent"] = columns_of<int, int>(entries, 0, 1);
  tensors[replay + "columns/action"] = columns_of<float, int>(entries, 1, 1);
  tensors[replay + "columns/next"] = columns_of<int, int>(entries, 2, 1);
  tensors[replay + "columns/observation"] = columns_of<int, int>(entries, 3, key);
  tensors[replay + "columns/next_observation"] = columns_of<int, int>(entries, 3 + key, key);
  tensors[replay + "columns/reward"] =
      columns_of<double, float>(saved.read(replay + "rewards"), 0, 1);
  tensors[replay + "columns/memory"] = Tensor(DType::float32, {entries.rows(), 0});
  const Tensor& open = saved.read(replay + "open/collector/slots");  // each held its action
  tensors[replay + "open/action"] = columns_of<float, int>(open, 0, 1);
  tensors[replay + "open/memory"] = Tensor(DType::float32, {open.rows(), 0});
  for (const char* name : {"entries", "rewards"}) tensors.erase(replay + name);
}

}  // namespace format_1
}  // namespace

void migrate(SavedFile& file, int version) {
  using namespace format_1;
  if (version > 1 || !file.description.is_object()) return;
  const Json type = file.description.value(Json::json_pointer("/policy/type"), Json());
  if (type != "actor_critic" && type != "q") return;
  migrate_options(file.description);

  constexpr std::string_view mark = "variance";
  for (const std::string& name : Archive::loading(file.tensors).names()) {
    if (name.ends_with(mark) && name.find("/normalizers/") != std::string::npos)
      migrate_normalizer(file.tensors, name.substr(0, name.size() - mark.size()));
  }
  if (file.description["kind"] != "checkpoint" || !file.description["learner"].contains("given"))
    return;
  type == "q" ? migrate_replay(file.tensors) : migrate_rollouts(file);
}

}  // namespace canter
