#include "canter/policy/group_networks.hpp"

namespace canter {

Network* GroupNetworks::find(std::string_view role) const {
  for (const auto& network : networks) {
    if (network->spec().role == role) return network.get();
  }
  return nullptr;
}

Index GroupNetworks::piece_rows() const {
  Index rows = networks[0]->piece_rows();
  for (const auto& network : networks) {
    if (!network->spec().inputs.empty()) rows = std::min(rows, network->piece_rows());
  }
  return rows;
}

double GroupNetworks::multiply_adds() const {
  double sum = 0;
  for (const auto& network : networks) sum += network->spec().multiply_adds();
  return sum;
}

Index GroupNetworks::frozen_width() const {
  Index width = 0;
  for (const auto& network : networks) {
    if (!network->spec().inputs.empty() && network->frozen_width() == 0) return 0;
    width += network->frozen_width();
  }
  return width;
}

Index GroupNetworks::frozen_column(std::string_view role) const {
  Index column = 0;
  for (auto network = networks.begin(); (*network)->spec().role != role; ++network)
    column += (*network)->frozen_width();
  return column;
}

Samples::Form GroupNetworks::form_with(Index encoded) const {
  Samples::Form changed = form;
  changed.encoded = encoded;
  return changed;
}

std::unique_ptr<DeviceRows> GroupNetworks::device_rows() const {
  for (const auto& network : networks) {
    if (!network->spec().inputs.empty() && !network->device_rows()) return nullptr;
  }
  return networks[0]->device_rows();
}

GroupNetworks GroupNetworks::clone() const {
  GroupNetworks copy{.action = action, .form = form};
  for (const auto& network : networks) copy.networks.push_back(network->clone());
  return copy;
}

Pass::Pass(Network& network, int thread, Index memory_column, Index encoded_column)
    : network_(&network),
      tape_(network.tape(thread)),
      views_(network.spec().inputs.size()),
      memory_column_(memory_column),
      encoded_column_(encoded_column),
      has_ids_(std::ranges::any_of(network.spec().inputs, &NetworkSpec::Input::ids)) {}

void Pass::use_device(const Samples& samples, Slice slice, Inputs& all) {
  all.resident = {.rows = samples.device.rows.get(), .first = slice.first};
  if (!samples.device.slots.empty())
    all.resident.slots = std::span(samples.device.slots).subspan(slice.first, slice.rows);
  for (std::size_t i = 0; i < views_.size(); ++i) {
    if (samples.device.rows && samples.goes_to_device(i)) views_[i].data = nullptr;
  }
}

void Pass::add_ids(const Samples& samples, Slice slice, Inputs& all) {
  const auto ids = samples.ids.values<int>().subspan(slice.first, slice.rows);
  if (network_->takes_ids()) {
    all.ids = ids;
    return;
  }
  const auto& wanted = network_->spec().inputs;
  const auto i = std::ranges::find_if(wanted, &NetworkSpec::Input::ids) - wanted.begin();
  if (samples.encoded.width() > 0 && !wanted[i].is_extra) return;  // the encoder has read them
  const Index before = views_[i].width;
  MatrixView whole = with_one_hot_.matrix(slice.rows, wanted[i].size);
  whole.leftCols(before) = samples.inputs[i].matrix(slice.first, slice.rows);
  whole.rightCols(wanted[i].ids) = 0;
  for (Index row = 0; const int id : ids) whole(row++, before + id) = 1;
  views_[i] = TensorView::of(whole.data(), whole.rows(), whole.cols());
}

void Pass::infer(const Samples& samples, Slice slice) {
  network_->infer(inputs(samples, slice), *tape_);
}

void Pass::infer(const Samples& samples) { network_->infer(sequences(samples), *tape_); }

void Pass::forward(const Samples& samples) { network_->forward(sequences(samples), *tape_); }

void Pass::encode(const Samples& samples, MatrixView features) {
  network_->encode(inputs(samples, samples.all()), features);
}

void Pass::remember(Index row, std::span<float> memory) const {
  std::ranges::copy(tape_->memory().row(row), memory.begin() + memory_column_);
}

Inputs Pass::sequences(const Samples& samples) {
  Inputs all = inputs(samples, samples.all());
  all.starts = samples.starts.values<std::uint8_t>();
  return all;
}

Inputs Pass::inputs(const Samples& samples, Slice slice) {
  for (std::size_t i = 0; i < views_.size(); ++i) {
    views_[i] = samples.inputs[i].view(slice.first, slice.rows);
  }
  Inputs all(views_);
  if (has_ids_) add_ids(samples, slice, all);
  if (samples.device.uploaded >= slice.first + slice.rows) use_device(samples, slice, all);
  if (samples.encoded.width() > 0 && !views_.empty()) {
    all.features = &samples.encoded.row<float>(slice.first)[encoded_column_];
    all.features_stride = samples.encoded.width();
  }
  all.memory_stride = samples.memory.width();
  if (all.memory_stride > 0) all.memory = &samples.memory.row<float>(slice.first)[memory_column_];
  return all;
}

}  // namespace canter
