#include "canter/run/callback.hpp"

namespace canter {

Run::Run(Learner& of_learner, VecEnv& on_envs, std::int64_t until)
    : learner(of_learner),
      envs(on_envs),
      first_step(of_learner.steps()),
      last_step(until),
      first_update_(of_learner.updates()) {}

void Run::log(std::string_view name, double value) {
  if (name.empty()) fail("a number to log needs a name");
  if (!logged_.find(name) && is_taken(name))
    fail("the report has its own '{}': log yours under another name", name);
  logged_[name] = value;
  ++times_logged_;
}

NamedNumbers Run::report() const {
  NamedNumbers numbers;
  numbers["steps"] = static_cast<double>(steps());
  numbers["episodes"] = static_cast<double>(envs.episodes().count());
  numbers["updates"] = static_cast<double>(learner.updates());
  numbers["steps_per_second"] = static_cast<double>(steps() - first_step) / seconds();
  numbers["updates_per_second"] =
      static_cast<double>(learner.updates() - first_update_) / seconds();
  for (const auto& [name, value] : envs.episodes().means(envs.spec())) numbers.append(name, value);
  for (const auto& [name, value] : logged_) numbers.append(name, value);
  for (const auto& [name, value] : learner.metrics()) {
    numbers[numbers.find(name) ? "learner/" + name : name] = value;
  }
  return numbers;
}

bool Run::is_taken(std::string_view name) const {
  return name == "return" || name == "length" || name.starts_with("return/") ||
         name.starts_with("info/") || report().find(name).has_value();
}

void Every::on_step(Run& run) {
  if (timer_.rings(run.steps())) action_(run);
}

}  // namespace canter
