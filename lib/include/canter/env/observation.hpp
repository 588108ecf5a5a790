#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/core/space.hpp"

namespace canter {

/// Rows of observations from one space: an array for each field, in its own type, and the masks.
struct Observations {
  /// The whole space, or an entry of it at any depth.
  struct Part {
    Space space;
    int first_field;
    std::vector<int> entries{};  ///< their numbers among the parts
  };

  Observations(const Space& of, Index rows, Index mask_width);

  Index rows() const { return masks.rows(); }
  void resize(Index count) {
    for (Tensor& array : arrays) array.resize(count);
    masks.resize(count);
  }

  [[noreturn]] static void fail_no_entry(const Space& space, std::string_view path);
  [[noreturn]] void fail_unpicked(const Part& part) const;
  /// Whether a row is free of NaNs, infinities and integers outside their space.
  bool is_usable(Index row) const {
    for (std::size_t i = 0; const Tensor& array : arrays) {
      if (array.dtype() == DType::float32 && !all_finite(array.row<float>(row))) return false;
      if (array.dtype() == DType::float64 &&
          !all_finite(array.row<double>(row).data(), array.width()))
        return false;
      if (array.dtype() == DType::int32 && first_outside(fields[i].second, array.row<int>(row))) {
        return false;
      }
      ++i;
    }
    return true;
  }
  /// Throws the error that says why a row is not usable.
  [[noreturn]] void fail_unusable(Index row, std::string_view what, std::string_view where) const;
  /// "the observation", or "the observation's entry 'goal'".
  std::string describe(std::string_view what, int field) const;

  static std::optional<Index> first_outside(const Space& space, std::span<const int> values) {
    for (Index i = 0; i < space.size(); ++i) {
      const int start = space.starts()[i];
      if (values[i] < start || values[i] >= start + space.counts()[i]) return i;
    }
    return std::nullopt;
  }

  void persist(const Archive& archive);
  /// Takes the number of rows that it was saved with.
  void persist_resizable(const Archive& archive);

  Space space;
  std::vector<Space::Entry> fields;
  std::vector<Part> parts;  ///< the whole, then each field, and then the rest
  std::vector<Tensor> arrays;
  Tensor masks;  ///< uint8, with no columns if the environment has no masks
};

/// Any arithmetic value, so that a braced list may mix types without narrowing errors.
struct Number {
  template <class T>
    requires std::is_arithmetic_v<T>
  Number(T from) : value(static_cast<double>(from)) {}

  double value;
};

/// One row of Observations. For a Dict or a Tuple, pick an array first: `observation["goal"]`.
template <class Table>
class BasicObservation {
  static constexpr bool writable = !std::is_const_v<Table>;

 public:
  BasicObservation(Table& table, Index row) : table_(&table), row_(static_cast<int>(row)) {}

  /// The entry of a Dict or a Tuple with this key, or at a path such as "arm.angles".
  BasicObservation operator[](std::string_view path) const {
    const auto entries = part().space.entries();
    if (const auto found = std::ranges::find(entries, path, &Space::Entry::first);
        found != entries.end())
      return (*this)[static_cast<int>(found - entries.begin())];
    for (int i = 0; const auto& [key, entry] : entries) {
      if (!entry.is_array() && path.starts_with(key) && path[key.size()] == '.')
        return (*this)[i][path.substr(key.size() + 1)];
      ++i;
    }
    Observations::fail_no_entry(part().space, path);
  }
  /// The entry at a position. A Dict's keys are sorted.
  BasicObservation operator[](int position) const {
    if (position < 0 || position >= std::ssize(part().entries))
      fail("{} has no entry number {}", part().space.describe(), position);
    return pick(part().entries[position]);
  }
  /// The array at a position among all that the whole observation has, counting depth first.
  BasicObservation array(int field) const {
    if (field < 0 || field >= std::ssize(table_->fields))
      fail("{} has no array number {}", table_->space.describe(), field);
    return pick(1 + field);
  }

  /// A float32 Box, flattened.
  auto values() const {
    const auto floats = as<float>();
    return std::conditional_t<writable, VectorView, ConstVectorView>(floats.data(),
                                                                     std::ssize(floats));
  }
  /// float or double for a Box, std::uint8_t for an image, and int for the discrete spaces.
  template <class T>
  auto as() const {
    return table_->arrays[field()].template row<T>(row_);
  }
  /// 1 for each legal choice. It starts as all ones, and is empty unless the spec is `masked`.
  auto mask() const { return table_->masks.template row<std::uint8_t>(row_); }

