#include "nn/dense_layers.hpp"

namespace canter::native {
namespace {

Strided input_of(std::size_t layer, DenseLayers::Tape& tape) {
  return layer == 0 ? tape.input : tape.outputs[layer - 1].rows(tape.rows());
}

Rows<const float> torso_output(DenseLayers::Tape& tape) {
  const Strided last = input_of(tape.outputs.size(), tape);
  return {.data = last.data, .stride = last.row};
}

}  // namespace

DenseLayers::DenseLayers(const NetworkSpec& spec)
    : is_relu_(spec.activation == Activation::relu),
      follows_relu_(!spec.is_dense() && !spec.memory),
      reads_observations_(spec.is_dense()) {
  for (Index first = 0; const NetworkSpec::Input& input : spec.inputs)
    input_starts_.push_back(std::exchange(first, first + input.size));
  if (!spec.inputs.empty()) first_id_ = spec.inputs[0].size - spec.inputs[0].ids;
}

void DenseLayers::add(const NetworkLayer& layer, ParameterLayout& layout) {
  if (layer.kind == NetworkLayer::Kind::layer_norm) {
    norms_.emplace_back(layer, layout);
    return;
  }
  const Index inputs = layer.inputs;
  const Index outputs = layer.outputs;
  const bool is_head = layer.kind == NetworkLayer::Kind::head;
  const bool is_read_back =
      has_hidden() || (!reads_observations_ && LayerContext::suits_transpose(inputs, outputs));
  const Affine affine = is_head ? layout.place(outputs, inputs, outputs, false)
                                : layout.place(inputs, outputs, outputs, is_read_back);
  (is_head ? heads_ : hidden_).push_back(affine);
  const auto parameters = layer.parameters();
  layout.bind(parameters.back(), affine.bias);
  if (inputs == 0) return;
  layout.bind(parameters[0], affine.weights,
              {{{.count = outputs, .step = is_head ? affine.stride : 1},
                {.count = inputs, .step = is_head ? 1 : affine.stride}}});
}

DenseLayers::Tape DenseLayers::tape(canter::Tape& heads) const {
  Tape tape{.heads = &heads};
  for (const Affine& layer : hidden_) {
    tape.outputs.emplace_back(layer.columns);
    if (!norms_.empty()) tape.norms.emplace_back(layer.columns);
  }
  tape.deltas = tape.outputs;
  return tape;
}

void DenseLayers::forward(const LayerContext& context, Tape& tape) const {
  const Index rows = tape.rows();
  const bool has_ids = !tape.given.ids.empty();
  tape.is_sparse = has_hidden() && reads_observations_ &&
                   tape.sparse_input.assign(context.kernels, tape.input, rows,
                                            has_ids ? tape.given[0].width : hidden_[0].rows);
  if (has_hidden() && follows_relu_) tape.differences.assign(context, tape.input, rows, hidden_[0]);
  for (std::size_t i = 0; i < hidden_.size(); ++i) {
    const Affine& layer = hidden_[i];
    const Product product{
        .a = input_of(i, tape),
        .b = context.parameters.weights_of(layer),
        .c = (norms_.empty() ? tape.outputs[i] : tape.norms[i].standardized).rows(rows),
        .rows = rows,
        .columns = padded(layer.columns),
        .depth = layer.rows,
        .start = Start::bias,
        .finish = norms_.empty() ? activation() : Finish::none,
        .bias = context.parameters.at(layer.bias),
        .many_zeros = reads_zeros(i),
        .sparse_a = i == 0 && tape.is_sparse ? tape.sparse_input.by_row() : kernels::Lists{}};
    if (i > 0) {
      context.multiply(product);
    } else if (has_ids) {
      first_layer_with_ids(context, tape, product);
    } else {
      tape.differences.multiply(context, product);
    }
    if (!norms_.empty())
      norms_[i].forward(context, tape.norms[i], rows, activation(), tape.outputs[i].rows(rows));
  }
  for (int i = 0; const Affine& head : heads_) {
    context.kernels.dots({.a = torso_output(tape),
                          .b = context.parameters.weights_of(head),
                          .c = tape.heads->head(i++).data(),
                          .rows = rows,
                          .columns = head.rows,
                          .depth = padded(head.columns),
                          .bias = context.parameters.at(head.bias)});
  }
}

/// A one-hot id only picks a row of the weights. The inputs' products are added to that.
void DenseLayers::first_layer_with_ids(const LayerContext& context, Tape& tape,
                                       Product product) const {
  const Inputs& inputs = tape.given;
  const Rows<const float> weights = product.b;
  for (Index row = 0; const int id : inputs.ids) {
    VectorView(product.c.from(row++, 0).data, product.columns) =
        ConstVectorView(product.bias, product.columns) +
        ConstVectorView(weights.from(first_id_ + id, 0).data, product.columns);
  }
  product.start = Start::add;
  const Finish finish = product.finish;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    product.a = in_place(inputs[i]);
    product.b = weights.from(input_starts_[i], 0);
    product.depth = inputs[i].width;
    product.finish = i + 1 == inputs.size() ? finish : Finish::none;
    context.multiply(product);
    product.sparse_a = {};
  }
}

