#pragma once

#include <span>
#include <vector>

#include "nn/layer_context.hpp"
#include "nn/sparse_input.hpp"

namespace canter::native {

/// One image input's scaling and convolutions, each with its ReLU.
///
/// A few images at a time go through all the layers, so that they stay in the cache. A layer copies
/// a few dozen of their patches into rows, and is then a matrix product. Its weights are
/// [channels][patch], which lets both products of the backward pass skip the deltas that are zero.
/// The first layer takes a grid that is nearly all zeros, such as a board, by its nonzeros alone.
///
/// In bfloat16 the images are paired before their patches are copied, which halves that copy. Going
/// forward a pair is two channels of a pixel, and going back it is one number of two images.
class ConvolutionStack {
 public:
  struct Image {
    const std::byte* pixels;
    Index row;  ///< of the features
  };

  struct Tape {
    std::vector<Image> images;     ///< the caller's to fill
    std::vector<Scratch> outputs;  ///< in training, of all the images, but for the last layer's
    Scratch scaled;
    Scratch patches;
    std::array<Scratch, 2> deltas;
    SparseInput sparse;
    Scratch sparse_gradients;             ///< of the first layer, transposed
    std::vector<Scratch> paired_weights;  ///< each layer's, for this pass
    Scratch paired_inputs;
    Scratch paired_deltas;
  };

  explicit ConvolutionStack(const NetworkSpec::Input& input);
  void add(const NetworkLayer& layer, ParameterLayout& layout);

  /// The features of an image, which are its last outputs as [height][width][channels].
  Index size() const { return last_pixels_ * last_channels_; }

  void forward(const LayerContext& context, Tape& tape, Rows<float> features) const;
  void backward(const LayerContext& context, Tape& tape, Rows<const float> features,
                Rows<const float> feature_deltas) const;

 private:
  struct Layer {
    kernels::Window window;
    Affine affine;

    Index pixels() const { return window.out_height * window.out_width; }
    Index channels() const { return padded(affine.rows); }
    Index size() const { return pixels() * channels(); }
    Index input_size() const { return window.height * window.width * window.pixel; }
    bool pairs_channels(const LayerContext& context) const {
      return context.bfloat16 != nullptr && window.channels % 2 == 0;
    }
  };

  void scale(const LayerContext& context, const Image& image, float* to) const;
  const float* scaled(const LayerContext& context, Tape& tape, std::span<const Image> group) const;
  float* outputs(const LayerContext& context, Tape& tape, std::size_t layer, Index first) const;
  /// Lists their nonzeros in the tape, if that pays.
  bool are_sparse(const LayerContext& context, Tape& tape, const float* images, Index count) const;
  kernels::SparseImage sparse_image(const Tape& tape, Index number) const;
  void backward_first_layer(const LayerContext& context, Tape& tape, std::span<const Image> group,
                            const float* deltas) const;
  void pair_weights(const LayerContext& context, Tape& tape) const;
  void forward_layer(const LayerContext& context, Tape& tape, std::size_t number,
                     const float* inputs, float* outputs, Index images) const;
  static void add_gradients(const LayerContext& context, Tape& tape, const Layer& layer,
                            const float* inputs, const float* deltas, Index images);
  static void pass_back(const LayerContext& context, Tape& tape, const Layer& layer,
                        const float* deltas, float* input_deltas, Index images);

  NetworkSpec::Image image_;
  bool has_bytes_;
  std::vector<Layer> layers_;
  Index last_pixels_;
  Index last_channels_;
  Index group_;  // images at a time
};

}  // namespace canter::native
