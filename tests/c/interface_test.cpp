#include <canter/canter.h>

#include <cstdlib>

#include "support.hpp"

namespace canter::test {
namespace {

constexpr const char* pole_spec = R"({"observation": {"kind": "Box", "shape": [4]},
                                      "action": {"kind": "Discrete", "n": 2}, "masked": true})";
constexpr const char* mixed_spec = R"({
  "agents": [
    {"name": "a", "action": {"kind": "Box", "shape": 2, "low": -1, "high": [1, 2]},
     "observation": {"kind": "Dict", "entries": {"achieved_goal": {"kind": "Box", "shape": 2},
                                                 "desired_goal": {"kind": "Box", "shape": 2}}}},
    {"name": "b", "action": {"kind": "MultiDiscrete", "counts": [2, 2]},
     "observation": {"kind": "Tuple", "entries": [{"kind": "MultiBinary", "shape": 2},
                                                  {"kind": "Box", "shape": 2, "dtype": "uint8"}]}}],
  "state": {"kind": "Box", "shape": 4}, "n_envs": 2})";

struct Held {
  Held() = default;
  Held(const char* algorithm, const char* spec, const char* options) {
    REQUIRE(canter_create(algorithm, spec, options, &learner) == CANTER_OK);
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { canter_destroy(learner); }

  canter_learner* learner = nullptr;
};

std::string refusal(canter_status status, canter_status expected = CANTER_INVALID_ARGUMENT) {
  CHECK(status == expected);
  return canter_error_message();
}

}  // namespace

TEST_CASE("C: what cannot make a learner is named") {
  const auto made = [](const char* algorithm, const char* spec, const char* options = nullptr) {
    Held held;
    std::string message = refusal(canter_create(algorithm, spec, options, &held.learner));
    CHECK(held.learner == nullptr);
    return message;
  };
  CHECK_THAT(made("PP0", pole_spec), has("did you mean 'PPO'"));
  CHECK_THAT(made(nullptr, pole_spec), has("'algorithm' is null"));
  CHECK_THAT(made("PPO", nullptr), has("'spec' is null"));
  CHECK_THAT(made("PPO", "{"), has("cannot read 'spec': it is not JSON"));
  CHECK_THAT(made("PPO", "{}"), has("needs 'observation'"));
  CHECK_THAT(made("PPO", pole_spec, R"({"gama": 1})"), has("did you mean 'gamma'"));
  CHECK_THAT(made("PPO", pole_spec, R"({"lr": 1})"), has("did you mean 'learning_rate'"));
  CHECK_THAT(made("SAC", pole_spec, R"({"preset": "sac_papr"})"), has("did you mean 'sac_paper'"));
  CHECK_THAT(made("TD3", pole_spec), has("TD3 needs a Box"));
  const auto observing = [&](const std::string& space) {
    return made(
        "PPO",
        (R"({"action": {"kind": "Discrete", "n": 2}, "observation": )" + space + "}").c_str());
  };
  CHECK_THAT(observing(R"({"kind": "Box", "shape": 2, "hihg": 1})"), has("did you mean 'high'"));
  CHECK_THAT(observing(R"({"kind": "Box", "shape": 2, "dtype": "int8"})"), has("int8"));
  CHECK_THAT(observing(R"({"kind": "Box", "shape": 2, "low": "x"})"), has("wrong type"));
  CHECK_THAT(observing(R"({"kind": "box", "shape": 2})"), has("did you mean 'Box'"));
  CHECK_THAT(observing("[4]"), has("a space must be"));
  CHECK_THAT(refusal(canter_create("PPO", pole_spec, nullptr, nullptr)), has("'learner' is null"));
  Held none;
  CHECK_THAT(refusal(canter_load("no such file", nullptr, &none.learner), CANTER_FILE_ERROR),
             has("no such file"));
}

