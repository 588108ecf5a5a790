// Every run that the table in docs/combinations.md spans.

#include <canter/torch/factory.hpp>

#include <catch2/matchers/catch_matchers_predicate.hpp>
#include <fstream>
#include <regex>

#include "support.hpp"
#include "torch/signals.hpp"

namespace canter::test {
namespace {

struct Choice {
  std::string name;
  std::string not_with;  // between ", " and ", "
};

/// A choice for each axis, by the axis's name.
struct Combination : std::map<std::string, Choice> {
  const std::string& operator()(const std::string& axis) const { return at(axis).name; }

  std::string name() const {
    std::string text;
    for (const auto& [axis, choice] : *this) text += fmt::format("{}: {}; ", axis, choice.name);
    return text;
  }

  std::vector<std::pair<std::string, std::string>> conflicts() const {
    std::vector<std::pair<std::string, std::string>> pairs;
    for (const auto& [axis, one] : *this) {
      for (const auto& [other_axis, other] : *this) {
        if (one.not_with.find(", " + other.name + ", ") != std::string::npos)
          pairs.emplace_back(one.name, other.name);
      }
    }
    return pairs;
  }
};

std::vector<Combination> combinations() {
  std::map<std::string, std::vector<Choice>> axes;
  std::ifstream page(CANTER_ROOT "/docs/combinations.md");
  const std::regex row(R"(\| ([a-z]*) ?\| ([^|]+) \|[^|]*\| ([^|]*?) ?\|)");
  std::string axis;
  for (std::string line; std::getline(page, line);) {
    if (line.empty() && !axes.empty()) break;  // the end of the first table
    std::smatch cells;
    if (!line.starts_with("| ") || line.starts_with("| Axis")) continue;
    REQUIRE(std::regex_match(line, cells, row));
    if (cells[1].length() > 0) axis = cells[1];
    axes[axis].push_back({.name = cells[2], .not_with = ", " + cells[3].str() + ", "});
  }
  REQUIRE(axes.size() == 7);

  std::vector<Combination> all(1);
  for (const auto& [name, choices] : axes) {
    for (const Combination& shorter : std::exchange(all, {})) {
      for (const Choice& choice : choices) all.emplace_back(shorter)[name] = choice;
    }
  }
  std::erase_if(all, [](const Combination& run) {
    return run("agents") == "one" && run("sharing") != "full";
  });
  return all;
}

Signals::Rules rules_for(const Combination& run) {
  const std::map<std::string, Space> spaces{
      {"Discrete", Space::discrete(3, -1)},
      {"MultiDiscrete", Space::multi_discrete({3, 2})},
      {"MultiBinary", Space::multi_binary(2)},
      {"Box", Space::box(-1, 1, {1})},
      {"Tuple or Dict", Space::tuple({Space::discrete(3), Space::box(-9, 9, {1})})}};
  return {.agents = run("agents") == "one" ? 1 : 3,
          .takes_turns = run("agents") == "turns",
          .action = spaces.at(run("actions")),
          .masked = run("masks") == "masks",
          .hides_cue = run("memory") != "no memory",
          .stacks = run("memory") == "memory over frames",
          .has_contrary = run("sharing") != "full"};
}

Json options_for(const Combination& run) {
  Json options{{"learning_rate", run("actions").starts_with("Tuple") ? 5e-3 : 1e-2},
               {"gamma", 0.3},
               {"hidden", {32}},
               {"activation", "relu"},
               {"sharing", run("sharing")}};
  if (run("sharing") == "a list") options["sharing"] = {0, 0, 1};
  if (run("sharing") == "selective") {
    options.update({{"sharing_warmup", 600},
                    {"sharing_k", 2},
                    {"sharing_freeze", true},
                    {"sharing_hidden", 16},
                    {"sharing_batch_size", 32},
                    {"sharing_epochs", 30}});
  }
  if (run("memory") != "no memory") {
    options.update({{"memory", run("agents") == "turns" ? "lstm" : "gru"}, {"memory_size", 16}});
    if (run("memory") == "memory over frames") options["memory_over"] = "frames";
  }
  if (run("learner").starts_with("DQ")) {
    options.update({{"learning_starts", 0},
                    {"batch_size", 64},
                    {"train_freq", 32},
                    {"epsilon", 0.5},
                    {"pretrain_updates", 2},
                    {"sequence_length", 2}});
  } else if (run("learner") == "SAC" || run("learner") == "TD3") {
    options.update({{"learning_starts", 0},
                    {"batch_size", 64},
                    {"train_freq", 32},
                    {"policy_delay", 1},
                    {"tau", 0.1},
                    {"n_critics", run("agents") == "one" ? 2 : 1}});
    // The reward is flat on each side of 0, so TD3's actions must stay near enough to try both.
    options.update(run("learner") == "SAC"
                       ? Json{{"ent_coef", 0.1}}
                       : Json{{"action_noise", 0.5}, {"preactivation_coef", 0.3}});
    if (run("actions") == "Box") options["learning_rate"] = 3e-3;
  } else {
    options.update({{"n_steps", 3},
                    {"ent_coef", run("actions") == "Box"               ? 0.01
                                 : run("actions").starts_with("Tuple") ? 0.2
                                                                       : 0.3},
                    {"optimizer", "adam"},
                    {"normalize_advantage", true}});
  }
  if (run("learner") == "PPO") options.update({{"n_epochs", 2}, {"batch_size", 512}});
  return options;
}

template <class L>
void try_out(const Combination& run) {
  const Signals::Rules rules = rules_for(run);
  const NetworkFactory factory = run("engine") == "native" ? native_factory() : libtorch::factory();
  const auto options = from_json<typename L::Options>(options_for(run));

  if (const auto conflicts = run.conflicts(); !conflicts.empty()) {
    const auto names_a_conflict = [&](const std::string& message) {
      return std::ranges::any_of(conflicts, [&](const auto& pair) {
        const auto names = [&](const std::string& choice) {
          return has(choice.substr(0, choice.find(' '))).match(message);
        };
        return names(pair.first) && names(pair.second);
      });
    };
    CHECK_THROWS_WITH(L(Signals(rules).spec(), options, factory),
                      Catch::Matchers::Predicate<std::string>(names_a_conflict));
    return;
  }

  auto envs = vectorize<Signals>(32, {}, rules);
  auto fresh = vectorize<Signals>(32, {}, rules);
  L learner(envs.spec(), options, factory);
  if constexpr (std::is_same_v<L, DQfD>) {
    SignalsExpert expert(rules);
    learner.add_demonstrations(demonstrate(expert, fresh, {.episodes = 8}));
  }
  const auto is_optimal = [&](Policy& policy) {
    return evaluate(policy, fresh, {.episodes = 32}).mean == Signals::rounds * rules.agents;
  };
  while (!is_optimal(learner.policy())) {
    if (envs.steps() > 40'000) {
      FAIL_CHECK("it has not reached the optimum");
      return;
    }
    train(learner, envs, {.steps = 640});
  }

  const Folder folder;
  checkpoint(folder / "run", learner, envs);
  L loaded = load<L>(folder / "run", envs, {.factory = factory});
  CHECK((loaded.policy().parameters() == learner.policy().parameters()));
  CHECK(is_optimal(loaded.policy()));
  train(loaded, envs, {.steps = 320});  // with turns, a decision takes some steps to close
  CHECK(loaded.updates() > learner.updates());
}

}  // namespace

TEST_CASE("every combination reaches its optimum and loads, or is refused by name",
          "[combinations]") {
  const std::map<std::string, void (*)(const Combination&)> learners{
      {"A2C", try_out<A2C>},   {"PPO", try_out<PPO>}, {"DQN", try_out<DQN>},
      {"DQfD", try_out<DQfD>}, {"SAC", try_out<SAC>}, {"TD3", try_out<TD3>}};
  for (const Combination& run : combinations()) {
    INFO(run.name());
    learners.at(run("learner"))(run);
  }
}

}  // namespace canter::test
