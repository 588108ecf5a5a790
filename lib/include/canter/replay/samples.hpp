#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/env/observation.hpp"
#include "canter/nn/network.hpp"

namespace canter {

/// Consecutive rows of Samples.
struct Slice {
  Index first;
  Index rows;
};

/// Decisions as networks see them, a row each.
struct Samples {
  struct Form {
    std::vector<NetworkSpec::Input> inputs;  ///< the last may be one that only a critic reads
    Index mask = 0;
    Index action = 0;
    Index memory = 0;
    Index encoded = 0;  ///< if positive, the observation's inputs have no columns
  };

  /// Where the inputs that have no ids are also kept, or in a minibatch only kept.
  struct Device {
    std::shared_ptr<DeviceRows> rows{};
    Index uploaded = 0;        ///< the first so many are there
    std::vector<int> slots{};  ///< a minibatch's, among those rows
  };

  explicit Samples(const Form& form)
      : encoded(DType::float32, {0, form.encoded}),
        ids(DType::int32, {0, std::ranges::any_of(form.inputs, &NetworkSpec::Input::ids) ? 1 : 0}),
        masks(DType::uint8, {0, form.mask}),
        actions(DType::float32, {0, form.action}),
        memory(DType::float32, {0, form.memory}),
        starts(DType::uint8, {0, form.memory > 0 ? 1 : 0}) {
    for (const auto& input : form.inputs) {
      const bool is_kept = form.encoded == 0 || input.is_extra;
      inputs.emplace_back(input.dtype, Shape{0, is_kept ? input.size - input.ids : 0});
      if (input.ids > 0) id_input_ = inputs.size() - 1;
      n_ids_ += input.ids;
    }
  }

  std::vector<Tensor> inputs;  ///< the encoded observation
  Tensor encoded;              ///< in its place, the features of each network's frozen encoder
  Tensor ids;                  ///< where agents have ids, the place of the 1 in each one-hot
  Tensor masks;
  Tensor actions;  ///< as sampled: see ActionScale
  Tensor memory;   ///< before the decision: the actor's, and then the critic's
  Tensor starts;   ///< with memory, 1 for each decision that begins a sequence in an update
  Tensor log_probs;
  Tensor values;
  Tensor advantages;
  Tensor returns;
  std::optional<Observations> observations;  ///< as the environment gave them, if they are wanted
  Device device;

  int size() const { return static_cast<int>(values.rows()); }
  Slice all() const { return {.first = 0, .rows = size()}; }

  void resize(Index rows) {
    for (Tensor& input : inputs) input.resize(rows);
    for (const auto& [name, column] : columns()) (this->*column).resize(rows);
    if (observations) observations->resize(rows);
    device.uploaded = std::min(device.uploaded, rows);
  }

  bool goes_to_device(std::size_t input) const {
    return input != id_input_ && inputs[input].width() > 0;
  }

  /// Sends the device the rows before `end` that it lacks, which must not change afterwards.
  void upload(Index end) {
    if (!device.rows || end <= device.uploaded) return;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (goes_to_device(i))
        device.rows->write(i, device.uploaded,
                           inputs[i].view(device.uploaded, end - device.uploaded));
    }
    device.uploaded = end;
  }

  void reserve(Index rows) {
    double row_bytes = 0;
    for_each_column([&](const std::string& /*name*/, const Tensor& column) {
      row_bytes += static_cast<double>(column.width() * size_of(column.dtype()));
    });
    require_memory(static_cast<double>(rows) * row_bytes, "a rollout this long");
    for_each_column([&](const std::string& /*name*/, Tensor& column) { column.reserve(rows); });
  }

  /// Becomes the given rows of `source`, which may be this if they ascend. Inputs that it has on
  /// a device stay there, unless they are wanted `on_host`.
  void gather(const Samples& source, std::span<const int> rows, bool on_host = false) {
    const bool is_resident = !on_host && &source != this && source.device.rows &&
                             source.device.uploaded == source.size();
    if (&source != this) device.rows = is_resident ? source.device.rows : nullptr;
    device.uploaded = is_resident ? std::ssize(rows) : 0;
    if (is_resident) device.slots.assign(rows.begin(), rows.end());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_resident && goes_to_device(i)) {
        inputs[i].resize(std::ssize(rows));
      } else {
        inputs[i].gather(source.inputs[i], rows);
      }
    }
    for (const auto& [name, column] : columns()) (this->*column).gather(source.*column, rows);
    for (std::size_t i = 0; observations && i < observations->arrays.size(); ++i)
      observations->arrays[i].gather(source.observations->arrays[i], rows);
    if (observations) observations->resize(size());
  }

  void persist(const Archive& archive) {
    for_each_column([&](const std::string& name, Tensor& column) {
      name == "encoded" && column.width() == 0 ? column.resize(inputs[0].rows())
                                               : archive.resizable(name, column);
      archive.check(column.rows() == inputs[0].rows(), name);
    });
    if (archive.is_loading()) device.uploaded = 0;
    if (observations) observations->resize(size());
    if (observations) archive("observations", *observations);
    const auto is_id = [&](int id) { return id >= 0 && id < n_ids_; };
    archive.check(std::ranges::all_of(ids.values<int>(), is_id), "ids");
  }

 private:
  static constexpr std::array<std::pair<std::string_view, Tensor Samples::*>, 10> columns() {
    return {{{"encoded", &Samples::encoded},
             {"ids", &Samples::ids},
             {"masks", &Samples::masks},
             {"actions", &Samples::actions},
             {"memory", &Samples::memory},
             {"starts", &Samples::starts},
             {"log_probs", &Samples::log_probs},
             {"values", &Samples::values},
             {"advantages", &Samples::advantages},
             {"returns", &Samples::returns}}};
  }

  template <class Visit>
  void for_each_column(Visit visit) {
    for (std::size_t i = 0; i < inputs.size(); ++i) visit(fmt::format("inputs/{}", i), inputs[i]);
    for (const auto& [name, column] : columns()) visit(std::string(name), this->*column);
  }

  Index n_ids_ = 0;
  std::optional<std::size_t> id_input_;
};

}  // namespace canter
