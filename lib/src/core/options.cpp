#include "canter/core/options.hpp"

#include <array>
#include <cmath>

namespace canter {
namespace {

constexpr std::array<std::string_view, 3> curve_names{"linear", "cosine", "exponential"};
constexpr std::array<std::string_view, 4> schedule_keys{"start", "end", "steps", "curve"};
constexpr std::size_t max_list_length = 1U << 20U;

}  // namespace

void Range::check(double value) const {
  if (!(std::abs(value) <= std::numeric_limits<float>::max())) {
    fail("it must be finite, not {}", value);
  }
  if (excludes_low && value <= low) fail("it must be above {}, not {}", low, value);
  if (value >= low && value <= high) return;
  if (high == Range{}.high) fail("it must be at least {}, not {}", low, value);
  fail("it must be from {} to {}, not {}", low, high, value);
}

std::string Option::type() const { return type_() + (range_.unset ? " | None" : ""); }

Json Option::get() const {
  Json value = write_(value_);
  const bool is_unset =
      range_.unset && value.is_number() && value.get<float>() == static_cast<float>(*range_.unset);
  return is_unset ? Json() : value;
}

void Option::set(const Json& value) const {
  try {
    read_(value.is_null() && range_.unset ? Json(*range_.unset) : value, range_, value_);
  } catch (const InvalidArgument& error) {
    fail("option '{}': {}", name_, error.what());
  }
}

namespace detail {

Json get_options(std::span<const Option> fields) {
  Json values = Json::object();
  for (const Option& field : fields) values[std::string(field.name())] = field.get();
  return values;
}

void set_options(std::span<const Option> fields, const Json& values) {
  if (!values.is_object()) fail("options must be a JSON object, not {}", values.type_name());
  for (const auto& item : values.items()) {
    const auto field = std::ranges::find(fields, item.key(), &Option::name);
    if (field == fields.end()) {
      std::vector<std::string_view> names(fields.size());
      std::ranges::transform(fields, names.begin(), &Option::name);
      fail_unknown("option", item.key(), names);
    }
    field->set(item.value());
  }
}

void check_options(std::span<const Option> fields) {
  for (const Option& field : fields) field.set(field.get());
}

double read_number(const Json& json, const Range& range) {
  if (!json.is_number()) fail_type(json, "a number");
  range.check(json.get<double>());
  return json.get<double>();
}

std::int64_t read_integer(const Json& json, const Range& range, std::int64_t largest) {
  // 1e6 is how people write a million.
  if (!json.is_number() || std::trunc(json.get<double>()) != json.get<double>()) {
    fail_type(json, "a whole number");
  }
  const double value = read_number(json, range);
  const bool fits = json.is_number_unsigned()
                        ? std::cmp_less_equal(json.get<std::uint64_t>(), largest)
                        : json == largest || std::abs(value) < static_cast<double>(largest);
  if (!fits) fail("it must be at most {} in size, not {}", largest, json.dump());
  return json.get<std::int64_t>();
}

std::size_t read_choice(const Json& json, std::span<const std::string_view> names) {
  if (!json.is_string()) fail_type(json, fmt::format("one of {}", fmt::join(names, ", ")));
  const auto& name = json.get_ref<const std::string&>();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail_unknown("value", name, names);
  return found - names.begin();
}

/// The shortest decimal that is this float: 0.99, not 0.9900000095.
Json write_number(float value) {
  return std::isfinite(value) ? Json::parse(fmt::to_string(value)).get<double>() : value;
}

void fail_type(const Json& json, std::string_view expected) {
  fail("it must be {}, not {}", expected,
       json.is_structured() ? fmt::format("an {}", json.type_name())
                            : json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace detail

Json OptionCodec<Schedule>::write(const Schedule& value) {
  if (value.start == value.end) return value.start;
  return {{"start", value.start},
          {"end", value.end},
          {"steps", value.steps},
          {"curve", curve_names.at(static_cast<std::size_t>(value.curve))}};
}

Schedule OptionCodec<Schedule>::read(const Json& json, const Range& range) {
  if (json.is_number()) return detail::read_number(json, range);
  if (!json.is_object()) detail::fail_type(json, "a number or a schedule");
  for (const auto& item : json.items()) {
    if (std::ranges::count(schedule_keys, item.key()) == 0) {
      fail_unknown("part of a schedule", item.key(), schedule_keys);
    }
  }
  if (!json.contains("start") || !json.contains("end") || !json.contains("steps")) {
    fail("a schedule needs its start, end and steps");
  }
  const Schedule schedule(detail::read_number(json["start"], range),
                          detail::read_number(json["end"], range),
                          OptionCodec<std::int64_t>::read(json["steps"], any_value),
                          static_cast<Schedule::Curve>(detail::read_choice(
                              json.value("curve", Json("linear")), curve_names)));
  if (schedule.steps < 1) fail("a schedule must last at least 1 step, not {}", schedule.steps);
  if (schedule.curve == Schedule::Curve::exponential && !(schedule.start * schedule.end > 0)) {
    fail("an exponential schedule can neither touch nor cross zero");
  }
  return schedule;
}

Json OptionCodec<std::vector<int>>::write(const std::vector<int>& value) { return value; }

std::vector<int> OptionCodec<std::vector<int>>::read(const Json& json, const Range& range) {
  if (!json.is_array()) detail::fail_type(json, "a list of whole numbers");
  if (json.size() > max_list_length) fail("it may hold at most {} numbers", max_list_length);
  std::vector<int> values;
  for (const Json& value : json) values.push_back(OptionCodec<int>::read(value, range));
  return values;
}

}  // namespace canter
