#include "canter/env/spec_text.hpp"

#include "core/whole_numbers.hpp"

// Each function here fills in what was left out, and gives the form that a file has.
namespace canter {
namespace {

/// `defaults` with the values of `typed`, which may have no other keys and must have the `needed`.
Json completed(const Json& typed, std::string_view what,
               const std::vector<std::string_view>& needed, Json defaults = Json::object()) {
  if (!typed.is_object()) fail("{} must be a JSON object, not {}", what, typed.type_name());
  const Json optional = defaults;
  std::vector<std::string_view> known = needed;
  for (auto entry = optional.begin(); entry != optional.end(); ++entry)
    known.emplace_back(entry.key());
  for (const auto& entry : typed.items()) {
    if (std::ranges::count(known, entry.key()) == 0)
      fail_unknown(fmt::format("key of {}", what), entry.key(), known);
  }
  for (const std::string_view key : needed) {
    if (!typed.contains(key)) fail("{} needs '{}'", what, key);
  }
  defaults.update(typed);
  return defaults;
}

Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

Json whole_box(const Json& typed) {
  const bool is_image = typed.value("dtype", Json()) == "uint8";
  Json box = completed(typed, "a Box", {"kind", "shape"},
                       {{"dtype", "float32"},
                        {"low", is_image ? Json(0) : Json()},
                        {"high", is_image ? Json(255) : Json()},
                        {"stack", false},
                        {"whole", false}});
  constexpr std::array<std::string_view, 3> types{"float32", "float64", "uint8"};
  detail::read_choice(box["dtype"], types);
  for (const char* key : {"shape", "low", "high"}) box[key] = as_list(box[key]);
  return box;
}

Json whole_space(const Json& typed) {
  if (!typed.is_object() || !typed.value("kind", Json()).is_string())
    fail(R"(a space must be a JSON object with a kind, as in {{"kind": "Discrete", "n": 2}})");
  const auto kind = typed["kind"].get<std::string>();
  if (kind == "Box") return whole_box(typed);
  if (kind == "Discrete" && !typed.contains("counts")) {
    const Json space = completed(typed, "a Discrete", {"kind", "n"}, {{"start", 0}});
    return Space::discrete(whole_number<int>(space["n"]), whole_number<int>(space["start"]))
        .to_json();
  }
  if (kind == "Discrete" || kind == "MultiDiscrete") {
    const Json list = Json::array();
    const Json space =
        completed(typed, "a " + kind, {"kind", "counts"}, {{"starts", list}, {"shape", list}});
    const auto counts = whole_numbers<int>(space["counts"]);
    const auto starts = whole_numbers<int>(space["starts"]);
    if (kind == "MultiDiscrete")
      return Space::multi_discrete(counts, starts, whole_numbers<Index>(space["shape"])).to_json();
    if (counts.size() != 1 || starts.size() > 1)
      fail("a Discrete has one count: use a MultiDiscrete");
    return Space::discrete(counts[0], starts.empty() ? 0 : starts[0]).to_json();
  }
  if (kind == "MultiBinary")
    return {{"kind", kind},
            {"shape", as_list(completed(typed, "a MultiBinary", {"kind", "shape"})["shape"])}};
  if (kind != "Dict" && kind != "Tuple") return typed;  // for Space to refuse

  const Json given = completed(typed, "a " + kind, {"kind", "entries"})["entries"];
  if (!given.is_object() && (kind == "Dict" || !given.is_array()))
    fail("the entries of a {} must be {}", kind, kind == "Dict" ? "an object" : "a list");
  Json entries = Json::object();
  for (const auto& entry : given.items())
    entries[kind == "Dict" ? entry.key() : std::to_string(entries.size())] =
        whole_space(entry.value());
  return {{"kind", kind}, {"entries", entries}};
}

}  // namespace

EnvSpec parse_spec(const Json& typed) try {
  const bool has_many = typed.is_object() && typed.contains("agents");
  Json spec = completed(typed, "the spec",
                        has_many ? std::vector<std::string_view>{"agents"}
                                 : std::vector<std::string_view>{"observation", "action"},
                        {{"n_envs", 1},
                         {"masked", false},
                         {"state", nullptr},
                         {"turn_based", false},
                         {"teams", Json::array()},
                         {"symmetries", Json::array()},
                         {"max_steps", 0}});
  for (const char* key : {"n_envs", "max_steps"}) {
    if (!spec[key].is_number())
      fail("the spec's '{}' must be a number, not {}", key, spec[key].type_name());
  }
  for (const char* key : {"masked", "turn_based"}) {
    if (!spec[key].is_boolean()) fail("the spec's '{}' must be true or false", key);
  }
  if (!has_many) {
    const Json only{
        {"name", "agent"}, {"observation", spec["observation"]}, {"action", spec["action"]}};
    spec["agents"] = Json::array({only});
  }
  if (!spec["agents"].is_array()) detail::fail_type(spec["agents"], "a list of agents");
  for (Json& agent : spec["agents"]) {
    agent = completed(agent, "an agent", {"name", "observation", "action"});
    for (const char* key : {"observation", "action"}) agent[key] = whole_space(agent[key]);
  }
  if (!spec["state"].is_null()) spec["state"] = whole_space(spec["state"]);
  return EnvSpec::from_json(spec);
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  fail("the spec has a value of the wrong type: {}", reason.substr(reason.find(' ') + 1, 300));
}

}  // namespace canter
