#include "fuzz/readers.hpp"

#include "support.hpp"

namespace canter::test {

TEST_CASE("a file that is edited and given a right checksum is refused, or is safe to go on with") {
  const auto read = GENERATE(&fuzz::read_checkpoint, &fuzz::read_demonstrations);
  for (std::uint8_t kind = 0; kind < 7; ++kind) CHECK(read({&kind, 1}));  // with no edit

  constexpr int tries = 300;
  Rng rng(0);
  int accepted = 0;
  for (int i = 0; i < tries; ++i) {
    std::array<std::uint8_t, 8> edit{};
    for (std::uint8_t& byte : edit) byte = static_cast<std::uint8_t>(rng());
    accepted += read(edit) ? 1 : 0;
  }
  CHECK(accepted > 0);
  CHECK(accepted < tries);
}

TEST_CASE("an options file with any byte changed is refused or read") {
  const std::string good =
      R"({"learning_rate": {"start": 1, "end": 0, "steps": 9}, "hidden": [4]})";
  std::vector<std::uint8_t> bytes(good.begin(), good.end());
  CHECK(fuzz::read_options_file(bytes));
  for (std::uint8_t& byte : bytes) {
    const std::uint8_t old = std::exchange(byte, 0xFF);
    CHECK_FALSE(fuzz::read_options_file(bytes));
    byte = old;
  }
}

}  // namespace canter::test
