#include "canter/replay/samples.hpp"

namespace canter {

Samples::Samples(const Form& form)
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

void Samples::reserve(Index rows) {
  double row_bytes = 0;
  for_each_column([&](const std::string& /*name*/, const Tensor& column) {
    row_bytes += static_cast<double>(column.width() * size_of(column.dtype()));
  });
  require_memory(static_cast<double>(rows) * row_bytes, "a rollout this long");
  for_each_column([&](const std::string& /*name*/, Tensor& column) { column.reserve(rows); });
}

void Samples::gather(const Samples& source, std::span<const int> rows, bool on_host) {
  const bool is_resident =
      !on_host && &source != this && source.device.rows && source.device.uploaded == source.size();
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

void Samples::persist(const Archive& archive) {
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

void Samples::resize(Index rows) {
  for (Tensor& input : inputs) input.resize(rows);
  for (const auto& [name, column] : columns()) (this->*column).resize(rows);
  if (observations) observations->resize(rows);
  device.uploaded = std::min(device.uploaded, rows);
}

void Samples::upload(Index end) {
  if (!device.rows || end <= device.uploaded) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (goes_to_device(i))
      device.rows->write(i, device.uploaded,
                         inputs[i].view(device.uploaded, end - device.uploaded));
  }
  device.uploaded = end;
}

}  // namespace canter
