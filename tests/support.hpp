#pragma once

#include <canter/canter.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>

#include "folder.hpp"
#include "tiny_envs.hpp"

namespace canter::test {

inline auto has(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
inline auto near(double value, double margin = 1e-5) {
  return Catch::Matchers::WithinAbs(value, margin);
}

inline Vector vector(std::initializer_list<float> values) {
  return ConstVectorView(values.begin(), std::ssize(values));
}

inline Matrix random_matrix(Index rows, Index columns, Rng& rng) {
  return Matrix::NullaryExpr(rows, columns, [&] { return rng.normal(); });
}

}  // namespace canter::test
