#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "canter/core/json.hpp"
#include "canter/core/tensor.hpp"

namespace canter {

inline constexpr float unbounded = std::numeric_limits<float>::infinity();

/// The set that observations or actions come from, as in Gymnasium. Immutable, and cheap to copy.
class Space {
 public:
  enum class Kind : std::uint8_t { box, discrete, multi_discrete, multi_binary, dict, tuple };
  using Entry = std::pair<std::string, Space>;

  static constexpr Index max_size = Index{1} << 24;  ///< of an array, and of a count of choices
  static constexpr int max_depth = 16;               ///< of Dicts and Tuples in each other

  /// `dtype` is float32; float64 for numbers that float32 would blur, such as a timestamp; or uint8
  /// for images.
  static Space box(float low, float high, Shape shape, DType dtype = DType::float32);
  /// A vector with bounds for each element.
  static Space box(std::vector<float> low, std::vector<float> high);
  /// A Box of any shape, with one bound for all elements or one for each.
  static Space of_bounds(std::vector<float> low, std::vector<float> high, Shape shape, DType dtype);
  /// A float64 Box whose bounds need that precision too.
  static Space precise_box(std::vector<double> low, std::vector<double> high, Shape shape);
  /// The integers start, ..., start + n - 1.
  static Space discrete(int n, int start = 0);
  static Space multi_discrete(std::vector<int> counts, std::vector<int> starts = {},
                              Shape shape = {});
  static Space multi_binary(Shape shape);
  static Space multi_binary(Index n) { return multi_binary(Shape{n}); }
  /// Entries are sorted by key, so the order that they are given in does not matter.
  static Space dict(std::vector<Entry> entries);
  static Space tuple(const std::vector<Space>& spaces);

  /// This array, marked as frames along its first axis, so that its layout need not be guessed.
  Space as_stack() const;
  bool is_stack() const;
  /// This Box, marked as holding whole numbers, so that actions in it are rounded.
  Space as_whole() const;
  bool is_whole() const;
  /// With float32 for each float64, and those bounds rounded inward. A policy plays in either.
  Space narrowed() const;

  static Space from_json(const Json& json);
  Json to_json() const;
  /// Such as "Box([3], float32)". Bounds are left out.
  std::string describe() const;

  Kind kind() const;
  bool is_array() const { return kind() != Kind::dict && kind() != Kind::tuple; }
  /// Whether each element is a choice among `counts()[i]` integers from `starts()[i]`.
  bool is_discrete() const;

  /// How an array is stored: float32, float64 or uint8 for a Box, and int32 for the rest.
  DType dtype() const;
  const Shape& shape() const;
  Index size() const;
  float low(Index i) const;
  float high(Index i) const;
  double exact_low(Index i) const;
  double exact_high(Index i) const;
  /// A Box's lowest and highest bound.
  std::pair<float, float> outer_bounds() const;
  std::span<const int> counts() const;
  std::span<const int> starts() const;
  /// The sum of all the `counts()` within: the width of a mask, or of a one-hot encoding.
  Index choices() const;

  /// A Dict's or Tuple's members. A Tuple's keys are "0", "1", ...
  std::span<const Entry> entries() const;
  /// Every array within, depth first, named by its path ("arm.angles"); an array's own is "".
  std::vector<Entry> fields() const;
  int n_fields() const;

  bool operator==(const Space& other) const;

 private:
  struct Node;

  explicit Space(Node node);
  static Space of_numbers(std::vector<double> low, std::vector<double> high, Shape shape,
                          DType dtype);
  static Space of_choices(Kind kind, std::vector<int> counts, std::vector<int> starts, Shape shape);
  static Space of_entries(Kind kind, std::vector<Entry> entries);

  std::shared_ptr<const Node> node_;
};

// Outside the class, since an Entry needs a complete Space.
struct Space::Node {
  Kind kind = Kind::box;
  DType dtype = DType::int32;
  Shape shape{};
  Index size = 0;
  std::vector<double> low{};  // one number if every element has the same bound
  std::vector<double> high{};
  std::vector<int> counts{};
  std::vector<int> starts{};
  Index choices = 0;
  std::vector<Entry> entries{};
  int depth = 0;
  bool is_stack = false;
  bool is_whole = false;

  bool operator==(const Node&) const;
};

inline bool Space::is_stack() const { return node_->is_stack; }
inline Space::Kind Space::kind() const { return node_->kind; }
inline bool Space::is_discrete() const { return !node_->counts.empty(); }
inline DType Space::dtype() const { return node_->dtype; }
inline const Shape& Space::shape() const { return node_->shape; }
inline Index Space::size() const { return node_->size; }
inline bool Space::is_whole() const { return node_->is_whole; }
inline double Space::exact_low(Index i) const { return node_->low[node_->low.size() == 1 ? 0 : i]; }
inline double Space::exact_high(Index i) const {
  return node_->high[node_->high.size() == 1 ? 0 : i];
}
inline float Space::low(Index i) const { return static_cast<float>(exact_low(i)); }
inline float Space::high(Index i) const { return static_cast<float>(exact_high(i)); }
inline std::span<const int> Space::counts() const { return node_->counts; }
inline std::span<const int> Space::starts() const { return node_->starts; }
inline Index Space::choices() const { return node_->choices; }
inline std::span<const Space::Entry> Space::entries() const { return node_->entries; }

}  // namespace canter