  Table& table() const { return *table_; }
  Index row() const { return row_; }

  /// Copies in numbers of any type, and checks that there are as many as the space has.
  template <std::ranges::sized_range Numbers>
    requires(writable && !std::is_base_of_v<Eigen::DenseBase<Numbers>, Numbers>)
  void set(const Numbers& numbers) const {
    write(std::ranges::ssize(numbers), [next = std::ranges::begin(numbers)]() mutable {
      return static_cast<std::ranges::range_value_t<Numbers>>(*next++);
    });
  }
  void set(std::initializer_list<Number> numbers) const
    requires writable
  {
    write(std::ssize(numbers), [next = numbers.begin()]() mutable { return (next++)->value; });
  }
  /// Reads row by row, whatever the storage order of `numbers`.
  template <class Derived>
  void set(const Eigen::DenseBase<Derived>& numbers) const
    requires writable
  {
    const auto& plain = numbers.eval();
    const Shape& shape = table_->fields[field()].second.shape();
    if (plain.rows() > 1 && plain.cols() > 1 && shape.size() > 1 && plain.rows() != shape[0]) {
      fail("{} has the shape {}, but a {} by {} matrix was given",
           table_->describe("the observation", field()), shape, plain.rows(), plain.cols());
    }
    write(plain.size(), [&, i = Index{-1}]() mutable {
      ++i;
      return plain(i / plain.cols(), i % plain.cols());
    });
  }

  /// Copies in every array of an observation from an equal space, and its mask if both have one.
  template <class Other>
  void copy(const BasicObservation<Other>& from) const
    requires writable
  {
    const auto copy_row = [&](const Tensor& source, Tensor& target) {
      if (target.copy_row(row_, source, from.row())) return;
      fail("an observation of {} cannot be copied to one of {}", from.table().space.describe(),
           table_->space.describe());
    };
    for (std::size_t i = 0; i < table_->arrays.size(); ++i)
      copy_row(from.table().arrays.at(i), table_->arrays[i]);
    if (!mask().empty() && !from.mask().empty()) copy_row(from.table().masks, table_->masks);
  }

  /// Copies in the whole mask, and checks its length.
  template <std::ranges::sized_range Flags = std::initializer_list<bool>>
  void set_mask(const Flags& legal) const
    requires writable
  {
    if (std::ranges::size(legal) != mask().size()) {
      fail("the mask has {} entries{}, but {} were given", mask().size(),
           mask().empty() ? " (the spec is not `masked`)" : "", std::ranges::size(legal));
    }
    std::ranges::transform(legal, mask().begin(), [](auto flag) { return flag != 0; });
  }

 private:
  const Observations::Part& part() const { return table_->parts[part_]; }

  BasicObservation pick(int number) const {
    BasicObservation picked = *this;
    picked.part_ = number;
    return picked;
  }

  int field() const {
    if (table_->arrays.size() == 1) return 0;
    if (!part().space.is_array()) table_->fail_unpicked(part());
    return part().first_field;
  }

  template <class Next>
  void write(Index count, Next next) const {
    Tensor& array = table_->arrays[field()];
    if (count != array.width()) {
      fail("{} has {} numbers, but {} were given", table_->describe("the observation", field()),
           array.width(), count);
    }
    const auto fill = [&]<class T>(std::span<T> row) {
      for (T& element : row) element = narrow<T>(next());
    };
    if (array.dtype() == DType::float32) return fill(array.row<float>(row_));
    if (array.dtype() == DType::float64) return fill(array.row<double>(row_));
    if (array.dtype() == DType::uint8) return fill(array.row<std::uint8_t>(row_));
    fill(array.row<int>(row_));
  }

  template <class To, class From>
  To narrow(From value) const {
    if constexpr (std::is_integral_v<To> && !std::is_same_v<To, From>) {
      const auto wide = static_cast<double>(value);
      if (!(wide >= std::numeric_limits<To>::min() && wide <= std::numeric_limits<To>::max()) ||
          static_cast<To>(wide) != wide) {
        fail("{} is stored as {}, which cannot hold {}",
             table_->describe("the observation", field()), name_of(dtype_of<To>()), wide);
      }
    }
    return static_cast<To>(value);
  }

  // Sixteen bytes, which a call passes in registers.
  Table* table_;
  int row_;
  int part_ = 0;  // that has been picked
};

using Observation = BasicObservation<const Observations>;
using ObservationWriter = BasicObservation<Observations>;

}  // namespace canter
