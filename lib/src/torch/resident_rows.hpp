#pragma once

#include <vector>

#include "canter/nn/network.hpp"
#include "canter/torch/convert.hpp"
#include "torch/runtime.hpp"

namespace canter::libtorch {

/// A tensor on the device for each input, in that input's own type.
class ResidentRows final : public DeviceRows {
 public:
  explicit ResidentRows(torch::Device device) : device_(device) {}

  void write(std::size_t input, Index first, const TensorView& rows) override {
    const Scope modes = plain_modes();
    if (input >= tables_.size()) tables_.resize(input + 1);
    torch::Tensor& table = tables_[input];
    if (!table.defined() || table.size(0) < first + rows.rows) {
      const torch::Tensor larger =
          torch::empty({(first + rows.rows) * 3 / 2, rows.width},
                       torch::dtype(scalar_type(rows.dtype)).device(device_));
      if (first > 0) larger.narrow(0, 0, first).copy_(table.narrow(0, 0, first));
      table = larger;
    }
    table.narrow(0, first, rows.rows).copy_(borrow(rows));
  }

  torch::Tensor read(std::size_t input, const Inputs::Resident& which, Index rows) const {
    if (which.slots.empty()) return tables_[input].narrow(0, which.first, rows);
    const TensorView slots{
        .dtype = DType::int32, .data = which.slots.data(), .rows = rows, .width = 1};
    return tables_[input].index_select(0, borrow(slots).flatten().to(device_));
  }

 private:
  torch::Device device_;
  std::vector<torch::Tensor> tables_;
};

}  // namespace canter::libtorch