void DenseLayers::backward(const LayerContext& context, Tape& tape,
                           std::optional<Rows<float>> input_deltas) const {
  if (context.gradients != nullptr) add_head_gradients(context, tape);
  if (!has_hidden()) return input_deltas ? backward_heads(context, tape, *input_deltas) : void();

  const Rows<float> first_deltas = tape.deltas[0].rows(in_fours(tape.rows()));
  std::size_t layers = hidden_.size();
  if (context.gradients != nullptr && suits_gates(tape)) {
    backward_gated(context, tape);
    --layers;
  } else {
    backward_heads(context, tape, tape.deltas.back().rows(tape.rows()));
  }
  while (layers > 0) backward_hidden(context, tape, --layers);
  if (input_deltas)
    context.pass_to_inputs(hidden_[0], first_deltas, *input_deltas, tape.rows(),
                           is_relu_ && norms_.empty());
}

void DenseLayers::backward_to_last_inputs(const LayerContext& context, Tape& tape,
                                          MatrixView to) const {
  backward(context, tape, std::nullopt);
  const Affine& first = hidden_[0];
  context.kernels.dots({.a = tape.deltas[0].rows(tape.rows()),
                        .b = context.parameters.weights_of(first).from(first.rows - to.cols(), 0),
                        .c = to.data(),
                        .rows = tape.rows(),
                        .columns = to.cols(),
                        .depth = padded(first.columns)});
}

void DenseLayers::add_head_gradients(const LayerContext& context, Tape& tape) const {
  for (int i = 0; const Affine& head : heads_) {
    const MatrixView incoming = tape.heads->gradient(i++);
    VectorView(context.gradients + head.bias, head.rows) += incoming.colwise().sum().transpose();
    context.kernels.multiply({.a = Strided{.data = incoming.data(), .row = head.rows}.transposed(),
                              .b = torso_output(tape),
                              .c = context.gradients_of(head),
                              .rows = head.rows,
                              .columns = padded(head.columns),
                              .depth = tape.rows(),
                              .start = Start::add});
  }
}

void DenseLayers::backward_heads(const LayerContext& context, Tape& tape, Rows<float> to) const {
  for (int i = 0; i < std::ssize(heads_); ++i) {
    const Affine& head = heads_[i];
    context.kernels.multiply(
        {.a = {.data = tape.heads->gradient(i).data(), .row = head.rows},
         .b = context.parameters.weights_of(head),
         .c = to,
         .rows = tape.rows(),
         .columns = padded(head.columns),
         .depth = head.rows,
         .start = i == 0 ? Start::zero : Start::add,
         .finish = has_hidden() && &head == &heads_.back() ? slope() : Finish::none,
         .outputs = torso_output(tape).data});
  }
}

