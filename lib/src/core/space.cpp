#include "canter/core/space.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/whole_numbers.hpp"

namespace canter {
namespace {

constexpr std::array<std::string_view, 6> kind_names{"Box",         "Discrete", "MultiDiscrete",
                                                     "MultiBinary", "Dict",     "Tuple"};

std::string_view name_of(Space::Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

Index checked_size(Space::Kind kind, const Shape& shape) {
  Index size = 1;
  for (const Index length : shape) {
    if (length < 1 || length > Space::max_size / size) {
      fail("a {} must have from 1 to {} elements, but its shape is {}", name_of(kind),
           Space::max_size, shape);
    }
    size *= length;
  }
  return size;
}

/// JSON has no infinity, so an open bound is null.
Json write_bounds(std::span<const double> bounds) {
  Json json = Json::array();
  for (const double bound : bounds)
    json.push_back(is_finite(static_cast<float>(bound)) ? Json(bound) : Json());
  return json;
}

std::vector<double> read_bounds(const Json& json, float open) {
  std::vector<double> bounds;
  for (const Json& bound : json) bounds.push_back(bound.is_null() ? open : bound.get<double>());
  return bounds;
}

void drop_repeats(std::vector<double>& bounds) {
  if (std::ranges::count(bounds, bounds.front()) == std::ssize(bounds)) bounds.resize(1);
}

void round_toward(float inward, std::vector<double>& bounds) {
  for (double& bound : bounds) {
    const auto rounded = static_cast<float>(bound);
    bound = (inward > 0 ? rounded < bound : rounded > bound) ? std::nextafter(rounded, inward)
                                                             : rounded;
  }
  drop_repeats(bounds);
}

}  // namespace

Space Space::box(float low, float high, Shape shape, DType dtype) {
  return of_bounds({low}, {high}, std::move(shape), dtype);
}

Space Space::box(std::vector<float> low, std::vector<float> high) {
  if (low.size() != high.size()) {
    fail("a Box has {} lower bounds and {} upper ones", low.size(), high.size());
  }
  Shape shape{std::ssize(low)};
  return of_bounds(std::move(low), std::move(high), std::move(shape), DType::float32);
}

Space Space::of_bounds(std::vector<float> low, std::vector<float> high, Shape shape, DType dtype) {
  return of_numbers({low.begin(), low.end()}, {high.begin(), high.end()}, std::move(shape), dtype);
}

Space Space::precise_box(std::vector<double> low, std::vector<double> high, Shape shape) {
  return of_numbers(std::move(low), std::move(high), std::move(shape), DType::float64);
}

Space Space::of_numbers(std::vector<double> low, std::vector<double> high, Shape shape,
                        DType dtype) {
  if (!is_real(dtype) && dtype != DType::uint8) {
    fail("a Box is stored as float32, float64 or uint8, not as {}", canter::name_of(dtype));
  }
  const Index size = checked_size(Kind::box, shape);
  for (std::vector<double>* bounds : {&low, &high}) {
    if (bounds->size() != 1 && std::ssize(*bounds) != size) {
      fail("a Box of shape {} needs 1 or {} bounds, not {}", shape, size, bounds->size());
    }
    for (double& bound : *bounds) {
      const auto rounded = static_cast<float>(bound);  // past its range, a bound is open
      if (dtype != DType::float64 || !is_finite(rounded)) bound = rounded;
    }
    drop_repeats(*bounds);
  }
  const Index distinct = std::max(std::ssize(low), std::ssize(high));
  Space space(Node{.kind = Kind::box,
                   .dtype = dtype,
                   .shape = std::move(shape),
                   .size = size,
                   .low = std::move(low),
                   .high = std::move(high)});
  for (Index i = 0; i < distinct; ++i) {
    const double from = space.exact_low(i);
    const double to = space.exact_high(i);
    const bool fits =
        dtype == DType::uint8 ? from >= 0 && to <= 255 : from != unbounded && to != -unbounded;
    if (!(from <= to) || !fits) {
      fail("element {} of a {} Box cannot have the bounds [{}, {}]", i, canter::name_of(dtype),
           from, to);
    }
  }
  return space;
}

Space Space::as_whole() const {
  if (!is_real(dtype()))
    fail("only a float32 or float64 Box can be marked whole, not {}", describe());
  Node node = *node_;
  node.is_whole = true;
  for (double& bound : node.low) bound = std::ceil(bound);
  for (double& bound : node.high) bound = std::floor(bound);
  return Space(std::move(node));
}

Space Space::narrowed() const {
  Node node = *node_;
  for (auto& [key, entry] : node.entries) entry = entry.narrowed();
  if (node.dtype == DType::float64) {
    node.dtype = DType::float32;
    round_toward(unbounded, node.low);
    round_toward(-unbounded, node.high);
  }
  return Space(std::move(node));
}

Space Space::discrete(int n, int start) { return of_choices(Kind::discrete, {n}, {start}, {}); }

Space Space::multi_discrete(std::vector<int> counts, std::vector<int> starts, Shape shape) {
  if (shape.empty()) shape = {std::ssize(counts)};
  return of_choices(Kind::multi_discrete, std::move(counts), std::move(starts), std::move(shape));
}

Space Space::multi_binary(Shape shape) {
  std::vector<int> counts(checked_size(Kind::multi_binary, shape), 2);
  return of_choices(Kind::multi_binary, std::move(counts), {}, std::move(shape));
}

Space Space::of_choices(Kind kind, std::vector<int> counts, std::vector<int> starts, Shape shape) {
  const Index size = checked_size(kind, shape);
  if (starts.empty()) starts.resize(counts.size());
  if (std::ssize(counts) != size || std::ssize(starts) != size) {
    fail("a {} of shape {} needs {} counts and starts, not {} and {}", name_of(kind), shape, size,
         counts.size(), starts.size());
  }
  Index choices = 0;
  for (Index i = 0; i < size; ++i) {
    choices += counts[i];
    if (counts[i] < 1 || choices > max_size) {
      fail("a {} must have from 1 to {} choices, not {}", name_of(kind), max_size,
           counts[i] < 1 ? counts[i] : choices);
    }
    if (starts[i] > std::numeric_limits<int>::max() - counts[i]) {
      fail("a {} that starts at {} does not fit 32 bits", name_of(kind), starts[i]);
    }
  }
  return Space(Node{.kind = kind,
                    .shape = std::move(shape),
                    .size = size,
                    .counts = std::move(counts),
                    .starts = std::move(starts),
                    .choices = choices});
}

Space Space::dict(std::vector<Entry> entries) {
  std::ranges::sort(entries, {}, &Entry::first);
  const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::first);
  if (twice != entries.end()) fail("a Dict has the key '{}' twice", twice->first);
  return of_entries(Kind::dict, std::move(entries));
}

Space Space::tuple(const std::vector<Space>& spaces) {
  std::vector<Entry> entries;
  entries.reserve(spaces.size());
  for (const Space& space : spaces) entries.emplace_back(std::to_string(entries.size()), space);
  return of_entries(Kind::tuple, std::move(entries));
}

Space Space::of_entries(Kind kind, std::vector<Entry> entries) {
  if (entries.empty()) fail("a {} needs at least one entry", name_of(kind));
  Node node{.kind = kind, .entries = std::move(entries)};
  for (const auto& [key, space] : node.entries) {
    node.size += space.size();
    node.choices += space.choices();
    node.depth = std::max(node.depth, space.node_->depth + 1);
  }
  if (node.depth > max_depth) fail("spaces may nest at most {} deep", max_depth);
  return Space(std::move(node));
}

std::vector<Space::Entry> Space::fields() const {
  if (is_array()) return {{"", *this}};
  std::vector<Entry> all;
  for (const auto& [key, space] : entries()) {
    for (const auto& [path, field] : space.fields()) {
      all.emplace_back(space.is_array() ? key : fmt::format("{}.{}", key, path), field);
    }
  }
  return all;
}

int Space::n_fields() const {
  int count = is_array() ? 1 : 0;
  for (const auto& [key, space] : entries()) count += space.n_fields();
  return count;
}

std::string Space::describe() const {
  std::vector<std::string> parts;
  if (kind() == Kind::box) {
    parts = {fmt::format("{}", shape()), std::string(canter::name_of(dtype()))};
  } else if (kind() == Kind::multi_binary) {
    parts = {fmt::format("{}", shape())};
  } else if (is_discrete()) {
    const auto list = [&](std::span<const int> values) {
      return kind() == Kind::discrete ? std::to_string(values[0]) : fmt::format("{}", values);
    };
    parts = {list(counts())};
    if (std::ranges::count(starts(), 0) != size()) parts.push_back("start=" + list(starts()));
  }
  for (const auto& [key, space] : entries()) {
    parts.push_back((kind() == Kind::dict ? key + ": " : "") + space.describe());
  }
  return fmt::format("{}({})", name_of(kind()), fmt::join(parts, ", "));
}

Json Space::to_json() const {
  Json json{{"kind", name_of(kind())}};
  if (is_array()) json["shape"] = shape();
  if (kind() == Kind::box) {
    json["dtype"] = canter::name_of(dtype());
    json["low"] = write_bounds(node_->low);
    json["high"] = write_bounds(node_->high);
    if (is_stack()) json["stack"] = true;
    if (is_whole()) json["whole"] = true;
  } else if (kind() == Kind::discrete || kind() == Kind::multi_discrete) {
    json["counts"] = node_->counts;
    json["starts"] = node_->starts;
  }
  for (const auto& [key, space] : entries()) json["entries"][key] = space.to_json();
  return json;
}

Space Space::from_json(const Json& json) {
  const auto name = json.at("kind").get<std::string>();
  const auto* found = std::ranges::find(kind_names, name);
  if (found == kind_names.end()) fail_unknown("kind of space", name, kind_names);
  const auto kind = static_cast<Kind>(found - kind_names.begin());

  if (kind == Kind::dict || kind == Kind::tuple) {
    std::vector<Entry> entries;
    for (const auto& item : json.at("entries").items()) {
      entries.emplace_back(item.key(), from_json(item.value()));
    }
    return kind == Kind::dict ? dict(std::move(entries)) : of_entries(kind, std::move(entries));
  }
  auto shape = whole_numbers<Index>(json.at("shape"));
  if (kind == Kind::multi_binary) return multi_binary(std::move(shape));
  if (kind == Kind::box) {
    const Json& type = json.at("dtype");
    Space box = of_numbers(read_bounds(json.at("low"), -unbounded),
                           read_bounds(json.at("high"), unbounded), std::move(shape),
                           type == "uint8"     ? DType::uint8
                           : type == "float64" ? DType::float64
                                               : DType::float32);
    if (json.value("whole", false)) box = box.as_whole();
    return json.value("stack", false) ? box.as_stack() : box;
  }
  return of_choices(kind, whole_numbers<int>(json.at("counts")),
                    whole_numbers<int>(json.at("starts")), std::move(shape));
}

Space Space::as_stack() const {
  Node node = *node_;
  node.is_stack = true;
  return Space(std::move(node));
}

std::pair<float, float> Space::outer_bounds() const {
  return {static_cast<float>(std::ranges::min(node_->low)),
          static_cast<float>(std::ranges::max(node_->high))};
}

Space::Space(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

bool Space::Node::operator==(const Node&) const = default;
bool Space::operator==(const Space& other) const {
  return node_ == other.node_ || *node_ == *other.node_;
}

}  // namespace canter
