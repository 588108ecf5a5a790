#include "support.hpp"

namespace canter::test {

TEST_CASE("ids give the outputs and the gradients that their one-hots do") {
  const Index width = GENERATE(3, 200);
  const bool has_context = GENERATE(false, true);
  constexpr Index rows = 37, agents = 21;
  Rng rng(width);
  NetworkSpec spec{.inputs = {{.name = "features", .size = width + agents, .ids = agents}},
                   .hidden = {20, 9},
                   .activation = GENERATE(Activation::relu, Activation::tanh),
                   .heads = {{.name = "value", .size = 2}}};
  if (has_context) spec.inputs.push_back({.name = "context", .size = 5});

  Matrix features = random_matrix(rows, width, rng);
  if (width > 100) features = (features > 1.5F).select(features, 0);  // for the sparse path
  const Matrix context = random_matrix(rows, 5, rng);
  const Matrix gradient = random_matrix(rows, 2, rng);
  Matrix whole = Matrix::Zero(rows, width + agents);
  whole.leftCols(width) = features;
  std::vector<int> ids(rows);
  for (Index row = 0; int& id : ids) whole(row++, width + (id = rng.below(agents))) = 1;

  const auto network = native_factory()(spec, rng);
  const auto pass = [&](const Matrix& first, std::span<const int> given) {
    const std::array views{TensorView::of(first.data(), rows, first.cols()),
                           TensorView::of(context.data(), rows, 5)};
    Inputs inputs(views.data(), spec.inputs.size());
    inputs.ids = given;
    const auto tape = network->tape();
    network->clear_gradients();
    network->forward(inputs, *tape);
    tape->gradient(0) = gradient;
    network->backward(*tape);
    return std::pair(Matrix(tape->head(0)), network->gradients());
  };
  const auto [expected, expected_gradients] = pass(whole, {});
  const auto [outputs, gradients] = pass(features, ids);
  CHECK(outputs.isApprox(expected, 1e-4F));
  for (const auto& [name, values] : expected_gradients)
    CHECK(gradients.at(name).vector().isApprox(values.vector(), 1e-4F));
}

TEST_CASE(
    "the initial weights of a large layer are orthogonal too, and none are drawn for loading") {
  NetworkSpec spec{.inputs = {{.name = "features", .size = GENERATE(530, 701)}},
                   .heads = {{.name = "head", .size = 600}}};
  Rng rng;
  const Eigen::MatrixXf weights = initial_parameters(spec, rng).at("head.weight").matrix().matrix();
  const Eigen::MatrixXf tall = weights.rows() > weights.cols() ? weights : weights.transpose();
  const Eigen::VectorXf some = random_matrix(tall.cols(), 1, rng).matrix();
  CHECK((tall.transpose() * (tall * some)).isApprox(some, 1e-4F));
  CHECK(weights.cwiseAbs().maxCoeff() < 0.1F);

  spec.is_for_loading = true;
  Rng untouched = rng;
  initial_parameters(spec, rng);
  CHECK(rng() == untouched());
}

}  // namespace canter::test
