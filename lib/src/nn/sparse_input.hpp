#pragma once

#include <numeric>
#include <vector>

#include "nn/kernels.hpp"

namespace canter::native {

/// A batch of inputs that are nearly all zeros, as lists of the rest. The first layer then skips
/// the zeros, and adds what is left in the same order, so its results do not change by a bit.
class SparseInput {
 public:
  using Size = kernels::Size;

  /// Returns false, as early as it can tell, if the lists would not pay.
  bool assign(const kernels::Kernels& kernels, kernels::Strided input, Size rows, Size width) {
    constexpr Size least_width = 128;
    if (width < least_width) return false;
    const Size per_row = width / 5;
    by_row_.prepare(rows, rows * per_row + 2 * width);
    for (Size row = 0, count = 0; row < rows; ++row) {
      count += kernels.list_nonzeros(input.data + row * input.row, width, &by_row_.places[count],
                                     &by_row_.values[count]);
      if (count > (row + 1) * per_row + width / 2) return false;
      by_row_.starts[row + 1] = count;
    }
    rows_ = rows;
    width_ = width;
    return true;
  }

  kernels::Lists by_row() const { return by_row_.view(); }

  /// The transpose, by a counting sort.
  kernels::Lists by_column() {
    const Size count = by_row_.starts[rows_];
    by_column_.prepare(width_ + 1, std::ssize(by_row_.values));
    // Counts go two places up: summing moves them to one, and filling to where they belong.
    Size* next = by_column_.starts.data() + 1;
    for (Size i = 0; i < count; ++i) ++next[by_row_.places[i] + 1];
    std::partial_sum(next, next + width_ + 1, next);
    for (Size row = 0; row < rows_; ++row) {
      for (Size i = by_row_.starts[row]; i < by_row_.starts[row + 1]; ++i) {
        const Size to = next[by_row_.places[i]]++;
        by_column_.places[to] = static_cast<int>(row);
        by_column_.values[to] = by_row_.values[i];
      }
    }
    return by_column_.view();
  }

 private:
  struct Storage {
    std::vector<Size> starts;
    std::vector<int> places;
    std::vector<float> values;

    void prepare(Size lists, Size capacity) {
      starts.assign(lists + 1, 0);
      if (capacity <= std::ssize(values)) return;
      places.resize(capacity);
      values.resize(capacity);
    }
    kernels::Lists view() const {
      return {.starts = starts.data(), .places = places.data(), .values = values.data()};
    }
  };

  Storage by_row_;
  Storage by_column_;
  Size rows_ = 0;
  Size width_ = 0;
};

}  // namespace canter::native
