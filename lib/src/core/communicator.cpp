#include "canter/core/communicator.hpp"

namespace canter {

double sum_over(Communicator* ranks, double value) {
  sum_over(ranks, {&value, 1});
  return value;
}

void AllGather::add(std::span<const double> own, std::function<void(const ByRank&)> take) {
  own_.insert(own_.end(), own.begin(), own.end());
  takers_.emplace_back(own.size(), std::move(take));
}

void AllGather::run(Communicator& ranks) const {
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

void broadcast(Communicator& ranks, NamedTensors& tensors) {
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
