#include "nn/kernels.hpp"

#include <hwy/targets.h>

#include "nn/bfloat16.hpp"
#include "nn/targets.hpp"
#include "support.hpp"

namespace canter::test {

TEST_CASE("the CPU's targets are those that Highway finds") {
  const auto ours = kernels::runnable_targets();
  const auto theirs = hwy::SupportedTargets();
  for (const auto target : {HWY_AVX2, HWY_AVX3, HWY_NEON})
    CHECK((ours & target) == (theirs & target));
  if ((theirs & CANTER_BFLOAT16_TARGETS) != 0) CHECK((ours & CANTER_BFLOAT16_TARGETS) != 0);
}

TEST_CASE("skipping a product's zeros changes none of its numbers") {
  for (const kernels::Kernels* target : kernels::supported()) {
    for (int trial = 0; trial < 100; ++trial) {
      CAPTURE(target->target, trial);
      Rng rng(trial);
      const Index rows = 1 + rng.below(300);
      const Index depth = 1 + rng.below(150);
      const Index columns = kernels::padded(1 + rng.below(150));
      const auto random = [&](Index size, float density) {
        Buffer<float> values(size);
        for (float& value : values) value = rng.uniform() < density ? rng.uniform() - 0.5F : 0;
        return values;
      };
      const bool is_transposed = trial % 2 == 0;
      const Index stride = kernels::padded(is_transposed ? rows : depth);
      const Buffer<float> a = random(stride * (is_transposed ? depth : rows), rng.uniform());
      const Buffer<float> b = random(depth * columns, 1);
      const Buffer<float> others = random(rows * columns, 1);
      const kernels::Strided by_rows{.data = a.data(), .row = stride};
      const auto start = static_cast<kernels::Start>(rng.below(3));
      const auto finish = static_cast<kernels::Finish>(rng.below(5));

      const auto product = [&](bool many_zeros) {
        Buffer<float> c = others;
        target->multiply({.a = is_transposed ? by_rows.transposed() : by_rows,
                          .b = {.data = b.data(), .stride = columns},
                          .c = {.data = c.data(), .stride = columns},
                          .rows = rows,
                          .columns = columns,
                          .depth = depth,
                          .start = start,
                          .finish = finish,
                          .bias = others.data(),
                          .outputs = others.data(),
                          .many_zeros = many_zeros});
        return c;
      };
      REQUIRE((product(true) == product(false)));
    }
  }
}

TEST_CASE("a product in bfloat16 is that of its operands rounded, summed in float32") {
  const auto round = [](float x) {
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x8000U) & 0xFFFF0000U);
  };
  REQUIRE(round(1 + 3.0F / 512) == 1 + 1.0F / 128);
  for (const kernels::BFloat16* products :
       {kernels::emulated_bfloat16(), kernels::native_bfloat16()}) {
    for (int trial = 0; products != nullptr && trial < 60; ++trial) {
      CAPTURE(trial);
      Rng rng(trial);
      const Index rows = 1 + rng.below(70);
      const Index depth = 1 + rng.below(600);
      const Index columns = kernels::padded(1 + rng.below(150));
      const Matrix a = random_matrix(rows, depth, rng);
      const Matrix transposed = a.transpose();
      const Matrix b = random_matrix(depth + 1, columns, rng);  // the last row is the bias
      const Buffer<float> aligned(b.data(), b.data() + b.size());
      Buffer<float> c(rows * columns);
      const kernels::Product product{
          .a = trial % 2 == 0
                   ? kernels::Strided{.data = a.data(), .row = depth}
                   : kernels::Strided{.data = transposed.data(), .row = rows}.transposed(),
          .b = {.data = aligned.data(), .stride = columns},
          .c = {.data = c.data(), .stride = columns},
          .rows = rows,
          .columns = columns,
          .depth = depth,
          .start = kernels::Start::bias,
          .finish = kernels::Finish::relu,
          .bias = &aligned[depth * columns]};
      products->multiply(product, Scratch().reserve(kernels::BFloat16::room_for(product)));

      const Matrix rounded_a = a.unaryExpr(round);
      const Matrix rounded_b = b.topRows(depth).unaryExpr(round);
      Matrix expected = rounded_a.matrix().lazyProduct(rounded_b.matrix());
      expected = (expected.rowwise() + b.row(depth)).max(0);
      REQUIRE((ConstMatrixView(c.data(), rows, columns) - expected).abs().maxCoeff() < 2e-4F);
    }
  }
}

