#include "canter/torch/distributed.hpp"

#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "canter/torch/convert.hpp"
#include "canter/torch/factory.hpp"

namespace canter::libtorch {
namespace {

class GroupCommunicator final : public Communicator {
 public:
  GroupCommunicator(c10::intrusive_ptr<c10d::ProcessGroup> group, torch::Device device)
      : group_(std::move(group)), device_(device) {
    if (!group_) fail("the process group is missing");
  }

  int rank() const override { return group_->getRank(); }
  int size() const override { return group_->getSize(); }

  void sum(std::span<float> values) override { exchange(values, torch::kFloat32, true); }
  void sum(std::span<double> values) override { exchange(values, torch::kFloat64, true); }
  void broadcast(std::span<std::byte> bytes) override { exchange(bytes, torch::kUInt8, false); }

  void announce(const std::string& event) override {
    group_->getStore()->set("canter/" + event, std::string("1"));
  }

  void wait_for(const std::string& event) override try {
    group_->getStore()->wait({"canter/" + event});
  } catch (const c10::DistNetworkError&) {
    // The store has ended with rank 0, which owes nothing more.
    return;
  }

 private:
  static constexpr std::size_t most_for_tree = 1 << 18;  // bytes
  static constexpr int tag = 0xCA47E2;                   // apart from the host's own messages

  /// Up a binomial tree to rank 0, and down again. A small sum's time goes to waking threads, and
  /// this sends a fraction of the messages that Gloo's ring does.
  void sum_by_tree(const torch::Tensor& values) {
    const ThreadScope one(1);
    std::vector own{values};
    std::vector other{torch::empty_like(values)};
    int reach = 1;
    for (; reach < size() && (rank() & reach) == 0; reach *= 2) {
      if (rank() + reach >= size()) continue;
      group_->recv(other, rank() + reach, tag)->wait();
      values.add_(other[0]);
    }
    if (rank() > 0) {
      group_->send(own, rank() - reach, tag)->wait();
      group_->recv(own, rank() - reach, tag)->wait();
    }
    for (reach /= 2; reach > 0; reach /= 2) {
      if (rank() + reach < size()) group_->send(own, rank() + reach, tag)->wait();
    }
  }

  template <class T>
  void exchange(std::span<T> values, torch::ScalarType type, bool sums) try {
    const torch::Tensor own = torch::from_blob(values.data(), {std::ssize(values)}, type);
    if (sums && device_.is_cpu() && values.size_bytes() <= most_for_tree) return sum_by_tree(own);
    std::vector<torch::Tensor> sent{own.to(device_)};
    (sums ? group_->allreduce(sent) : group_->broadcast(sent))->wait();
    if (!device_.is_cpu()) own.copy_(sent[0]);
  } catch (const std::exception& error) {
    const std::string_view reason = error.what();
    fail<Error>("rank {} has lost another process of its job: {}", rank(),
                reason.substr(0, reason.find('\n')));
  }

  c10::intrusive_ptr<c10d::ProcessGroup> group_;
  torch::Device device_;
};

}  // namespace

std::shared_ptr<Communicator> communicator(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                                           const std::string& device) {
  return std::make_shared<GroupCommunicator>(group, torch::Device(device));
}

std::shared_ptr<Communicator> communicator(const std::string& group_name,
                                           const std::string& device) {
  return communicator(c10d::resolve_process_group(group_name), device);
}

}  // namespace canter::libtorch
