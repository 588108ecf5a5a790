#include "support.hpp"

namespace canter::test {

TEST_CASE("options survive JSON") {
  const PPOOptions options{.learning_rate = Schedule::cosine(1e-3, 1e-5, 1000),
                           .gamma = 0.98F,
                           .max_grad_norm = std::nullopt,
                           .hidden = {3, 5},
                           .activation = Activation::relu,
                           .sharing = Sharing{0, 1, 0},
                           .seed = INT64_MAX};
  const Json json = to_json(options);
  CHECK(json["gamma"].dump() == "0.98");
  CHECK(json["activation"] == "relu");
  CHECK(json["max_grad_norm"].is_null());
  CHECK(to_json(from_json<PPOOptions>(Json::parse(json.dump()))) == json);
  CHECK(from_json<PPOOptions>(Json::parse(R"({"n_steps": 1e3})")).n_steps == 1000);
}

TEST_CASE("a wrong option is named, with the cause") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {R"({"gama": 0.9})", "unknown option 'gama'; did you mean 'gamma'?"},
      {R"({"learningrate": 1})", "did you mean 'learning_rate'?"},
      {R"({"zzz": 1})", "the choices are learning_rate, n_steps"},
      {R"({"gamma": 1.5})", "option 'gamma': it must be from 0 to 1, not 1.5"},
      {R"({"gamma": "high"})", "option 'gamma': it must be a number, not \"high\""},
      {R"({"n_steps": 0})", "option 'n_steps': it must be at least 1, not 0"},
      {R"({"n_steps": 2.5})", "a whole number"},
      {R"({"n_steps": true})", "a whole number"},
      {R"({"n_steps": 5000000000})", "at most 2147483647"},
      {R"({"seed": 18446744073709551615})", "at most 9223372036854775807"},
      {R"({"target_kl": 0})", "it must be above 0"},
      {R"({"vf_coef": 1e300})", "it must be finite"},
      {R"({"hidden": [64, 0]})", "option 'hidden': it must be from 1 to 65536, not 0"},
      {R"({"activation": "rellu"})", "did you mean 'relu'?"},
      {R"({"clip_range": {"start": 1, "end": 0}})", "needs its start, end and steps"},
      {R"({"clip_range": {"start": 1, "end": -1, "steps": 5}})", "at least 0"},
      {R"({"ent_coef": {"start": 1, "end": 0, "steps": 5, "curve": "exponential"}})", "zero"},
      {R"([1])", "must be a JSON object"},
  }));
  CHECK_THROWS_WITH(from_json<PPOOptions>(Json::parse(text)), has(message));
}

TEST_CASE("options given in C++ are checked too") {
  const EnvSpec spec = Counter().spec();
  CHECK_THROWS_WITH(PPO(spec, {.gamma = -1}), has("option 'gamma'"));
  CHECK_THROWS_WITH(A2C(spec, {.vf_coef = NAN}), has("option 'vf_coef': it must be finite"));
  CHECK_THROWS_WITH(PPO(spec, {.threads = 0}), has("option 'threads'"));
  CHECK_THROWS_WITH(PPO(vectorize<Counter>(1000).spec(), {.n_steps = INT_MAX}), has("GB"));
}

TEST_CASE("a schedule moves along its curve and then stays") {
  CHECK_THAT(Schedule::linear(1, 3, 100)(25), near(1.5));
  CHECK_THAT(Schedule::cosine(1, 0, 90)(30), near(0.75));
  CHECK_THAT(Schedule::exponential(1, 0.01, 10)(5), near(0.1));
  CHECK(Schedule::linear(1, 3, 100)(1000) == 3);
  CHECK(Schedule(0.5)(7) == 0.5F);
}

}  // namespace canter::test
