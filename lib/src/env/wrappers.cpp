#include "canter/env/wrappers.hpp"

#include "env/background_subtraction.hpp"
#include "env/last_action.hpp"
#include "env/observation_wrappers.hpp"
#include "env/reward_wrappers.hpp"
#include "env/step_wrappers.hpp"

namespace canter {

Json OptionCodec<Count>::write(const Count& value) {
  return value.low == value.high ? Json(value.low) : Json{value.low, value.high};
}

Count OptionCodec<Count>::read(const Json& json, const Range& range) {
  if (!json.is_array()) return OptionCodec<int>::read(json, range);
  const auto ends = OptionCodec<std::vector<int>>::read(json, range);
  if (ends.size() != 2 || ends[0] > ends[1])
    fail("it must be a number or [low, high], not {}", ends);
  return {ends[0], ends[1]};
}

Json OptionCodec<Weights>::write(const Weights& value) {
  Json json = Json::object();
  for (const auto& [name, weight] : value) json[name] = detail::write_number(weight);
  return json;
}

Weights OptionCodec<Weights>::read(const Json& json, const Range& range) {
  if (!json.is_object()) detail::fail_type(json, "numbers by name");
  Weights weights;
  for (const auto& item : json.items())
    weights[item.key()] = OptionCodec<float>::read(item.value(), range);
  return weights;
}

std::shared_ptr<MultiAgentEnv> wrap(std::shared_ptr<MultiAgentEnv> env,
                                    const WrapOptions& options) {
  using namespace wrappers;
  if (!env) fail("an environment is missing");
  if (checked(options).resize.size() != 2 && !options.resize.empty()) {
    fail("option 'resize' must be [height, width], not {}", options.resize);
  }
  if (options.max_pool && options.frame_skip.high < 2)
    fail("option 'max_pool' needs a frame_skip of 2 or more");

  if (!options.info_rewards.empty() || !options.info_changes.empty() || options.reward_cap)
    env = std::make_shared<Shaping>(env, options);
  if (options.frame_skip.high > 1) env = std::make_shared<FrameSkip>(env, options);
  if (options.grey || !options.resize.empty()) env = std::make_shared<Pictures>(env, options);
  if (options.subtract_background) env = std::make_shared<BackgroundSubtraction>(env);
  if (options.frame_stack) env = std::make_shared<FrameStack>(env, *options.frame_stack);
  if (options.noop_start.high > 0) env = std::make_shared<NoOpStart>(env, options);
  if (options.reward_scale != 1 || options.reward_clip)
    env = std::make_shared<Rewards>(env, options);
  if (options.last_action) env = std::make_shared<LastAction>(env);
  return env;
}

}  // namespace canter
