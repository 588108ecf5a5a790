// Times a loop of nothing but multiply-adds, in the widest vectors of the CPU that builds it.
// Takes a number of GFLOP, and prints "seconds <the time that so many take at that rate>".

#include <chrono>
#include <iostream>
#include <span>
#include <string>

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using Floats [[gnu::vector_size(lanes * sizeof(float))]] = float;

constexpr int chains = 12;  // enough to hide a multiply-add's latency
constexpr int rounds = 10'000'000;

double seconds_for_all_rounds() {
  static volatile float unknown = 0.5F;  // so that nothing is worked out in advance, or dropped
  const Floats factor = Floats{} + unknown;
  Floats sums[chains];  // NOLINT(*-avoid-c-arrays): std::array drops a vector type's attributes
  for (Floats& sum : sums) sum = Floats{} + unknown;
  const auto began = std::chrono::steady_clock::now();
  for (int round = 0; round < rounds; ++round) {
    _Pragma("GCC unroll 16") for (Floats& sum : sums) sum = sum * factor + factor;
  }
  for (const Floats& sum : sums) {
    for (int lane = 0; lane < lanes; ++lane) unknown = sum[lane] / 2;
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const double flops = 1e9 * std::stod(std::span(argv, argc)[1]);
  double seconds = 0;
  constexpr int repeats = 20;
  for (int i = 0; i < repeats; ++i) seconds += seconds_for_all_rounds() / repeats;
  std::cout << "seconds " << seconds * flops / (2.0 * lanes * chains * rounds) << '\n';
}