TEST_CASE("the tables of a gated layer give the gradients that plain products do") {
  for (const kernels::Kernels* target : kernels::supported()) {
    for (int trial = 0; trial < 40; ++trial) {
      CAPTURE(target->target, trial);
      Rng rng(trial);
      const Index rows = 1 + rng.below(trial % 4 == 0 ? 600 : 70);
      const Index width = 1 + rng.below(100);
      const Index stride = kernels::padded(width);
      const Index units = kernels::padded(1 + rng.below(150));
      const auto aligned = [](const Matrix& values) {
        return Buffer<float>(values.data(), values.data() + values.size());
      };
      Matrix inputs = random_matrix(rows, stride, rng).max(0);
      inputs.rightCols(stride - width) = 0;
      const Matrix outputs = (random_matrix(rows, units, rng) + rng.normal()).max(0);
      const Matrix transposed_weights = random_matrix(units, stride, rng);
      const Matrix head_weights = random_matrix(1, units, rng);
      const Matrix head_gradients = random_matrix(rows, 1, rng);
      const Matrix earlier = random_matrix(width + 1, units, rng);  // the last row is the bias's

      const Buffer<float> x = aligned(inputs);
      const Buffer<float> y = aligned(outputs);
      const Buffer<float> weights = aligned(transposed_weights);
      const Buffer<float> head = aligned(head_weights);
      Buffer<float> gradients = aligned(earlier);
      Buffer<float> deltas(inputs.size(), 1);
      target->backward_gated({.inputs = {.data = x.data(), .stride = stride},
                              .outputs = {.data = y.data(), .stride = units},
                              .transposed_weights = {.data = weights.data(), .stride = stride},
                              .head_weights = head.data(),
                              .head_gradients = head_gradients.data(),
                              .weight_gradients = {.data = gradients.data(), .stride = units},
                              .bias_gradients = gradients.data() + width * units,
                              .deltas = deltas.data(),
                              .rows = rows,
                              .width = width,
                              .units = units});

      Matrix expected_gradients = earlier;
      Matrix expected_deltas = Matrix::Zero(rows, stride);
      for (Index r = 0; r < rows; ++r) {
        for (Index j = 0; j < units; ++j) {
          const float delta = outputs(r, j) > 0 ? head_gradients(r) * head_weights(j) : 0;
          expected_gradients(width, j) += delta;
          for (Index i = 0; i < width; ++i) {
            expected_gradients(i, j) += inputs(r, i) * delta;
            if (inputs(r, i) > 0) expected_deltas(r, i) += transposed_weights(j, i) * delta;
          }
        }
      }
      const auto error = [](const Buffer<float>& found, const Matrix& expected) {
        const ConstMatrixView view(found.data(), expected.rows(), expected.cols());
        return (view - expected).abs().maxCoeff() / (1 + expected.abs().maxCoeff());
      };
      REQUIRE(error(gradients, expected_gradients) < 1e-5);
      REQUIRE(error(deltas, expected_deltas) < 1e-5);
    }
  }
}

TEST_CASE("AVX-512 trains to the same bits as AVX2") {
  if (simd_targets().front() != "AVX3") SKIP("this CPU has no AVX-512");
  const Activation activation = GENERATE(Activation::relu, Activation::tanh);
  const auto train_on = [&](std::string_view target) {
    auto envs = vectorize<tasks::Pendulum>(4);
    PPO ppo(envs.spec(), {.n_steps = 128, .n_epochs = 2, .activation = activation, .seed = 0},
            native_factory(target));
    train(ppo, envs, {.steps = 2048});
    return ppo.policy().parameters();
  };
  REQUIRE((train_on("AVX3") == train_on("AVX2")));
}

}  // namespace canter::test
