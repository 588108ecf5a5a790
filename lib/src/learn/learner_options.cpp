#include "canter/learn/learner_options.hpp"

#include "canter/learn/rollout_options.hpp"
#include "canter/policy/network_options.hpp"

namespace canter {

Json with_changes(Json options, const Json& changes) {
  if (!changes.is_object()) fail("options must be given by name, not as {}", changes.dump());
  if (changes.value("prioritized", Json()) == true && options.contains("demo_share"))
    options["demo_share"] = nullptr;
  options.update(changes);
  return options;
}

void check_changes(const Json& options, const Json& changes, const Json& policy_options,
                   bool is_under_way) {
  constexpr std::array<std::string_view, 11> of_a_run{
      "seed",           "ent_coef_init",       "optimizer",      "buffer_size",
      "pool_size",      "sharing_delay",       "sharing_repeat", "sharing_capacity",
      "sharing_target", "sharing_standardize", "hindsight"};
  for (const auto& change : changes.items()) {
    if (change.value() == options.value(change.key(), Json())) continue;
    const bool of_the_policy =
        policy_options.contains(change.key()) && !may_change_in_a_policy(change.key());
    if (of_the_policy || (is_under_way && std::ranges::count(of_a_run, change.key()) > 0))
      fail("'{}' is settled by this {}, so it cannot change", change.key(),
           of_the_policy ? "policy" : "run");
  }
}

std::vector<std::string> unused_options(const Json& given, const Json& defaults,
                                        const Json& among) {
  const auto is = [&](const char* name, const Json& value) {
    return given.value(name, Json()) == value;
  };
  const Json max_gamma = given.value("max_gamma", Json());
  const Json gamma = is("gamma", {}) ? Json(unset::gamma) : given.at("gamma");
  const bool carries_memory = !is("memory", {}) && is("memory_over", "steps");
  const std::array<std::tuple<std::string_view, bool, std::string_view>, 12> rules{{
      {"memory_size", is("memory", {}), "without a memory"},
      {"sharing_", !is("sharing", "selective"), "without selective sharing"},
      {"pool_", is("pool_size", 0), "without a pool_size"},
      {"priority_", !is("prioritized", true), "unless prioritized"},
      {"n_steps", !is("n_episodes", {}), "beside n_episodes"},
      {"sequence_length", !carries_memory, "without memory over steps"},
      {"burn_in", !carries_memory, "without memory over steps"},
      {"n_sampled_goal", is("hindsight", {}), "without hindsight"},
      {"max_gamma", max_gamma > 0 && max_gamma <= gamma, "unless it is over gamma"},
      {"top_quantiles_", is("n_quantiles", {}), "without n_quantiles"},
      {"ent_coef_init", !is("ent_coef", {}), "beside an ent_coef"},
      {"target_entropy", !is("ent_coef", {}), "beside an ent_coef"},
  }};
  std::vector<std::string> sentences;
  for (const auto& option : among.items()) {
    for (const auto& [start, is_idle, why] : rules) {
      if (is_idle && option.key().starts_with(start) &&
          given.at(option.key()) != defaults.at(option.key()))
        sentences.push_back(fmt::format("option '{}' has no effect {}", option.key(), why));
    }
  }
  return sentences;
}

}  // namespace canter