TEST_CASE("C: wrong arrays and calls out of order are refused, and it goes on") {
  const Held held("PPO", pole_spec, nullptr);
  canter_learner* ppo = held.learner;
  std::array<double, 4> seen{};
  const std::array<std::uint8_t, 2> mask{0, 1};
  int action = 0;
  CHECK_THAT(refusal(canter_act(ppo, 5, CANTER_INT32, &action, 1)), has("observe it first"));
  CHECK_THAT(refusal(canter_observe(ppo, 5, CANTER_FLOAT64, seen.data(), 3, nullptr, 0)),
             has("has 4 numbers"));
  CHECK_THAT(refusal(canter_observe(ppo, 5, 9, seen.data(), 4, nullptr, 0)), has("no canter_type"));
  CHECK_THAT(refusal(canter_observe(ppo, 5, CANTER_FLOAT64, nullptr, 4, nullptr, 0)),
             has("is null"));
  CHECK_THAT(refusal(canter_observe(ppo, 5, CANTER_FLOAT64, seen.data(), 4, mask.data(), 1)),
             has("the mask has 2"));
  CHECK_THAT(refusal(canter_report_number(ppo, "stepz", seen.data())), has("did you mean 'steps'"));
  seen = {};
  CHECK(canter_join(ppo, 5, 0, -1) == CANTER_OK);
  CHECK_THAT(refusal(canter_reward(ppo, 5, NAN), CANTER_NUMERIC_ERROR), has("NaN"));
  CHECK_THAT(refusal(canter_reward(nullptr, 5, 1)), has("'learner' is null"));
  CHECK_THAT(refusal(canter_set_mode(ppo, "backgrund", nullptr)), has("did you mean"));

  CHECK(canter_observe(ppo, 5, CANTER_FLOAT64, seen.data(), 4, mask.data(), 2) == CANTER_OK);
  CHECK_THAT(refusal(canter_act(ppo, 5, CANTER_INT32, &action, 2)), has("room for 2"));
  CHECK(canter_act(ppo, 5, CANTER_INT32, &action, 1) == CANTER_OK);
  CHECK(action == 1);
  CHECK(std::string(canter_error_message()).empty());
}

TEST_CASE("C: a learner's description makes another like it, and its files open at any path") {
  const Folder folder;
  const Held first("SAC", mixed_spec, R"({"preset": "sac_paper", "hidden": [4]})");
  const char* text = nullptr;
  REQUIRE(canter_describe(first.learner, &text) == CANTER_OK);
  const Json described = Json::parse(text);
  CHECK(described["options"]["batch_size"] == 256);
  CHECK(described["spec"]["agents"][0]["action"]["high"] == Json{1, 2});
  const Held second("SAC", described["spec"].dump().c_str(), described["options"].dump().c_str());
  REQUIRE(canter_describe(second.learner, &text) == CANTER_OK);
  CHECK(Json::parse(text) == described);

  const std::string path = to_utf8(folder / "") + "\xC3\xA9t\xC3\xA9 \xE5\xAD\xA6\xE7\xBF\x92/run";
  REQUIRE(canter_checkpoint(first.learner, path.c_str()) == CANTER_OK);
  CHECK(std::filesystem::exists(folder / "" / u8"\u00E9t\u00E9 \u5B66\u7FD2" / "run"));
  Held loaded;
  REQUIRE(canter_load(path.c_str(), R"({"n_envs": 5, "gamma": 0.5})", &loaded.learner) ==
          CANTER_OK);
  REQUIRE(canter_describe(loaded.learner, &text) == CANTER_OK);
  CHECK(Json::parse(text)["spec"]["n_envs"] == 5);
  CHECK(Json::parse(text)["options"]["gamma"] == 0.5);
}