/// Whether the last layer is Gated, and gains by it. Its tables need rows to repay them, and where
/// few units are open it is faster to skip the rest.
bool DenseLayers::suits_gates(Tape& tape) const {
  if (!is_relu_ || !norms_.empty() || hidden_.size() < 2 || heads_.size() > 1 ||
      heads_[0].rows > 1 || tape.rows() < 32) {
    return false;
  }
  const Rows<const float> outputs = torso_output(tape);
  const auto sample =
      ConstMatrixView(outputs.data, 4, outputs.stride).leftCols(hidden_.back().columns);
  return 3 * (sample > 0).count() > sample.size();
}

void DenseLayers::backward_gated(const LayerContext& context, Tape& tape) const {
  const std::size_t i = hidden_.size() - 1;
  const Affine& layer = hidden_[i];
  context.kernels.backward_gated({.inputs = tape.outputs[i - 1].rows(tape.rows()),
                                  .outputs = tape.outputs[i].rows(tape.rows()),
                                  .transposed_weights = context.parameters.transpose_of(layer),
                                  .head_weights = context.parameters.at(heads_[0].weights),
                                  .head_gradients = tape.heads->gradient(0).data(),
                                  .weight_gradients = context.gradients_of(layer),
                                  .bias_gradients = context.gradients + layer.bias,
                                  .deltas = tape.deltas[i - 1].rows(tape.rows()).data,
                                  .rows = tape.rows(),
                                  .width = layer.rows,
                                  .units = padded(layer.columns)});
}

void DenseLayers::backward_hidden(const LayerContext& context, Tape& tape, std::size_t i) const {
  const Affine& layer = hidden_[i];
  const Index rows = tape.rows();
  const Rows<float> deltas = tape.deltas[i].rows(rows);
  if (!norms_.empty()) norms_[i].backward(context, tape.norms[i], rows, deltas);
  if (context.gradients != nullptr) {
    const bool has_ids = i == 0 && !tape.given.ids.empty();
    if (i > 0 || !tape.differences.add_weight_gradients(context, layer, deltas, rows)) {
      context.add_weight_gradients(
          context.gradients_of(layer), input_of(i, tape),
          has_ids ? tape.given[0].width : layer.rows, deltas, layer.columns, rows,
          reads_zeros(i) && layer.rows > 1,
          i == 0 && tape.is_sparse ? tape.sparse_input.by_column() : kernels::Lists{});
    }
    if (has_ids) add_id_gradients(context, tape);
    context.add_bias_gradients(layer.bias, deltas, layer.columns, rows);
  }
  if (i == 0) return;
  context.multiply({.a = deltas,
                    .b = context.parameters.transpose_of(layer),
                    .c = tape.deltas[i - 1].rows(rows),
                    .rows = rows,
                    .columns = padded(layer.rows),
                    .depth = layer.columns,
                    .finish = slope(),
                    .outputs = tape.outputs[i - 1].rows(rows).data,
                    .many_zeros = is_relu_ && norms_.empty()});
}

/// And those of the inputs that follow the ids.
void DenseLayers::add_id_gradients(const LayerContext& context, Tape& tape) const {
  const Inputs& inputs = tape.given;
  const Index columns = hidden_[0].columns;
  const Rows<float> gradients = context.gradients_of(hidden_[0]);
  const Rows<float> deltas = tape.deltas[0].rows(tape.rows());
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    context.add_weight_gradients(gradients.from(input_starts_[i], 0), in_place(inputs[i]),
                                 inputs[i].width, deltas, columns, tape.rows());
  }
  for (Index row = 0; const int id : inputs.ids) {
    VectorView(gradients.from(first_id_ + id, 0).data, columns) +=
        ConstVectorView(deltas.from(row++, 0).data, columns);
  }
}

}  // namespace canter::native
