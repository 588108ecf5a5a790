#include "canter/torch/distributed.hpp"

#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "torch/group.hpp"

namespace canter::libtorch {
namespace {

class LibtorchGroup final : public GroupCommunicator {
 public:
  LibtorchGroup(c10::intrusive_ptr<c10d::ProcessGroup> group, const std::string& device)
      : GroupCommunicator(device), group_(std::move(group)) {
    if (!group_) fail("the process group is missing");
  }

  int rank() const override { return group_->getRank(); }
  int size() const override { return group_->getSize(); }

  void announce(const std::string& event) override {
    group_->getStore()->set(key_of(event), std::string("1"));
  }

  void wait_for(const std::string& event) override try {
    group_->getStore()->wait({key_of(event)});
  } catch (const c10::DistNetworkError&) {
    // The store has ended with rank 0, which owes nothing more.
    return;
  }

 private:
  void send(const torch::Tensor& values, int to) override {
    std::vector one{values};
    group_->send(one, to, tag)->wait();
  }
  void receive(const torch::Tensor& values, int from) override {
    std::vector one{values};
    group_->recv(one, from, tag)->wait();
  }
  void sum_over_all(const torch::Tensor& values) override {
    std::vector one{values};
    group_->allreduce(one)->wait();
  }
  void send_to_all(const torch::Tensor& values) override {
    std::vector one{values};
    group_->broadcast(one)->wait();
  }

  c10::intrusive_ptr<c10d::ProcessGroup> group_;
};

}  // namespace

std::shared_ptr<Communicator> communicator(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                                           const std::string& device) {
  return std::make_shared<LibtorchGroup>(group, device);
}

std::shared_ptr<Communicator> communicator(const std::string& group_name,
                                           const std::string& device) {
  return communicator(c10d::resolve_process_group(group_name), device);
}

}  // namespace canter::libtorch