/// CANTER_RANDOM_RUNS asks for more than the few that are quick.
TEST_CASE("C: random calls end in a status of their own, and never in a crash") {
  const char* wanted = std::getenv("CANTER_RANDOM_RUNS");
  const long runs = wanted != nullptr ? std::strtol(wanted, nullptr, 10) : 16;
  const char* from_replay =
      R"({"hidden": [4], "learning_starts": 0, "batch_size": 4, "buffer_size": 30})";
  const std::vector<std::array<const char*, 3>> kinds{
      {"PPO", pole_spec, R"({"hidden": [4], "n_steps": 4, "memory": "gru", "memory_size": 4})"},
      {"PPO", mixed_spec,
       R"({"hidden": [4], "n_episodes": 2, "pool_size": 2, "pool_interval": 9})"},
      {"A2C", mixed_spec, R"({"hidden": [4], "central_critic": true})"},
      {"DQN", pole_spec, from_replay},
      {"DQN", pole_spec,
       R"({"hidden": [4], "learning_starts": 0, "batch_size": 4, "buffer_size": 30, "memory": "gru", "memory_size": 4, "n_steps": 3, "prioritized": true, "self_imitation": 0.5})"},
      {"SAC", mixed_spec, from_replay},
      {"SAC", mixed_spec,
       R"({"hidden": [4], "learning_starts": 0, "batch_size": 4, "buffer_size": 30, "central_critic": true})"},
      {"TD3",
       R"({"action": {"kind": "Box", "shape": 2, "low": 0, "high": 1}, "n_envs": 3, "observation": {"kind": "Dict", "entries": {"achieved_goal": {"kind": "Box", "shape": 2}, "desired_goal": {"kind": "Box", "shape": 2}}}})",
       R"({"hidden": [4], "learning_starts": 0, "batch_size": 4, "buffer_size": 30, "hindsight": "future"})"}};
  const Folder folder;
  const std::string path = to_utf8(folder / "run");
  double updates = 0;
  for (long run = 0; run < runs; ++run) {
    Rng rng(run);
    const auto [algorithm, spec, options] = kinds[run % kinds.size()];
    Held held(algorithm, spec, options);
    const auto pick = [&](const auto&... values) {
      return std::array{values...}[rng.below(sizeof...(values))];
    };
    const auto rarely = [&](auto wrong, auto right) {
      return rng.below(30) == 0 ? decltype(right)(wrong) : right;
    };
    const auto prepare = [&] {
      canter_set_warning_handler(held.learner, nullptr, nullptr);
      canter_set_goal_reward(
          held.learner,
          [](const double* a, const double* b, std::size_t, int*, void*) {
            return -std::abs(*a - *b);
          },
          nullptr);
    };
    prepare();
    for (int call = 0; call < 1500; ++call) {
      canter_learner* learner = rarely(nullptr, held.learner);
      const canter_id id = rng.below(3);
      const canter_type type = rarely(rng.below(6), int{CANTER_FLOAT64});
      std::array<double, 8> numbers{};
      for (double& number : std::span(numbers).first(2))
        number = rarely(pick(1e300, -1.0, double{NAN}), 1.0 * rng.below(2));
      double* array = rarely(nullptr, numbers.data());
      const std::array<std::uint8_t, 8> mask{1, rarely(0, std::uint8_t{1})};
      const std::size_t masked = rarely(rng.below(8), std::size_t{spec == pole_spec ? 2U : 0U});
      const char* text = nullptr;
      const auto status = [&]() -> canter_status {
        switch (rng.below(4) > 0 ? rng.below(4) : rng.below(rarely(18, 10))) {
          case 0:
          case 1:
            return canter_observe(learner, id, type, array, rarely(rng.below(8), 4),
                                  masked > 0 ? mask.data() : nullptr, masked);
          case 2:
            return canter_act(learner, id, type, array,
                              rarely(rng.below(8), spec == pole_spec ? 1 : 2));
          case 3: return canter_reward(learner, id, numbers[0]);
          case 4: return canter_terminate(learner, id);
          case 5: return canter_truncate(learner, id);
          case 6: return canter_leave(learner, id);
          case 7:
          case 8: return canter_join(learner, id, rarely(-1, rng.below(2)), rng.below(4) - 1);
          case 9: return canter_observe_state(learner, rng.below(3), type, array, 4);
          case 10:
          case 11:
            return canter_set_mode(learner, pick(+"learn", +"background", +"play", +"sample"),
                                   pick(+"{}", +R"({"max_lag": 2})", +"{}", +"["));
          case 12:
            return canter_set_options(learner, pick(+R"({"gamma": 0.5})", +R"({"seed": 9})", +"7"));
          case 13: return canter_checkpoint(learner, rarely(nullptr, path.c_str()));
          case 14: return canter_wait(learner);
          case 15: return canter_report(learner, rarely(nullptr, &text));
          case 16: return canter_add_demonstrations(learner, path.c_str());
          default:
            Held other;
            const canter_status loaded = canter_load(path.c_str(), nullptr, &other.learner);
            if (loaded == CANTER_OK) std::swap(held.learner, other.learner);
            if (loaded == CANTER_OK) prepare();
            return loaded;
        }
      }();
      INFO("run " << run << ", call " << call << ": " << canter_error_message());
      REQUIRE(status <= CANTER_FILE_ERROR);
    }
    double own = 0;
    REQUIRE(canter_report_number(held.learner, "updates", &own) == CANTER_OK);
    updates += own;
    canter_destroy(std::exchange(held.learner, nullptr));
    std::filesystem::remove_all(folder / "");
  }
  CHECK(updates > 100);
}

}  // namespace canter::test
