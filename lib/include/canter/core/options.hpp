#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "canter/core/error.hpp"
#include "canter/core/json.hpp"
#include "canter/core/schedule.hpp"

/// Declares the fields of an options struct from a list of
/// `option(type, name, default, range, help)`. That one list gives designated initialisers, JSON,
/// range checks, Python keywords and the reference in the docs. A default that contains a comma
/// goes in parentheses.
#define CANTER_OPTIONS(list)                                          \
  list(CANTER_OPTION_MEMBER) std::vector<::canter::Option> fields() { \
    using Field = ::canter::Option;                                   \
    return {list(CANTER_OPTION_FIELD)};                               \
  }
/// The same for a header that many include: `fields` is compiled only where it is called.
#define CANTER_LAZY_OPTIONS(list)                                      \
  list(CANTER_OPTION_MEMBER) template <class Field = ::canter::Option> \
  std::vector<Field> fields() {                                        \
    return {list(CANTER_OPTION_FIELD)};                                \
  }
#define CANTER_OPTION_MEMBER(type, name, value, range, help) type name = value;
#define CANTER_OPTION_FIELD(type, name, value, range, help) Field(#name, name, range, help),

namespace canter {

/// The values that a number may take. For a list or a schedule it bounds every number within.
struct Range {
  double low = -std::numeric_limits<double>::max();
  double high = std::numeric_limits<double>::max();
  bool excludes_low = false;
  std::optional<double> unset{};  ///< the number that is null in JSON

  /// For an option that is worked out unless it is given, but was released as a plain number and so
  /// cannot be an optional. Its default is a `marker` that nobody would type, next to the old one.
  constexpr Range or_unset(double marker) const { return {low, high, excludes_low, marker}; }

  void check(double value) const;
};

inline constexpr Range any_value{};
inline constexpr Range positive{.low = 0, .excludes_low = true};
constexpr Range at_least(double low) { return {.low = low}; }
constexpr Range between(double low, double high) { return {.low = low, .high = high}; }

/// How a type of option meets JSON: `type()` is its Python annotation, and `read` checks the value.
/// An enum takes part by having a `choices(Enum)` function that lists its names.
template <class T>
struct OptionCodec;

/// One field of an options struct, with its type erased.
class Option {
 public:
  template <class T>
  Option(std::string_view name, T& value, Range range, std::string_view help)
      : name_(name),
        help_(help),
        range_(range),
        value_(&value),
        type_(&OptionCodec<T>::type),
        write_(
            [](const void* from) { return OptionCodec<T>::write(*static_cast<const T*>(from)); }),
        read_([](const Json& json, const Range& limits, void* to) {
          *static_cast<T*>(to) = OptionCodec<T>::read(json, limits);
        }) {}

  std::string_view name() const { return name_; }
  std::string_view help() const { return help_; }
  std::string type() const;
  Json get() const;
  void set(const Json& value) const;

