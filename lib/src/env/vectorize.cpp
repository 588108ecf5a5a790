#include "canter/env/vectorize.hpp"

#include <set>

namespace canter {

EnvSpec EnvPool::joint_spec(const Envs& envs, const VectorizeOptions& options) {
  if (envs.empty() || std::ranges::count(envs, nullptr) > 0) fail("an environment is missing");
  if (std::set(envs.begin(), envs.end()).size() < envs.size()) {
    fail("the same environment was given twice: each must be a new one");
  }
  EnvSpec spec = envs[0]->spec();
  for (std::size_t i = 1; i < envs.size(); ++i) {
    const EnvSpec& other = envs[i]->spec();
    if (!std::ranges::equal(spec.agents, other.agents, &AgentSpec::has_spaces_of) ||
        spec.state != other.state || spec.masked != other.masked ||
        spec.max_steps != other.max_steps) {
      fail("environment {} differs from the first in its spaces, masks or time limit", i);
    }
  }
  spec.n_envs = static_cast<int>(envs.size());
  spec.max_steps = options.max_steps.value_or(spec.max_steps);
  return spec;
}

}  // namespace canter
