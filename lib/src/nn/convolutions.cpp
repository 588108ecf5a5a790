#include "nn/convolutions.hpp"

namespace canter::native {
namespace {

/// As many pairs as keep the largest layer within a part of the second-level cache.
Index images_at_a_time(Index floats) { return 2 * std::clamp<Index>(16'384 / floats, 1, 8); }

/// Calls `visit(first, count)` for equal shares of `total`, each of at most `most`.
template <class Visit>
void in_chunks(Index total, Index most, const Visit& visit) {
  const Index size = ceil_div(total, ceil_div(total, most));
  for (Index first = 0; first < total; first += size) visit(first, std::min(size, total - first));
}

Rows<float> patch_rows(Scratch& scratch, Index width, Index count) {
  const Index stride = odd_stride(width);
  return {.data = scratch.reserve(count * stride + kernels::Window::overrun), .stride = stride};
}

/// Each of the first half of the images with one of the second half.
const float* pair_images(const LayerContext& context, const float* from, Index images, Index size,
                         Scratch& scratch) {
  const Index pairs = ceil_div(images, 2);
  const Index whole = images / 2 * size;
  float* to = scratch.reserve(pairs * size + kernels::Window::overrun);
  context.bfloat16->pair_up(from, from + pairs * size, whole, to);
  context.bfloat16->pair_up(from + whole, nullptr, images % 2 * size, to + whole);
  return to;
}

}  // namespace

ConvolutionStack::ConvolutionStack(const NetworkSpec::Input& input)
    : image_(*input.image),
      has_bytes_(input.dtype == DType::uint8),
      last_pixels_(image_.height * image_.width),
      last_channels_(image_.channels),
      group_(images_at_a_time(size())) {}

void ConvolutionStack::add(const NetworkLayer& layer, ParameterLayout& layout) {
  const Index area = Index{layer.window.kernel} * layer.window.kernel;
  const Affine affine = layout.place(layer.outputs, area * layer.inputs, layer.outputs, true);
  const auto parameters = layer.parameters();
  layout.bind(parameters[0], affine.weights,
              {{{.count = layer.outputs, .step = affine.stride},
                {.count = layer.inputs, .step = 1},
                {.count = area, .step = layer.inputs}}});
  layout.bind(parameters[1], affine.bias);
  layers_.push_back({.window = {.height = layer.height,
                                .width = layer.width,
                                .channels = layer.inputs,
                                .pixel = layers_.empty() ? layer.inputs : padded(layer.inputs),
                                .kernel = layer.window.kernel,
                                .stride = layer.window.stride,
                                .padding = layer.window.padding,
                                .out_height = layer.out_height(),
                                .out_width = layer.out_width()},
                     .affine = affine});
  last_pixels_ = layers_.back().pixels();
  last_channels_ = layer.outputs;
  group_ = std::min(group_, images_at_a_time(layers_.back().size()));
}

void ConvolutionStack::scale(const LayerContext& context, const Image& image, float* to) const {
  const auto [height, width, channels, shift, factor] = image_;
  const Index count = height * width * channels;
  if (has_bytes_) {
    context.kernels.scale_bytes(reinterpret_cast<const std::uint8_t*>(image.pixels), count, shift,
                                factor, to);
  } else {
    context.kernels.scale_floats(reinterpret_cast<const float*>(image.pixels), count, shift, factor,
                                 to);
  }
}

const float* ConvolutionStack::scaled(const LayerContext& context, Tape& tape,
                                      std::span<const Image> group) const {
  const Index size = image_.height * image_.width * image_.channels;
  float* all = tape.scaled.reserve(group_ * size + kernels::Window::overrun);
  for (Index i = 0; const Image& image : group) scale(context, image, all + size * i++);
  return all;
}

/// Those of the group that starts at the image `first`.
float* ConvolutionStack::outputs(const LayerContext& context, Tape& tape, std::size_t layer,
                                 Index first) const {
  const bool is_kept = context.is_training && layer + 1 < layers_.size();
  const Index size = layers_[layer].size();
  const Index images = is_kept ? std::ssize(tape.images) : group_;
  return tape.outputs[layer].reserve(images * size + kernels::Window::overrun) +
         (is_kept ? first * size : 0);
}

bool ConvolutionStack::are_sparse(const LayerContext& context, Tape& tape, const float* images,
                                  Index count) const {
  const Index size = image_.height * image_.width * image_.channels;
  return layers_[0].window.stride == 1 &&
         tape.sparse.assign(context.kernels, {.data = images, .row = size}, count, size);
}

kernels::SparseImage ConvolutionStack::sparse_image(const Tape& tape, Index number) const {
  const auto [starts, places, values] = tape.sparse.by_row();
  return {.places = places + starts[number],
          .values = values + starts[number],
          .count = starts[number + 1] - starts[number],
          .columns = layers_[0].channels()};
}

void ConvolutionStack::forward(const LayerContext& context, Tape& tape,
                               Rows<float> features) const {
  if (layers_.empty()) {
    for (const Image& image : tape.images) scale(context, image, features.from(image.row, 0).data);
    return;
  }
  tape.outputs.resize(layers_.size());
  pair_weights(context, tape);
  for (Index first = 0; first < std::ssize(tape.images); first += group_) {
    const auto group = std::span<const Image>(tape.images)
                           .subspan(first, std::min(group_, std::ssize(tape.images) - first));
    const float* inputs = scaled(context, tape, group);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      float* next = outputs(context, tape, i, first);
      const Layer& layer = layers_[i];
      if (i == 0 && are_sparse(context, tape, inputs, std::ssize(group))) {
        for (Index k = 0; k < std::ssize(group); ++k) {
          context.kernels.convolve_sparse(
              layer.window, sparse_image(tape, k), context.parameters.transpose_of(layer.affine),
              context.parameters.at(layer.affine.bias), next + k * layer.size());
        }
      } else {
        forward_layer(context, tape, i, inputs, next, std::ssize(group));
      }
      inputs = next;
    }
    const Index stride = layers_.back().channels();
    const Index run = stride == last_channels_ ? size() : last_channels_;
    for (const Image& image : group) {
      float* row = features.from(image.row, 0).data;
      for (Index at = 0; at < size(); at += run, inputs += padded(run))
        std::copy_n(inputs, run, row + at);
    }
  }
}

void ConvolutionStack::pair_weights(const LayerContext& context, Tape& tape) const {
  tape.paired_weights.resize(layers_.size());
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    if (!layer.pairs_channels(context)) continue;
    const Rows<const float> weights = context.parameters.transpose_of(layer.affine);
    float* to = tape.paired_weights[i].reserve(layer.affine.columns / 2 * layer.channels());
    for (Index k = 0; k < layer.affine.columns; k += 2, to += layer.channels()) {
      context.bfloat16->pair_up(weights.from(k, 0).data, weights.from(k + 1, 0).data,
                                layer.channels(), to);
    }
  }
}

void ConvolutionStack::forward_layer(const LayerContext& context, Tape& tape, std::size_t number,
                                     const float* inputs, float* outputs, Index images) const {
  constexpr Index most = 96;
  const Layer& layer = layers_[number];
  const bool is_paired = layer.pairs_channels(context);
  kernels::Window window = layer.window;
  Rows<const float> weights = context.parameters.transpose_of(layer.affine);
  if (is_paired) {
    const Index pairs = images * layer.input_size() / 2;
    float* paired = tape.paired_inputs.reserve(pairs + kernels::Window::overrun);
    context.bfloat16->pair_neighbours(inputs, pairs, paired);
    inputs = paired;
    window.channels /= 2;
    window.pixel /= 2;
    weights = {.data = tape.paired_weights[number].data(), .stride = layer.channels()};
  }
  const Index depth = window.kernel * window.kernel * window.channels;
  const Rows<float> patches = patch_rows(tape.patches, depth, most);
  in_chunks(images * layer.pixels(), most, [&](Index first, Index count) {
    context.kernels.unfold(window, inputs, first, count, patches);
    const Product product{
        .a = patches,
        .b = weights,
        .c = {.data = outputs + first * layer.channels(), .stride = layer.channels()},
        .rows = count,
        .columns = layer.channels(),
        .depth = depth,
        .start = Start::bias,
        .finish = Finish::relu,
        .bias = context.parameters.at(layer.affine.bias),
        .many_zeros = number > 0};
    is_paired ? context.bfloat16->multiply_paired(product) : context.multiply(product);
  });
}

void ConvolutionStack::backward(const LayerContext& context, Tape& tape, Rows<const float> features,
                                Rows<const float> feature_deltas) const {
  for (Index first = 0; !layers_.empty() && first < std::ssize(tape.images); first += group_) {
    const auto group = std::span<const Image>(tape.images)
                           .subspan(first, std::min(group_, std::ssize(tape.images) - first));
    const Index images = std::ssize(group);
    const auto deltas_of = [&](std::size_t layer) {
      return tape.deltas[layer % 2].reserve(group_ * layers_[layer].size());
    };

    const Index stride = layers_.back().channels();
    const Index run = stride == last_channels_ ? size() : last_channels_;
    float* next = deltas_of(layers_.size() - 1);
    if (run < stride) std::fill_n(next, images * layers_.back().size(), 0.0F);
    for (const Image& image : group) {
      for (Index at = 0; at < size(); at += run, next += padded(run)) {
        context.kernels.relu_slope(features.from(image.row, at).data,
                                   feature_deltas.from(image.row, at).data, run, next);
      }
    }

    for (std::size_t i = layers_.size() - 1; i > 0; --i) {
      const float* inputs = outputs(context, tape, i - 1, first);
      float* input_deltas = deltas_of(i - 1);
      const Index size = images * layers_[i - 1].size();
      std::fill_n(input_deltas, size, 0.0F);
      add_gradients(context, tape, layers_[i], inputs, deltas_of(i), images);
      pass_back(context, tape, layers_[i], deltas_of(i), input_deltas, images);
      context.kernels.relu_slope(inputs, input_deltas, size, input_deltas);
    }
    backward_first_layer(context, tape, group, deltas_of(0));
  }
}

void ConvolutionStack::backward_first_layer(const LayerContext& context, Tape& tape,
                                            std::span<const Image> group,
                                            const float* deltas) const {
  const Layer& layer = layers_[0];
  const Affine& affine = layer.affine;
  const Index images = std::ssize(group);
  const float* inputs = scaled(context, tape, group);
  if (!are_sparse(context, tape, inputs, images))
    return add_gradients(context, tape, layer, inputs, deltas, images);

  MatrixView sums = tape.sparse_gradients.matrix(affine.columns, layer.channels());
  sums = 0;
  for (Index k = 0; k < images; ++k) {
    context.kernels.add_sparse_gradients(layer.window, sparse_image(tape, k),
                                         deltas + k * layer.size(),
                                         {.data = sums.data(), .stride = layer.channels()});
  }
  MatrixView(context.gradients + affine.weights, affine.rows, affine.stride)
      .leftCols(affine.columns) += sums.leftCols(affine.rows).transpose();
  context.add_bias_gradients(affine.bias, {.data = deltas, .stride = layer.channels()}, affine.rows,
                             images * layer.pixels());
}

void ConvolutionStack::add_gradients(const LayerContext& context, Tape& tape, const Layer& layer,
                                     const float* inputs, const float* deltas, Index images) {
  const Affine& affine = layer.affine;
  context.add_bias_gradients(affine.bias, {.data = deltas, .stride = layer.channels()}, affine.rows,
                             images * layer.pixels());
  const bool is_paired = context.bfloat16 != nullptr;
  const Index most = is_paired ? 128 : 64;  // as many terms as a product takes at once
  if (is_paired) {
    inputs = pair_images(context, inputs, images, layer.input_size(), tape.paired_inputs);
    deltas = pair_images(context, deltas, images, layer.size(), tape.paired_deltas);
    images = ceil_div(images, 2);
  }
  const Rows<float> patches = patch_rows(tape.patches, affine.columns, most);
  in_chunks(images * layer.pixels(), most, [&](Index first, Index count) {
    context.kernels.unfold(layer.window, inputs, first, count, patches);
    const Strided chunk{.data = deltas + first * layer.channels(), .row = layer.channels()};
    const Product product{.a = chunk.transposed(),
                          .b = patches,
                          .c = context.gradients_of(affine),
                          .rows = affine.rows,
                          .columns = padded(affine.columns),
                          .depth = count,
                          .start = Start::add,
                          .many_zeros = true};
    is_paired ? context.bfloat16->multiply_paired(product) : context.multiply(product);
  });
}

void ConvolutionStack::pass_back(const LayerContext& context, Tape& tape, const Layer& layer,
                                 const float* deltas, float* input_deltas, Index images) {
  constexpr Index most = 102;
  const Affine& affine = layer.affine;
  const Rows<float> patches = patch_rows(tape.patches, affine.columns, most);
  in_chunks(images * layer.pixels(), most, [&](Index first, Index count) {
    context.multiply({.a = {.data = deltas + first * layer.channels(), .row = layer.channels()},
                      .b = context.parameters.weights_of(affine),
                      .c = patches,
                      .rows = count,
                      .columns = padded(affine.columns),
                      .depth = affine.rows,
                      .many_zeros = true});
    context.kernels.fold(layer.window, patches, first, count, input_deltas);
  });
}

}  // namespace canter::native
