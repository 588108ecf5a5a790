#include "canter/env/observation.hpp"

#include <cmath>

namespace canter {
namespace {

/// Links a Dict or a Tuple to its entries, and adds those that are not arrays.
void link_entries(std::vector<Observations::Part>& parts, int number) {
  const Space space = parts[number].space;
  for (int field = parts[number].first_field; const auto& [key, entry] : space.entries()) {
    const int linked = entry.is_array() ? 1 + field : static_cast<int>(parts.size());
    parts[number].entries.push_back(linked);
    if (!entry.is_array()) {
      parts.push_back({.space = entry, .first_field = field});
      link_entries(parts, linked);
    }
    field += entry.n_fields();
  }
}

}  // namespace

Observations::Observations(const Space& of, Index rows, Index mask_width)
    : space(of), fields(of.fields()), masks(DType::uint8, {rows, mask_width}) {
  parts.push_back({.space = of, .first_field = 0});
  for (const auto& [path, field] : fields) {
    parts.push_back({.space = field, .first_field = static_cast<int>(arrays.size())});
    Shape shape = field.shape();
    shape.insert(shape.begin(), rows);
    arrays.emplace_back(field.dtype(), std::move(shape));
  }
  link_entries(parts, 0);
}

void Observations::fail_no_entry(const Space& space, std::string_view path) {
  if (space.is_array()) fail("{} has no entry '{}'", space.describe(), path);
  const std::vector<Space::Entry> fields = space.fields();
  std::vector<std::string_view> paths(fields.size());
  std::ranges::transform(fields, paths.begin(), &Space::Entry::first);
  fail_unknown("entry of the observation", path, paths);
}

void Observations::fail_unpicked(const Part& part) const {
  fail("pick one array of {} first, as in observation[\"{}\"]", part.space.describe(),
       fields[part.first_field].first);
}

std::string Observations::describe(std::string_view what, int field) const {
  if (space.is_array()) return std::string(what);
  return fmt::format("{}'s entry '{}'", what, fields[field].first);
}

void Observations::fail_unusable(Index row, std::string_view what, std::string_view where) const {
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const Space& field = fields[i].second;
    if (field.is_discrete()) {
      const auto values = arrays[i].row<int>(row);
      if (const auto at = first_outside(field, values)) {
        fail("{} holds {}, which is outside {} ({})", describe(what, i), values[*at],
             field.describe(), where);
      }
    }
    for (Index at = 0; is_real(field.dtype()) && at < field.size(); ++at) {
      const double exact = arrays[i].number(row, at);
      const auto value = static_cast<float>(exact);
      if (is_finite(value)) continue;
      fail<NumericError>("{} holds {} at index {} ({})", describe(what, i),
                         std::isfinite(exact)
                             ? fmt::format("{:g}, which is too large for float32,", exact)
                             : describe_nonfinite(value),
                         at, where);
    }
  }
  fail("{} changed while it was read ({})", what, where);
}

void Observations::persist(const Archive& archive) {
  for (std::size_t i = 0; i < arrays.size(); ++i) archive(std::to_string(i), arrays[i]);
  archive("masks", masks);
}

void Observations::persist_resizable(const Archive& archive) {
  archive.resizable("masks", masks);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    archive.resizable(std::to_string(i), arrays[i]);
    archive.check(arrays[i].rows() == rows(), "masks");
  }
}

}  // namespace canter
