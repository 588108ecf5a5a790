#include <numbers>
#include <numeric>

#include "canter/nn/layer_list.hpp"

namespace canter {
namespace {

using Basis = Eigen::Map<Eigen::MatrixXd>;

/// Gram-Schmidt on Gaussian vectors.
void draw_orthonormal(Basis basis, Rng& rng) {
  for (Index i = 0; i < basis.cols(); ++i) {
    auto next = basis.col(i);
    for (double& value : next) value = rng.normal();
    for (Index j = 0; j < i; ++j) next -= next.dot(basis.col(j)) * basis.col(j);
    next.normalize();
  }
}

/// Random waves of the orthonormal DCT-IV, sqrt(2 / n) cos(pi (2j + 1)(2k + 1) / 4n), with the
/// entries shuffled and their signs flipped at random. It takes one operation for each number.
void draw_orthonormal_waves(Basis basis, Rng& rng) {
  const Index n = basis.rows();
  std::vector<double> cosines(8 * n);
  for (double i = 0; double& cosine : cosines) {
    const auto length = static_cast<double>(n);
    cosine = std::sqrt(2 / length) * std::cos(std::numbers::pi * i++ / (4 * length));
  }
  std::vector<Index> waves(n);
  std::iota(waves.begin(), waves.end(), 0);
  std::vector<Index> places = waves;
  rng.shuffle(waves);
  rng.shuffle(places);
  std::vector<double> signs(n);
  for (double& sign : signs) sign = 2 * rng.below(2) - 1;

  for (Index i = 0; i < basis.cols(); ++i) {
    const Index wave = 2 * waves[i] + 1;
    for (Index j = 0, phase = wave; j < n; ++j, phase += 2 * wave) {
      if (phase >= 8 * n) phase -= 8 * n;
      basis(places[j], i) = signs[j] * cosines[phase];
    }
  }
}

/// As many orthonormal vectors as the shorter side, as long as the longer.
Tensor orthogonal(const Shape& shape, float gain, Rng& rng) {
  Tensor weights(DType::float32, shape);
  const Index rows = weights.rows();
  const Index columns = weights.width();
  const auto [count, length] = std::minmax(rows, columns);
  Buffer<double> storage(count * length);
  const Basis basis(storage.data(), length, count);
  constexpr Index quick = Index{1} << 27;  // operations of Gram-Schmidt: a tenth of a second
  const auto draw = count * length <= quick / count ? draw_orthonormal : draw_orthonormal_waves;
  draw(basis, rng);
  if (rows < columns) {
    weights.matrix() = gain * basis.transpose().cast<float>().array();
  } else {
    weights.matrix() = gain * basis.cast<float>().array();
  }
  return weights;
}

/// The weights of a recurrent cell can be too many to make orthogonal in good time.
Tensor uniform(Index rows, Index columns, Rng& rng) {
  Tensor weights(DType::float32, {rows, columns});
  const double reach = 1 / std::sqrt(static_cast<double>(columns));
  for (float& weight : weights.values<float>()) {
    weight = static_cast<float>(rng.uniform(-reach, reach));
  }
  return weights;
}

}  // namespace

NamedTensors initial_parameters(const NetworkSpec& spec, Rng& rng) {
  spec.check();
  NamedTensors parameters;
  for (const NetworkLayer& layer : layers_of(spec)) {
    for (const auto& [name, shape] : layer.parameters()) {
      Tensor& values = parameters[name];
      if (shape.size() == 1 || spec.is_for_loading) {
        (values = Tensor(DType::float32, shape)).vector() = layer.bias;
      } else {
        values = layer.is_recurrent() ? uniform(shape[0], shape[1], rng)
                                      : orthogonal(shape, layer.gain, rng);
      }
    }
    if (layer.kind == NetworkLayer::Kind::layer_norm)
      parameters[layer.name + ".weight"].vector() = 1;
    // The second gate of either cell keeps the old state. It starts open (Jozefowicz et al. 2015).
    if (layer.is_recurrent())
      parameters[layer.name + ".bias_ih_l0"].vector().segment(layer.outputs, layer.outputs) = 1;
  }
  return parameters;
}

}  // namespace canter
