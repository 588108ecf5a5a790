#pragma once

#include <canter/canter.hpp>

#include "fuzz/readers.hpp"

namespace canter::fuzz {

/// Reads a fuzzer's bytes as changes to a file's description and tensors.
class Edits {
 public:
  explicit Edits(Bytes bytes) : bytes_(bytes) {}

  std::size_t below(std::size_t n) {
    const std::size_t low = next();
    return (n > 256 ? low + 256 * std::size_t{next()} : low) % n;
  }

  void apply(SavedFile& file) {
    for (int edit = 0; edit < 8 && !bytes_.empty() && !file.tensors.empty(); ++edit) {
      const std::size_t kind = below(8);
      if (kind < 2) {
        change_description(file.description);
        continue;
      }
      auto entry = file.tensors.begin();
      std::advance(entry, below(file.tensors.size()));
      if (kind == 2) {
        reshape(entry->second);
      } else if (kind == 3 && below(4) == 0) {
        file.tensors.erase(entry);
      } else {
        change_element(entry->second);
      }
    }
  }

 private:
  std::uint8_t next() {
    if (bytes_.empty()) return 0;
    return std::exchange(bytes_, bytes_.subspan(1))[0];
  }

  /// Small, or at a limit. A size between them is a fair request, which would only take long.
  std::int64_t integer() {
    constexpr std::array<std::int64_t, 6> limits{INT32_MAX, INT32_MIN,     INT64_MAX,
                                                 INT64_MIN, INT64_MAX / 5, 1LL << 32U};
    return below(4) == 0 ? limits[below(limits.size())] : std::int64_t{next()} % 40 - 4;
  }

  double real() {
    constexpr std::array<double, 6> limits{NAN, HUGE_VAL, -HUGE_VAL, 3e38, -3e38, 1e-40};
    return below(2) == 0 ? limits[below(limits.size())] : static_cast<double>(integer()) / 2;
  }

  void change_description(Json& description) {
    std::vector<Json*> nodes{&description};
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!nodes[i]->is_structured()) continue;
      for (Json& child : *nodes[i]) nodes.push_back(&child);
    }
    Json& node = *nodes[below(nodes.size())];
    switch (below(6)) {
      case 0: node = real(); break;
      case 1: node = Json(*nodes[below(nodes.size())]); break;
      case 2:
        if (node.is_structured() && !node.empty()) node.erase(node.begin());
        if (node.is_boolean()) node = !node.get<bool>();
        break;
      case 3: node = nullptr; break;
      default: node = integer();
    }
  }

  void reshape(Tensor& tensor) {
    switch (below(4)) {
      case 0: tensor = Tensor(tensor.dtype(), {INT32_MAX, 0}); break;
      case 1: tensor = Tensor(static_cast<DType>(below(6)), tensor.shape()); break;
      default: tensor.resize(static_cast<Index>(below(std::min<Index>(tensor.rows(), 999) + 3)));
    }
  }

  void change_element(Tensor& tensor) {
    if (tensor.size() == 0) return;
    visit_dtype(tensor.dtype(), [&]<class T>(T /*zero*/) {
      T& element = tensor.values<T>()[below(tensor.size())];
      element = std::is_integral_v<T> ? static_cast<T>(integer()) : static_cast<T>(real());
    });
  }

  Bytes bytes_;
};

}  // namespace canter::fuzz
