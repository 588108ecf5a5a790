#pragma once

#include "bind.hpp"
#include "canter/replay/replay_buffer.hpp"
#include "convert.hpp"

namespace canter::python {

/// A subclass of canter.ReplayBuffer, behind the bridge in canter/_learners/replay.py. It is told
/// of new transitions in one call, when it next has to know.
class ForeignBuffer final : public ReplayBuffer {
 public:
  explicit ForeignBuffer(const py::object& bridge) : bridge_(shared(bridge)) {}

  void add(const Added& transition) override { added_.push_back(transition); }

  void sample(const Draw& draw) override {
    const py::gil_scoped_acquire gil;
    const py::tuple drawn = flushed().attr("sample")(draw.slots.size(), draw.rng(), draw.steps);
    std::copy_n(drawn[0].cast<py::array_t<int>>().data(), draw.slots.size(), draw.slots.begin());
    std::copy_n(drawn[1].cast<py::array_t<float>>().data(), draw.slots.size(),
                draw.weights.begin());
  }

  void update_priorities(std::span<const int> slots, std::span<const float> errors) override {
    const py::gil_scoped_acquire gil;
    bridge_->attr("update_priorities")(py::array_t<int>(std::ssize(slots), slots.data()),
                                       py::array_t<float>(std::ssize(errors), errors.data()));
  }

  void clear() override {
    const py::gil_scoped_acquire gil;
    added_.clear();
    bridge_->attr("clear")();
  }

  void persist(const Archive& archive) override {
    const py::gil_scoped_acquire gil;
    persist_object(flushed(), archive);
  }

 private:
  const py::object& flushed() {
    py::list rows;
    for (const auto& [slot, agent, reward, is_demonstration] : std::exchange(added_, {}))
      rows.append(py::make_tuple(slot, agent, reward, is_demonstration));
    if (!rows.empty()) bridge_->attr("add")(rows);
    return *bridge_;
  }

  std::shared_ptr<py::object> bridge_;
  std::vector<Added> added_;
};

}  // namespace canter::python
