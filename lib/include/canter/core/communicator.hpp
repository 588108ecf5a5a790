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

inline double sum_over(Communicator* ranks, double value) {
  sum_over(ranks, {&value, 1});
  return value;
}

/// Fetches, in one exchange, the numbers that several parts each want from every process.
class AllGather {
 public:
  using ByRank = std::vector<std::span<const double>>;

  void add(std::span<const double> own, std::function<void(const ByRank&)> take) {
    own_.insert(own_.end(), own.begin(), own.end());
    takers_.emplace_back(own.size(), std::move(take));
  }

  void run(Communicator& ranks) const {
    std::vector<double> all(own_.size() * ranks.size());
    std::ranges::copy(own_, all.begin() + ranks.rank() * std::ssize(own_));
    ranks.sum(all);
    ByRank parts(ranks.size());
    for (std::size_t first = 0; const auto& [size, take] : takers_) {
      for (std::size_t rank = 0; rank < parts.size(); ++rank)
        parts[rank] = std::span(all).subspan(rank * own_.size() + first, size);
      take(parts);
      first += size;
    }
  }

 private:
  std::vector<double> own_;
  std::vector<std::pair<std::size_t, std::function<void(const ByRank&)>>> takers_;
};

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
