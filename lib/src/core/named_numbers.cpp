#include "canter/core/named_numbers.hpp"

namespace canter {

double& NamedNumbers::operator[](std::string_view name) & {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found != entries_.end() ? found->second : entries_.emplace_back(name, 0).second;
}

double NamedNumbers::operator[](std::string_view name) const& {
  if (const auto found = find(name)) return *found;
  fail("there is no number '{}' among {}; `find` asks without throwing", name,
       entries_ | std::views::keys);
}

std::optional<double> NamedNumbers::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found != entries_.end() ? std::optional(found->second) : std::nullopt;
}

void NamedNumbers::persist(const Archive& archive) {
  std::string names;
  std::vector<double> values;
  for (const auto& [name, value] : entries_) {
    names.append(name).push_back('\0');
    values.push_back(value);
  }
  archive("names", names);
  archive.resizable("values", values);
  archive.check(std::ranges::count(names, '\0') >= std::ssize(values), "names");
  entries_.clear();
  for (const char* name = names.c_str(); const double value : values) {
    name += entries_.emplace_back(name, value).first.size() + 1;
  }
}

}  // namespace canter
