#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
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

  /// An event that one process announces without waiting, and that others may wait for. That is how
  /// a save holds the other ranks until its file is there, though rank 0 may also save alone.
  virtual void announce(const std::string& /*event*/) {}
  virtual void wait_for(const std::string& /*event*/) {}
};

/// Does nothing where there is no communicator, which is a process alone.
inline void sum_over(Communicator* ranks, std::span<double> values) {
  if (ranks != nullptr) ranks->sum(values);
}

double sum_over(Communicator* ranks, double value);

/// Fetches, in one exchange, the numbers that several parts each want from every process.
class AllGather {
 public:
  using ByRank = std::vector<std::span<const double>>;

  void add(std::span<const double> own, std::function<void(const ByRank&)> take);

  void run(Communicator& ranks) const;

 private:
  std::vector<double> own_;
  std::vector<std::pair<std::size_t, std::function<void(const ByRank&)>>> takers_;
};

/// Gives every process rank 0's, whose names and shapes the others must have too.
void broadcast(Communicator& ranks, NamedTensors& tensors);

}  // namespace canter
