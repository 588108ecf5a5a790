#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "canter/core/archive.hpp"

namespace canter {

/// The processes that train one policy together. Each must make the same calls in the same order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Replaces each number with its sum over all the processes, which all get the same bits.
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
  /// Gives every process rank 0's.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
};

/// Does nothing where there is no communicator, which is a process alone.
inline void sum_over(Communicator* ranks, std::span<double> values) {
  if (ranks != nullptr) ranks->sum(values);
}

inline double sum_over(Communicator* ranks, double value) {
  sum_over(ranks, {&value, 1});
  return value;
}

/// Every process's numbers, one after another in the order of their ranks.
inline std::vector<double> gather_over(Communicator& ranks, std::span<const double> own) {
  std::vector<double> all(own.size() * ranks.size());
  std::ranges::copy(own, all.begin() + ranks.rank() * std::ssize(own));
  ranks.sum(all);
  return all;
}

/// Gives every process rank 0's, whose names and shapes the others must have too.
inline void broadcast(Communicator& ranks, NamedTensors& tensors) {
  std::array<double, 2> own{static_cast<double>(tensors.size())};
  for (const auto& [name, tensor] : tensors) own[1] += static_cast<double>(tensor.bytes().size());
  std::array<double, 2> first = own;
  ranks.broadcast(std::as_writable_bytes(std::span(first)));
  if (sum_over(&ranks, own != first ? 1 : 0) > 0)
    fail("the processes have policies of different shapes");
  for (auto& [name, tensor] : tensors) {
    if (tensor.size() > 0) ranks.broadcast(tensor.bytes());
  }
}

}  // namespace canter
