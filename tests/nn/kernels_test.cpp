#include "nn/kernels.hpp"

#include "support.hpp"

namespace canter::test {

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

}  // namespace canter::test
