#include "canter/env/actions.hpp"

namespace canter {

ActionEntry Action::operator[](std::string_view path) const {
  if (space_ == nullptr) fail("a stored action has no keys: read its numbers by position");
  const Space* picked = space_;
  Index first = 0;
  for (std::string_view rest = path; !rest.empty();) {
    const Space* parent = picked;
    for (const auto& [key, entry] : parent->entries()) {
      if (rest == key || (!entry.is_array() && rest.starts_with(key) && rest[key.size()] == '.')) {
        picked = &entry;
        rest.remove_prefix(std::min(rest.size(), key.size() + 1));
        break;
      }
      first += entry.size();
    }
    if (picked == parent) fail("the action space {} has no entry '{}'", space_->describe(), path);
  }
  return {*this, first, picked->size()};
}

Actions::Actions(const EnvSpec& spec) : layout_(spec), rows_(spec.rows()) {
  for (const std::vector<int>& agents : layout_.blocks()) {
    const ActionLayout& action = layout_.actions(agents[0]);
    blocks_.emplace_back(action.dtype(), Shape{spec.n_envs * std::ssize(agents), action.size()});
  }
}

}  // namespace canter
