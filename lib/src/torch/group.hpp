#pragma once

#include "canter/core/communicator.hpp"
#include "canter/torch/convert.hpp"
#include "canter/torch/factory.hpp"

namespace canter::libtorch {

/// Sums over a process group of torch's, whose own operations a subclass gives.
class GroupCommunicator : public Communicator {
 public:
  /// `device` is where the group's backend wants its tensors.
  explicit GroupCommunicator(const std::string& device) : device_(device) {}

  void sum(std::span<float> values) final { exchange(values, torch::kFloat32, true); }
  void sum(std::span<double> values) final { exchange(values, torch::kFloat64, true); }
  void broadcast(std::span<std::byte> bytes) final { exchange(bytes, torch::kUInt8, false); }

 protected:
  static constexpr int tag = 0xCA47E2;  // apart from the host's own messages
  static std::string key_of(const std::string& event) { return "canter/" + event; }

 private:
  static constexpr std::size_t most_for_tree = 1 << 18;  // bytes

  // Each of these waits for its end.
  virtual void send(const torch::Tensor& values, int to) = 0;
  virtual void receive(const torch::Tensor& values, int from) = 0;
  virtual void sum_over_all(const torch::Tensor& values) = 0;
  virtual void send_to_all(const torch::Tensor& values) = 0;

  /// Up a binomial tree to rank 0, and down again. A small sum's time goes to waking threads, and
  /// this sends a fraction of the messages that Gloo's ring does.
  void sum_by_tree(const torch::Tensor& values) {
    const ThreadScope one(1);
    const torch::Tensor other = torch::empty_like(values);
    int reach = 1;
    for (; reach < size() && (rank() & reach) == 0; reach *= 2) {
      if (rank() + reach >= size()) continue;
      receive(other, rank() + reach);
      values.add_(other);
    }
    if (rank() > 0) {
      send(values, rank() - reach);
      receive(values, rank() - reach);
    }
    for (reach /= 2; reach > 0; reach /= 2) {
      if (rank() + reach < size()) send(values, rank() + reach);
    }
  }

  template <class T>
  void exchange(std::span<T> values, torch::ScalarType type, bool sums) try {
    const torch::Tensor own = torch::from_blob(values.data(), {std::ssize(values)}, type);
    if (sums && device_.is_cpu() && values.size_bytes() <= most_for_tree) return sum_by_tree(own);
    const torch::Tensor sent = own.to(device_);
    sums ? sum_over_all(sent) : send_to_all(sent);
    if (!device_.is_cpu()) own.copy_(sent);
  } catch (const std::exception& error) {
    const std::string_view reason = error.what();
    fail<Error>("rank {} has lost another process of its job: {}", rank(),
                reason.substr(0, reason.find('\n')));
  }

  torch::Device device_;
};

}  // namespace canter::libtorch
