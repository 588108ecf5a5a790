#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "canter/core/tensor.hpp"

namespace canter {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// Saves state to named tensors, or restores it from them. A class lists its state once, for both
/// directions, so the two cannot drift apart:
///
///     void persist(const Archive& archive) {
///       archive("position", position_);
///       archive("rng", rng_);
///     }
class Archive {
 public:
  static Archive saving(NamedTensors& tensors) { return {&tensors, &tensors, ""}; }
  static Archive loading(const NamedTensors& tensors) { return {nullptr, &tensors, ""}; }

  bool is_loading() const { return target_ == nullptr; }

  /// The part whose names begin with "name/".
  Archive operator[](std::string_view name) const { return {target_, source_, path(name) + '/'}; }
  Archive operator[](Index number) const { return (*this)[std::to_string(number)]; }

  /// The names in this part, relative to it.
  std::vector<std::string> names() const;
  /// Whether to transfer this array: always when saving, and when loading if it was saved. So state
  /// that is newer than a file keeps its default.
  bool has(std::string_view name) const;
  /// Likewise, and if it was saved with this many rows. State that has a row for each environment
  /// asks, since a run may go on with another number of them.
  bool has_rows(std::string_view name, Index rows) const;

  /// A number, a string, anything with `persist`, or an array whose shape may not change. What
  /// was saved as float32 may be loaded as float64.
  template <class T>
  void operator()(std::string_view name, T& value) const {
    if constexpr (requires { value.persist(*this); }) {
      value.persist((*this)[name]);
    } else if constexpr (std::is_same_v<T, Tensor>) {
      transfer(name, value, Rows::fixed);
    } else if constexpr (std::is_same_v<T, std::string>) {
      std::vector<std::uint8_t> text(value.begin(), value.end());
      resizable(name, text);
      value.assign(text.begin(), text.end());
    } else if constexpr (std::is_same_v<T, bool>) {
      auto byte = static_cast<std::uint8_t>(value);
      (*this)(name, byte);
      value = byte != 0;
    } else if constexpr (std::is_enum_v<T>) {
      auto number = static_cast<std::underlying_type_t<T>>(value);
      (*this)(name, number);
      value = static_cast<T>(number);
    } else if constexpr (std::is_arithmetic_v<T>) {
      transfer(name, dtype_of<T>(), std::as_writable_bytes(std::span(&value, 1)));
    } else {
      const std::span values(value.data(), value.size());
      using Element = typename decltype(values)::value_type;
      transfer(name, dtype_of<Element>(), std::as_writable_bytes(values));
    }
  }

  /// The same for an entry that is newer than some files, which leave `value` as it is.
  template <class T>
  void optional(std::string_view name, T& value) const {
    if (has(name)) (*this)(name, value);
  }

  /// Counts, which once restored are neither negative nor near enough to the limit to overflow.
  void counts(std::string_view name, std::span<std::int64_t> values) const;
  void count(std::string_view name, std::int64_t& value) const;

  /// A vector that takes the length it was saved with.
  template <class T, class Allocator>
  void resizable(std::string_view name, std::vector<T, Allocator>& values) const {
    if (is_loading()) values.resize(read(name).size());
    (*this)(name, values);
  }
  /// A tensor that takes the number of rows it was saved with.
  void resizable(std::string_view name, Tensor& tensor) const { transfer(name, tensor, Rows::any); }

  /// The saved tensor, whatever its type and shape.
  const Tensor& read(std::string_view name) const;

  /// Refuses restored state that breaks an invariant, such as an index out of range.
  void check(bool holds, std::string_view name) const;

 private:
  enum class Rows : std::uint8_t { fixed, any };

  Archive(NamedTensors* target, const NamedTensors* source, std::string prefix)
      : target_(target), source_(source), prefix_(std::move(prefix)) {}

  std::string path(std::string_view name) const;
  void transfer(std::string_view name, Tensor& tensor, Rows rows) const;
  void transfer(std::string_view name, DType dtype, std::span<std::byte> bytes) const;

  NamedTensors* target_;
  const NamedTensors* source_;
  std::string prefix_;
};

}  // namespace canter