 private:
  std::string_view name_;
  std::string_view help_;
  Range range_;
  void* value_;
  std::string (*type_)();
  Json (*write_)(const void*);
  void (*read_)(const Json&, const Range&, void*);
};

template <class T>
concept OptionStruct = requires(T options) { options.fields(); };

namespace detail {
Json get_options(std::span<const Option> fields);
void set_options(std::span<const Option> fields, const Json& values);
void check_options(std::span<const Option> fields);
double read_number(const Json& json, const Range& range);
std::int64_t read_integer(const Json& json, const Range& range, std::int64_t largest);
std::size_t read_choice(const Json& json, std::span<const std::string_view> names);
Json write_number(float value);
[[noreturn]] void fail_type(const Json& json, std::string_view expected);
}  // namespace detail

template <OptionStruct Options>
Json to_json(Options options) {
  return detail::get_options(options.fields());
}

/// `base` with the values of a JSON object. A wrong name, type or range is an error.
template <OptionStruct Options>
Options from_json(const Json& values, Options base = {}) {
  detail::set_options(base.fields(), values);
  return base;
}

/// The options of a smaller struct, whose list is part of a larger one's.
template <OptionStruct Part, OptionStruct Whole>
Part narrow(const Whole& whole) {
  const Json values = to_json(whole);
  Part part;
  for (const Option& field : part.fields()) field.set(values.at(std::string(field.name())));
  return part;
}

/// The reverse: `whole`, with the options of `part`.
template <OptionStruct Part, OptionStruct Whole>
Whole widen(const Part& part, const Whole& whole) {
  return from_json(to_json(part), whole);
}

/// Gives an option a value, unless it has one.
template <class T>
void unless_set(std::optional<T>& option, const std::type_identity_t<T>& value) {
  if (!option) option = value;
}

/// `options`, once each is known to be in its range.
template <OptionStruct Options>
Options checked(Options options) {
  detail::check_options(options.fields());
  return options;
}

template <>
struct OptionCodec<bool> {
  static std::string type() { return "bool"; }
  static Json write(bool value) { return value; }
  static bool read(const Json& json, const Range& /*range*/) {
    if (!json.is_boolean()) detail::fail_type(json, "true or false");
    return json.get<bool>();
  }
};

template <std::signed_integral T>
struct OptionCodec<T> {
  static std::string type() { return "int"; }
  static Json write(T value) { return value; }
  static T read(const Json& json, const Range& range) {
    return static_cast<T>(detail::read_integer(json, range, std::numeric_limits<T>::max()));
  }
};

template <>
struct OptionCodec<float> {
  static std::string type() { return "float"; }
  static Json write(float value) { return detail::write_number(value); }
  static float read(const Json& json, const Range& range) {
    return static_cast<float>(detail::read_number(json, range));
  }
};

template <class T>
  requires std::is_enum_v<T>
struct OptionCodec<T> {
  static std::string type() {
    return fmt::format("Literal[\"{}\"]", fmt::join(choices(T{}), "\", \""));
  }
  static Json write(T value) { return choices(T{}).at(static_cast<std::size_t>(value)); }
  static T read(const Json& json, const Range& /*range*/) {
    return static_cast<T>(detail::read_choice(json, choices(T{})));
  }
};

template <>
struct OptionCodec<Schedule> {
  static std::string type() { return "float | Schedule"; }
  static Json write(const Schedule& value);
  static Schedule read(const Json& json, const Range& range);
};

template <>
struct OptionCodec<std::vector<int>> {
  static std::string type() { return "Sequence[int]"; }
  static Json write(const std::vector<int>& value);
  static std::vector<int> read(const Json& json, const Range& range);
};

/// An option that is in the environment's units if it is given. If not, it is `Default` in a unit
/// that the learner works out, and null in JSON. Either way it reads as the plain number.
template <float Default>
struct InUnits {
  InUnits() = default;
  InUnits(float value) : given(value) {}

  operator float() const { return given.value_or(Default); }
  friend float format_as(const InUnits& option) { return option; }
  /// Measured in a learner's unit, which is so many of the environment's.
  float in(double unit) const { return given ? static_cast<float>(*given / unit) : Default; }

  std::optional<float> given;
};

template <class T>
struct OptionCodec<std::optional<T>> {
  static std::string type() { return OptionCodec<T>::type() + " | None"; }
  static Json write(const std::optional<T>& value) {
    return value ? OptionCodec<T>::write(*value) : Json();
  }
  static std::optional<T> read(const Json& json, const Range& range) {
    if (json.is_null()) return std::nullopt;
    return OptionCodec<T>::read(json, range);
  }
};

template <float Default>
struct OptionCodec<InUnits<Default>> {
  using Given = OptionCodec<std::optional<float>>;
  static std::string type() { return Given::type(); }
  static Json write(const InUnits<Default>& value) { return Given::write(value.given); }
  static InUnits<Default> read(const Json& json, const Range& range) {
    if (json.is_null()) return {};
    return OptionCodec<float>::read(json, range);
  }
};

}  // namespace canter
