#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// The native engine's arithmetic, compiled once for each instruction set.

namespace canter::kernels {

using Size = std::ptrdiff_t;

/// Rows are padded with zeros to whole cache lines, which are whole vectors on every target.
inline constexpr Size line = 16;
constexpr Size padded(Size n) { return (n + line - 1) / line * line; }

/// Element (i, j) is at data[i * row + j * column].
struct Strided {
  const float* data;
  Size row;
  Size column = 1;

  Strided transposed() const { return {.data = data, .row = column, .column = row}; }
};

/// Aligned, padded rows.
template <class Float>
struct Rows {
  Float* data;
  Size stride;

  Rows from(Size row, Size column) const {
    return {.data = data + row * stride + column, .stride = stride};
  }
  operator Rows<const float>() const { return {.data = data, .stride = stride}; }
  operator Strided() const { return {.data = data, .row = stride}; }
};

/// Row i's nonzeros are the entries from starts[i] to starts[i + 1], in order of their columns.
struct Lists {
  const Size* starts = nullptr;
  const int* places = nullptr;
  const float* values = nullptr;
};

enum class Start : std::uint8_t { zero, bias, add };
/// A slope multiplies by the activation's derivative, which it takes from the activation's output.
enum class Finish : std::uint8_t { none, relu, tanh, relu_slope, tanh_slope };

/// Which of a product's matrices is too large for the cache.
enum class Streams : std::uint8_t { none, b, c };

/// c = finish(start + a * b), where a is rows by depth, and b depth by columns.
struct Product {
  Strided a;
  Rows<const float> b;
  Rows<float> c;
  Size rows;
  Size columns;  ///< padded
  Size depth;
  Start start = Start::zero;
  Finish finish = Finish::none;
  const float* bias = nullptr;
  const float* outputs = nullptr;   ///< for a slope; laid out as c
  bool many_zeros = false;          ///< in a, perhaps. Its rows or its columns must be padded rows.
  Lists sparse_a{};                 ///< if set, it is read in place of a
  Streams streams = Streams::none;  ///< `multiply` works it out
};

/// c = bias + a * transpose(b), for a c too narrow to fill vectors. c is not padded.
struct Dots {
  Rows<const float> a;
  Rows<const float> b;
  float* c;
  Size rows;
  Size columns;
  Size depth;  ///< padded
  const float* bias = nullptr;
};

/// A ReLU layer between another and a head of one number, as a critic's last is. Going back through
/// it adds to its weights' and its bias's gradients, and writes the deltas of the layer before.
struct Gated {
  Rows<const float> inputs;
  Rows<const float> outputs;
  Rows<const float> transposed_weights;
  const float* head_weights;
  const float* head_gradients;  ///< one for each row
  Rows<float> weight_gradients;
  float* bias_gradients;
  float* deltas;  ///< laid out as the inputs
  Size rows;
  Size width;  ///< of the inputs
  Size units;  ///< padded
};

/// A convolution's view of images that lie one after another, each as [height][width][pixel]. Its
/// patches are numbered across them all, and each is [kernel][kernel][channels].
struct Window {
  /// How far past their ends the images may be read, and the patches written.
  static constexpr Size overrun = line;

  Size height;
  Size width;
  Size channels;
  Size pixel;  ///< the channels, or those padded
  Size kernel;
  Size stride;
  Size padding;
  Size out_height;
  Size out_width;
};

/// The nonzeros of one image, for a Window whose stride is 1 and whose pixels are not padded.
struct SparseImage {
  const int* places;  ///< ascending
  const float* values;
  Size count;
  Size columns;  ///< the output's channels, padded
};

/// One step of one sequence. Each gate has `width` numbers, and a state twice that: the output, and
/// then an LSTM's cell or a GRU's new gate.
struct CellStep {
  float* gates;  ///< the state's part of them, which the step replaces with what going back needs
  const float* before;
  float* after;
  Size width;  ///< padded
};

/// The gradients around such a step.
struct CellDeltas {
  const float* after;
  float* before;      ///< added to, but for the share that goes through the state's weights
  float* from_state;  ///< of the state's part of the gates
  float* from_input;  ///< of the input's part; added to
};

/// Layer normalisation of each row.
struct Normalization {
  Rows<float> values;  ///< which going forward standardises
  float* scales;       ///< 1 / deviation, which it writes
  const float* gains;
  Size rows;
  Size width;
};

/// One optimiser step, which also clears the gradients:
///   g = gradient_scale * gradient + weight_decay * w,
///   mean += mean_rate * (g - mean),   square += square_rate * (g^2 - square),
///   w -= step_size * mean / (root_scale * sqrt(square) + eps).
/// With no `means`, g itself stands for the mean, which is RMSprop.
struct OptimizerStep {
  float* means;
  float* squares;
  float gradient_scale;
  float weight_decay;
  float mean_rate;
  float square_rate;
  float step_size;
  float root_scale;
  float eps;
};

struct Kernels {
  const char* target;
  void (*multiply)(const Product&);
  void (*dots)(const Dots&);
  void (*backward_gated)(const Gated&);
  /// `rows` and `columns` are those of `from`, and multiples of 4.
  void (*transpose)(Rows<const float> from, Rows<float> to, Size rows, Size columns);
  /// `size` is padded.
  void (*take_step)(const OptimizerStep&, float* weights, float* gradients, Size size);
  float (*sum_of_squares)(const float* values, Size size);
  /// to = (1 - share) * to + share * from.
  void (*blend)(const float* from, float share, float* to, Size size);
  /// Writes the places and the values of a row's nonzeros, and returns how many there are.
  Size (*list_nonzeros)(const float* row, Size width, int* places, float* values);
  /// to += from, then from = 0.
  void (*drain)(float* from, float* to, Size size);

  /// to = (from - shift) * scale.
  void (*scale_bytes)(const std::uint8_t* from, Size size, float shift, float scale, float* to);
  void (*scale_floats)(const float* from, Size size, float shift, float scale, float* to);
  /// Copies `count` patches, from the `first` on, into padded rows.
  void (*unfold)(const Window&, const float* images, Size first, Size count, Rows<float> patches);
  /// Adds them back, to images whose pixels are padded. It may leave anything in that padding.
  void (*fold)(const Window&, Rows<const float> patches, Size first, Size count, float* images);
  /// Each nonzero adds its weights to the outputs that see it, which then get their ReLU. The
  /// weights are [patch][columns], and the bits are those of a product.
  void (*convolve_sparse)(const Window&, const SparseImage&, Rows<const float> weights,
                          const float* bias, float* outputs);
  void (*add_sparse_gradients)(const Window&, const SparseImage&, const float* deltas,
                               Rows<float> gradients);
  /// to = deltas where the outputs are positive, and otherwise 0.
  void (*relu_slope)(const float* outputs, const float* deltas, Size size, float* to);

  void (*lstm)(const CellStep&, const float* from_input);
  void (*lstm_backward)(const CellStep&, const CellDeltas&);
  void (*gru)(const CellStep&, const float* from_input);
  void (*gru_backward)(const CellStep&, const CellDeltas&);

  void (*normalize)(const Normalization&, const float* biases, float epsilon, Finish activation,
                    Rows<float> outputs);
  /// Changes the deltas in place, and adds to the gains' gradients unless they are null.
  void (*normalize_backward)(const Normalization&, Rows<float> deltas, float* gain_gradients);
};

/// Those that this CPU can run, best first.
std::vector<const Kernels*> supported();

}  // namespace canter::kernels
